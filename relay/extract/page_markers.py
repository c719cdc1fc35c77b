"""The line that opens each page of a PDF's text. Loads no parser, so the relay process may use it."""

import re

MARKER = re.compile(r"^--- \[PDF page (?P<page>[0-9]{1,9}) of (?P<total>[0-9]{1,9})\] ---$", re.MULTILINE)
"""In a document of kind "pdf", only the reader can write a line that matches. Other kinds have no pages."""


def marker(page: int, total: int) -> str:
    return f"--- [PDF page {page} of {total}] ---"
