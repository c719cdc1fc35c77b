"""Tells a table of data from one that lays out a page."""

from relay.extract.html.blocks import Node, Page

# Without headings to say otherwise, a table with a cell this long lays out a page.
_LAYOUT_CELL_CHARS = 1000


def rows_of(page: Page, table: Node) -> list[list[Node]]:
    members = page.members
    rows = (members.get(row, ()) for row in members.get(table, ()) if row.tag == "tr")
    return [[cell for cell in row if cell.tag in ("td", "th")] for row in rows]


def holds_data(page: Page, table: Node) -> bool:
    if table.element.get("role") in ("presentation", "none"):
        return False
    rows = rows_of(page, table)
    if sum(map(bool, rows)) < 2 or max(map(len, rows)) < 2:
        return False
    cells = [cell for row in rows for cell in row]
    if sum(cell.tag == "th" for cell in cells) > 1 or table.element.find("thead") is not None:
        return True
    return not any(
        any(each.tag in ("table", "pre", "h1", "h2") for each in page.members.get(cell, ()))
        or cell.end - cell.start > 20
        or sum(len(block.text) for block in page.blocks[cell.start : cell.end]) > _LAYOUT_CELL_CHARS
        for cell in cells
    )
