"""The offline index on web pages: time to build it, titles found, and time to search it when it is larger.

`python -m bench.index [PAGES...]`, where each number is a size to time searches at (20000).
"""

import os
import random
import re
import resource
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import trio

from bench import corpus
from relay.caller import Caller
from relay.cli.calls import quiet_app
from relay.sandbox.scheduler import usable_cores
from relay.store.index import postings
from relay.store.index.file import block_id

QUERIES = 300


def build(file: Path, *folders: Path) -> tuple[float, float]:
    """Seconds on the clock, and seconds of processor time."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "relay", "index", *folders]
    subprocess.run(command, env=os.environ | {"LOCAL_INDEX": str(file)}, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _multiply(small: Path, large: Path, pages: int) -> str:
    """Copies rows until there are `pages`, which spares parsing them. The postings are built for real."""
    shutil.copyfile(small, large)
    with closing(sqlite3.connect(large)) as db, db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        [(count,)] = db.execute("SELECT max(id) FROM pages")
        for shift in range(count, pages, count):
            last = min(count, pages - shift)
            db.execute(
                f"INSERT INTO pages SELECT id + {shift}, replace(url, '://', '://copy{shift}-'), published, "
                f"indexed FROM pages WHERE id <= {last}"
            )
            db.execute(f"INSERT INTO texts SELECT page + {shift}, document FROM texts WHERE page <= {last}")
            db.execute(
                f"INSERT INTO terms SELECT page + {shift}, title, worth, lengths, vocabulary, tokens, "
                f"summary FROM terms WHERE page <= {last}"
            )
            db.execute(
                f"INSERT INTO entries SELECT id + {block_id(shift, 0)}, block FROM entries "
                f"WHERE id < {block_id(last + 1, 0)}"
            )
        for page in range(pages + 1):
            postings.mark_stale(db, page)
        started = time.process_time()
        postings.refresh(db)
    return f"postings built in {time.process_time() - started:.1f} s of CPU and {_peak()} MB"


def _peak() -> int:
    """This process's greatest memory so far, in MB. Linux only."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


def _timed(file: Path, kinds: dict[str, list[str]]) -> str:
    lines = []
    for kind, queries in kinds.items():
        _, clock, cpu = trio.run(search, file, queries)
        median, slow = statistics.median(clock), statistics.quantiles(clock, n=20)[-1]
        lines.append(
            f"  {kind:9} median {median:5.1f} ms, 95th percentile {slow:5.1f} ms; "
            f"CPU {statistics.median(cpu):5.1f} ms, {statistics.quantiles(cpu, n=20)[-1]:5.1f} ms"
        )
    return "\n".join([*lines, f"  the searching process: at most {_peak()} MB"])


def report_speed(small: Path, kinds: dict[str, list[str]]) -> None:
    """At its own size, and at each on the command line. Each step has its own process, for its memory."""
    large = small.with_name("large.db")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        print(f"As it is, {small.stat().st_size / 1e6:.0f} MB\n{fresh.submit(_timed, small, kinds).result()}")
        for pages in map(int, sys.argv[1:] or ["20000"]):
            built = fresh.submit(_multiply, small, large, pages).result()
            print(f"{pages} pages, {large.stat().st_size / 1e6:.0f} MB, {built}")
            print(fresh.submit(_timed, large, kinds).result(), flush=True)


async def search(file: Path, queries: list[str]) -> tuple[list[list[str]], list[float], list[float]]:
    """Each query's pages, and its whole uncached tool call in milliseconds: on the clock, and of CPU."""
    urls, clock, cpu = [], [], []
    async with quiet_app({"LOCAL_INDEX": str(file), "CACHE_TTL_SECONDS": "0"}) as app:
        for query in queries:
            started, used = time.perf_counter(), time.process_time()
            result = await app.toolbox.call("searxng_web_search", {"query": query}, Caller())
            clock.append((time.perf_counter() - started) * 1000)
            cpu.append((time.process_time() - used) * 1000)
            assert not result.is_error, result.text
            urls.append(re.findall(r"^URL: ([^\s#]+)", result.text, re.MULTILINE))
    return urls, clock, cpu


def _phrases(samples: list[corpus.Sample], words: int) -> list[str]:
    """Runs of words from the pages' labelled text, common words and all."""
    chance, phrases = random.Random(words), []
    for sample in chance.sample(samples, QUERIES):
        text = (sample.text or "").split()
        start = chance.randrange(max(1, len(text) - words))
        phrases.append(" ".join(text[start : start + words]))
    return phrases


def report() -> None:
    samples = corpus.wcxb()
    titled = [sample for sample in samples if sample.title and sample.title.strip()]
    titles = [sample.title or "" for sample in titled]
    with tempfile.TemporaryDirectory() as place:
        folder, small = Path(place, "pages"), Path(place, "small.db")
        folder.mkdir()
        for sample in samples:
            (folder / f"{sample.id}.html").write_bytes(sample.body)
        wall, cpu = build(small, folder)
        print(f"Indexing {len(samples)} pages: {wall:.1f} s, {cpu / wall:.1f} of {usable_cores()} cores busy")
        print(f"Refreshing them, unchanged: {build(small, folder)[0]:.1f} s")
        found, *_ = trio.run(search, small, titles)
        for top in (1, 3):
            right = sum(
                any(url.endswith(f"/{sample.id}.html") for url in urls[:top])
                for sample, urls in zip(titled, found, strict=True)
            )
            print(f"Right page in the top {top}: {right / len(titled):.1%} of {len(titled)} titles")
        kinds = {
            "titles": titles[:QUERIES],
            "3 words": _phrases(samples, 3),
            "12 words": _phrases(samples, 12),
        }
        report_speed(small, kinds)


if __name__ == "__main__":
    report()
