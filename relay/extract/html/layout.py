"""Hands the chosen blocks to the Markdown writer, as headings, items, quotes, code and tables."""

import re
from collections.abc import Iterable
from itertools import accumulate, groupby, islice, repeat
from typing import cast

from msgspec import Struct

from relay.extract import markdown
from relay.extract.html import images
from relay.extract.html.blocks import HEADINGS, Block, Node, Page
from relay.extract.html.inline import Inline
from relay.extract.html.parts import Figure, Item, Part, PostHead
from relay.extract.html.tables import holds_data, rows_of
from relay.extract.markdown import Cell, Container, Writer

_LANGUAGE = re.compile(r"(?:\b(?:language|lang|highlight(?:-source)?)-|brush:\s*)([\w+#]{1,20})")
_ROMAN = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
# The commonest elements, which stand wherever their context does.
_PLAIN = ("p", "div")
_FACT_CHARS = 120
# A post's own headings rank below the one that names its author, so that no post can pass for another's.
_POST_LEVEL = 2
_NUMBER = re.compile(r"\s*(-?\d{1,9})")


class _Place(Struct, frozen=True, gc=False):
    container: Container | None = None
    unit: Node | None = None
    """The heading, code block or data table whose blocks are written together."""
    cell: Node | None = None


_NOWHERE = _Place()


def _number(node: Node, attribute: str, default: int) -> int:
    value = node.element.get(attribute)
    match = value and _NUMBER.match(value)
    return int(match[1]) if match else default


def _numeral(number: int, style: str | None) -> str:
    """A list item's number as the page draws it, since its text may refer to "point b"."""
    if style in ("a", "A") and 0 < number <= 26:
        return chr(ord(style) + number - 1)
    if style in ("i", "I") and 0 < number < 40:
        roman = "x" * (number // 10) + _ROMAN[number % 10]
        return roman if style == "i" else roman.upper()
    return str(number)


class Layout:
    def __init__(self, page: Page, inline: Inline, max_chars: int) -> None:
        self._page = page
        self._inline = inline
        self._writer = Writer(max_chars)
        self._places: dict[Node | None, _Place] = {None: _NOWHERE}
        self._least_level = 1
        self._markers: dict[Node, str] = {}
        self.pieces: dict[Block, int] = {}
        """Which of the writer's pieces each block went into."""
        self._table_rows: dict[Node, int] = {}
        """For each row below a table's header, how many lines of the table follow it."""
        self._line_ends: list[int] = []

    def open_with(self, title: str, line: str, block: Block | None) -> None:
        """`block` is where the page has the title."""
        if block:
            self._unframe(block.node.context)
            self.pieces[block] = 0
        self._writer.add(title and markdown.heading(1, markdown.escape(title)))
        self._writer.add(markdown.paragraph(markdown.escape(line)))

    def write(self, parts: Iterable[Part]) -> str:
        """The Markdown, ending with the first part that passes `max_chars`."""
        writer, pieces, written = self._writer, self.pieces, self._writer.pieces
        for unit, group in groupby(parts, self._unit):
            if isinstance(unit, Block):
                pieces[unit] = len(written)
                text = markdown.paragraph(self._inline.markdown(unit))
                writer.add(text, self._places[unit.node].container)
            elif isinstance(unit, Node):
                blocks, before = cast(list[Block], list(group)), len(written)
                self._write_unit(unit, blocks)
                # A table's caption is written before it.
                pieces.update(zip(blocks, repeat(max(before, len(written) - 1))))
            else:
                pieces.update(zip(unit.blocks, repeat(len(written))))
                self._write_group(unit)
            if writer.room < 0:
                break
        return writer.text()

    def _write_group(self, group: Item | Figure | PostHead) -> None:
        if isinstance(group, Item):
            self._writer.add(self._item(group), Container("- ", None))
        elif isinstance(group, Figure):
            self._writer.add(self._figure(group), self._place(group.blocks[0].node).container)
        else:
            self._least_level = _POST_LEVEL + 1
            head = markdown.escape(" · ".join(group.fields) or "Post")
            self._writer.add(markdown.heading(_POST_LEVEL, head))

    def lines_of(self, block: Block) -> tuple[int, int]:
        """The first line of a block that was written, or a blank one before that, and the line after it."""
        if not (ends := self._line_ends):
            ends += accumulate(map(str.count, self._writer.pieces, repeat("\n")), initial=1)
            ends[0] = 0
        # A block that came to nothing points to the next piece, of which there may be none.
        piece = min(self.pieces[block], len(ends) - 1)
        first, stop = ends[piece], ends[min(piece + 1, len(ends) - 1)]
        if self._table_rows and (cell := self._places.get(block.node, _NOWHERE).cell):
            below = self._table_rows.get(cell.context or cell)
            if below is not None and stop - below > first:
                return stop - below - 1, stop - below
        return first, stop

    def write_apart(self, blocks: list[Block]) -> str:
        """What was left out, to follow the main content under a heading that none of it can outrank."""
        self._least_level = 2
        self._writer.add("\n\n# Outside the main content")
        text = self.write(blocks)
        return text if len(self._writer.pieces) > 1 else ""

    def _unit(self, part: Part) -> Node | Part:
        if isinstance(part, Block):
            return self._place(part.node).unit or part
        if isinstance(part, PostHead):
            self._unframe(part.body)
        return part

    def _unframe(self, node: Node | None) -> None:
        """A list, quote or table around a whole article or post only lays the page out."""
        while node is not None and self._places.get(node) is not _NOWHERE:
            self._places[node] = _NOWHERE
            node = node.context

    def _item(self, item: Item) -> str:
        """Its short facts share a line, and a description has its own."""
        out: list[str] = []
        was_long = False
        for block in item.blocks:
            if text := self._inline.markdown(block, without="**").replace("\n", " "):
                is_long = len(block.text) - block.link_chars > _FACT_CHARS
                if out:
                    out.append(" " if out[-1].endswith(":") else "\n" if is_long or was_long else " · ")
                out.append(text)
                was_long = is_long
        if item.link is not None and (url := self._inline.target(item.link.get("href", ""))):
            out.append(f" · {markdown.link('link', url)}")
        return markdown.paragraph("".join(out))

    def _figure(self, figure: Figure) -> str:
        description, url = (
            markdown.escape(figure.description),
            self._inline.target(images.address(figure.image)),
        )
        return f"!{markdown.link(description, url)}" if url else f"![{description}]"

    def _place(self, node: Node) -> _Place:
        places = self._places
        if node.tag in _PLAIN and node not in places and node.context in places:
            places[node] = places[node.context]
        elif node not in places:
            unplaced = [node]
            while (outer := unplaced[-1].context) not in places and outer is not None:
                unplaced.append(outer)
            for each in reversed(unplaced):
                places[each] = self._enter(each, places[each.context])
        return places[node]

    def _enter(self, node: Node, outer: _Place) -> _Place:
        tag = node.tag
        if outer.unit is not None:
            if outer.unit.tag != "table":
                return outer
            if outer.cell is None:
                return _Place(outer.container, outer.unit, node) if tag in ("td", "th") else outer
            return outer
        if tag == "li":
            return _Place(Container(self._marker(node), outer.container))
        if tag == "blockquote":
            return _Place(Container("> ", outer.container))
        if tag in ("ul", "ol") and node.context and node.context.tag in ("ul", "ol"):
            # A list directly inside a list belongs to the item before it.
            items = self._page.members[node.context]
            item = next(
                (each for each in reversed(items[:1000]) if each.tag == "li" and each.end == node.start), None
            )
            return self._places.get(item, outer) if item else outer
        # A heading that was never closed holds the rest of the page.
        is_heading = tag in HEADINGS and node.end - node.start <= 3
        if is_heading or tag == "pre" or (tag == "table" and holds_data(self._page, node)):
            return _Place(outer.container, node)
        return outer

    def _marker(self, item: Node) -> str:
        owner = item.context
        if owner is None or owner.tag != "ol":
            return "- "
        if item not in self._markers:
            items = [each for each in self._page.members[owner] if each.tag == "li"]
            step = 1 if owner.element.get("reversed") is None else -1
            number = _number(owner, "start", 1 if step > 0 else len(items))
            for each in items:
                number = _number(each, "value", number)
                self._markers[each] = f"{_numeral(number, owner.element.get('type'))}. "
                number += step
        return self._markers[item]

    def _write_unit(self, unit: Node, blocks: Iterable[Block]) -> None:
        container = self._places[unit].container
        if unit.tag == "table":
            self._write_table(unit, blocks, container)
        elif unit.tag == "pre":
            lines = ("".join(block.pieces).removesuffix("\n") for block in blocks)
            code = "\n".join(lines).replace("\xa0", " ").lstrip("\n").rstrip()
            self._writer.add(code and markdown.code_block(code, _language(unit)), container)
        else:
            text = " ".join(self._inline.markdown(block, without="**") for block in blocks).strip()
            self._writer.add(
                text and markdown.heading(max(self._least_level, int(unit.tag[1])), text), container
            )

    def _write_table(self, table: Node, blocks: Iterable[Block], container: Container | None) -> None:
        lines: dict[Node | None, list[str]] = {}
        started: set[Node] = set()
        room, node = self._writer.room, table
        for block in blocks:
            node, cell = block.node, self._places[block.node].cell
            text = self._inline.markdown(block, without="**" if cell and cell.tag == "th" else "")
            owner = node if node.tag in ("li", "td", "th") else node.context
            held = lines.setdefault(cell, [])
            if owner and owner.tag == "li" and owner not in started:
                started.add(owner)
                text = self._marker(owner) + text
            if held and owner and owner is not cell and owner.context in started and owner.tag != "li":
                # The rows of a table inside a cell become lines.
                held[-1] += "; " + text
            elif text:
                held.append(text)
            if owner and owner is not cell and owner.context and owner.context.tag == "tr":
                started.add(owner.context)
            # Each value takes a separator too.
            room -= len(text) + 2 * bool(text)
            if room < 0:
                break
        for caption in lines.pop(None, ()):
            self._writer.add(markdown.paragraph(caption), container)
        rows = rows_of(self._page, table, node.end if room < 0 else table.end)
        grid = [[self._cell(cell, "\n".join(lines.get(cell, ())), len(rows)) for cell in row] for row in rows]
        if not any(cell.header for cell in grid[0]) and _is_bold(grid[0]):
            for each in grid[0]:
                each.header = True
        if lines:
            body: list[int] = []
            self._writer.add(markdown.table(grid, self._writer.room, body), container)
            for below, number in enumerate(reversed(body)):
                if rows[number] and (row := rows[number][0].context):
                    self._table_rows[row] = below

    def _cell(self, cell: Node, text: str, row_count: int) -> Cell:
        section = cell.parent and cell.parent.parent
        header = cell.tag == "th" or (section is not None and section.tag == "thead")
        if not cell.element.keys():
            return Cell(text, header)
        return Cell(text, header, _number(cell, "colspan", 1), _number(cell, "rowspan", 1) or row_count)


def _is_bold(row: list[Cell]) -> bool:
    return all(cell.inline.startswith("**") and cell.inline.endswith("**") for cell in row if cell.inline)


def _language(pre: Node) -> str:
    element = pre.element
    for each in (*islice(element.iter("code"), 1), element, *islice(element.iterancestors(), 2)):
        declared = each.get("data-language") or each.get("data-lang")
        match = _LANGUAGE.search(f"lang-{declared}" if declared else each.get("class", ""))
        if match:
            return "" if match[1] in ("default", "none") else match[1].lower()
    return ""
