"""Where a table's columns part: at upright rules, and where white space runs down through its lines."""

from bisect import bisect_left, bisect_right
from itertools import pairwise

from msgspec import Struct

from relay.extract.pdf.model import RuledLine, Span
from relay.extract.pdf.phrases import FIGURE, FIGURE_GAP, ITEM, split

_MAX_HEAD_LINES = 4


class Divider(Struct, gc=False):
    """The room between two columns."""

    left: float
    right: float
    walls: list[RuledLine]
    crossings: int = 0

    def is_drawn_at(self, y: float) -> bool:
        return any(wall.start <= y <= wall.end for wall in self.walls)


class ColumnEntry(Struct, gc=False):
    """Text in the columns from `first` to `last`."""

    first: int
    last: int
    spans: list[Span]


def find_dividers(lines: list[list[Span]], walls: list[RuledLine]) -> list[Divider]:
    drawn: list[Divider] = []
    for wall in walls:
        if (
            drawn
            and wall.at - drawn[-1].right < lines[0][0].size
            and not _has_text(lines, drawn[-1].right, wall.at)
        ):
            drawn[-1].right = wall.at
            drawn[-1].walls.append(wall)
        else:
            drawn.append(Divider(wall.at, wall.at, [wall]))
    if not drawn:
        return _by_white_space(lines)
    # Some tables draw a rule only between groups of columns.
    places = [divider.left for divider in drawn]
    groups: list[list[list[Span]]] = [[] for _ in range(len(places) + 1)]
    for line in lines:
        before = -1
        for span in line:
            column = bisect_left(places, span.left + 2)
            if column == len(places) or span.right - 2 <= places[column]:
                if column != before:
                    groups[column].append([])
                groups[column][-1].append(span)
                before = column
    for group in groups:
        parted = [line for line in group if len(line) > 1 and not ITEM.fullmatch(line[0].text)]
        figures = sum(bool(FIGURE.fullmatch(line[-1].text)) for line in parted)
        if 2 * len(parted) >= len(group) and (figures >= 2 or len(parted) >= 3):
            drawn += (each for each in _by_white_space(parted) if 4 * each.crossings <= len(parted))
    return sorted(drawn, key=lambda divider: divider.left)


def _has_text(lines: list[list[Span]], left: float, right: float) -> bool:
    return any(left - 1 < span.left and span.right < right + 1 for line in lines for span in line)


def _by_white_space(lines: list[list[Span]]) -> list[Divider]:
    lines = [line for line in lines if len(line) > 1]
    starts = sorted([span.left for line in lines for span in line])
    ends = sorted([span.right for line in lines for span in line])
    firsts, lasts = sorted([line[0].left for line in lines]), sorted([line[-1].right for line in lines])
    found = []
    ended = 0
    for begun, start in enumerate(starts):
        # A stretch that fewer phrases cover than those on either side of it.
        if (now := bisect_left(ends, start)) > ended:
            ended, crossings = now, begun - now
            reaching = bisect_left(firsts, start) - bisect_left(lasts, start)
            if not crossings or 2 * crossings < reaching:
                found.append(Divider(ends[now - 1], start, [], crossings))
    return _needed(found, lines)


def _needed(dividers: list[Divider], lines: list[list[Span]]) -> list[Divider]:
    """A heading set left over figures set right leaves a gap between them, yet they are one column."""
    lefts, rights = [each.left for each in dividers], [each.right for each in dividers]
    used: list[set[int]] = [set() for _ in range(len(dividers) + 1)]
    for number, line in enumerate(lines):
        for span in line:
            column = bisect_right(rights, span.left)
            if column == len(lefts) or span.right <= lefts[column]:
                used[column].add(number)
    em = lines[0][0].size if lines else 0
    kept = list(dividers)
    # The first column often has no heading of its own, so it is the last to be given one.
    for divider in sorted(
        dividers, key=lambda each: (-each.crossings, each is dividers[0], each.right - each.left)
    ):
        at = next(index for index, each in enumerate(kept) if each is divider)
        before, after = used[at : at + 2]
        if before.isdisjoint(after):
            last_rows = sorted((max(before, default=-1), max(after, default=-1)))
            only_heading = len(kept) > 1 and last_rows[0] < min(_MAX_HEAD_LINES, len(lines) - 1)
            if divider.crossings or divider.right - divider.left < em or only_heading:
                used[at : at + 2] = [before | after]
                del kept[at]
    return kept


def place_lines(lines: list[list[Span]], dividers: list[Divider]) -> list[list[ColumnEntry]]:
    lefts, rights = [each.left - 1 for each in dividers], [each.right + 1 for each in dividers]
    middles = [(each.left + each.right) / 2 for each in dividers]
    placed: list[list[ColumnEntry]] = []
    for line in lines:
        entries: list[ColumnEntry] = []
        pending = line[::-1]
        while pending:
            span = pending.pop()
            first, last = bisect_left(lefts, span.left), bisect_left(rights, span.right)
            if first >= last:
                first = last = bisect_left(middles, (span.left + span.right) / 2)
            elif word := _parting(span, dividers[first:last]):
                pending += reversed(split(span, word))
                continue
            elif (
                FIGURE.fullmatch(span.text)
                and not any(each.walls for each in dividers[first:last])
                and placed[3:]
            ):
                # Below the headings, a number that is only wider than the others has one column.
                first = last = bisect_left(middles, (span.left + span.right) / 2)
            if entries and first <= entries[-1].last:
                entries[-1].spans.append(span)
                entries[-1].last = max(last, entries[-1].last)
            else:
                entries.append(ColumnEntry(first, last, [span]))
        placed.append(entries)
    return placed


def _parting(span: Span, crossed: list[Divider]) -> int:
    """The word before which a phrase that runs over dividers is really two cells, or zero."""
    words = span.text.split(" ")
    gaps = list(zip(span.edges[1::2], span.edges[2::2], strict=False))
    if len(gaps) != len(words) - 1:
        return 0
    usual = min((right - left for left, right in gaps), default=0)
    figures = [
        bool(FIGURE.fullmatch(before) and FIGURE.fullmatch(after)) for before, after in pairwise(words)
    ]
    for divider in crossed:
        near = [at for at, gap in enumerate(gaps) if gap[0] < divider.right + 1 and gap[1] > divider.left - 1]
        for at in sorted(near, key=lambda at: gaps[at][0] - gaps[at][1]):
            width = gaps[at][1] - gaps[at][0]
            is_wide = width > FIGURE_GAP * span.size and (width > 1.3 * usual or len(gaps) <= len(crossed))
            is_aligned = abs(gaps[at][1] - divider.right) < 0.6 and not divider.walls
            if figures[at] or is_wide or is_aligned or divider.is_drawn_at((span.top + span.bottom) / 2):
                return at + 1
    return 0
