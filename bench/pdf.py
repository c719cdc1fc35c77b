"""Quality and cost of reading PDFs, beside the installed peers: `python -m bench.pdf [--icdar FOLDER]`.

Needs RELAY_CORPUS, with `tools/pdf_scores.py` beside that folder. The peers are liteparse and pdf-inspector.
FOLDER holds the PDFs and `-str.xml` files of the ICDAR 2013 table competition, at any depth.
"""

import argparse
import importlib
import io
import os
import runpy
import time
import timeit
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

# As in a worker. It must be set before numpy loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pypdfium2

from bench import corpus, pdf_tables
from relay.errors import Unreadable
from relay.extract.jobs import Extract, Options
from relay.extract.read import extract

Reader = Callable[[bytes], str]
ROUNDS = 5
SCORES = {"overall": "Overall", "nid": "Order", "teds": "Tables", "mhs": "Headings"}


def read_with_relay(body: bytes, max_chars: int = Options().max_chars) -> str:
    try:
        return extract(Extract(body=body, options=Options(max_chars=max_chars))).text
    except Unreadable:
        return ""


def readers() -> dict[str, Reader]:
    """Each gives Markdown with its defaults, but without OCR."""
    found: dict[str, Reader] = {"relay": read_with_relay}
    if find_spec("liteparse"):
        lite = importlib.import_module("liteparse").LiteParse(
            ocr_enabled=False, output_format="markdown", quiet=True
        )
        found["liteparse"] = lambda body: lite.parse(body).text
    if find_spec("pdf_inspector"):
        inspector = importlib.import_module("pdf_inspector")
        found["pdf-inspector"] = lambda body: inspector.process_pdf_bytes(body).markdown or ""
    return found


def run(paths: list[Path]) -> dict[str, tuple[list[str], float]]:
    """Each reader's outputs and CPU ms a page, from each file's best round. They take turns."""
    bodies = [path.read_bytes() for path in paths]
    pages = sum(len(pypdfium2.PdfDocument(body)) for body in bodies)
    tools = readers()
    outputs = {name: [""] * len(bodies) for name in tools}
    best = {name: [float("inf")] * len(bodies) for name in tools}
    for _ in range(ROUNDS):
        for first in range(0, len(bodies), 10):
            for name, read in tools.items():
                for index, body in enumerate(bodies[first : first + 10], first):
                    start = time.process_time()
                    outputs[name][index] = read(body)
                    best[name][index] = min(best[name][index], time.process_time() - start)
    return {name: (outputs[name], 1000 * sum(best[name]) / pages) for name in tools}


def pages(each: bool) -> None:
    score = runpy.run_path(str(corpus.folder().resolve().parent / "tools/pdf_scores.py"))["score"]
    paths = sorted((corpus.folder() / "pdf/pdf").glob("*.pdf"))
    truths = [(corpus.folder() / "pdf/truth" / f"{path.stem}.md").read_text("utf-8") for path in paths]
    print(f"DP-Bench, {len(paths)} pages: {', '.join(SCORES.values())}, CPU ms a page")
    for name, (outputs, cost) in run(paths).items():
        scores = list(map(score, truths, outputs))
        means = (fmean(page[key] for page in scores if key in page) for key in SCORES)
        print(f"  {name:14}", *(f"{mean:.3f}" for mean in means), f"{cost:5.2f}")
        for path, page in zip(paths, scores, strict=True) if each else ():
            print(f"    {path.stem}", *(f"{key} {value:.3f}" for key, value in page.items()))


def tables(folder: Path, each: bool) -> None:
    paths = sorted(folder.rglob("*.pdf"))
    print(f"ICDAR 2013, {len(paths)} documents: precision, recall, F1, CPU ms a page")
    for name, (outputs, cost) in run(paths).items():
        scores = list(map(pdf_tables.score, paths, outputs))
        precision, recall = map(fmean, zip(*scores, strict=True))
        f1 = 2 * precision * recall / (precision + recall)
        print(f"  {name:14} {precision:.3f} {recall:.3f} {f1:.3f} {cost:5.2f}")
        for path, pair in zip(paths, scores, strict=True) if each else ():
            print(f"    {path.stem} {pair[0]:.3f} {pair[1]:.3f}")


def lengths() -> None:
    """The same 50 real pages, once and ten times over."""
    sources = [
        pypdfium2.PdfDocument(path) for path in sorted((corpus.folder() / "pdf/pdf").glob("*.pdf"))[:50]
    ]
    for copies in (1, 10):
        book, saved = pypdfium2.PdfDocument.new(), io.BytesIO()
        for source in sources * copies:
            book.import_pages(source)
        book.save(saved)
        read = partial(read_with_relay, saved.getvalue(), max_chars=10_000_000)
        best = min(timeit.repeat(read, "gc.enable()", time.process_time, repeat=3, number=1))
        print(f"A PDF of {len(book)} pages: {1000 * best / len(book):.2f} CPU ms a page")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--icdar", type=Path, metavar="FOLDER")
    parser.add_argument("--each", action="store_true", help="also the scores of each file")
    options = parser.parse_args()
    pages(options.each)
    if options.icdar:
        tables(options.icdar, options.each)
    lengths()


if __name__ == "__main__":
    main()
