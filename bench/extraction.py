"""Quality and cost of reading, beside the installed peers: `python -m bench.extraction [SECTION...]`.

Needs RELAY_CORPUS. The peers are `trafilatura` and `rs-trafilatura`, whose wheel is for Python 3.12.
No page is scored with a model that was trained on its host, so some sections first train five models.
"""

import argparse
import importlib
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib.util import find_spec
from statistics import fmean

# As in a worker. It must be set before numpy loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from bench import corpus, documents, manuals, passages
from bench.corpus import Sample, page_scores
from build.train.examples import fold
from relay.extract.html import read_html
from relay.extract.html.model import Model
from relay.extract.invisible import strip_invisible
from relay.extract.jobs import Extract, Options
from relay.extract.read import extract

FOLDS = 5

Reader = Callable[[Sample], str]


def _job(sample: Sample, links: bool = True) -> Extract:
    return Extract(
        body=sample.body, content_type=sample.content_type, url=sample.url, options=Options(links=links)
    )


def shipped(sample: Sample) -> str:
    return extract(_job(sample)).text


@cache
def _fold_models() -> list[Model]:
    from build.train.fit import fit, training_examples

    examples = training_examples()
    return [fit([each for each in examples if fold(each.host, FOLDS) != held]) for held in range(FOLDS)]


def cross_validated(sample: Sample, links: bool = True) -> str:
    """The text by a model that saw nothing from the page's host."""
    return strip_invisible(read_html(_job(sample, links), _fold_models()[fold(sample.host, FOLDS)]).text)[0]


def peers(*, comments: bool = False) -> dict[str, Reader]:
    """Each with its defaults. Readers' `comments` count against an article, and are a thread's point."""
    found: dict[str, Reader] = {}
    if find_spec("rs_trafilatura"):
        rust = importlib.import_module("rs_trafilatura")
        found["rs-trafilatura"] = lambda page: rust.extract_bytes(page.body, url=page.url).main_content or ""
    if find_spec("trafilatura"):
        python = importlib.import_module("trafilatura")
        found["trafilatura"] = lambda page: python.extract(page.body, include_comments=comments) or ""
    return found


def show(title: str, rows: dict[str, dict[str, float]], digits: int = 3) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))

    def line(name: str, cells: Iterable[str]) -> None:
        print(
            f"{name:24}",
            *(cell.rjust(max(8, len(column))) for cell, column in zip(cells, columns, strict=True)),
        )

    print(f"\n{title}")
    line("", columns)
    for name, row in rows.items():
        line(name, (f"{row[column]:.{digits}f}" if column in row else "" for column in columns))


def compare(
    title: str, score: Callable[[Reader], dict[str, float]], ours: Reader, *, comments: bool = False
) -> None:
    show(title, {name: score(read) for name, read in {"relay": ours, **peers(comments=comments)}.items()})


def facts() -> None:
    scores, samples = page_scores(), {sample.id: sample for sample in corpus.pages("wcxb-dev")}

    def score(read: Reader) -> dict[str, float]:
        found = defaultdict(list)
        for asked in corpus.facts():
            text = read(samples[asked.id])
            page = scores.squeezed(text)
            found["facts kept"] += [scores.near(page, fact.strings, fact.within) for fact in asked.facts]
            found["boilerplate let through"] += [scores.squeezed(each) in page for each in asked.noise]
            found["words a page"].append(len(scores.tokens(text)))
        return {name: fmean(values) for name, values in found.items()}

    compare(
        "Facts, on 100 pages whose hosts the shipped model was not trained on", score, shipped, comments=True
    )


def forums() -> None:
    def score(read: Reader) -> dict[str, float]:
        posts = [
            post for each in corpus.pages("forums") for post in page_scores().posts(read(each), each.posts)
        ]
        return {
            "kept": fmean(kept for kept, _ in posts),
            "with their author": fmean(signed for _, signed in posts),
        }

    compare("Forum posts, cross-validated by host", score, cross_validated, comments=True)


def manual_bodies() -> None:
    installed = [package for package in manuals.MANUALS if next(manuals.pages(package), None)]

    def score(read: Reader) -> dict[str, float]:
        return {package: 100 * manuals.share_lost(package, read) for package in installed}

    compare("Blocks of a manual's body that are lost, in percent", score, shipped)
    if absent := set(manuals.MANUALS) - set(installed):
        print(f"Not installed: {', '.join(sorted(absent))}")


def _overlaps(samples: list[Sample], read: Reader) -> list[tuple[float, float, float]]:
    return [page_scores().overlap(read(sample), sample.text) for sample in samples]


def main_content() -> None:
    samples = corpus.wcxb()

    def score(read: Reader) -> dict[str, float]:
        overlaps = _overlaps(samples, read)
        by_type = defaultdict(list)
        for sample, (_, recall, _) in zip(samples, overlaps, strict=True):
            by_type[sample.type].append(recall)
        precision, recall, f1 = map(fmean, zip(*overlaps, strict=True))
        return {"precision": precision, "F1": f1, "recall": recall} | {
            name: fmean(by_type[name]) for name in sorted(by_type)
        }

    compare("WCXB, cross-validated by host, and recall by type of page", score, cross_validated)


def articles() -> None:
    def f1(name: str, read: Reader) -> float:
        return fmean(each[2] for each in _overlaps(corpus.pages(name), read))

    compare("F1 on news, cross-validated by host", lambda read: {"F1": f1("news", read)}, cross_validated)
    compare("F1 on world, which no model was trained on", lambda read: {"F1": f1("world", read)}, shipped)


def multilingual() -> None:
    def score(read: Reader) -> dict[str, float]:
        found = wrong = wanted = 0
        for sample in corpus.pages("multilingual"):
            text = read(sample)
            found += sum(snippet in text for snippet in sample.wanted)
            wrong += sum(snippet in text for snippet in sample.unwanted)
            wanted += len(sample.wanted)
        return {
            "precision": found / (found + wrong),
            "recall": found / wanted,
            "F1": 2 * found / (found + wrong + wanted),
        }

    # A link's target would break a snippet in two.
    compare("Multilingual snippets, cross-validated by host", score, partial(cross_validated, links=False))


def speed() -> None:
    """The readers take turns, so that load hits all alike."""
    readers = {"relay": shipped, **peers()}
    rows: dict[str, dict[str, float]] = {name: defaultdict(float) for name in readers}
    for name in ("wcxb-dev", "news", "multilingual"):
        samples = corpus.pages(name)
        for first in range(0, len(samples), 25):
            for reader, read in readers.items():
                start = time.process_time()
                for sample in samples[first : first + 25]:
                    read(sample)
                rows[reader][name] += (time.process_time() - start) * 1000 / len(samples)
    if rust := rows.get("rs-trafilatura"):
        rows["relay / rs-trafilatura"] = {name: rows["relay"][name] / cost for name, cost in rust.items()}
    show("CPU ms a page, from bytes to text (the relay: to Markdown with links, and metadata)", rows, 2)


SHAPES: dict[str, Callable[[int], str]] = {
    "article": lambda count: (
        "<h2>Tides</h2><p>The tide comes in <a href=/t>twice</a> a day, as recorded.</p>" * count
    ),
    "table": lambda count: "<table><tr><th>Port<th>Height" + "<tr><td>Brest<td>7.3" * count,
    "one paragraph": lambda count: "<p>" + "<b>high</b> <a href=/w>water</a><br>" * count,
    "nested divs": lambda count: "<div class=a>tide " * (count // 2),
    "nested lists": lambda count: "<ul><li>tide " * (count // 4),
    "listing": lambda count: (
        "<div class=card><h3><a href=/p>A brass tide clock</a></h3><p>$25</p></div>" * count
    ),
    "thread": lambda count: "".join(
        f"<div class=post><a class=author href=/u/{n}>sailor{n}</a> <time>3 May 2024</time>"
        f"<div class=message>The tide came in at {n} minutes past noon, as I had said it would.</div></div>"
        for n in range(count)
    ),
    "style rules": lambda count: "".join(
        f"<style>.c{n} p{{display:none}}</style><div class=c{n}><p>a</p>b</div>" for n in range(count)
    ),
}


def scaling() -> None:
    def cost(html: str) -> float:
        start = time.process_time()
        extract(Extract(body=html.encode(), content_type="text/html", url="https://example.org/"))
        return (time.process_time() - start) * 1000

    rows = {}
    for name, build in SHAPES.items():
        small, large = (min(cost(build(count)) for _ in range(3)) for count in (400, 4000))
        rows[name] = {"small": small, "ten times larger": large, "ratio": large / small}
    show("CPU ms for made-up pages", rows, 1)


SECTIONS: dict[str, Callable[[], object]] = {
    "facts": facts,
    "forums": forums,
    "manuals": manual_bodies,
    "main-content": main_content,
    "articles": articles,
    "multilingual": multilingual,
    "speed": speed,
    "scaling": scaling,
    "documents": documents.report,
    "passages": passages.report,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    names = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    print("Peers found:", ", ".join(peers()) or "none")
    for name in names:
        SECTIONS[name]()


if __name__ == "__main__":
    main()
