"""A PDF's text as it grows, while OCR reads its pages over several calls.

The problem: callers hold offsets into the text, to read on and to cite. A page that arrives later must not
move any of them.

The plan: remember how far into the text anything has been shown. A page whose place lies beyond that point
goes in its place. Any other goes at the end, under its own marker. So what was shown never changes, and a
document that is read from the front comes out in order.
"""

import secrets
from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec import Struct, field

from relay.document import Document
from relay.extract.page_markers import UNREADABLE, marker, page_spans

_BY_OCR = "[Read by OCR.]"
_NO_TEXT = "[OCR found no text that it can read on this page.]"


class Interest(Struct, frozen=True, kw_only=True):
    """The part of a text that a call may show."""

    pages: Collection[int] = ()
    """All of them, if empty."""
    start: int = 0
    chars: int | None = None
    """None if it looks at all the rest, as a query does."""


class TranscriptPart(NamedTuple):
    page: int
    start: int
    text: str

    @property
    def stop(self) -> int:
        return self.start + len(self.text)


class Transcript(Struct):
    name: str = field(default_factory=lambda: secrets.token_hex(16))
    """Texts of one name agree on everything that was shown of them. Empty for one that never grew."""
    texts: dict[int, str] = {}
    """What OCR found on each page, which may not have been placed yet."""
    in_place: set[int] = set()
    at_end: list[int] = []
    shown_to: int = 0

    @property
    def placed(self) -> set[int]:
        return self.in_place.union(self.at_end)

    def parts(self, document: Document) -> list[TranscriptPart]:
        """One for each page in order, empty if the text lacks it, and then those at the end."""
        count, own = document.metadata.page_count, _own_texts(document.text)
        last = max([*own, *document.scanned_pages])
        texts = [
            (page, self._read(page, count, own.get(page, "")) if page in self.in_place else own.get(page, ""))
            for page in range(1, last + 1)
        ]
        parts, start = [], 0
        for page, text in texts + [(page, self._read(page, count, "")) for page in self.at_end]:
            parts.append(TranscriptPart(page, start, text))
            start += len(text)
        return parts

    def waiting(self, document: Document, interest: Interest) -> dict[int, int]:
        """The wanted pages that are not placed, each with how much wanted text would come before it."""
        parts, ahead, total = self.parts(document), dict[int, int](), 0
        for part, chars in _wanted(parts, interest):
            if part.start >= self.shown_to:
                ahead.setdefault(part.page, total)
            total += chars
        placed = self.placed
        pages = (page for page in document.scanned_pages if not interest.pages or page in interest.pages)
        return {page: ahead.get(page, total) for page in pages if page not in placed}

    def place(self, document: Document, pages: list[int], interest: Interest) -> None:
        """Put these pages in the text, and fix all of it that `interest` covers."""
        parts = self.parts(document)
        for page in pages:
            if parts[page - 1].start >= self.shown_to:
                self.in_place.add(page)
            else:
                self.at_end.append(page)
        left = interest.chars
        for part, chars in _wanted(self.parts(document), interest):
            if chars:
                self.shown_to = max(self.shown_to, part.stop)
            if left is not None and (left := left - chars) <= 0:
                break

    def _read(self, page: int, count: int, own: str) -> str:
        """What the page has as real text, such as a stamp or comments, follows what OCR found."""
        rest = own.partition("\n")[2]
        for remark in UNREADABLE.values():
            rest = rest.replace(remark, "")
        found = [_BY_OCR, self.texts[page]] if self.texts[page] else [_NO_TEXT]
        return "".join(f"{text}\n\n" for text in (marker(page, count), *found, rest.strip()) if text)


def _own_texts(text: str) -> dict[int, str]:
    """Each page of the file's own text, with its marker."""
    return {page: text[start:stop].rstrip("\n") + "\n\n" for page, start, stop in page_spans(text)}


def _wanted(parts: list[TranscriptPart], interest: Interest) -> Iterator[tuple[TranscriptPart, int]]:
    """With how much of each lies past the start."""
    for part in parts:
        if not interest.pages or part.page in interest.pages:
            yield part, max(0, part.stop - max(part.start, interest.start))
