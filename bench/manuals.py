"""How much of a manual's body a read loses. The manuals are Debian's packages, where they are installed."""

from collections.abc import Callable, Iterator
from pathlib import Path

from lxml import html

from bench.corpus import Sample, page_scores

DOCS = Path("/usr/share/doc")
# For each package: its pages, and where a page's body is.
MANUALS = {
    "python3.11-doc": ("python3.11/html/**/*.html", "div[role=main]"),
    "postgresql-doc-15": ("postgresql-doc-15/html/*.html", "body > div:not(.navheader):not(.navfooter)"),
    "git-doc": ("git-doc/**/*.html", "#header, #content"),
}
_BLOCKS = ("p", "pre", "li", "dt", "dd", "td", "th", "h1", "h2", "h3", "h4", "h5", "h6", "caption")
# The relay cuts a text at a million characters, and says so.
_MAX_BYTES = 1_000_000


def pages(package: str, every: int = 1) -> Iterator[Sample]:
    for path in sorted(DOCS.glob(MANUALS[package][0]))[::every]:
        if path.stat().st_size < _MAX_BYTES:
            yield Sample(id=str(path), url=f"https://docs.example/{path.name}", body=path.read_bytes())


def body_blocks(package: str, sample: Sample) -> list[str]:
    """The text of each innermost paragraph, item, cell, heading or code block."""
    root = html.fromstring(sample.body, parser=html.HTMLParser(encoding="utf-8"))
    for each in root.cssselect("script, style, noscript, [hidden], [style*='display: none']"):
        each.drop_tree()
    return [
        element.text_content()
        for body in root.cssselect(MANUALS[package][1])
        for element in body.iter(*_BLOCKS)
        if next(element.iterdescendants(*_BLOCKS), None) is None
    ]


def lost(blocks: list[str], text: str) -> list[str]:
    squeezed = page_scores().squeezed
    page = squeezed(text)
    return [block for block in blocks if squeezed(block) not in page]


def share_lost(package: str, read: Callable[[Sample], str], every: int = 1) -> float:
    missing = total = 0
    for sample in pages(package, every):
        blocks = body_blocks(package, sample)
        missing, total = missing + len(lost(blocks, read(sample))), total + len(blocks)
    return missing / total
