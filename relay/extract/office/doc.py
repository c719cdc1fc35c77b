"""Word documents from version 6 to 2003.

Control characters in the text mark its paragraphs, cells, fields, notes and pictures.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from relay.extract.office import doc_file as codes
from relay.extract.office.binary import u16, utf16
from relay.extract.office.doc_file import Properties, WordFile, number
from relay.extract.office.doc_shapes import (
    PARAGRAPH_SHADING,
    RUN_SHADING,
    Shapes,
    cell_shading,
    form_answer,
    highlight,
    ink,
    inline_shape,
    shading,
    shape_fill,
)
from relay.extract.office.flow import (
    EdgedCell,
    Flow,
    FlowBlock,
    Run,
    Style,
    comment_by,
    edged_table,
    field_url,
    flatten,
    unread,
)
from relay.extract.office.legibility import CLEAR, UNKNOWN, Colour, blends, is_tiny, topmost
from relay.extract.office.numbering import MAX_LEVELS
from relay.extract.office.objects import read_object
from relay.extract.office.ole import Storage
from relay.extract.office.sheets import value
from relay.extract.office.symbols import spelled, symbol

_PARAGRAPH_END = re.compile("[\r\x07\x0c]")
_PIECE = re.compile("[^\x00-\x08\x13-\x15]+|.", re.DOTALL)
_PICTURE, _SHAPE, _FIELD_BEGINS, _RESULT_BEGINS, _FIELD_ENDS = "\x01\x08\x13\x14\x15"
_CHARACTERS = str.maketrans(
    dict.fromkeys(map(chr, range(32)), "") | {"\t": " ", "\x0b": "\n", "\x0e": "\n", "\x1e": "-"}
)
_DATA_AT, _IS_FORM_DATA = 0x6A03, 0x0806
_EFFECTS = (0x0838, 0x0839, 0x0854, 0x0858)
_LIST, _LIST_DEPTH, _TABLE_DEPTH, _ENDS_INNER_CELL, _CELLS = 0x460B, 0x260A, 0x6649, 0x244B, 0xD608
# For each kind of note: the structure of its marks, the size of an entry there, and that of its texts.
_NOTES = {"footnotes": (2, 2, 3), "comments": (4, 30, 5), "endnotes": (46, 2, 47)}
_MARGINS, _AUTHORS, _BOXES, _TEXT_OF_SHAPE = 11, 36, {"boxes": 56, "margin boxes": 58}, 0x80
_SEPARATORS = 6
"""The first texts among the headers are the lines above the notes."""


class _Paragraph(Struct):
    start: int
    end: int
    properties: Properties


class _Field(Struct):
    instruction: str = ""
    in_result: bool = False
    is_object: bool = False


class BinaryWord:
    def __init__(self, storage: Storage, flow: Flow) -> None:
        self._flow = flow
        self._file = file = WordFile(storage, flow.shared.budget)
        self._objects = storage.folder("objectpool")
        self._shapes = Shapes(file)
        self._fields: list[_Field] = []
        self._beside: list[FlowBlock] = []
        self._notes: dict[int, tuple[int, int, str]] = {}
        authors = _authors(file.structure(_AUTHORS))
        for story, (marks, size, texts) in _NOTES.items():
            entries = file.placed(marks, 20 if file.is_old and story == "comments" else size)
            for (at, _, entry), span in zip(entries, self._spans(story, texts, 0), strict=False):
                author = authors.get(u16(entry, 20)) if len(entry) == 30 else None
                self._notes[at] = *span, comment_by(author) if story == "comments" else ""
        # The last entry is a spare.
        self._boxes = {
            story: dict(enumerate(self._spans(story, index, 22)[:-1], 1)) for story, index in _BOXES.items()
        }

    def _spans(self, story: str, structure: int, size: int) -> list[tuple[int, int]]:
        first, last = self._file.story(story)
        spans, reached = [], first
        for start, end, _ in self._file.placed(structure, size):
            # They may not overlap, or one text could be read many times.
            spans.append((max(first + start, reached), min(first + end, last)))
            reached = max(reached, spans[-1][1])
        return spans

    def read(self) -> Iterator[FlowBlock]:
        file = self._file
        yield from self._blocks(*file.story("body"))
        if file.is_old:
            for story in "endnotes", "boxes":
                yield from self._blocks(*file.story(story))
            self._flow.margin("Page header or footer", self._blocks(*file.story("margins")))
            return
        for index, span in enumerate(self._spans("margins", _MARGINS, 0)[_SEPARATORS:]):
            self._flow.margin("Page footer" if index % 6 in (2, 3, 5) else "Page header", self._blocks(*span))
        # Text boxes whose shape we did not come by.
        for boxes in self._boxes.values():
            while boxes:
                yield from self._blocks(*boxes.pop(next(iter(boxes))), UNKNOWN)

    def _paragraphs(self, start: int, end: int) -> Iterator[_Paragraph]:
        while start < end:
            match = _PARAGRAPH_END.search(self._file.text, start, end)
            stop = match.start() if match else end
            yield _Paragraph(start, stop, self._file.paragraph(min(stop, end - 1)))
            start = stop + 1

    def _blocks(self, start: int, end: int, fill: Colour = CLEAR) -> Iterator[FlowBlock]:
        """A row's cells are described only by the mark that ends it, so their paragraphs wait until then."""
        rows: list[list[EdgedCell]] = []
        cells: list[list[_Paragraph]] = [[]]
        outer, self._fields = self._fields, []
        size = 0
        for each in self._paragraphs(start, end):
            mark = self._file.text[each.end : each.end + 1]
            if number(each.properties, codes.ENDS_ROW) and mark == "\x07":
                if not self._flow.omits(bool(number(self._file.run(each.end)[0], codes.DELETED))):
                    rows.append(list(self._cells(cells[:-1], each.properties, fill, emphasis=bool(rows))))
                    size += sum(len(cell.inline) for cell in rows[-1])
                cells = [[]]
                if size > self._flow.options.max_chars:
                    break
            elif number(each.properties, codes.IN_TABLE) or mark == "\x07":
                cells[-1].append(each)
                cells += [[]] * (mark == "\x07")
            else:
                yield from self._table(rows, cells)
                rows, cells, size = [], [[]], 0
                yield from self._paragraph(each, fill, True)
        yield from self._table(rows, cells)
        self._fields = outer

    def _table(self, rows: list[list[EdgedCell]], unended: list[list[_Paragraph]]) -> Iterator[FlowBlock]:
        if rows:
            yield edged_table(rows)
        for each in (one for cell in unended for one in cell):
            yield from self._paragraph(each, UNKNOWN, True)

    def _cells(
        self, cells: list[list[_Paragraph]], row: Properties, fill: Colour, *, emphasis: bool
    ) -> Iterator[EdgedCell]:
        defined = row.get(_CELLS) or b"\0"
        many = defined[0]
        for index, paragraphs in enumerate(cells):
            edge, flags = (1 << 20) + index, 0
            with suppress(struct.error):
                if index < many:
                    # Edges that are meant to line up can be a few twentieths of a point apart.
                    edge = round(struct.unpack_from("<h", defined, 3 + 2 * index)[0] / 20)
                    flags = u16(defined, 3 + 2 * many + 20 * index)
            text = ""
            for each in paragraphs:
                is_nested = number(each.properties, _TABLE_DEPTH) > 1
                under = UNKNOWN if is_nested else topmost(cell_shading(row, index), fill)
                text += flatten(self._paragraph(each, under, emphasis))
                text += "; " if number(each.properties, _ENDS_INNER_CELL) and each.end > each.start else "\n"
            lines = (line.strip("; ") if line.endswith("; ") else line for line in text.split("\n"))
            text = "\n".join(filter(None, lines))
            yield EdgedCell(text, edge, flags & 3 == 2 and not text, flags >> 5 & 3 == 1 and not text)

    def _paragraph(self, paragraph: _Paragraph, fill: Colour, emphasis: bool) -> list[FlowBlock]:
        found = paragraph.properties
        level = (min(number(found, codes.OUTLINE_LEVEL, 9), 9) + 1) % 10
        outer, self._beside = self._beside, []
        runs = list(self._runs(paragraph, topmost(shading(found, PARAGRAPH_SHADING), fill)))
        beside, self._beside = self._beside, outer
        text = self._flow.inline(runs, emphasis=emphasis and not level)
        key = number(found, _LIST)
        if not key or key not in self._file.lists or (not text and paragraph.end > paragraph.start):
            return [FlowBlock(text, level), *beside]
        return [
            self._file.lists.item(key, text, min(number(found, _LIST_DEPTH), MAX_LEVELS - 1), level),
            *beside,
        ]

    def _runs(self, paragraph: _Paragraph, fill: Colour) -> Iterator[Run]:
        file, at = self._file, paragraph.start
        while at < paragraph.end:
            own, end = file.run(at)
            named = file.style(number(own, codes.RUN_STYLE, -1))
            found = paragraph.properties | named | own
            is_deleted = bool(number(own, codes.DELETED) & 1)
            is_hidden = is_deleted or _is_on(codes.HIDDEN, own, named, paragraph.properties)
            is_unseen = is_hidden or self._is_unseen(found, fill, at)
            # A paragraph style's emphasis is not the author's.
            bold, italic = (
                _is_on(code, own, named, paragraph.properties) and code in own | named
                for code in (codes.BOLD, codes.ITALIC)
            )
            struck = (
                is_deleted
                or _is_on(codes.STRUCK, own, named, paragraph.properties)
                or bool(number(own, codes.TWICE_STRUCK))
            )
            script = {1: "^", 2: "_"}.get(number(found, codes.SCRIPT), "")
            font = number(found, codes.FONT, -1)
            for match in _PIECE.finditer(file.text, at, min(end, paragraph.end)):
                piece, text = match[0], ""
                if piece in (_FIELD_BEGINS, _RESULT_BEGINS, _FIELD_ENDS):
                    self._field(piece, own, is_hidden)
                elif piece == _PICTURE and number(own, _IS_FORM_DATA):
                    text = form_answer(file.data, number(own, _DATA_AT))
                elif self._fields and not all(each.in_result for each in self._fields[-20:]):
                    self._fields[-1].instruction += piece[: max(4000 - len(self._fields[-1].instruction), 0)]
                elif piece in (_PICTURE, _SHAPE) or match.start() in self._notes:
                    yield from self._marked(piece, match.start(), own, is_hidden)
                    text = piece.translate(_CHARACTERS)[1:]
                elif len(own.get(codes.SYMBOL, b"")) == 4:
                    typeface, code = struct.unpack("<HH", own[codes.SYMBOL])
                    text = symbol(code, file.font(typeface)) * len(piece)
                else:
                    text = spelled(file.characters(piece.translate(_CHARACTERS), font), file.font(font))
                if text and not self._flow.omits_run(is_unseen, text):
                    url = next(filter(None, (field_url(each.instruction) for each in self._fields[-3:])), "")
                    yield text, Style(bold, italic, struck, script, url)
            at = end

    def _is_unseen(self, found: Properties, fill: Colour, at: int) -> bool:
        if is_tiny(number(found, codes.HALF_POINTS, 20) / 2):
            return True
        if not (colour := ink(found)) or any(number(found, each) for each in _EFFECTS):
            return False
        return blends(
            colour, topmost(highlight(found), shading(found, RUN_SHADING), fill, self._shapes.paper(at))
        )

    def _field(self, mark: str, own: Properties, is_hidden: bool) -> None:
        if mark == _FIELD_BEGINS:
            self._fields.append(_Field())
        elif mark == _FIELD_ENDS:
            del self._fields[-1:]
        elif self._fields:
            field = self._fields[-1]
            field.in_result = True
            kind, name, *_ = [*field.instruction.split(), "", ""]
            field.is_object = kind in ("EMBED", "CONTROL")
            if kind == "LINK" and "\\p" in field.instruction.split():
                self._beside.append(unread("an object linked from another file", name))
            if field.is_object and not self._flow.omits_run(is_hidden, kind):
                pool, folder = self._objects, f"_{number(own, _DATA_AT)}"
                found = (
                    read_object(lambda: pool and pool.folder(folder), name, self._flow)
                    if kind == "EMBED"
                    else []
                )
                self._beside += found or [unread("a form control", name)]

    def _marked(self, mark: str, at: int, own: Properties, is_hidden: bool) -> Iterator[Run]:
        """A note, a picture or a floating shape."""
        # Taken out, so that no note is written twice or inside itself.
        if note := self._notes.pop(at, None):
            # Word hides a comment's mark itself.
            if note[2] or not self._flow.omits_run(is_hidden, "note"):
                yield self._flow.note(list(self._blocks(*note[:2])), note[2])
            return
        shapes, is_off = (
            self._shapes.anchored(at)
            if mark == _SHAPE
            else ([inline_shape(self._file.data, number(own, _DATA_AT))], False)
        )
        boxes = self._boxes["boxes" if at < self._file.story("margins")[0] else "margin boxes"]
        spans = [boxes.pop(shape.numbers.get(_TEXT_OF_SHAPE, 0) >> 16, None) for shape in shapes]
        if self._flow.omits(is_hidden or is_off):
            return
        for shape, span in zip(shapes, spans, strict=True):
            if span:
                under = UNKNOWN if len(shapes) > 1 else self._shapes.paper_of_box(at)
                blocks = list(self._blocks(*span, topmost(shape_fill(shape), under)))
                self._beside += blocks
            elif blocks := shape.diagram(self._flow) or [FlowBlock(value(shape.word_art))] * bool(
                shape.word_art
            ):
                self._beside += blocks
            elif (mark == _PICTURE or shape.is_picture) and not any(
                each.is_object for each in self._fields[-1:]
            ):
                yield self._flow.picture(shape.description)


def _is_on(code: int, own: Properties, named: Properties, inherited: Properties) -> bool:
    """128 means as the style below says, and 129 the opposite."""
    is_on = False
    for found in inherited, named, own:
        if (given := number(found, code, 128)) != 128:
            is_on = not is_on if given == 129 else bool(given)
    return is_on


def _authors(data: bytes) -> dict[int, str]:
    names: dict[int, str] = {}
    at = 0
    while at + 2 <= len(data):
        start, at = at + 2, at + 2 + 2 * u16(data, at)
        names[len(names)] = utf16(data[start:at])
    return names
