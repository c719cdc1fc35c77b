"""Reading order from geometry.

A page is cut across into stretches of plain lines and zones where text stands side by side. A zone is either
a table, read by rows, or columns, each of which is read in turn and cut up in the same way. `flows` tells
them apart, by whether the text on one side of a gap runs on regardless of the other side.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import cast

from msgspec import Struct

from relay.extract.pdf.flows import gaps_between_figures, gaps_between_flows
from relay.extract.pdf.gutters import (
    MIN_GUTTER,
    Band,
    Gap,
    Gutter,
    find_bands,
    find_gutters,
    is_free,
    shared_gaps,
)
from relay.extract.pdf.model import Box, Drawing, PdfBlock, Span, Table
from relay.extract.pdf.phrases import find_rows, join
from relay.extract.pdf.tables.aligned import aligned_table, table_extent, title_bands
from relay.extract.pdf.tables.judge import (
    is_code,
    is_contents,
    is_formula,
    is_justified,
    is_list,
)

_MAX_DEPTH = 8

Parts = Table | list[list[Box]]
"""A zone as a table, or as parts to be read in turn. No parts means plain lines."""


class LineFlow(Struct):
    """Lines that follow each other down one column."""

    lines: list[Span]


class OrderFinder:
    def __init__(self, drawing: Drawing, em: float, phrases: list[Span], vertical: bool) -> None:
        """`em` is the size of the page's usual type."""
        self.drawing, self.em, self.phrases = drawing, em, phrases
        self.vertical = vertical

    def read(self, items: list[Box], depth: int = 0) -> Iterator[LineFlow | PdfBlock]:
        """Each item is a phrase, a table, or the bare box of a picture."""
        bands = find_bands(items)
        if len(bands) == len(items) and all(type(item) is Span for item in items):
            # Nothing stands beside anything else.
            yield from [LineFlow(cast(list[Span], _items(bands)))] if items else []
            return
        zones: dict[int, tuple[int, Parts]] = {}
        taken = [False] * len(bands)
        for gutter in find_gutters(bands, self.em) if depth < _MAX_DEPTH else ():
            if gutter.support > 1.6 * self.em and not any(taken[gutter.start : gutter.stop]):
                start, stop, parts = self._zone(bands, gutter, taken)
                taken[start:stop] = [True] * (stop - start)
                if parts:
                    zones[start] = stop, parts
        plain: list[Box] = []
        at = 0
        while at < len(bands):
            if at not in zones:
                plain += bands[at].items
                at += 1
                continue
            yield from _plain(plain)
            plain = []
            at, parts = zones[at]
            if isinstance(parts, Table):
                yield parts
            else:
                for part in parts:
                    yield from self.read(part, depth + 1)
        yield from _plain(plain)

    def _zone(self, bands: list[Band], gutter: Gutter, taken: list[bool]) -> tuple[int, int, Parts]:
        """Which bands it takes, and how they are read."""
        start, stop = gutter.start, gutter.stop
        items: list[Box] = [item for item in _items(bands[start:stop]) if type(item) is not Box]
        gaps = shared_gaps(items, MIN_GUTTER * self.em)
        if not gaps:
            # Only pictures stand beside the text, which may have zones of its own.
            return start, stop, [items] if items else []
        cuts = gaps if self.vertical else gaps_between_flows(_cut(items, gaps), gaps, self.em)
        if not cuts:
            if titles := title_bands(bands[start:stop]):
                pieces = pairwise([start, *(start + at for at in titles), stop])
                return start, stop, [_items(bands[first:last]) for first, last in pieces]
            first, last = table_extent(bands, gutter, taken, self.em)
            lines = find_rows([item for item in _items(bands[first:last]) if isinstance(item, Span)])
            is_text = is_justified(lines) or is_list(lines) or is_contents(lines) or is_formula(lines)
            if is_text or is_code(lines, self.phrases):
                return start, stop, []
            if table := aligned_table(lines, self.drawing):
                return first, last, table
            cuts = gaps_between_figures(lines, gaps, self.em)
        if not cuts:
            return start, stop, []
        # One column may begin higher or end lower than the others.
        wide = [Gutter(*gap, 0, 0) for gap in cuts]
        while start and not taken[start - 1] and self._belongs(bands[start - 1], bands[start], wide):
            start -= 1
        while stop < len(bands) and not taken[stop] and self._belongs(bands[stop], bands[stop - 1], wide):
            stop += 1
        return start, stop, _cut(_items(bands[start:stop]), cuts)

    def _belongs(self, band: Band, neighbour: Band, gutters: list[Gutter]) -> bool:
        distance = max(band.top - neighbour.bottom, neighbour.top - band.bottom)
        # A short line below the first column may be the heading of what follows the columns.
        is_short = band.gaps[-1][0] < gutters[0].left - 3 * self.em
        limit = 1.2 if is_short and band.top > neighbour.top else 3.2
        return distance < limit * self.em and all(is_free(band, gutter) for gutter in gutters)


def _items(bands: list[Band]) -> list[Box]:
    return [item for band in bands for item in band.items]


def _plain(items: list[Box]) -> Iterator[LineFlow | PdfBlock]:
    for kind, group in groupby((item for item in items if type(item) is not Box), type):
        if kind is Span:
            yield LineFlow(
                [join(row) if len(row) > 1 else row[0] for row in find_rows(cast(list[Span], list(group)))]
            )
        else:
            yield from cast(Iterator[PdfBlock], group)


def _cut(items: list[Box], gaps: list[Gap]) -> list[list[Box]]:
    middles = [left + right for left, right in gaps]
    columns: list[list[Box]] = [[] for _ in range(len(gaps) + 1)]
    for item in items:
        columns[bisect_left(middles, item.left + item.right)].append(item)
    return columns
