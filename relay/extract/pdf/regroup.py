"""Put back together the rows of a table that the file draws column by column."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import pairwise

from relay.extract.pdf.line import Line, Span

_FIGURES = re.compile(r"[^\w]*+\d[\d\W]*+")
_MIN_ROWS = 4
_MAX_CELLS = 100
# In line heights.
_SAME_ROW = 0.2


def _figure_columns(lines: list[Line]) -> Iterator[list[int]]:
    """Runs of bare figures, each straight below the last. Prose in columns has none."""
    run: list[int] = []
    for index, line in enumerate(lines):
        figure = bool(_FIGURES.fullmatch(line.text))
        if run:
            above = lines[run[-1]]
            below = 0.7 < (above.bottom - line.bottom) / line.height < 4
            if not (figure and below and line.left < above.right and above.left < line.right):
                yield run
                run = []
        if figure:
            run.append(index)
    yield run


def _counts_lines(texts: list[str]) -> bool:
    return all(a.isdecimal() and len(a) < 6 and str(int(a) + 1) == b for a, b in pairwise(texts))


def regroup(lines: list[Line], cells_of: Callable[[int], list[Span]]) -> list[Line]:
    order = sorted(range(len(lines)), key=lambda index: lines[index].bottom)
    bottoms = [lines[index].bottom for index in order]

    def beside(line: Line) -> list[int]:
        start = bisect_left(bottoms, line.bottom - _SAME_ROW * line.height)
        end = bisect_right(bottoms, line.bottom + _SAME_ROW * line.height)
        return order[start:end] if end - start <= _MAX_CELLS else []

    joined: dict[int, Line | None] = {}
    for run in _figure_columns(lines):
        if len(run) < _MIN_ROWS or _counts_lines([lines[index].text for index in run]):
            continue
        # The marks along a chart's axis meet a line of text only now and then.
        if sum(len(beside(lines[index])) > 1 for index in run) < 0.9 * len(run):
            continue
        head = [run[0] - 1] if run[0] and lines[run[0] - 1].bottom > lines[run[0]].bottom else []
        for index in head + run:
            pieces = [each for each in beside(lines[index]) if each not in joined]
            if index in pieces and len(pieces) > 1:
                cells = sorted(
                    (cell for each in pieces for cell in cells_of(each)), key=lambda cell: cell.left
                )
                text = " ".join(cell.text for cell in cells)
                joined.update(dict.fromkeys(pieces))
                joined[index] = Line(
                    text, cells[0].left, cells[-1].right, lines[index].bottom, lines[index].height, cells
                )
    return [kept for index, line in enumerate(lines) if (kept := joined.get(index, line))]
