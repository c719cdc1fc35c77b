"""From the phrases and rules of a region to a table in which each value stands under its heading."""

from itertools import pairwise

from relay.extract.markdown import Cell
from relay.extract.pdf.inline import render
from relay.extract.pdf.model import Box, Drawing, RuledLine, Span, Table, around
from relay.extract.pdf.paragraphs import unwrap
from relay.extract.pdf.phrases import FIGURE, ITEM, join, split
from relay.extract.pdf.tables.columns import ColumnEntry, Divider, find_dividers, place_lines
from relay.extract.pdf.tables.rows import Line, Row, group_rows, measure_lines

MAX_CELLS = 50_000
_MAX_GROUP = 12
_CURRENCIES = frozenset("$€£¥")


def build_table(lines: list[list[Span]], drawing: Drawing) -> Table | None:
    """`drawing` has only the rules that belong to the table."""
    lines = [_with_signs(line) for line in lines]
    box = Box(*around([span for line in lines for span in line]))
    walls = [wall for wall in drawing.vertical if box.left < wall.at < box.right]
    dividers = find_dividers(lines, walls)
    if not dividers or len(lines) * len(dividers) > MAX_CELLS:
        return None
    measured = measure_lines(place_lines(lines, dividers), _row_rules(drawing, box, lines))
    heads, rows = group_rows(measured, box.right - box.left, bool(walls))
    grid = _Grid(dividers, box, bool(walls))
    cells = [*grid.head(heads), *grid.body(rows)]
    middles = [(each.left + each.right) / 2 for each in dividers]
    table = Table(box.left, box.top, box.right, box.bottom, cells, "", middles, grid.in_doubt)
    if heads:
        name, value = lines[0][-1], lines[-1][-1]
        over_figures = any(line.is_data for line in measured) and not measured[0].is_data
        table.head = (
            "marked" if over_figures or (name.bold, name.colour) != (value.bold, value.colour) else "guessed"
        )
    return table


def _with_signs(line: list[Span]) -> list[Span]:
    """Accounts set the currency at the left of its cell, far from the amount."""
    joined = line[:1]
    for span in line[1:]:
        if joined[-1].text in _CURRENCIES and FIGURE.fullmatch(span.text):
            joined[-1] = join([joined[-1], span])
        else:
            joined.append(span)
    return joined


def _row_rules(drawing: Drawing, box: Box, lines: list[list[Span]]) -> list[RuledLine]:
    """Without those that only underline some words."""

    def underlines(rule: RuledLine) -> bool:
        return rule.end - rule.start < 0.6 * (box.right - box.left) and any(
            span.left - 1.5 < rule.start and rule.end < span.right + 1.5
            for line in lines
            if -0.3 * line[0].size < rule.at - line[0].bottom < 0.1 * line[0].size
            for span in line
        )

    return [rule for rule in drawing.horizontal if box.top < rule.at < box.bottom and not underlines(rule)]


class _Grid:
    def __init__(self, dividers: list[Divider], box: Box, has_walls: bool) -> None:
        self.dividers, self.has_walls, self.in_doubt = dividers, has_walls, False
        lefts = [box.left, *(each.right for each in dividers)]
        rights = [*(each.left for each in dividers), box.right]
        self.extents = list(zip(lefts, rights, strict=True))
        self.centres = [(left + right) / 2 for left, right in self.extents]

    def head(self, rows: list[Row]) -> list[list[Cell]]:
        """One row, with the names of its groups before each column's own."""
        lines = [line for row in rows for line in row]
        names: list[list[ColumnEntry]] = [[] for _ in self.centres]
        for at, line in enumerate(lines):
            below = lines[at + 1].rules if at + 1 < len(lines) else None
            self._widen_to_walls(line, 0)
            if below is not None and not all(divider.walls for divider in self.dividers):
                self._widen_groups(
                    line.entries, below, {each for rest in lines[at + 1 :] for each in rest.columns}
                )
            for entry in line.entries:
                for column in range(entry.first, entry.last + 1):
                    above = names[column][-1] if names[column] else None
                    if above and (above.first, above.last) == (entry.first, entry.last):
                        above.spans += entry.spans
                    else:
                        names[column].append(ColumnEntry(entry.first, entry.last, list(entry.spans)))
        self._part_names(names)
        cells = [Cell(" / ".join(self._text(entry.spans) for entry in name), True) for name in names]
        return [cells] if lines else []

    def _part_names(self, names: list[list[ColumnEntry]]) -> None:
        """Two names set so close that they make one phrase are parted at the space over their divider."""
        for divider, (left, right) in zip(self.dividers, pairwise(names), strict=True):
            shared = left and right and len(right[-1].spans) == 1 and left[-1].spans[0] is right[-1].spans[0]
            if shared and not divider.walls:
                span = right[-1].spans[0]
                words = [
                    at // 2
                    for at in range(2, len(span.edges), 2)
                    if span.edges[at - 1] < divider.right + 1 and span.edges[at] > divider.left - 1
                ]
                if words:
                    before, after = split(
                        span, min(words, key=lambda at: abs(span.edges[2 * at] - divider.right))
                    )
                    left[-1].spans = [before]
                    for name in names:
                        if name and name[-1].spans[0] is span:
                            name[-1].spans = [after]

    def _widen_to_walls(self, line: Line, start: int) -> None:
        """A cell reaches as far as the rules on both sides of it, in the columns from `start` on."""
        entries = line.entries
        if not self.has_walls or len(entries) == len(self.centres):
            return

        for index, entry in enumerate(entries):
            first, last = self._between_walls(entry.first, entry.last, line)
            others = entries[max(index - 1, 0) : index] + entries[index + 1 : index + 2]
            is_value = start and (first < start or entry.first in line.figures)
            if not is_value and all(other.last < first or other.first > last for other in others):
                entry.first, entry.last = first, last

    def _between_walls(self, first: int, last: int, line: Line) -> tuple[int, int]:
        """These columns, and those beside them whose wall is not drawn on this line."""

        def is_open(at: int) -> bool:
            return (
                0 <= at < len(self.dividers)
                and bool(self.dividers[at].walls)
                and not self.dividers[at].is_drawn_at((line.top + line.bottom) / 2)
            )

        while is_open(first - 1):
            first -= 1
        while is_open(last):
            last += 1
        return first, last

    def _is_walled_off(self, column: int, line: Line, entries: dict[int, ColumnEntry]) -> bool:
        """Open space that holds other texts too, as beside an invoice's totals, is no merged cell."""
        first, last = self._between_walls(column, column, line)
        return all(other == column or not first <= other <= last for other in entries)

    def _widen_groups(self, entries: list[ColumnEntry], rules: list[RuledLine], named: set[int]) -> None:
        """A group's name reaches as far as the short rule under it, or else as far as keeps it centred."""
        for index, entry in enumerate(entries):
            middle = (entry.spans[0].left + entry.spans[-1].right) / 2
            low = entries[index - 1].last + 1 if index else min(1, entry.first)
            high = entries[index + 1].first - 1 if index + 1 < len(entries) else len(self.centres) - 1
            y = (entry.spans[0].top + entry.spans[0].bottom) / 2
            drawn = [
                at for at, divider in enumerate(self.dividers) if divider.walls and divider.is_drawn_at(y)
            ]
            low = max([low, *(at + 1 for at in drawn if at < entry.first)])
            high = min([high, *(at for at in drawn if at >= entry.last)])
            rule = next((rule for rule in rules if rule.start < middle < rule.end), None)
            under = [at for at, x in enumerate(self.centres) if rule and rule.start < x < rule.end]
            if under and low <= under[0] <= entry.first and entry.last <= under[-1] <= high:
                entry.first, entry.last = under[0], under[-1]
                continue
            own = self.extents[entry.first][0], self.extents[entry.last][1]
            fits = own[0] - 1 <= entry.spans[0].left and entry.spans[-1].right <= own[1] + 1
            if (
                fits
                and entry.first == entry.last
                and (2 * len(entries) > len(named) or entry.first not in named)
            ):
                continue
            if centred := self._centred_over(entry, [at for at in range(low, high + 1) if at in named]):
                entry.first, entry.last = centred

    def _centred_over(self, entry: ColumnEntry, free: list[int]) -> tuple[int, int] | None:
        """The most columns that it is centred over. Numbers set right shift their centre, so near will do."""
        middle, em = (entry.spans[0].left + entry.spans[-1].right) / 2, entry.spans[0].size
        exact, near = [], []
        for first in (at for at in free if entry.first - _MAX_GROUP < at <= entry.first):
            for last in (at for at in free if entry.last <= at < entry.last + _MAX_GROUP):
                left, right = self.extents[first][0], self.extents[last][1]
                offset = abs((left + right) / 2 - middle)
                if offset < em:
                    exact.append((last - first, first, last))
                elif offset < 0.15 * (right - left):
                    near.append((offset, first, last))
        return max(exact)[1:] if exact else min(near)[1:] if near else None

    def body(self, rows: list[Row]) -> list[list[Cell]]:
        merged = [self._entries(row) for row in rows]
        heights = self._merge_down(rows, merged) if self.has_walls else {}
        heights |= _centred_labels(rows, merged, heights)
        table = []
        # For each column, the first row that no cell from above reaches into.
        free_from = [0] * len(self.centres)
        for number, entries in enumerate(merged):
            cells, covered = [], -1
            for column, free in enumerate(free_from):
                entry = entries.get(column)
                if entry is None:
                    cells += [Cell("")] if column > covered and free <= number else []
                    continue
                height, covered = heights.get((number, column), 1), column
                # A title for the rows below, a long label or a number is not a value of each column.
                if (
                    entry.last > column > 0
                    and height == 1 < len(entries)
                    and not FIGURE.fullmatch(entry.spans[0].text)
                ):
                    while (
                        covered < entry.last
                        and covered + 1 not in entries
                        and free_from[covered + 1] <= number
                    ):
                        covered += 1
                cells.append(Cell(self._text(entry.spans), False, covered - column + 1, height))
                free_from[column] = number + height
            table.append(cells)
        return table

    def _entries(self, row: Row) -> dict[int, ColumnEntry]:
        """By their first column."""
        for line in row:
            self._widen_to_walls(line, 1)
        if len(row) == 1:
            return {entry.first: entry for entry in row[0].entries}
        found: dict[int, ColumnEntry] = {}
        for line in row:
            for entry in line.entries:
                known = found.setdefault(entry.first, ColumnEntry(entry.first, entry.last, []))
                known.spans += entry.spans
        return found

    def _merge_down(
        self, rows: list[Row], merged: list[dict[int, ColumnEntry]]
    ) -> dict[tuple[int, int], int]:
        """A cell reaches past each rule that stops short of its column. Gives heights, by row and column."""
        heights = {}
        for column, x in enumerate(self.centres):
            is_open = [
                bool(row[0].rules) and not any(rule.start < x < rule.end for rule in row[0].rules)
                for row in rows
            ]
            if not any(is_open):
                continue
            starts = [at for at, flag in enumerate(is_open) if not flag or not at]
            for start, end in pairwise([*starts, len(rows)]):
                entries = [each[column] for each in merged[start:end] if column in each]
                if (
                    end - start > 1
                    and entries
                    and _is_one_text(entries, end - start)
                    and all(self._is_walled_off(column, rows[at][0], merged[at]) for at in range(start, end))
                ):
                    for each in merged[start:end]:
                        each.pop(column, None)
                    merged[start][column] = ColumnEntry(
                        column, column, [span for each in entries for span in each.spans]
                    )
                    heights[start, column] = end - start
        return heights

    def _text(self, spans: list[Span]) -> str:
        if len(spans) == 1:
            return _inline(spans[0].marked or spans[0].text)
        lines = [spans[:1]]
        for before, span in pairwise(spans):
            if span.left > before.left and span.top < before.bottom - 0.5 * span.size:
                lines[-1].append(span)
            else:
                lines.append([span])
        joined = [join(line) for line in lines]
        self.in_doubt |= any(
            " | " in whole.text for whole, line in zip(joined, lines, strict=True) if len(line) > 1
        )
        parts = [joined[:1]]
        for above, line in pairwise(joined):
            if (above.text[-1].isdigit() and FIGURE.fullmatch(line.text)) or ITEM.match(line.text):
                parts.append([])
            parts[-1].append(line)
        return "\n".join(_inline(unwrap(part)) for part in parts)


def _inline(marked: str) -> str:
    """Without the dots that lead from a label to its values."""
    if marked.endswith(("...", ". .", "……")):
        marked = marked.rstrip(". …") or marked
    return render(marked)


def _is_one_text(entries: list[ColumnEntry], rows: int) -> bool:
    """And not a label for each row, in a column that is merely left unruled."""
    return all(
        lower.spans[0].top - upper.spans[-1].bottom < 0.6 * lower.spans[0].size
        and not (FIGURE.fullmatch(lower.spans[0].text) and upper.spans[-1].text[-1].isdigit())
        and (len(entries) < (3 if rows < 4 else 4) or lower.spans[0].text[0].islower())
        for upper, lower in pairwise(entries)
    )


def _centred_labels(
    rows: list[Row], merged: list[dict[int, ColumnEntry]], known: dict[tuple[int, int], int]
) -> dict[tuple[int, int], int]:
    """A label in the first columns that stands midway between two rules is that of all the rows there."""
    heights = {}
    starts = [at for at, row in enumerate(rows) if row[0].rules or not at]
    spanned = {row + below for (row, _), height in known.items() for below in range(height)}
    for start, end in pairwise([*starts, len(rows)]):
        middle = (rows[start][0].top + rows[end - 1][-1].bottom) / 2
        for column in (
            range(3) if end - start > 1 and len(starts) > 1 and spanned.isdisjoint(range(start, end)) else ()
        ):
            holders = [each for each in merged[start:end] if column in each]
            spans = [span for each in holders for span in each[column].spans]
            if (
                len(holders) != 1
                or len(holders[0]) < 2
                or abs((spans[0].top + spans[-1].bottom) / 2 - middle)
                > min(0.2 * (end - start), 1) * spans[0].size
            ):
                break
            merged[start][column] = holders[0].pop(column)
            heights[start, column] = end - start
    return heights
