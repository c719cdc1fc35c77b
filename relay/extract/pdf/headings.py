"""Which lines are headings: those that the outline names or, without one, those in large type."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice

import pypdfium2
from msgspec import Struct
from pypdfium2 import raw

from relay.extract.pdf.line import Line
from relay.extract.pdf.text_layer import SPLIT

MAX_ENTRIES = 5000
_MAX_CHARS = 200
_MAX_LINES = 3
_NUMBER = re.compile(r"(?:\w+ )?(?:[\d.]+|[A-Z](?:\.\d+)*\.?|[IVX]+\.?):? ")
_NOT_LETTERS = re.compile(r"[\W_]+")
_TITLE = re.compile(r"[^\W\d_]{3}.*[^.,;]$")
_TOP_AT = {
    raw.PDFDEST_VIEW_XYZ: 1,
    raw.PDFDEST_VIEW_FITH: 0,
    raw.PDFDEST_VIEW_FITBH: 0,
    raw.PDFDEST_VIEW_FITR: 3,
}


class Entry(Struct):
    level: int
    title: str
    top: float


def read_outline(pdf: pypdfium2.PdfDocument) -> dict[int, list[Entry]]:
    """The entries of each page, by its index."""
    outline = defaultdict(list)
    for mark in islice(pdf.get_toc(), MAX_ENTRIES):
        with suppress(UnicodeDecodeError):
            target, title = mark.get_dest(), " ".join(mark.get_title().split())[:_MAX_CHARS]
            if target and title and (index := target.get_index()) is not None:
                mode, view = target.get_view()
                at = _TOP_AT.get(mode, len(view))
                top = view[at] if at < len(view) and view[at] else 1e6
                outline[index].append(Entry(min(mark.level + 1, 6), title, top))
    return outline


def _key(text: str) -> str:
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKC", text).casefold())


def _join(lines: list[Line], level: int) -> Line:
    first = lines[0]
    text = " ".join(line.text for line in lines).replace(SPLIT + " ", SPLIT)
    return Line(text, first.left, first.right, lines[-1].bottom, first.height, [], level)


def place(lines: list[Line], entries: list[Entry]) -> list[Line]:
    """Make a heading of the lines that spell each title, or else add one where the entry points."""
    if not entries:
        return lines
    keys = [_key(line.text) for line in lines]
    spelled = defaultdict(list)
    for start, line in enumerate(lines):
        number = _NUMBER.match(line.text)
        for key in {keys[start], _key(line.text[number.end() :]) if number else ""} - {""}:
            for end in range(start + 1, min(start + _MAX_LINES, len(lines)) + 1):
                spelled[key + "".join(keys[start + 1 : end])].append(range(start, end))
    added = defaultdict(list)
    taken: set[int] = set()
    for entry in entries:
        # A running head repeats the title, but in smaller type and further from the target.
        distance = [abs(entry.top - line.bottom) - 20 * line.height for line in lines]
        if free := [span for span in spelled.get(_key(entry.title), ()) if taken.isdisjoint(span)]:
            span = min(free, key=lambda span: distance[span.start])
            taken.update(span)
            added[span.start].append(_join(lines[span.start : span.stop], entry.level))
        else:
            below = (index for index, line in enumerate(lines) if line.bottom < entry.top)
            added[next(below, len(lines))].append(Line(entry.title, 0, 0, 0, 1, [], entry.level))
    placed = []
    for index, line in enumerate(lines):
        placed += added[index] if index in taken else [*added[index], line]
    return placed + added[len(lines)]


def by_size(pages: list[list[Line]]) -> list[list[Line]]:
    sizes: Counter[int] = Counter()
    for lines in pages:
        for line in lines:
            sizes[round(line.height)] += len(line.text)
    body = max(sizes, key=sizes.__getitem__, default=1)

    def level(line: Line) -> int:
        ratio = line.height / body
        return 0 if ratio < 1.25 or len(line.cells) > 2 else 1 if ratio > 1.6 else 2

    def marked(lines: list[Line]) -> Iterator[Line]:
        for rank, group in groupby(lines, level):
            run = list(group)
            title = _join(run, rank) if rank and len(run) <= _MAX_LINES else None
            if title and len(title.text) <= _MAX_CHARS and _TITLE.search(title.text):
                yield title
            else:
                yield from run

    return [list(marked(lines)) for lines in pages]
