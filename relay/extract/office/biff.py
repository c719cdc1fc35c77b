"""The records and strings of an XLS file ([MS-XLS]), which Microsoft Graph's charts use too."""

import struct
from collections.abc import Iterator

from relay.extract.office.binary import paired, u16, u32, units
from relay.extract.office.workbook import CellFont, Content, rich

BEGIN, END, CONTINUE, FORMAT, LABEL, NUMBER = 0x809, 0x0A, 0x3C, 0x41E, 0x204, 0x203
_HEADER = struct.Struct("<HH")


def records(data: bytes, at: int = 0) -> Iterator[tuple[int, int, int]]:
    """The type, start and end of each, up to the end of the part that begins at `at`.

    A chart is a part within one.
    """
    depth = 0
    while at + 4 <= len(data):
        kind, size = _HEADER.unpack_from(data, at)
        start, at = at + 4, at + 4 + size
        if at > len(data):
            raise EOFError
        yield kind, start, at
        if kind == BEGIN:
            depth += 1
        elif kind == END and (depth := depth - 1) <= 0:
            return


def pieces(data: bytes, start: int) -> list[bytes]:
    """The record whose content is at `start`, and those that continue it."""
    found = []
    while True:
        end = start + u16(data, start - 2)
        found.append(data[start:end])
        if end + 4 > len(data) or u16(data, end) != CONTINUE:
            return found
        start = end + 4


def string(data: bytes, at: int, encoding: str = "", *, short: bool = False) -> str:
    """Excel 5 and 95 have an `encoding`.

    Later versions say for each string whether it takes one byte or two.
    """
    length, at = (data[at], at + 1) if short else (u16(data, at), at + 2)
    if encoding or not length:
        return data[at : at + length].decode(encoding or "ascii", "replace")
    return paired(Strings([data[at:]]).characters(length))


class Strings:
    """Reads strings that go on from one record into the next, where they may change their width."""

    def __init__(self, parts: list[bytes], at: int = 0) -> None:
        self._parts, self._data, self._at = iter(parts[1:]), parts[0], at

    def _take(self, size: int) -> bytes:
        taken = [self._data[self._at : self._at + size]]
        self._at += size
        while self._at > len(self._data):
            self._at -= len(self._data)
            self._data = next(self._parts, b"")
            if not self._data:
                raise EOFError
            taken.append(self._data[: self._at])
        return b"".join(taken)

    def characters(self, length: int, flags: int | None = None) -> str:
        text = ""
        while len(text) < length:
            try:
                width = 1 + ((self._take(1)[0] if flags is None else flags) & 1)
            except EOFError:
                break
            data = self._data[self._at : self._at + (length - len(text)) * width]
            self._at += len(data)
            text += units(data) if width == 2 else data.decode("latin-1")
            flags = None
        return text

    def shared(self, fonts: dict[int, CellFont]) -> Iterator[Content]:
        """The workbook's table of strings."""
        while True:
            try:
                length, flags = struct.unpack("<HB", self._take(3))
                changes = u16(self._take(2)) if flags & 8 else 0
                phonetic = u32(self._take(4)) if flags & 4 else 0
                text = self.characters(length, flags)
                runs = (
                    struct.iter_unpack("<HH", self._take(4 * changes + phonetic)[: 4 * changes])
                    if flags & 12
                    else ()
                )
            except EOFError:
                return
            yield rich(text, [(start, fonts.get(font)) for start, font in runs]) if changes else paired(text)
