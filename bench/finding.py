"""Whether one call finds the answer in the manuals of Python, PostgreSQL and Git, as Debian installs them.

`python -m bench.finding [PAGES...]`, where each number is a size to time searches at (20000). The ranking's
weights were chosen on the odd lines of the queries, so the even lines are the fairer test.
"""

import json
import shutil
import statistics
import tempfile
from pathlib import Path

import trio

from bench import corpus, index
from bench.manuals import DOCS
from relay.caller import Caller
from relay.cli.calls import quiet_app

ROOTS = {"python": "python3.11/html", "postgresql": "postgresql-doc-15/html", "git": "git-doc"}


def _copy_pages(manual: str, place: Path) -> Path:
    for page in (root := DOCS / ROOTS[manual]).rglob("*.html"):
        if not page.is_symlink():
            (copy := place / manual / page.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(page, copy)
    return place / manual


async def _answers(file: Path, queries: list[str]) -> list[str]:
    """The whole reply to each, preamble and fence included."""
    async with quiet_app({"LOCAL_INDEX": str(file), "MCP_TOOLS": "search_and_fetch"}) as app:
        return [
            (await app.toolbox.call("search_and_fetch", {"query": one}, Caller())).text for one in queries
        ]


def report_quality(file: Path) -> list[str]:
    """Gives the queries."""
    rows = list(map(json.loads, (corpus.folder() / "ranking/manuals.jsonl").read_text().splitlines()))
    queries, squeezed = [row["query"] for row in rows], corpus.page_scores().squeezed
    found, replies = trio.run(index.search, file, queries)[0], trio.run(_answers, file, queries)
    for row, urls, reply in zip(rows, found, replies, strict=True):
        right = {f"https://{row['manual']}.local-index.invalid/{page}" for page in row["pages"]}
        row["first"], row["top three"] = urls[0] in right, not right.isdisjoint(urls[:3])
        row["answered"] = any(squeezed(answer) in squeezed(reply) for answer in row["answers"])
        row["chars"] = len(reply)
    groups = {"all": rows, "odd lines": rows[::2], "even lines": rows[1::2]}
    groups |= {
        kind: [row for row in rows if row["kind"] == kind] for kind in ("keyword", "question", "agent")
    }
    for name, group in groups.items():
        shares = (
            f"{key} {statistics.mean(row[key] for row in group):.1%}"
            for key in ("first", "top three", "answered")
        )
        chars = statistics.mean(row["chars"] for row in group)
        print(f"{name:10} {', '.join(shares)}, in {chars:.0f} characters")
    return queries


def report() -> None:
    with tempfile.TemporaryDirectory() as place:
        file = Path(place, "manuals.db")
        wall, cpu = index.build(file, *(_copy_pages(manual, Path(place)) for manual in ROOTS))
        print(f"Indexing: {wall:.1f} s, {cpu:.1f} s of CPU")
        index.report_speed(file, {"queries": report_quality(file)})


if __name__ == "__main__":
    report()
