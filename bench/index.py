"""The offline index: time to build it, titles found, and time to search it at ten times the size."""

import os
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import trio

from bench import corpus
from relay.caller import Caller
from relay.cli.calls import quiet_app
from relay.document import Analysis, Document
from relay.extract.analysis import analyser
from relay.sandbox.scheduler import usable_cores
from relay.store.index.draft import Draft, Root, StoredPage
from relay.store.index.file import reading, unpack

COPIES = 10
QUERIES = 300


def _build(folder: Path, file: Path) -> tuple[float, float]:
    """Seconds on the clock, and seconds of processor time."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "relay", "index", folder]
    subprocess.run(command, env=os.environ | {"LOCAL_INDEX": str(file)}, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _multiply(small: Path, large: Path) -> None:
    """Every page COPIES times, written as the indexer writes it but not parsed again."""
    draft = Draft(large, analyser(), print)
    with reading(small) as db:
        for copy in range(COPIES):
            root = f"https://copy{copy}.local-index.invalid/"
            draft.put_root(Root(root))
            for url, analysis, document in db.execute(
                "SELECT url, analysis, document FROM pages JOIN texts ON page = id"
            ):
                held = StoredPage(root + url.rpartition("/")[2])
                draft.put(root, held, unpack(document, Document), unpack(analysis, Analysis), "")
    draft.finish()


async def _search(file: Path, queries: list[str]) -> tuple[list[list[str]], list[float]]:
    """Each query's URLs, and the milliseconds of its whole tool call, with no cache."""
    urls, times = [], []
    async with quiet_app({"LOCAL_INDEX": str(file), "CACHE_TTL_SECONDS": "0"}) as app:
        for query in queries:
            started = time.perf_counter()
            result = await app.toolbox.call("searxng_web_search", {"query": query}, Caller())
            times.append((time.perf_counter() - started) * 1000)
            assert not result.is_error, result.text
            urls.append(re.findall(r"^URL: (\S+)", result.text, re.MULTILINE))
    return urls, times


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
        folder, small, large = Path(place, "pages"), Path(place, "small.db"), Path(place, "large.db")
        folder.mkdir()
        for sample in samples:
            (folder / f"{sample.id}.html").write_bytes(sample.body)
        wall, cpu = _build(folder, small)
        print(f"Indexing {len(samples)} pages: {wall:.1f} s, {cpu / wall:.1f} of {usable_cores()} cores busy")
        print(f"Refreshing them, unchanged: {_build(folder, small)[0]:.1f} s")
        found, _ = trio.run(_search, small, titles)
        for top in (1, 3):
            right = sum(
                any(url.endswith(f"/{sample.id}.html") for url in urls[:top])
                for sample, urls in zip(titled, found, strict=True)
            )
            print(f"Right page in the top {top}: {right / len(titled):.1%} of {len(titled)} titles")
        _multiply(small, large)
        kinds = {
            "titles": titles[:QUERIES],
            "3 words": _phrases(samples, 3),
            "12 words": _phrases(samples, 12),
        }
        for file, size in ((small, len(samples)), (large, COPIES * len(samples))):
            print(f"{size} pages, {file.stat().st_size / 1e6:.0f} MB")
            for kind, queries in kinds.items():
                times = trio.run(_search, file, queries)[1]
                slow = statistics.quantiles(times, n=20)[-1]
                print(f"  {kind:9} median {statistics.median(times):5.1f} ms, 95th percentile {slow:5.1f} ms")


if __name__ == "__main__":
    report()
