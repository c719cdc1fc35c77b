"""Reading order from geometry.

A page is cut across into stretches of plain lines and zones where text stands side by side. A zone is either
a table, read by rows, or columns, each of which is read in turn and cut up in the same way. What tells them
apart is whether the text on one side of a gap runs on regardless of the other side.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby, pairwise

from msgspec import Struct

from relay.extract.pdf.gutters import MIN_GUTTER, Band, Gutter, find_bands, find_gutters, is_free, shared_gaps
from relay.extract.pdf.model import Block, Box, Drawing, Span, Table, around
from relay.extract.pdf.paragraphs import CAPTION
from relay.extract.pdf.phrases import FIGURE, ITEM, find_rows, join
from relay.extract.pdf.tables.cells import build_table
from relay.extract.pdf.tables.judge import (
    is_chart,
    is_code,
    is_contents,
    is_filled,
    is_formula,
    is_list,
    rules_within,
)

_MAX_DEPTH = 8


class Flow(Struct):
    """Lines that follow each other down one column."""

    lines: list[Span]


class Reader:
    def __init__(self, drawing: Drawing, em: float, phrases: list[Span], vertical: bool) -> None:
        """`em` is the size of the page's usual type."""
        self.drawing, self.em, self.phrases = drawing, em, phrases
        self.vertical = vertical

    def read(self, items: list[Box], depth: int = 0) -> Iterator[Flow | Block]:
        """Each item is a phrase, a table, or the bare box of a picture."""
        bands = find_bands(items)
        zones: dict[int, tuple[int, list[list[Box]] | Table]] = {}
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

    def _zone(
        self, bands: list[Band], gutter: Gutter, taken: list[bool]
    ) -> tuple[int, int, list[list[Box]] | Table]:
        """Which bands it takes, and its table or its parts in order. No parts means plain lines."""
        start, stop = gutter.start, gutter.stop
        items: list[Box] = [
            item for band in bands[start:stop] for item in band.items if type(item) is not Box
        ]
        gaps = shared_gaps(items, MIN_GUTTER * self.em)
        if not gaps:
            # Only pictures stand beside the text, which may have zones of its own.
            return start, stop, [items] if items else []
        columns = _cut(items, gaps)
        cuts = [gap for at, gap in enumerate(gaps) if self._parts_flows(columns, at, gap)]
        if cuts and _has_head_and_stub(columns):
            cuts = []
        elif not cuts and (self.vertical or self._are_cards(items, columns, gaps)):
            cuts = gaps
        if not cuts:
            if pieces := self._at_captions(bands[start:stop]):
                return start, stop, pieces
            first, last = self._table_extent(bands, gutter, taken, items)
            lines = find_rows(
                [item for band in bands[first:last] for item in band.items if isinstance(item, Span)]
            )
            if is_list(lines) or is_contents(lines) or is_formula(lines) or is_code(lines, self.phrases):
                return start, stop, []
            if table := self._table(lines):
                return first, last, table
            wide_gaps = (gap for gap in gaps if gap[1] - gap[0] > 2 * self.em)
            cuts = [gap for gap in wide_gaps if _is_drawn_apart(items, gap) or _is_ragged(lines, gap)]
        if not cuts:
            return start, stop, []
        # One column may begin higher or end lower than the others.
        wide = [Gutter(*gap, 0, 0) for gap in cuts]
        while start and not taken[start - 1] and self._belongs(bands[start - 1], bands[start], wide, True):
            start -= 1
        while (
            stop < len(bands) and not taken[stop] and self._belongs(bands[stop], bands[stop - 1], wide, False)
        ):
            stop += 1
        return start, stop, _cut([item for band in bands[start:stop] for item in band.items], cuts)

    def _belongs(self, band: Band, neighbour: Band, gutters: list[Gutter], above: bool) -> bool:
        distance = max(band.top - neighbour.bottom, neighbour.top - band.bottom)
        in_first = band.gaps[-1][0] < gutters[0].right
        # A short line below the first column may be the heading of what follows the columns.
        is_short = band.gaps[-1][0] < gutters[0].left - 3 * self.em
        limit = 1.2 if in_first and is_short and not above else 3.2
        return distance < limit * self.em and all(is_free(band, gutter) for gutter in gutters)

    def _parts_flows(self, columns: list[list[Box]], at: int, gap: tuple[float, float]) -> bool:
        """Whether the two sides of a gap are read one after the other."""
        sides = columns[at], columns[at + 1]
        if any(isinstance(item, Block) for side in sides for item in side):
            return True
        left, right = ([item for item in side if isinstance(item, Span)] for side in sides)
        if not left or not right:
            return False
        if sum(bool(ITEM.fullmatch(span.text)) for span in left) > 0.7 * len(left):
            return False
        # Labels open a block of fields of its own.
        if at + 2 < len(columns) and sum(span.text.endswith(":") for span in right) > max(
            1, 0.7 * len(right)
        ):
            return True
        prose = _is_prose(left), _is_prose(right)
        if not any(prose):
            return False
        if all(prose):
            return not any(
                _is_keyed(each, left) and _is_keyed(each, right) for each in columns if each not in sides
            )
        text, other = (left, right) if prose[0] else (right, left)
        return not _is_keyed(other, text)

    def _are_cards(self, items: list[Box], columns: list[list[Box]], gaps: list[tuple[float, float]]) -> bool:
        """Short texts side by side, as on a slide: each is drawn by itself, and they make no even rows."""
        spans = [item for item in items if isinstance(item, Span)]
        if 5 * sum(
            (span.text[0].isdigit() and not ITEM.match(span.text)) or span.text[-1] == ":" for span in spans
        ) > len(spans):
            return False
        is_large = 2 * sum(span.size > 1.3 * self.em for span in spans) > len(spans)
        if is_large or 2 * sum(bool(ITEM.match(span.text)) for span in spans if span.left > gaps[0][0]) > len(
            spans
        ) - len(columns[0]):
            return True
        if not all(right - left > self.em and _is_drawn_apart(items, (left, right)) for left, right in gaps):
            return False
        is_even = len(spans) > 0.9 * len(columns) * len(find_rows(spans))
        return (
            not is_even
            or len({span.size for span in spans}) > 1
            or any(span.text[0].islower() for span in spans)
        )

    def _at_captions(self, bands: list[Band]) -> list[list[Box]]:
        """Two tables one above the other may share their gaps, but have a caption or a heading between."""
        size = sorted(band.items[0].bottom - band.items[0].top for band in bands)[len(bands) // 2]
        cuts = [
            at
            for at, band in enumerate(bands)
            if at
            and isinstance(first := band.items[0], Span)
            and len(band.items) < 3
            and (CAPTION.match(first.text) or (len(band.items) == 1 and first.size > 1.25 * size))
        ]
        pieces = pairwise([0, *cuts, len(bands)])
        return [[item for band in bands[a:b] for item in band.items] for a, b in pieces] if cuts else []

    def _table_extent(
        self, bands: list[Band], gutter: Gutter, taken: list[bool], items: list[Box]
    ) -> tuple[int, int]:
        """With headings above that span columns, and the last row's wrapped lines."""
        start, stop = gutter.start, gutter.stop
        left, _, right, _ = around(items)
        stub = min(band.gaps[1][0] for band in bands[start:stop] if len(band.gaps) > 2)

        def joins(at: int, neighbour: int, reach: float) -> bool:
            band = bands[at]
            first = band.items[0]
            if (
                taken[at]
                or not isinstance(first, Span)
                or not all(isinstance(item, Span) for item in band.items)
            ):
                return False
            distance = max(band.top - bands[neighbour].bottom, bands[neighbour].top - band.bottom)
            if (
                distance > reach * first.size
                or CAPTION.match(first.text)
                or band.gaps[-1][0] > right + 6 * self.em
            ):
                return False
            if len(band.gaps) > 2:
                return not ITEM.fullmatch(first.text)
            if (
                at == start - 1 == gutter.start - 1
                and first.bold
                and abs(first.left - left) < 2
                and first.right > right - self.em
            ):
                # Column names may be set so close that they make one phrase.
                spaces = first.edges[2::2]
                return all(
                    any(gap[0] - self.em < x < gap[1] + 4 * self.em for x in spaces)
                    for gap in bands[start].gaps[1:-1]
                )
            if first.left > stub + (0 if first.bold else self.em):
                is_note = at < neighbour and first.text[0].islower() and first.text.endswith(".")
                return (
                    first.right - first.left < (0.9 if first.bold else 0.6) * (right - left) and not is_note
                )
            if at < neighbour:
                # The first column's name may stand between two lines of the others' names.
                upper = bands[at - 1] if at else band
                return (
                    first.bold and band.top - upper.bottom < 0.5 * first.size and upper.items[0].left > stub
                )
            return first.text[0].islower() and is_free(band, gutter)

        spacing = min((below.top - above.bottom for above, below in pairwise(bands[start:stop])), default=0)
        while (
            start and gutter.start - start < 4 and joins(start - 1, start, max(1.3, 1.2 * spacing / self.em))
        ):
            start -= 1
        while stop < len(bands) and joins(stop, stop - 1, 0.6):
            stop += 1
        return start, stop

    def _table(self, lines: list[list[Span]]) -> Table | None:
        spans = [span for line in lines for span in line]
        box = Box(*around(spans))
        parted = [line for line in lines if len(line) > 1]
        if len(parted) < 2 or is_chart(box, self.drawing, lines) or _is_justified(parted):
            return None
        figures = sum(bool(FIGURE.fullmatch(span.text)) for span in spans)
        if len(parted) < 3 and not figures and min(map(len, parted)) < 3:
            return None
        rules = rules_within(self.drawing, box)
        table = build_table(lines, Drawing(rules.horizontal))
        # Upright lines that begin at different heights are the bars of a chart.
        if table is None or (not table.head and len({round(rule.start) for rule in rules.vertical}) > 1):
            return None
        is_named = (
            table.head == "marked" and len(lines[0]) >= len(table.dividers) and len(parted) > 0.6 * len(lines)
        )
        return table if is_filled(table, is_named) else None


def _plain(items: list[Box]) -> Iterator[Flow | Block]:
    for is_block, group in groupby(items, lambda item: isinstance(item, Block)):
        if is_block:
            yield from (item for item in group if isinstance(item, Block))
        elif spans := [item for item in group if isinstance(item, Span)]:
            yield Flow([join(row) for row in find_rows(spans)])


def _cut(items: list[Box], gaps: list[tuple[float, float]]) -> list[list[Box]]:
    middles = [left + right for left, right in gaps]
    columns: list[list[Box]] = [[] for _ in range(len(gaps) + 1)]
    for item in items:
        columns[bisect_left(middles, item.left + item.right)].append(item)
    return columns


def _is_prose(spans: list[Span]) -> bool:
    """Whether lines of several words fill the column, each going on from the last."""
    if len(spans) < 3:
        return False
    lines = find_rows(spans)
    left, _, right, _ = around(spans)
    if right - left < 6 * spans[0].size:
        return False
    running = 0
    for above, line in pairwise(lines):
        is_full = above[-1].right - above[0].left > 0.7 * (right - left)
        is_close = line[0].top - above[0].bottom < 1.3 * line[0].size
        words = sum(span.text.count(" ") + 1 for span in above)
        running += (
            is_full
            and is_close
            and not line[0].text[0].isupper()
            and (words > 2 or not above[0].text.isascii())
            and line[0].text[0].isalpha()
        )
    return running >= max(2, 0.3 * len(lines)) or running > 8


def _is_keyed(keys: list[Box] | list[Span], text: list[Span]) -> bool:
    """Whether `keys` stand level with the starts of the entries in `text`, as the cells of a row do."""
    lines = [row[0] for row in find_rows(text)]
    heights = [line.bottom for line in lines]
    rows = find_rows([key for key in keys if isinstance(key, Span)])
    opening = [row[0] for at, row in enumerate(rows) if not at or not row[0].text[0].islower()]
    level = 0
    for key in opening:
        at = bisect_left(heights, key.bottom - 0.25 * key.size)
        if at < len(lines) and lines[at].bottom < key.bottom + 0.25 * key.size:
            is_parted = not at or lines[at].top - lines[at - 1].bottom > 0.5 * key.size
            level += is_parted or not lines[at].text[0].islower() or bool(FIGURE.fullmatch(key.text))
    if level >= max(2, 0.7 * len(opening)):
        return True
    # Or each entry has one key somewhere beside it.
    right = max(line.right for line in lines)
    starts = [
        line.top
        for above, line in pairwise(lines)
        if not line.text[0].islower()
        and (right - above.right > 5 * line.size or line.top - above.bottom > 0.35 * line.size)
    ]
    holders = {bisect_left(starts, (key.top + key.bottom) / 2) for key in opening}
    return (
        len(holders) > max(1, 0.8 * len(starts) + 0.5)
        and len(rows) < len(lines) + 2
        and len(opening) <= 2 * len(holders)
        and all(len(row[0].text) < 30 for row in rows)
    )


def _is_justified(lines: list[list[Span]]) -> bool:
    """The gaps of a stretched line are all alike, and may by chance stand above one another."""
    even = 0
    for line in lines:
        gaps = [after.left - before.right for before, after in pairwise(line)]
        is_text = 2 * sum(span.text[0].islower() for span in line) >= len(line)
        is_text |= len(line) > 3 and 2 * sum(span.text.isalpha() for span in line) > len(line)
        even += is_text and max(gaps) < 1.15 * min(gaps) and max(gaps) < 3 * line[0].size
    return 2 * even > len(lines)


def _is_drawn_apart(items: list[Box], gap: tuple[float, float]) -> bool:
    """Whether the file finishes with one side before it begins the other."""
    drawn = sorted((item.order, item.left > gap[0]) for item in items if isinstance(item, Span))
    return sum(before[1] != after[1] for before, after in pairwise(drawn)) < 3


def _has_head_and_stub(columns: list[list[Box]]) -> bool:
    """A bold name over each of several columns, of which the first holds short labels."""
    tops = [column[0] for column in columns if column]
    if (
        len(tops) < 3
        or not all(isinstance(item, Span) for column in columns for item in column)
        or len(columns[0]) < 4
        or not all(isinstance(top, Span) and top.bold for top in tops)
    ):
        return False
    widths = [right - left for left, _, right, _ in map(around, filter(None, columns))]
    return max(top.top for top in tops) < min(top.bottom for top in tops) and widths[0] < 0.5 * max(widths)


def _is_ragged(lines: list[list[Span]], gap: tuple[float, float]) -> bool:
    """Whether many lines lie on each side of the gap, and few reach across it."""
    left = sum(line[-1].left < gap[0] for line in lines)
    right = sum(line[0].left > gap[0] for line in lines)
    return min(left, right) > max(2, 0.15 * len(lines))
