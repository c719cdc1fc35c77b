"""OpenDocument texts, spreadsheets and presentations."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from relay.extract.markdown import Cell
from relay.extract.office.archive import MIB, Archive, Element, attributes, name_of, password
from relay.extract.office.flow import (
    MAX_SPAN,
    PLAIN,
    Block,
    Flow,
    Run,
    Style,
    comment_by,
    count,
    flatten,
    image,
    table,
)
from relay.extract.office.numbering import MAX_LEVELS, Level, item, next_label
from relay.extract.office.sheets import Row, number, sheet, sheet_heading, value

MAX_CONTENT_BYTES = 64 * MIB
_MAX_STYLE_CHAIN = 20
_SPACES = {"s": " ", "tab": " ", "line-break": "\n"}
_DRAWINGS = ("frame", "custom-shape", "g", "rect", "ellipse")
_UNSEEN = ("forms", "ruby-text", "annotation", "covered-table-cell")
_ROW_GROUPS = ("table-header-rows", "table-rows", "table-row-group")
_CELLS = ("table-cell", "covered-table-cell")


def _rows(element: Element) -> Iterator[Element]:
    for child in element:
        if name_of(child) == "table-row":
            yield child
        elif name_of(child) in _ROW_GROUPS:
            yield from _rows(child)


class OpenDocument:
    def __init__(self, archive: Archive, flow: Flow) -> None:
        if archive.xml("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
            raise password()
        self._flow = flow
        self._root = archive.xml("content.xml", MAX_CONTENT_BYTES)
        self._styles: dict[str, dict[str, str]] = {}
        self._lists: dict[str, dict[int, Level]] = {}
        self._counts: dict[str, dict[int, int]] = {}
        self._boxes: list[Block] = []
        for style in (
            *archive.xml("styles.xml").iterfind("*/*"),
            *self._root.iterfind("{*}automatic-styles/*"),
        ):
            own = attributes(style)
            if name_of(style) == "style":
                for child in style:
                    own |= attributes(child)
                self._styles[own.get("name", "")] = own
            elif name_of(style) in ("list-style", "outline-style"):
                name = own.get("name", "") if name_of(style) == "list-style" else "#outline"
                self._lists[name] = dict(map(self._level, map(attributes, style)))

    @staticmethod
    def _level(found: dict[str, str]) -> tuple[int, Level]:
        level = count(found.get("level"), 1, MAX_LEVELS)
        places = ".".join(f"%{each + 1}" for each in range(level)[-count(found.get("display-levels")) :])
        template = found.get("num-prefix", "") + places + found.get("num-suffix", "")
        digits = found.get("num-format", "")
        return level - 1, Level(digits, template if digits else "", count(found.get("start-value")))

    def _style(self, element: Element) -> dict[str, str]:
        found: dict[str, str] = {}
        name = attributes(element).get("style-name")
        for _ in range(_MAX_STYLE_CHAIN):
            if name not in self._styles:
                break
            found = self._styles[name] | found
            name = self._styles[name].get("parent-style-name")
        return found

    def read(self) -> Iterator[Block]:
        for each in self._root.iterfind("{*}body/{*}spreadsheet/{*}table"):
            yield sheet_heading(attributes(each).get("name", ""), self._style(each).get("display") == "false")
            yield from sheet(self._sheet_rows(each), self._flow)
        for slide, each in enumerate(self._root.iterfind("{*}body/*/{*}page"), 1):
            hidden = self._style(each).get("visibility") == "hidden"
            yield Block(f"Slide {slide}" + (" (hidden slide)" if hidden else ""), 2)
            yield from self._blocks(each)
        yield from self._blocks(self._root.iterfind("{*}body/{*}text"))

    def _blocks(self, elements: Iterable[Element]) -> Iterator[Block]:
        for element in elements:
            name = name_of(element)
            if name in ("p", "h"):
                yield from self._paragraph(element)
            elif name == "list":
                yield from self._list(element, "", 0)
            elif name == "table":
                yield table([list(self._cells(row)) for row in _rows(element)])
            elif name == "object":
                yield Block("[An embedded chart or formula is left out.]")
            elif name == "desc":
                yield Block(self._flow.inline([image(element.text)]))
            elif name == "notes":
                notes = flatten(self._blocks(element))
                yield Block(notes and f"Speaker notes: {notes}")
            elif name == "deletion":
                if not self._flow.omits(True):
                    text = flatten(self._blocks(element.iterfind("{*}p")))
                    yield Block(text and f"Deleted: {text}")
            elif name not in (*_UNSEEN, "change-info") and not (
                name == "section" and self._flow.omits(attributes(element).get("display") == "none")
            ):
                yield from self._blocks(element)

    def _paragraph(self, element: Element) -> list[Block]:
        level = (
            count(attributes(element).get("outline-level"), 1, MAX_LEVELS) if name_of(element) == "h" else 0
        )
        outer, self._boxes = self._boxes, []
        text = self._flow.inline(self._runs(element, PLAIN), emphasis=not level)
        boxes, self._boxes = self._boxes, outer
        if level and "#outline" in self._lists:
            label = next_label(self._lists["#outline"], self._counts.setdefault("#outline", {}), level - 1)
            return [item(text, label, 0, level), *boxes]
        return [Block(text, level), *boxes]

    def _runs(self, element: Element, style: Style) -> Iterator[Run]:
        if found := self._style(element):
            if self._flow.omits(found.get("display") == "none"):
                return
            position = found.get("text-position", "0")
            style = replace(
                style,
                bold=style.bold or found.get("font-weight") == "bold",
                italic=style.italic or found.get("font-style") == "italic",
                struck=style.struck or found.get("text-line-through-style", "none") != "none",
                script="_" if position.startswith(("sub", "-")) else "" if position[:1] == "0" else "^",
            )
        yield (element.text or "").replace("\n", " "), style
        for child in element:
            name = name_of(child)
            if name in _SPACES:
                yield _SPACES[name], style
            elif name == "note":
                yield self._flow.note(self._blocks(child.iterfind("{*}note-body")))
            elif name == "annotation":
                yield self._comment(child)
            elif name in _DRAWINGS:
                boxes = list(self._blocks(child))
                self._boxes += boxes
            elif name == "hidden-text" and attributes(child).get("is-hidden") == "true":
                yield "" if self._flow.omits(True) else attributes(child).get("string-value", ""), style
            elif name == "a":
                yield from self._runs(child, replace(style, url=attributes(child).get("href", "")))
            elif name not in _UNSEEN:
                yield from self._runs(child, style)
            yield (child.tail or "").replace("\n", " "), style

    def _comment(self, element: Element) -> Run:
        return self._flow.note(self._blocks(element), comment_by(element.findtext("{*}creator")))

    def _list(self, element: Element, name: str, depth: int) -> Iterator[Block]:
        found = attributes(element)
        name = found.get("style-name", name)
        if not depth and found.get("continue-numbering") != "true" and "continue-list" not in found:
            self._counts.pop(name, None)
        counts = self._counts.setdefault(name, {})
        for entry in element:
            if start := attributes(entry).get("start-value"):
                counts[depth] = count(start) - 1
            for index, child in enumerate(entry):
                if name_of(child) == "list":
                    yield from self._list(child, name, min(depth + 1, MAX_LEVELS - 1))
                    continue
                blocks = list(self._blocks([child]))
                if blocks and not index and not blocks[0].level and not blocks[0].rows:
                    blocks[0] = item(
                        blocks[0].inline, next_label(self._lists.get(name, {}), counts, depth), depth
                    )
                yield from blocks

    def _cells(self, row: Element) -> Iterator[Cell]:
        for each in row.iterchildren("{*}table-cell"):
            yield from [self._cell(each)] * count(attributes(each).get("number-columns-repeated"), 1, 64)

    def _cell(self, element: Element) -> Cell:
        found = attributes(element)
        text = self._typed(found) or flatten(self._blocks(element))
        text += "".join(self._comment(each)[0] for each in element.iterchildren("{*}annotation"))
        return Cell(
            text, False, count(found.get("number-columns-spanned")), count(found.get("number-rows-spanned"))
        )

    @staticmethod
    def _typed(found: dict[str, str]) -> str:
        """The value, where the text on show may be rounded or in a local order."""
        match found.get("value-type"), found.get("value"):
            case "date", _:
                return value(found.get("date-value", "").replace("T", " ").removesuffix(" 00:00:00"))
            case "float", str(figure):
                return number(float(figure))
            case "percentage", str(figure):
                return number(float(figure) * 100) + "%"
            case "currency", str(figure):
                return value(f"{number(float(figure))} {found.get('currency', '')}")
        return ""

    def _sheet_rows(self, element: Element) -> Iterator[Row]:
        at = 0
        for row in _rows(element):
            cells: dict[int, Cell] = {}
            column = 0
            for each in row.iterchildren(*(f"{{*}}{name}" for name in _CELLS)):
                times = count(attributes(each).get("number-columns-repeated"))
                if name_of(each) == "table-cell" and column < MAX_SPAN and (cell := self._cell(each)).inline:
                    cells.update({place: replace(cell) for place in range(column, column + times)})
                column += times
            times = count(attributes(row).get("number-rows-repeated"), 1, 1 << 24)
            for repeat in range(times if cells else 0):
                yield (
                    at + repeat,
                    {place: replace(cell) for place, cell in cells.items()} if repeat else cells,
                )
            at += times
