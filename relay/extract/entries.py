"""Parts a text into entries, the units that are ranked: by the offline index, and as a page's passages.

An entry is a paragraph or a few short ones, or one row of a long table. It never crosses the start of a
section, so the first entry under a heading, an option or a signature can be found by that name.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from relay.document import Heading
from relay.extract.definitions import TERM_LEVEL, is_term
from relay.extract.section_names import names

ENTRY_CHARS = 900
_SHORT_CHARS = 250
_NAME_CHARS = 120

# From the best place to part a text to the worst. Prose may be wrapped, so a bare line end comes late.
_BREAKS = tuple(
    map(re.compile, (r"\n\s*\n", r"\n(?=[|-]|\d+\. )", r"[.!?][\"')\]]*\s+|[。！？]", r"\n", r"\s+|[，、；]"))
)
# It starts with a plain character, and only then looks back, since such a pattern is found much sooner.
_TABLE = re.compile(r"(\|(?<![^\n]\|).*\n\|(?: *:?-+:? *\|)++ *\n)(?:\|.*\n?)++\s*")
# A row is named by its first cell, or by the code that opens it.
_ROW = re.compile(r"\| *(`[^`\n]+`|[^|\n]*).*\s*")
# `jsonb_set` ( `path` `text[]` ) → `jsonb`: tables of functions have these, without marking them as terms.
_SIGNATURE = re.compile(r"\n\n(`[\w.]{1,100}+`) ?\(.{0,1000}+(?<![.:])(?=\n\n)")
_ONE_LINE = re.compile(r"\s*+.*+\s*+")


class Entry(Struct, gc=False):
    start: int
    stop: int
    name: str
    """The name of the section that it opens, or the first cell of its row."""
    above: str
    """The name of the section that it lies in, without opening it."""
    section: Heading | None
    """The innermost one."""
    header: tuple[int, int] | None = None
    """For a table's row, where the names of its columns are."""


def entries_of(
    text: str, sections: Sequence[Heading], breaks: Sequence[int] = (), size: int = ENTRY_CHARS
) -> Iterator[Entry]:
    """Entries that tile `text`. None is longer than `size`, or crosses an offset in `breaks`."""
    opening = {section.start: section for section in sections}
    opening = {each.start: each for each in _signatures(text, sections)} | opening
    forced = {*breaks, len(text)}
    edges = sorted({0, *opening, *(section.stop for section in opening.values()), *forced})
    tables = [table for table in _TABLE.finditer(text) if len(table[0]) > size // 2]
    table_starts = [table.start() for table in tables]
    inside: list[Heading] = []
    first, name = 0, ""
    for start, stop in pairwise(edges):
        inside = [section for section in inside if section.stop > start]
        outer = _name(inside[-1]) if inside else ""
        if start in opening:
            inside.append(opening[start])
            name = _name(opening[start])
            # A heading with nothing under it says little alone, so it stays with the section that follows.
            is_bare = stop - first < size // 3 and _ONE_LINE.fullmatch(text, start, stop)
            if is_bare and stop in opening and stop not in forced:
                continue
        section = inside[-1] if inside else None
        here = tables[bisect_left(table_starts, start) : bisect_left(table_starts, stop)]
        for begin, end, cell, header in _pieces(text, first, stop, here, size):
            above = outer if name else _name(section) if section else ""
            yield Entry(begin, end, name or cell, above, section, header)
            name = ""
        first = stop


def _name(section: Heading) -> str:
    """A term's name is without keywords, arguments and type: `bool` for `class bool(x=False)`."""
    return (" ".join(names(section)) if is_term(section) else "") or section.title


def _signatures(text: str, sections: Sequence[Heading]) -> Iterator[Heading]:
    """Each runs up to the next one, or to where any section starts or stops."""
    found = {match.start(1): match[1] for match in _SIGNATURE.finditer(text)}
    edges = sorted({*found, *(at for each in sections for at in (each.start, each.stop)), len(text)})
    return (
        Heading(TERM_LEVEL, found[start], start, stop) for start, stop in pairwise(edges) if start in found
    )


def _pieces(
    text: str, start: int, stop: int, tables: Sequence[re.Match[str]], size: int
) -> Iterator[tuple[int, int, str, tuple[int, int] | None]]:
    """Each with its first cell and its table's header, if it is a row."""
    for table in tables:
        if table.end(1) >= stop:
            break
        yield from ((*span, "", None) for span in _spans(text, start, table.start(), size))
        yield from ((*span, "", None) for span in _spans(text, *table.span(1), size))
        start = min(stop, table.end())
        for row in _ROW.finditer(text, table.end(1), start):
            cell = row[1].strip() if len(row[1]) < _NAME_CHARS else ""
            yield from ((*span, cell, table.span(1)) for span in _spans(text, *row.span(), size))
    yield from ((*span, "", None) for span in _spans(text, start, stop, size))


def _spans(text: str, start: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
    """A paragraph each, but short ones joined and long ones parted."""
    while start < stop:
        limit = min(stop, start + size)
        paragraph = _BREAKS[0].search(text, start + min(_SHORT_CHARS, size // 2), limit)
        end = paragraph.end() if paragraph else limit
        if not paragraph and limit < stop:
            # Two even halves rather than a full passage and a scrap.
            limit = min(limit, start + (stop - start) * 2 // 3)
            ends = (
                [found.end() for found in kind.finditer(text, start + size // 3, limit)]
                for kind in _BREAKS[1:]
            )
            end = next((found[-1] for found in ends if found), limit)
        yield start, end
        start = end
