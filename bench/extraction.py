"""Quality and cost of reading, beside the installed peers: `python -m bench.extraction [SECTION...]`.

Needs RELAY_CORPUS. The peers are `trafilatura` and `rs-trafilatura`, whose wheel is for Python 3.12.
"""

import argparse
import importlib
import os
import time
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec

# As in a worker. It must be set before numpy loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from bench import corpus, documents, passages
from bench.corpus import Sample
from relay.extract.html import read_html
from relay.extract.html.model import SHIPPED, Model
from relay.extract.jobs import Extract, Options
from relay.extract.read import extract

Reader = Callable[[Sample], str]


def _job(sample: Sample, links: bool) -> Extract:
    return Extract(body=sample.body, content_type="text/html", url=sample.url, options=Options(links=links))


def read_page(sample: Sample, model: Model) -> str:
    """The Markdown that is scored, which has no link targets."""
    return read_html(_job(sample, links=False), model).text


def peers() -> dict[str, Reader]:
    """Each with its defaults, but without readers' comments, which the labels leave out."""
    found: dict[str, Reader] = {}
    if find_spec("rs_trafilatura"):
        rust = importlib.import_module("rs_trafilatura")
        found["rs-trafilatura"] = lambda page: rust.extract_bytes(page.body, url=page.url).main_content or ""
    if find_spec("trafilatura"):
        python = importlib.import_module("trafilatura")
        found["trafilatura"] = lambda page: python.extract(page.body, include_comments=False) or ""
    return found


@cache
def run(name: str) -> tuple[list[Sample], dict[str, list[str]], dict[str, float]]:
    """The pages, each reader's outputs and its CPU ms a page. They take turns, so load hits all alike."""
    samples = corpus.wcxb() if name == "wcxb-dev" else corpus.pages(name)
    readers: dict[str, Reader] = {"relay": lambda page: extract(_job(page, links=True)).text, **peers()}
    outputs: dict[str, list[str]] = {reader: [] for reader in readers}
    costs = dict.fromkeys(readers, 0.0)
    for first in range(0, len(samples), 25):
        for reader, read in readers.items():
            start = time.process_time()
            outputs[reader] += map(read, samples[first : first + 25])
            costs[reader] += (time.process_time() - start) * 1000 / len(samples)
    outputs["relay"] = [extract(_job(page, links=False)).text for page in samples]
    return samples, outputs, costs


def show(title: str, rows: dict[str, dict[str, float]], digits: int = 3) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))

    def line(name: str, cells: Iterable[str]) -> None:
        print(
            f"{name:36}",
            *(cell.rjust(max(7, len(column))) for cell, column in zip(cells, columns, strict=True)),
        )

    print(f"\n{title}")
    line("", columns)
    for name, row in rows.items():
        line(name, (f"{row[column]:.{digits}f}" if column in row else "" for column in columns))


def main_content() -> None:
    samples, outputs, _ = run("wcxb-dev")
    scores = {reader: corpus.f1_by_type(samples, texts) for reader, texts in outputs.items()}
    ours = {
        "relay, cross-validated by host (1)": SHIPPED.cross_validated,
        "relay, on its training pages (2)": scores.pop("relay"),
    }
    show(f"Word F1 on the {len(samples):,} pages of wcxb-dev", ours | scores)
    print(
        "(1) Recorded by the trainer in the weights file. (2) Flatters the model: compare (1) with the peers."
    )


def multilingual() -> None:
    samples, outputs, _ = run("multilingual")
    scores = {reader: corpus.snippet_scores(samples, texts) for reader, texts in outputs.items()}
    show(f"Snippets on the {len(samples):,} multilingual pages, which the model was not trained on", scores)


def speed() -> None:
    rows: dict[str, dict[str, float]] = {}
    for name in ("wcxb-dev", "multilingual"):
        costs = run(name)[2]
        for reader, cost in costs.items():
            rows.setdefault(reader, {})[name] = cost
        if "rs-trafilatura" in costs:
            rows.setdefault("relay / rs-trafilatura", {})[name] = costs["relay"] / costs["rs-trafilatura"]
    show("CPU ms a page, from bytes to text (the relay: to Markdown with links, and metadata)", rows, 2)


SHAPES: dict[str, Callable[[int], str]] = {
    "article": lambda count: (
        "<h2>Tides</h2><p>The tide comes in <a href=/t>twice</a> a day, as recorded.</p>" * count
    ),
    "table": lambda count: "<table><tr><th>Port<th>Height" + "<tr><td>Brest<td>7.3" * count,
    "one paragraph": lambda count: "<p>" + "<b>high</b> <a href=/w>water</a><br>" * count,
    "nested divs": lambda count: "<div class=a>tide " * (count // 2),
    "nested lists": lambda count: "<ul><li>tide " * (count // 4),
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
    "main-content": main_content,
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
