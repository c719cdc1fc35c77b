"""Tells a table of data from one that lays out a page."""

from itertools import groupby, takewhile

from relay.extract.html.blocks import Node, Page

# Without headings to say otherwise, a table with a cell this long lays out a page.
_LAYOUT_CELL_CHARS = 1000
# So does one with most of its text in a single cell of several paragraphs.
_MAIN_CELL_CHARS, _MAIN_CELL_SHARE = 200, 0.7
_CELLS = ("td", "th")
# The first rows tell what a table is for.
_JUDGED_BLOCKS = 2000


def rows_of(page: Page, table: Node, end: int) -> list[list[Node]]:
    """The cells of each row that starts before the page's block number `end`."""
    members = page.members
    rows: list[list[Node]] = []
    footer: list[list[Node]] = []
    # Cells that stand in no row make one, and a footer comes last wherever it was written.
    before = takewhile(lambda part: part.start < end or end >= table.end, members.get(table, ()))
    for are_cells, parts in groupby(before, lambda part: part.tag in _CELLS):
        if are_cells:
            rows.append(list(parts))
            continue
        for row in parts:
            if row.tag == "tr":
                section = footer if row.parent and row.parent.tag == "tfoot" else rows
                section.append([cell for cell in members.get(row, ()) if cell.tag in _CELLS])
    return rows + footer


def holds_data(page: Page, table: Node) -> bool:
    if table.element.get("role") in ("presentation", "none"):
        return False
    rows = rows_of(page, table, table.start + _JUDGED_BLOCKS)
    if sum(map(bool, rows)) < 2 or max(map(len, rows)) < 2:
        return False
    cells = [cell for row in rows for cell in row]
    if _is_callout(rows):
        return False
    if sum(cell.tag == "th" for cell in cells) > 1 or table.element.find("thead") is not None:
        return True
    inner = {each.tag for cell in cells if cell in page.members for each in page.members[cell]}
    if inner & {"table", "pre", "h1", "h2"} or max([cell.end - cell.start for cell in cells]) > 20:
        return False
    sizes = [sum([len(block.text) for block in page.blocks[cell.start : cell.end]]) for cell in cells]
    most = max(sizes)
    main = cells[sizes.index(most)]
    is_prose = main.end - main.start > 1 or len({len(row) for row in rows}) > 1
    return most <= _LAYOUT_CELL_CHARS and not (
        is_prose and most > max(_MAIN_CELL_CHARS, _MAIN_CELL_SHARE * sum(sizes))
    )


def _is_callout(rows: list[list[Node]]) -> bool:
    """A tip or a warning, as DocBook sets it: an icon, and beside it a title above a text."""
    if list(map(len, rows)) != [2, 1]:
        return False
    icon = rows[0][0].element
    is_picture = next(icon.iter("img"), None) is not None and not "".join(icon.itertext()).strip()
    return is_picture and icon.get("rowspan") == "2"
