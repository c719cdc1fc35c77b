"""A sheet's sparse cells as a table, for every format of spreadsheet."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import islice

from relay.extract import markdown
from relay.extract.markdown import Cell
from relay.extract.office.flow import Block, Flow, table

Row = tuple[int, dict[int, Cell]]
"""Its number, and its cells that hold something, by column."""

MAX_TITLE_ROWS = 10


def value(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return markdown.escape(text.strip())


def number(figure: float) -> str:
    """To the 15 digits that a spreadsheet shows, past which there is only binary noise."""
    return str(int(figure)) if figure.is_integer() and abs(figure) < 1e17 else f"{figure:.15g}"


def sheet_heading(name: str, hidden: bool) -> Block:
    return Block(markdown.escape(name) + (" (hidden sheet)" if hidden else ""), 2)


def sheet(rows: Iterable[Row], flow: Flow) -> Iterator[Block]:
    """Empty rows and columns are left out, so a far-off cell costs no more than a near one."""
    kept: list[Row] = []
    room = flow.writer.room
    for row in rows:
        if row[1]:
            kept.append(row)
            room -= sum(len(cell.inline) + 3 for cell in row[1].values())
            if room < 0:
                flow.document.cut = True
                break
    titles = next(
        (index for index, (_, cells) in enumerate(islice(kept, MAX_TITLE_ROWS)) if len(cells) > 1), 0
    )
    # Above the first row of several cells, a lone one is a title, unless it names some of their columns.
    while titles and not _is_title(kept[titles - 1], kept[titles]):
        titles -= 1
    if len(kept) == len(kept[0][1] if kept else ()) == 1:
        titles = 1
    yield from (Block(cell.inline) for _, cells in kept[:titles] for cell in cells.values())
    yield table(list(_dense(kept[titles:], flow)))


def _is_title(row: Row, below: Row) -> bool:
    ((column, cell),) = row[1].items()
    return cell.rows == 1 and (column <= min(below[1]) or (cell.columns == 1 and len(below[1]) > 2))


def _dense(rows: list[Row], flow: Flow) -> Iterator[list[Cell]]:
    columns = sorted({column for _, cells in rows for column in cells})
    numbers = [each for each, _ in rows]
    # For each column, the first row that no merged cell reaches into.
    free = [0] * len(columns)
    room = flow.writer.room
    for at, (row, cells) in enumerate(rows):
        line = []
        for index, column in enumerate(columns):
            if free[index] > at:
                continue
            cell = cells.get(column) or Cell("")
            if cell.columns > 1 or cell.rows > 1:
                width = max(bisect_left(columns, column + cell.columns) - index, 1)
                width = min(width, max(markdown.MAX_SPANNED_COLUMNS - index, 1))
                cell = Cell(cell.inline, False, width, max(bisect_left(numbers, row + cell.rows) - at, 1))
                free[index : index + width] = [at + cell.rows] * width
            line.append(cell)
        yield line
        room -= len(columns)
        if room < 0:
            flow.document.cut = True
            return
