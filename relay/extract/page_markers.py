"""The line that opens each page of a PDF's text. Loads no parser, so the relay process may use it."""

import re
from collections.abc import Sequence

MARKER = re.compile(r"^--- \[PDF page (?P<page>[0-9]{1,9}) of (?P<total>[0-9]{1,9})\] ---$", re.MULTILINE)
"""In a document of kind "pdf", only the reader can write a line that matches. Other kinds have no pages."""

UNREADABLE = {
    "scan": "[This page has no text: it is a scan, a picture or blank.]",
    "gibberish": "[This page is as good as a scan: its font does not say which characters it draws.]",
}
"""What stands on a page in place of its text."""

PAGE_FRAGMENT = re.compile(r"(?:^|&)page=([0-9]{1,6})(?:&|$)")
"""How a URL names a page of a PDF (RFC 8118)."""


def marker(page: int, total: int) -> str:
    return f"--- [PDF page {page} of {total}] ---"


def page_spans(text: str) -> list[tuple[int, int, int]]:
    """The number, start and stop of each page. One that OCR read out of turn may come twice."""
    markers = [(int(found["page"]), found.start()) for found in MARKER.finditer(text)]
    stops = [*(start for _, start in markers[1:]), len(text)]
    return [(page, start, stop) for (page, start), stop in zip(markers, stops, strict=False)]


def pages_in(text: str, ranges: Sequence[tuple[int, int]] | None = None) -> set[int]:
    """Those that `ranges` touch, or all."""
    return {
        page
        for page, start, stop in page_spans(text)
        if ranges is None or any(start < end and begin < stop for begin, end in ranges)
    }
