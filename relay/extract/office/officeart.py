"""The records of shapes in DOC, XLS and PPT files ([MS-ODRAW]).

All of a PPT file is made of the same kind.
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from relay.errors import Unreadable
from relay.extract.office.archive import DAMAGE, ZipArchive
from relay.extract.office.binary import utf16
from relay.extract.office.drawings import read_diagram
from relay.extract.office.flow import Flow, FlowBlock
from relay.extract.office.legibility import CLEAR, UNKNOWN, WHITE, Colour

GROUP, SHAPE = 0xF003, 0xF004
_IDENTITY, _PROPERTIES = 0xF00A, (0xF00B, 0xF121, 0xF122)
_HEADER = struct.Struct("<HHI")
_FILL_KIND, _FILL_COLOUR, _FILL_OPACITY, _FILL_FLAGS = 0x180, 0x181, 0x182, 0x1BF
_WORD_ART, _PICTURE, _DESCRIPTION, _NEWER_FORM, _GROUP_FLAGS = 0xC0, 0x104, 0x381, 0x3A9, 0x3BF
_LINES = (20, *range(32, 41))


class Record(NamedTuple):
    kind: int
    instance: int
    data: memoryview

    def children(self, *kinds: int) -> Iterator["Record"]:
        return (each for each in records(self.data) if not kinds or each.kind in kinds)

    def child(self, *path: int) -> "Record":
        """An empty record if there is none."""
        found = self
        for kind in path:
            found = next(found.children(kind), NOTHING)
        return found


NOTHING = Record(0, 0, memoryview(b""))


def records(data: memoryview) -> Iterator[Record]:
    at = 0
    while at + 8 <= len(data):
        marks, kind, size = _HEADER.unpack_from(data, at)
        at += 8 + size
        yield Record(kind, marks >> 4, data[at - size : at])


class ArtShape:
    def __init__(self, record: Record) -> None:
        self.parts = {each.kind: each for each in record.children()}
        identity = self.parts.get(_IDENTITY, NOTHING)
        self.outline = identity.instance
        """Its kind: 1 is a rectangle, 202 a text box."""
        self.key, self.flags = struct.unpack_from("<II", identity.data) if identity.data else (0, 0)
        self.numbers: dict[int, int] = {}
        self._long: dict[int, memoryview] = {}
        for table in (self.parts[kind] for kind in _PROPERTIES if kind in self.parts):
            at = 6 * min(table.instance, len(table.data) // 6)
            for key, number in struct.iter_unpack("<HI", table.data[:at]):
                self.numbers[key & 0x3FFF] = number
                if key & 0x8000:
                    self._long[key & 0x3FFF] = table.data[at : at + number]
                    at += number

    def _text(self, key: int) -> str:
        return utf16(self._long.get(key, b"")).partition("\0")[0]

    @property
    def word_art(self) -> str:
        return self._text(_WORD_ART)

    @property
    def description(self) -> str:
        return self._text(_DESCRIPTION)

    @property
    def is_picture(self) -> bool:
        return _PICTURE in self.numbers

    @property
    def is_hidden(self) -> bool:
        return self.numbers.get(_GROUP_FLAGS, 0) & 0x20002 == 0x20002

    @property
    def says_if_filled(self) -> bool:
        return bool(self.numbers.get(_FILL_FLAGS, 0) & 0x100000)

    def fill(self, colour_of: Callable[[int], Colour]) -> Colour:
        """A flag counts only if the one 16 bits above it is set."""
        flags = self.numbers.get(_FILL_FLAGS, 0)
        if self.is_picture or self.word_art:
            return UNKNOWN
        if flags & 0x100010 == 0x100000 or self.outline in _LINES:
            return CLEAR
        if self.numbers.get(_FILL_KIND) or self.numbers.get(_FILL_OPACITY, 0x10000) != 0x10000:
            return UNKNOWN
        return colour_of(self.numbers[_FILL_COLOUR]) if _FILL_COLOUR in self.numbers else WHITE

    def diagram(self, flow: Flow) -> list[FlowBlock]:
        """Office 2007 and later save SmartArt as a picture, with its data in a small package."""
        package = bytes(self._long.get(_NEWER_FORM, b""))
        if b"drs/diagrams/data1.xml" in package:
            with suppress(Unreadable, *DAMAGE):
                return read_diagram(ZipArchive(package, flow.shared.budget).xml("drs/diagrams/data1.xml"))
        return []


def all_shapes(data: memoryview) -> Iterator[ArtShape]:
    """Those of a drawing and its groups, back to front."""
    for record in records(data):
        if record.kind == SHAPE:
            yield ArtShape(record)
        elif record.kind in (0xF002, GROUP):
            yield from all_shapes(record.data)
