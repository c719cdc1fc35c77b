"""The headings that a PDF's outline names."""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from itertools import groupby, islice

import pypdfium2
from msgspec import Struct
from pypdfium2 import raw

from relay.extract.pdf.model import Paragraph, PdfBlock, Span, Table, around

MAX_ENTRIES = 5000
_MAX_CHARS = 200
_MAX_LINES = 3
_NUMBER = re.compile(r"(?:\w+ )?(?:[\d.]+|[A-Z](?:\.\d+)*\.?|[IVX]+\.?):? ")
_NOT_LETTERS = re.compile(r"[\W_]+")
_TOP_AT = {
    raw.PDFDEST_VIEW_XYZ: 1,
    raw.PDFDEST_VIEW_FITH: 0,
    raw.PDFDEST_VIEW_FITBH: 0,
    raw.PDFDEST_VIEW_FITR: 3,
}


class OutlineEntry(Struct):
    level: int
    title: str
    top: float
    """As the file has it, growing upwards."""


def read_outline(pdf: pypdfium2.PdfDocument) -> dict[int, list[OutlineEntry]]:
    """The entries of each page, by its index."""
    outline = defaultdict(list)
    for mark in islice(pdf.get_toc(), MAX_ENTRIES):
        with suppress(UnicodeDecodeError):
            target, title = mark.get_dest(), " ".join(mark.get_title().split())[:_MAX_CHARS]
            if target and title and (index := target.get_index()) is not None:
                mode, view = target.get_view()
                at = _TOP_AT.get(mode, len(view))
                top = view[at] if at < len(view) and view[at] else 1e6
                outline[index].append(OutlineEntry(min(mark.level + 1, 6), title, top))
    # A lone entry only names the document.
    return outline if sum(map(len, outline.values())) > 1 else {}


def _key(text: str) -> str:
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKC", text).casefold())


def place_entries(blocks: list[PdfBlock], entries: list[OutlineEntry], page_top: float) -> list[PdfBlock]:
    """Make a heading of the lines that spell each title, or else add one where the entry points."""
    if not entries:
        return blocks
    lines = [line for block in blocks if isinstance(block, Paragraph) for line in block.lines]
    keys = [_key(line.text) for line in lines]
    spelled = defaultdict(list)
    for start, line in enumerate(lines):
        number = _NUMBER.match(line.text)
        for key in {keys[start], _key(line.text[number.end() :]) if number else ""} - {""}:
            for end in range(start + 1, min(start + _MAX_LINES, len(lines)) + 1):
                spelled[key + "".join(keys[start + 1 : end])].append(lines[start:end])
    # For each line of a heading, the number of its entry.
    named: dict[int, int] = {}
    unprinted = []
    cells = {
        _key(cell.inline)
        for block in blocks
        if isinstance(block, Table)
        for row in block.rows
        for cell in row
    }
    for index, entry in enumerate(entries):
        y = max(page_top - entry.top, 0)
        if free := [
            each for each in spelled.get(_key(entry.title), ()) if not any(id(line) in named for line in each)
        ]:
            # A running head repeats the title, but in smaller type and further from the target.
            title = min(free, key=lambda each: abs(y - each[0].bottom) - 20 * each[0].size)
            named.update((id(line), index) for line in title)
        elif _key(entry.title) not in cells:
            unprinted.append(
                Paragraph(0, y, 0, y, [Span(0, y, 0, y, entry.title, 0)], [False], level=entry.level)
            )
    placed = _part(blocks, named, entries)
    for heading in unprinted:
        below = (at for at, block in enumerate(placed) if block.bottom > heading.top and block.right)
        placed.insert(next(below, len(placed)), heading)
    return placed


def _part(blocks: list[PdfBlock], named: dict[int, int], entries: list[OutlineEntry]) -> list[PdfBlock]:
    parted: list[PdfBlock] = []
    before = None
    for block in blocks:
        if not isinstance(block, Paragraph) or not any(id(line) in named for line in block.lines):
            parted.append(block)
            continue
        for entry, group in groupby(enumerate(block.lines), lambda pair: named.get(id(pair[1]))):
            places, lines = map(list, zip(*group, strict=True))
            if entry is not None and entry == before and isinstance(last := parted[-1], Paragraph):
                last.lines += lines
                last.wrapped += [True] * len(lines)
            else:
                wrapped = [False, *(block.wrapped[at] for at in places[1:])]
                parted.append(
                    Paragraph(
                        *around(lines), lines, wrapped, level=0 if entry is None else entries[entry].level
                    )
                )
            before = entry
    return parted
