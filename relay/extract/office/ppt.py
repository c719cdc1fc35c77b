"""PowerPoint's presentations from version 97 to 2003 ([MS-PPT]).

Each save appends to the file, so a directory of "persistent" records tells which copy of a slide is the
current one. A slide is a drawing. Its texts are in its shapes, or for placeholders in a list that the
document keeps. A table is a group of rectangles, whose rows and columns show only in their positions.
"""

import struct
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import Struct

from relay.errors import Unreadable
from relay.extract.markdown import Cell
from relay.extract.office.archive import MAX_TREE_BYTES, password
from relay.extract.office.binary import u16, u32, utf16
from relay.extract.office.flow import Flow, FlowBlock, comment_by, flatten, table, unread
from relay.extract.office.legibility import CLEAR, UNKNOWN, Canvas, Colour, ShapeBox, rgb, topmost
from relay.extract.office.objects import read_object
from relay.extract.office.officeart import GROUP, NOTHING, SHAPE, ArtShape, Record, all_shapes, records
from relay.extract.office.ole import Storage
from relay.extract.office.ppt_text import (
    MASTER_STYLE,
    TEXT_BEGINS,
    TITLES,
    PptTextSetting,
    Properties,
    Text,
    master_levels,
    numberings,
)
from relay.extract.office.sheets import value
from relay.extract.office.slides import Placed, in_reading_order, slide

MAX_TABLE_EDGES = 256
_DOCUMENT, _PAGE_SIZE, _SLIDE_FACTS, _ENVIRONMENT, _ENTRY, _SHOW_FACTS = (
    0x3E8,
    0x3E9,
    0x3EF,
    0x3F2,
    0x3F3,
    0x3F9,
)
_OBJECTS, _DRAWING, _FONTS, _SCHEME, _OBJECT_USE, _PLACEHOLDER = 0x409, 0x40C, 0x7D5, 0x7F0, 0xBC1, 0xBC3
_LISTED_TEXT, _NUMBERING, _STRING, _OBJECT_FACTS, _EMBEDDED, _LINK = 0xF9E, 0xFAC, 0xFBA, 0xFC3, 0xFCC, 0xFD7
_MARGINS, _LIST, _SAVE, _COMMENT, _TAGS = 0xFD9, 0xFF0, 0xFF5, 0x2EE0, 0x1388
_SHAPES, _GROUP_SPACE, _TEXT_BOX, _CHILD_ANCHOR, _ANCHOR, _CLIENT = (
    0xF002,
    0xF009,
    0xF00D,
    0xF00F,
    0xF010,
    0xF011,
)
_ROTATION, _MASTER_SHAPE, _TABLE_FLAGS = 0x04, 0x301, 0x39F
_IS_BACKGROUND, _IS_DELETED = 0x400, 0x08
_CURRENT_USER = b"\xf6\x0f"
_ENCRYPTED = 0xF3D1C4DF
_MARGIN_PLACEHOLDERS = (7, 8, 9, 10)
# A centred title is a title, and a subtitle or half a body is a body, where they say nothing else.
_BASE_KINDS = {5: 1, 6: 0, 7: 1, 8: 1}

Placer = Callable[[ShapeBox], ShapeBox | None]


class _Page(Struct):
    """A slide, a master or a page of notes."""

    record: Record = NOTHING
    texts: list[list[Record]] = []

    def facts(self) -> tuple[int, int, int]:
        """The ids of its master and its notes, and which of shapes, colours and background it takes from the
        master.
        """
        data = self.record.child(_SLIDE_FACTS).data
        return struct.unpack_from("<IIH", data, 12) if len(data) >= 22 else (0, 0, 0)

    def drawing(self) -> Record:
        return self.record.child(_DRAWING, _SHAPES)


def _strings(record: Record) -> dict[int, str]:
    return {each.instance: utf16(each.data) for each in record.children(_STRING)}


def _tagged(record: Record) -> Iterator[Record]:
    """What later versions of PowerPoint added to a slide or a shape."""
    for tag in record.child(_TAGS).children():
        yield from tag.child(_TAGS + 3).children()


def _anchor(shape: ArtShape) -> ShapeBox | None:
    if (inner := shape.parts.get(_CHILD_ANCHOR)) and len(inner.data) == 16:
        box = ShapeBox(*struct.unpack("<4i", inner.data))
    elif (outer := shape.parts.get(_ANCHOR)) and len(outer.data) in (8, 16):
        top, left, right, bottom = struct.unpack("<4h" if len(outer.data) == 8 else "<4i", outer.data)
        box = ShapeBox(left, top, right, bottom)
    else:
        return None
    return box.turned() if shape.numbers.get(_ROTATION) else box


class BinaryPresentation:
    def __init__(self, storage: Storage, flow: Flow) -> None:
        self.flow = flow
        self._data = memoryview(storage.read("powerpoint document"))
        self._places: dict[int, int] = {}
        document = self._stored(self._read_directory(storage.read("current user")))
        if document.kind != _DOCUMENT:
            raise EOFError
        self._document = document
        self._size = ShapeBox(0, 0, *struct.unpack_from("<ii", document.child(_PAGE_SIZE).data))
        fonts = document.child(_ENVIRONMENT, _FONTS).children(0xFB7)
        self.fonts = {each.instance: utf16(each.data[:64]).partition("\0")[0] for each in fonts}
        self.links: dict[int, str] = {}
        self._objects: dict[int, Record] = {}
        for each in document.child(_OBJECTS).children():
            with suppress(struct.error):
                if each.kind == _LINK:
                    self.links[u32(each.data, 8)] = _strings(each).get(1, "")
                elif each.kind == _EMBEDDED:
                    self._objects[u32(each.child(_OBJECT_FACTS).data, 8)] = each
        self._slides, self._masters, self._notes = (self._pages(kind) for kind in range(3))
        self.master_shapes = {
            each.key: each for page in self._masters.values() for each in all_shapes(page.drawing().data)
        }

    def _read_directory(self, user: bytes) -> int:
        """Gives the key of the document's record."""
        if user[12:16] == _ENCRYPTED.to_bytes(4, "little"):
            raise password()
        if user[2:4] != _CURRENT_USER:
            raise Unreadable(
                "unsupported", "This is a presentation from before PowerPoint 97. Look for a newer copy."
            )
        at = u32(user, 16)
        if u16(self._data, at + 2) != _SAVE:
            raise EOFError
        if u32(self._data, at + 4) > 28:
            raise password()
        document = u32(self._data, at + 24)
        seen: set[int] = set()
        while at not in seen and (at or not seen):
            seen.add(at)
            at, directory = struct.unpack_from("<II", self._data, at + 16)
            entries = self._record_at(directory).data
            index = 0
            while index < len(entries):
                many, first = divmod(u32(entries, index), 1 << 20)
                for step in range(many):
                    self._places.setdefault(first + step, u32(entries, index + 4 + 4 * step))
                index += 4 + 4 * many
        return document

    def _record_at(self, at: int) -> Record:
        record = next(records(self._data[at:]), NOTHING)
        # Many keys can be made to lead to one record.
        self.flow.shared.budget.spend(len(record.data))
        return record

    def _stored(self, key: int) -> Record:
        return self._record_at(self._places[key]) if key in self._places else NOTHING

    def _pages(self, kind: int) -> dict[int, _Page]:
        pages: dict[int, _Page] = {}
        page = _Page()
        for each in (
            one
            for found in self._document.children(_LIST)
            if found.instance == kind
            for one in found.children()
        ):
            if each.kind == _ENTRY:
                page = pages[u32(each.data, 12)] = _Page(self._stored(u32(each.data)))
            elif each.kind == TEXT_BEGINS:
                page.texts.append([each])
            elif page.texts:
                page.texts[-1].append(each)
        return pages

    def read(self) -> Iterator[FlowBlock]:
        backdrops: dict[tuple[int, bytes], Canvas] = {}
        for number, page in enumerate(self._slides.values(), 1):
            master_key, notes_key, follows = page.facts()
            master = self._masters.get(master_key, _Page())
            # A master for title slides has a master of its own.
            main = self._masters.get(master.facts()[0], master)
            colours, background = (
                (main if master.facts()[2] & bit else master) if follows & bit else page for bit in (2, 4)
            )
            scheme = next(
                (bytes(each.data) for each in colours.record.children(_SCHEME) if each.instance == 1), b""
            )
            painter = _Painter(self, page, main, scheme)
            paper = painter.background(background)
            key = master_key * (follows & 1), scheme
            if key not in backdrops:
                backdrops[key] = Canvas(self._size, paper)
                for each in (master, main)[: 1 + (master.facts()[2] & 1)] if follows & 1 else ():
                    shapes = _Painter(self, each, main, scheme).shapes(backdrops[key], is_master=True)
                    self.flow.margin("Slide master", shapes)
            # A shape that waits beside the slide can be animated onto it.
            moves = any(b"p\0p\0t\0_\0x" in bytes(each.data) for each in page.record.children(_TAGS))
            blocks = list(painter.shapes(backdrops[key].copy(None if moves else self._size, paper)))
            comments = (_strings(each) for each in _tagged(page.record) if each.kind == _COMMENT)
            blocks += (FlowBlock(comment_by(each.get(0)) + value(each.get(1, ""))) for each in comments)
            self._margins(page.record)
            notes = _Painter(self, self._notes.pop(notes_key, _Page()), _Page(), b"").shapes(
                Canvas(None, UNKNOWN)
            )
            is_hidden = any(flags & 4 for flags in page.record.child(_SHOW_FACTS).data[10:11])
            yield from slide(number, is_hidden, painter.title, blocks, notes)
        self._margins(self._document)

    def _margins(self, record: Record) -> None:
        for each in record.children(_MARGINS):
            self.flow.margin("Slide footer", (FlowBlock(value(text)) for text in _strings(each).values()))

    def embedded(self, key: int) -> list[FlowBlock]:
        if key not in self._objects:
            return [unread("a film, a sound, a form control or a linked object")]
        entry = self._objects[key]

        def load() -> bytes:
            stored = self._stored(u32(entry.child(_OBJECT_FACTS).data, 16))
            if not stored.instance:
                return bytes(stored.data)
            data = zlib.decompressobj().decompress(stored.data[4:], MAX_TREE_BYTES)
            self.flow.shared.budget.spend(len(data))
            return data

        return read_object(load, _strings(entry).get(2, ""), self.flow)


class _Painter:
    """Reads the shapes of one page."""

    def __init__(self, show: BinaryPresentation, page: _Page, master: _Page, scheme: bytes) -> None:
        self._show, self._flow, self._page, self._scheme = show, show.flow, page, scheme
        # Every slide reads its master again.
        self._flow.shared.budget.spend(len(master.record.data) // 8)
        self._styles = {each.instance: master_levels(each) for each in master.record.children(MASTER_STYLE)}
        self._canvas = Canvas(None, UNKNOWN)
        self._is_master = False
        self._listed = dict(enumerate(page.texts))
        self.title = ""

    def _colour(self, number: int) -> Colour:
        marks, channels = divmod(number, 1 << 24)
        if marks == 8:
            return rgb(self._scheme[4 * channels :])
        return rgb(channels.to_bytes(3, "little")) if marks in (0, 2, 4) else UNKNOWN

    def background(self, page: _Page) -> Colour:
        shapes = (ArtShape(each) for each in page.drawing().children(SHAPE))
        return topmost(*(each.fill(self._colour) for each in shapes if each.flags & _IS_BACKGROUND), UNKNOWN)

    def shapes(self, canvas: Canvas, *, is_master: bool = False) -> Iterator[FlowBlock]:
        self._canvas, self._is_master = canvas, is_master
        members = list(self._page.drawing().child(GROUP).children(GROUP, SHAPE))[1:]
        yield from in_reading_order(self._member(each, lambda box: box, False) for each in members)
        # The outline can have a text that no shape shows.
        for each in () if is_master else self._listed.values():
            yield from self._unless_title(
                Text(each), PptTextSetting(self._flow, self._show.fonts, self._show.links)
            )

    def _member(self, record: Record, place: Placer, hidden: bool) -> Placed:
        """A group's first shape stands for the group."""
        shape = ArtShape(record.child(SHAPE) if record.kind == GROUP else record)
        blocks = (
            self._group(record, shape, place, hidden)
            if record.kind == GROUP
            else self._shape(shape, place, hidden)
        )
        return Placed(
            list(blocks), _anchor(shape), bool(shape.parts.get(_CLIENT, NOTHING).child(_PLACEHOLDER).data)
        )

    def _shape(self, shape: ArtShape, place: Placer, hidden: bool) -> Iterator[FlowBlock]:
        client = shape.parts.get(_CLIENT, NOTHING)
        placeholder = bytes(client.child(_PLACEHOLDER).data[4:5])
        if shape.flags & _IS_DELETED or (self._is_master and placeholder):
            return
        box = (own := _anchor(shape)) and place(own)
        is_off = hidden or shape.is_hidden or self._canvas.is_off(box)
        fill = self._fill(shape, bool(placeholder))
        text, setting = self._text(shape, topmost(fill, self._canvas.under(box)), is_off)
        self._canvas.paint(
            box, fill, fills_box=shape.outline in (1, 202) and not shape.numbers.get(_ROTATION)
        )
        if placeholder and placeholder[0] in _MARGIN_PLACEHOLDERS:
            self._flow.margin("Slide footer", text.blocks(setting))
            return
        yield from self._unless_title(text, setting)
        used = client.child(_OBJECT_USE).data
        if not (used or shape.is_picture or shape.word_art) or self._flow.omits(
            is_off and bool(used or shape.word_art)
        ):
            return
        if shape.word_art:
            yield FlowBlock(value(shape.word_art))
        elif not self._is_master:
            found = self._show.embedded(u32(used)) if used else shape.diagram(self._flow)
            yield from found or [
                FlowBlock(self._flow.inline([self._flow.picture("" if is_off else shape.description)]))
            ]

    def _fill(self, shape: ArtShape, is_placeholder: bool) -> Colour:
        """A placeholder takes from its master's what it does not say itself."""
        if not is_placeholder or shape.says_if_filled:
            return shape.fill(self._colour)
        parent = self._show.master_shapes.get(shape.numbers.get(_MASTER_SHAPE, 0))
        return CLEAR if parent and parent.fill(self._colour) == CLEAR else UNKNOWN

    def _text(self, shape: ArtShape, paper: Colour, is_off: bool) -> tuple[Text, PptTextSetting]:
        held = list(shape.parts.get(_TEXT_BOX, NOTHING).children())
        if held and held[0].kind == _LISTED_TEXT:
            held = self._listed.pop(u32(held[0].data), [])
        text = Text(held)
        base, own = (self._styles.get(kind, []) for kind in (_BASE_KINDS.get(text.kind), text.kind))  # type: ignore[arg-type]
        inherited: list[Properties] = [
            one | (own[depth] if depth < len(own) else {}) for depth, one in enumerate(base)
        ]
        newer = (each.data for each in _tagged(shape.parts.get(_CLIENT, NOTHING)) if each.kind == _NUMBERING)
        numbering = numberings(next(newer, NOTHING.data))
        show = self._show
        return text, PptTextSetting(
            self._flow, show.fonts, show.links, self._colour, paper, is_off, inherited or own, numbering
        )

    def _unless_title(self, text: Text, setting: PptTextSetting) -> Iterator[FlowBlock]:
        if text.kind in TITLES and not self.title:
            self.title = " ".join(each.inline for each in text.blocks(setting, emphasis=False))
        else:
            yield from text.blocks(setting)

    def _group(self, record: Record, group: ArtShape, place: Placer, hidden: bool) -> Iterator[FlowBlock]:
        space = group.parts.get(_GROUP_SPACE, NOTHING).data
        inner, outer = ShapeBox(*struct.unpack("<4i", space)) if len(space) == 16 else None, _anchor(group)
        # Flags 0x40 and 0x80 mirror it.
        is_plain = not group.numbers.get(_ROTATION) and not group.flags & 0xC0
        box = outer and place(outer)
        hidden = hidden or group.is_hidden
        if group.numbers.get(_TABLE_FLAGS, 0) & 1 and (block := self._table(record, box, hidden)):
            yield block
            self._canvas.paint(box, UNKNOWN)
            return

        def place_member(own: ShapeBox) -> ShapeBox | None:
            return (moved := own.moved(inner, outer)) and place(moved) if is_plain else None

        members = list(record.children(GROUP, SHAPE))[1:]
        yield from in_reading_order(self._member(each, place_member, hidden) for each in members)

    def _table(self, record: Record, where: ShapeBox | None, hidden: bool) -> FlowBlock | None:
        shapes = [(_anchor(each), each) for each in list(all_shapes(record.data))[1:]]
        # The rest are its rules.
        cells = [
            (box, each)
            for box, each in shapes
            if box and box.left < box.right and box.top < box.bottom and each.outline != 20
        ]
        lefts, tops = sorted({box.left for box, _ in cells}), sorted({box.top for box, _ in cells})
        if not cells or max(len(lefts), len(tops)) > MAX_TABLE_EDGES:
            return None
        is_off = hidden or self._canvas.is_off(where)
        if self._flow.omits(is_off):
            return FlowBlock()
        under = self._canvas.under(where)
        rows: list[list[Cell]] = [[] for _ in tops]
        for box, shape in sorted(cells, key=lambda each: (each[0].top, each[0].left)):
            row, column = bisect_left(tops, box.top), bisect_left(lefts, box.left)
            text, setting = self._text(shape, topmost(shape.fill(self._colour), under), False)
            # An edge can be a unit past the next cell's.
            width, height = (
                bisect_left(lefts, box.right - 1) - column,
                bisect_left(tops, box.bottom - 1) - row,
            )
            rows[row].append(
                Cell(flatten(text.blocks(setting, emphasis=row > 0)), False, max(width, 1), max(height, 1))
            )
        return table(rows)
