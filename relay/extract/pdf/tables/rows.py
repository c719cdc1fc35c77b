"""Which lines of a table make one row, since a cell may wrap."""

import re
from bisect import bisect_left
from itertools import pairwise

from msgspec import Struct

from relay.extract.pdf.model import RuledLine
from relay.extract.pdf.phrases import FIGURE
from relay.extract.pdf.tables.columns import ColumnEntry

_YEAR = re.compile(r"\(?(?:19|20)\d\d(?:[-–/]\d{2,4})?\)?\W?|\(\d\d?\)")
_GOES_ON = re.compile(r"(?:[,&/-]|\b(?:and|or|of|the|for|in|to|with|by|from|on))$")
_AMOUNT = re.compile(r"[$€£¥<>+−-]?\d")
# Such as 0.98 (1.2) or 12 ± 3.
_NUMBERS = re.compile(r"[-+−]?\d+(?:\.\d+|(?= ?±))[\W\d]+")
_MAX_HEAD_LINES = 7


class Line(Struct, gc=False):
    entries: list[ColumnEntry]
    top: float
    bottom: float
    columns: set[int]
    figures: set[int]
    """The columns in which it has a bare number."""
    rules: list[RuledLine]
    """Between it and the line above."""

    @property
    def is_data(self) -> bool:
        """It has numbers beyond the first column, and not years or the numbers of columns."""
        return any(
            entry.first and entry.first in self.figures and not _YEAR.fullmatch(entry.spans[0].text)
            for entry in self.entries
        )


Row = list[Line]


def measure_lines(placed: list[list[ColumnEntry]], rules: list[RuledLine]) -> list[Line]:
    heights = [rule.at for rule in rules]
    lines = []
    passed = 0
    for entries in placed:
        first = entries[0].spans[0]
        reached = max(bisect_left(heights, (first.top + first.bottom) / 2), passed)
        figures = {entry.first for entry in entries if _is_value(entry.spans[-1].text)}
        columns = {entry.first for entry in entries}
        lines.append(Line(entries, first.top, first.bottom, columns, figures, rules[passed:reached]))
        passed = reached
    return lines


def _is_value(text: str) -> bool:
    return bool(FIGURE.fullmatch(text) or _NUMBERS.fullmatch(text))


def group_rows(lines: list[Line], width: float, has_walls: bool) -> tuple[list[Row], list[Row]]:
    """The rows that name the columns, and the others."""
    bands = [lines[:1]]
    for line in lines[1:]:
        if line.rules:
            bands.append([])
        bands[-1].append(line)
    head = _head_lines(lines, bands, width)
    spacing = _Spacing(lines)
    ruled = has_walls or len(bands) > 3
    heads: list[Row] = []
    rows: list[Row] = []
    seen = 0
    for band in bands:
        inside = max(head - seen, 0)
        seen += len(band)
        heads += [band[:inside]] if inside else []
        if body := band[inside:]:
            parts = spacing.part(body)
            if ruled and len(parts) > 1 and not _are_rows(parts, len(lines) - head):
                parts = [body]
            rows += parts
    if not heads and len(rows) > 1 and not any(line.is_data for line in rows[0]):
        heads, rows = rows[:1], rows[1:]
    return heads, rows


def _head_lines(lines: list[Line], bands: list[list[Line]], width: float) -> int:
    """How many lines name the columns, where rules or numbers show that."""
    limit = min(_MAX_HEAD_LINES, len(lines) - 1)
    usual = sorted(len(line.figures) for line in lines)[len(lines) * 3 // 4]
    data = next(
        (
            at
            for at, line in enumerate(lines)
            if line.is_data and 0 in line.columns and 4 * len(line.figures) > usual
        ),
        len(lines),
    )
    count = 0
    for band, below in pairwise(bands):
        count += len(band)
        if count > limit + 3:
            break
        is_full = sum(rule.end - rule.start for rule in below[0].rules) > 0.9 * width
        spans = any(entry.last > entry.first for entry in band[-1].entries)
        is_group = spans or len(set().union(*(line.columns for line in band))) < len(below[0].columns) - 1
        goes_on = (
            is_group
            and count + len(below) <= min(data, limit)
            and len(below[0].columns) > 1
            and (count < 2 or 0 not in below[0].columns or data < len(lines))
        )
        if is_full and not goes_on:
            bold = all(entry.spans[0].bold for line in lines[:count] for entry in line.entries)
            stands_out = (bold and not lines[-2].entries[-1].spans[0].bold) or len(below) > 2 * count
            if count <= data or (stands_out and count <= data + 2):
                return count
            break
    if data > limit:
        return 0
    # A line of the first column alone, just above the numbers, opens a group of rows.
    while data and (lines[data - 1].columns == {0} or lines[data - 1].is_data):
        data -= 1
    return data if sum(0 in line.columns and len(line.columns) > 1 for line in lines[:data]) < 3 else 0


def _are_rows(parts: list[Row], lines: int) -> bool:
    """Whether the lines between two rules are several rows after all."""
    figures = [set().union(*(line.figures for line in part)) for part in parts]
    shared = [len(above & below) for above, below in pairwise(each for each in figures if each)]
    if any(count > 1 for count in shared):
        return True
    labelled = sum(0 in part[0].columns and len(part[0].columns) > 1 for part in parts)
    if any(shared) and sum(len(part[0].columns) > 1 for part in parts) > 1:
        return True
    if sum(len(part[0].columns) > 2 and _opens_with_label(part[0]) for part in parts) > 3:
        return True
    return labelled > max(2, 0.8 * len(parts)) and 2 * sum(map(len, parts)) > lines


def _opens_with_label(line: Line) -> bool:
    label, value = (entry.spans[0] for entry in line.entries[:2])
    return label.bold and not value.bold and label.text[0].isupper()


def _is_new_record(under: list[tuple[ColumnEntry, ColumnEntry]]) -> bool:
    """Several cells that only repeat those above them, or a bold label with its plain value."""
    if sum(upper.spans[-1].text == lower.spans[0].text for upper, lower in under) > 1:
        return True
    if len(under) != 2:
        return False
    (above, label), (_, value) = ((upper.spans[-1], lower.spans[0]) for upper, lower in under)
    is_pair = label.bold and not value.bold and under[0][1].first > 0
    return is_pair and label.text[0].isupper() and not value.text[0].islower() and " " not in above.text


def _are_alike(lines: list[Line]) -> bool:
    """Where even the first line begins with a small letter, that is no sign of a wrapped cell."""
    first = lines[0].columns
    return len(first) > 1 and all(
        line.columns == first and line.entries[0].spans[0].text[0].islower() for line in lines
    )


class _Spacing:
    def __init__(self, lines: list[Line]) -> None:
        steps = sorted(
            step
            for above, line in pairwise(lines)
            if (step := line.top - above.top) > 0.85 * (line.bottom - line.top)
        )
        self.tight = steps[len(steps) // 8] if steps else 0
        self.is_uneven = bool(steps) and steps[-1 - len(steps) // 6] > 1.2 * self.tight
        self.widths: dict[int, float] = {}
        for line in lines:
            for entry in line.entries:
                width = entry.spans[-1].right - entry.spans[0].left
                if entry.first == entry.last and width > self.widths.get(entry.first, 0):
                    self.widths[entry.first] = width

    def part(self, lines: list[Line]) -> list[Row]:
        if _are_alike(lines):
            return [[line] for line in lines]
        rows = [lines[:1]]
        held, figures = {entry.first: entry for entry in lines[0].entries}, set(lines[0].figures)
        for above, line in pairwise(lines):
            if figures & line.figures or not self._goes_on(held, figures, above, line):
                # A label may begin on the line above its numbers.
                label = line.entries[0]
                is_late = not label.first and label.spans[0].text[0].islower() and above.columns == {0}
                begun = is_late and len(rows[-1]) > 1 and above.entries[0].spans[0].text[0].isupper()
                rows.append([rows[-1].pop()] if begun else [])
                held, figures = {}, set()
            rows[-1].append(line)
            held.update((entry.first, entry) for entry in line.entries)
            figures |= line.figures
        return rows

    def _goes_on(self, held: dict[int, ColumnEntry], figures: set[int], above: Line, line: Line) -> bool:
        em, step = line.bottom - line.top, line.top - above.top
        if step < 0.85 * em:
            # Cells of fewer lines are centred between those of others.
            return True
        if (
            step < 2 * em
            and 0 not in line.columns
            and all(
                entry.first in held
                and self._wraps(held[entry.first], entry)
                and entry.spans[0].text[0].islower()
                for entry in line.entries
            )
        ):
            return True
        if step > max(1.2 * self.tight, 1.3 * em) or step > 2 * em:
            return False
        under = [(held[entry.first], entry) for entry in line.entries if entry.first in held]
        if any(entry.first in figures | line.figures for _, entry in under):
            return False
        if _is_new_record(under):
            return False
        if not under:
            return 0 not in line.columns and len(held) > 1
        if 0 not in line.columns:
            return len(under) < len(held) - 1 or self.is_uneven or all(self._wraps(*pair) for pair in under)
        if self.is_uneven and step < 1.35 * em and not line.figures and len(line.columns) > 1:
            return any(self._wraps(*pair) and not pair[1].spans[0].text[0].isupper() for pair in under)
        return all(self._wraps(*pair) for pair in under)

    def _wraps(self, upper: ColumnEntry, lower: ColumnEntry) -> bool:
        before, after = upper.spans[-1], lower.spans[0]
        if (
            before.bold != after.bold
            or before.text.endswith(":")
            or (_AMOUNT.match(before.text) and _AMOUNT.match(after.text))
        ):
            return False
        word = after.edges[1] - after.left if after.edges else after.size
        spare = self.widths.get(upper.first, 0) - (before.right - upper.spans[0].left)
        if spare > word + 2 * after.size:
            return False
        if _GOES_ON.search(before.text[-6:]) or (after.text[0] == "(" and " " in before.text):
            return True
        if after.text[0].islower():
            return " " in before.text or not before.text[0].islower()
        return self.is_uneven and spare < word and before.text.count(" ") > 1
