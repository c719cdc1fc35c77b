"""Finds tables by what is drawn: a grid of rules that meet, or a stack of level rules of one length."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from relay.extract.pdf.model import Box, Drawing, PdfBlock, RuledLine, Span
from relay.extract.pdf.paragraphs import CAPTION
from relay.extract.pdf.phrases import FIGURE, ITEM, find_rows
from relay.extract.pdf.tables.cells import build_table
from relay.extract.pdf.tables.forms import is_uneven, read_form
from relay.extract.pdf.tables.judge import is_chart, is_code, is_contents, is_filled, rules_within

_MIN_WIDTH = 15
_TOUCH = 3.0
_SAME_LENGTH = 6.0
_SECTION_NUMBER = re.compile(r"(?:\d+|[A-Z])(?:\.\d+)+\.?")


class _Phrases:
    """Those of the page that no table has taken yet."""

    def __init__(self, phrases: list[Span]) -> None:
        self.all = sorted(phrases, key=lambda span: span.top + span.bottom)
        self.heights = [(span.top + span.bottom) / 2 for span in self.all]
        self.taken: set[int] = set()

    def lines(self, box: Box) -> list[list[Span]]:
        near = self.all[bisect_left(self.heights, box.top) : bisect_right(self.heights, box.bottom)]
        left, right = 2 * box.left, 2 * box.right
        return find_rows(
            [span for span in near if left < span.left + span.right < right and id(span) not in self.taken]
        )


def find_ruled_tables(phrases: list[Span], drawing: Drawing) -> tuple[list[PdfBlock], list[Span]]:
    """The tables and forms, and the phrases outside them."""
    if sum([rule.end - rule.start > _MIN_WIDTH for rule in drawing.horizontal]) < 2:
        return [], phrases
    free = _Phrases(phrases)
    grids = sorted(
        _grids(drawing), key=lambda grid: (grid[0].right - grid[0].left) * (grid[0].bottom - grid[0].top)
    )
    stacks = [
        stack for stack in _stacks(drawing, free, [box for box, _ in grids]) if _adds_to(stack, grids, free)
    ]
    stacks.sort(key=lambda stack: stack.top - stack.bottom)
    regions = [(stack, rules_within(drawing, stack), False) for stack in stacks]
    regions += ((box, own, True) for box, own in grids)
    tables: list[PdfBlock] = []
    for box, own, is_grid in regions:
        lines = free.lines(box)
        if sum(len(line) > 1 for line in lines) < 1 or len(lines) < 2 or is_chart(box, drawing, lines):
            continue
        block: PdfBlock | None = None
        if is_uneven(box, own) and is_grid:
            block = read_form(lines, own)
        elif is_grid or not is_code(lines, phrases):
            lines = _trimmed(_with_labels(_grown(lines, box, free, is_grid), box, free), own)
            table = build_table(lines, own) if len(lines) > 1 and not is_contents(lines) else None
            block = table if table and is_filled(table, is_grid or table.head == "marked") else None
        if block:
            tables.append(block)
            free.taken.update(id(span) for line in lines for span in line)
    return tables, [span for span in phrases if id(span) not in free.taken] if tables else phrases


def _adds_to(stack: Box, grids: list[tuple[Box, Drawing]], free: _Phrases) -> bool:
    """A stack is mostly the rows of a grid. But a grid may be only the heading or a stripe of a table."""
    covered = 0.0
    for box, own in grids:
        width = min(box.right, stack.right) - max(box.left, stack.left)
        shares_rule = any(stack.top <= rule.at <= stack.bottom for rule in own.horizontal)
        if (
            shares_rule
            and width > 0.8 * (stack.right - stack.left)
            and (len(own.horizontal) > 2 or len(free.lines(box)) > 3)
        ):
            covered += min(box.bottom, stack.bottom) - max(box.top, stack.top)
    return covered < 0.6 * (stack.bottom - stack.top)


def _grids(drawing: Drawing) -> Iterator[tuple[Box, Drawing]]:
    """Each set of rules that touch, if one of them stands between columns."""
    if not drawing.vertical:
        return
    level, upright = (
        np.array([(rule.at, rule.start, rule.end) for rule in rules]).T
        for rules in (drawing.horizontal, drawing.vertical)
    )
    y, left, right = level[:, :, None]
    x, top, bottom = upright
    meets = (x > left - _TOUCH) & (x < right + _TOUCH) & (y > top - _TOUCH) & (y < bottom + _TOUCH)
    remaining = meets.any(1)
    while remaining.any():
        across = np.zeros(len(remaining), bool)
        grown = across.copy()
        grown[remaining.argmax()] = True
        while grown.sum() > across.sum():
            across = grown
            down = meets[across].any(0)
            grown = meets[:, down].any(1)
        remaining &= ~across
        horizontal = [drawing.horizontal[at] for at in np.flatnonzero(across).tolist()]
        vertical = [drawing.vertical[at] for at in np.flatnonzero(down).tolist()]
        box = Box(
            min(vertical[0].at, *(rule.start for rule in horizontal)),
            min(horizontal[0].at, *(rule.start for rule in vertical)),
            max(vertical[-1].at, *(rule.end for rule in horizontal)),
            max(horizontal[-1].at, *(rule.end for rule in vertical)),
        )
        if any(box.left + 8 < rule.at < box.right - 8 for rule in vertical):
            yield box, Drawing(horizontal, vertical)


def _stacks(drawing: Drawing, free: _Phrases, grids: list[Box]) -> Iterator[Box]:
    """Stretches between rules of one length in which the text stands in columns."""
    families: list[list[RuledLine]] = []
    for rule in drawing.horizontal:
        if rule.end - rule.start > 60:
            for family in families:
                if (
                    abs(family[0].start - rule.start) < _SAME_LENGTH
                    and abs(family[0].end - rule.end) < _SAME_LENGTH
                ):
                    family.append(rule)
                    break
            else:
                families.append([rule])
    for family in families:
        run: list[tuple[Box, bool]] = []
        before: list[list[Span]] = []
        for upper, lower in pairwise(family):
            slab = Box(upper.start - 2, upper.at, upper.end + 2, lower.at)
            in_grid = any(_is_row_of(grid, slab) for grid in grids)
            lines = [] if in_grid else free.lines(slab)
            verdict = True if in_grid else _is_tabular(lines, slab)
            if verdict is False or (verdict and _clash(before, lines)):
                yield from _stack(run)
                run = []
            if verdict is not False:
                run.append((slab, bool(verdict)))
            before = lines if verdict is not None else before
        yield from _stack(run)


def _is_row_of(grid: Box, slab: Box) -> bool:
    """Rules well above and below a grid, such as those of two notes, enclose prose too."""
    is_within = grid.top - 30 < slab.top and slab.bottom < grid.bottom + 30
    return is_within and grid.holds(slab) and grid.right - grid.left < slab.right - slab.left + 20


def _clash(upper: list[list[Span]], lower: list[list[Span]]) -> bool:
    """Whether each side has text where the other has a gap, so that they have no columns in common."""

    def crosses(lines: list[list[Span]], others: list[list[Span]]) -> bool:
        fullest = max(others, key=len)
        gaps = [(before.right, after.left) for before, after in pairwise(fullest)]
        crossing = sum(
            any(span.left < left and right < span.right for span in line for left, right in gaps)
            for line in lines
        )
        return 2 * crossing >= len(lines)

    return (
        len(upper) + len(lower) > 4
        and bool(upper and lower)
        and crosses(upper, lower)
        and crosses(lower, upper)
    )


def _stack(run: list[tuple[Box, bool]]) -> Iterator[Box]:
    slabs = [slab for slab, tabular in run if tabular]
    if slabs:
        yield Box(slabs[0].left, slabs[0].top, slabs[0].right, slabs[-1].bottom)


def _is_heading(line: list[Span], size: float) -> bool:
    """A section's number may stand so far from its title that the two look like a row's cells."""
    if len(line) == 2 and _SECTION_NUMBER.fullmatch(line[0].text):
        return line[1].size > 1.05 * size and line[1].bold
    return len(line) == 1 and line[0].size > 1.25 * size and line[0].bold


def _is_tabular(lines: list[list[Span]], slab: Box) -> bool | None:
    """None if it could be a row of a table but does not show one."""
    if not lines:
        return None if slab.bottom - slab.top < 14 else False
    size = min(max(span.size for span in line) for line in lines)
    if any(CAPTION.match(line[0].text) or _is_heading(line, size) for line in lines):
        return False
    em, width = lines[0][0].size, slab.right - slab.left
    edges = [slab.top, *(y for line in lines for y in (line[0].top, line[0].bottom)), slab.bottom]
    if max(lower - upper for upper, lower in zip(edges[::2], edges[1::2], strict=True)) > 5 * em:
        return False
    parted = [line for line in lines if len(line) > 1 + bool(ITEM.fullmatch(line[0].text))]
    long = sum(line[-1].right - line[-1].left > 0.8 * width for line in lines)
    if not parted:
        return None if len(lines) < 3 and not long and slab.bottom - slab.top < 3.5 * em else False
    if long > 1 or (long and len(lines) < 4):
        return False
    second = sorted(line[1].left for line in parted)[len(parted) // 2]
    loose = sum(
        len(line) == 1 and line[0].left < slab.left + 2 * em and line[0].right > second + em for line in lines
    )
    if loose > max(1, len(parted) / 2):
        return False
    # Columns of prose lie between the rules of a page's head and foot, too.
    spans = [span for line in parted for span in line]
    wordy = sum(span.text.count(" ") > 3 for span in spans)
    figures = sum(bool(FIGURE.fullmatch(span.text)) for span in spans)
    return len(lines) <= 12 or (
        3 * len(parted) > len(lines) and (wordy < 0.35 * len(spans) or figures > wordy)
    )


def _grown(lines: list[list[Span]], box: Box, free: _Phrases, is_grid: bool) -> list[list[Span]]:
    """With the column names above the first rule, and the rows before the first stripe and after the last."""
    em = lines[0][0].size
    fullest = max(lines, key=len)
    gaps = [(before.right, after.left) for before, after in pairwise(fullest)]

    def is_row(line: list[Span]) -> bool:
        crossed = any(span.left < left and right < span.right for span in line for left, right in gaps)
        inside = line[0].left > box.left - em and line[-1].right < box.right + em
        parted = len(line) > max(1, len(fullest) // 2) and not CAPTION.match(line[0].text)
        return parted and not crossed and inside and line[0].size < 1.3 * em

    def is_aligned(span: Span) -> bool:
        return any(
            min(
                abs(span.left - each.left),
                abs(span.right - each.right),
                abs(span.left + span.right - each.left - each.right),
            )
            < 3
            for each in fullest
        )

    edge = box.top
    for line in reversed(free.lines(Box(box.left, box.top - 8 * em, box.right, box.top - 0.01))):
        is_over_values = (
            line[0].left > gaps[0][0] and (len(line) > 1 or line[0].bold) and not CAPTION.match(line[0].text)
        )
        is_name = (
            (is_over_values or edge < line[0].bottom - 0.2 * em) and line[0].size < 1.15 * em and not is_grid
        )
        if edge - line[0].bottom > 1.3 * em or not (is_row(line) or is_name):
            break
        lines, edge = [line, *lines], line[0].top
    edge = box.bottom
    for line in free.lines(Box(box.left, box.bottom + 0.01, box.right, box.bottom + 100 * em)):
        if (is_grid and len(lines) > 3) or line[0].top - edge > 1.3 * em or not is_row(line):
            break
        if sum(map(is_aligned, line)) < 0.7 * len(line):
            break
        lines, edge = [*lines, line], line[0].bottom
    return lines


def _with_labels(lines: list[list[Span]], box: Box, free: _Phrases) -> list[list[Span]]:
    """The names of the rows may stand outside the rules, to the left of nothing but numbers."""
    bare = [line for line in lines if FIGURE.fullmatch(line[0].text)]
    if 2 * len(bare) < len(lines):
        return lines
    em = lines[0][0].size
    labels = [row[-1] for row in free.lines(Box(box.left - 15 * em, box.top, box.left, box.bottom))]
    heights = [label.bottom for label in labels]
    labelled, count = [], 0
    for line in lines:
        at = bisect_left(heights, line[0].bottom - 0.4 * em)
        is_level = (
            at < len(labels) and heights[at] < line[0].bottom + 0.4 * em and not labels[at].text[0].islower()
        )
        count += is_level
        labelled.append([labels[at], *line] if is_level else line)
        if is_level:
            del labels[at], heights[at]
    return labelled if count >= 0.8 * max(len(bare), count + len(labels)) else lines


def _trimmed(lines: list[list[Span]], own: Drawing) -> list[list[Span]]:
    """Without a title or notes that the frame encloses."""
    left, right = min(line[0].left for line in lines), max(line[-1].right for line in lines)
    walls = [wall for wall in own.vertical if left < wall.at < right]

    def is_outside(line: list[Span]) -> bool:
        y = (line[0].top + line[0].bottom) / 2
        alone = len(line) == 1 or (len(line) == 2 and bool(CAPTION.match(line[0].text)))
        return alone and bool(walls) and not any(wall.start < y < wall.end for wall in walls)

    inside = [at for at, line in enumerate(lines) if not is_outside(line)]
    return lines[inside[0] : inside[-1] + 1] if inside else []
