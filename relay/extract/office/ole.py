"""Compound files ([MS-CFB]): the little file system inside DOC, XLS and PPT files and embedded objects.

A damaged one raises `struct.error`, `LookupError` or `ValueError`.
"""

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta

from relay.document import Metadata
from relay.extract.office.archive import InflationBudget
from relay.extract.office.binary import codec, u16, u32

MAGIC = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_ENTRY = struct.Struct("<64sH2xIII36xII4x")
_LAST = 0xFFFFFFFA
_SMALL_SECTOR = 64
_MIN_LARGE_STREAM = 4096
_TICKS_A_DAY = 864_000_000_000


def _numbers(data: bytes) -> Sequence[int]:
    return memoryview(data)[: len(data) // 4 * 4].cast("I")


def _chain(table: Sequence[int], at: int) -> Iterator[int]:
    seen = set()
    while at < len(table) and at not in seen:
        seen.add(at)
        yield at
        at = table[at]


class _File:
    def __init__(self, body: bytes, budget: InflationBudget) -> None:
        self._body, self._budget = memoryview(body), budget
        self._size = 4096 if body[30] == 12 else 512
        most = len(body) // self._size
        tables, at = list(struct.unpack_from("<109I", body, 76)), u32(body, 68)
        while at < _LAST and len(tables) < most:
            *more, at = _numbers(bytes(self._sector(at)))
            tables += more
        self._table = _numbers(b"".join(map(self._sector, tables[:most])))[:most]
        self.directory = self._large(u32(body, 48))
        self._small_table = _numbers(self._large(u32(body, 60)))
        self._small = self._large(_ENTRY.unpack_from(self.directory)[5])

    def _sector(self, at: int) -> memoryview:
        return self._body[(at + 1) * self._size : (at + 2) * self._size]

    def _large(self, first: int) -> bytes:
        return b"".join(map(self._sector, _chain(self._table, first)))

    def stream(self, first: int, size: int) -> bytes:
        if size >= _MIN_LARGE_STREAM:
            data = self._large(first)
        else:
            starts = (at * _SMALL_SECTOR for at in _chain(self._small_table, first))
            data = b"".join(self._small[start : start + _SMALL_SECTOR] for start in starts)
        # Streams can be made to share their sectors.
        self._budget.spend(len(data))
        return data[:size]


class Storage:
    """A folder. Its names are in lower case."""

    def __init__(self, file: _File, entry: int) -> None:
        self._file = file
        self._entries: dict[str, tuple[int, int, int]] = {}
        waiting, seen = [_ENTRY.unpack_from(file.directory, entry * _ENTRY.size)[4]], set()
        while waiting:
            if (at := waiting.pop()) < _LAST and at not in seen:
                seen.add(at)
                name, length, left, right, _, first, size = _ENTRY.unpack_from(
                    file.directory, at * _ENTRY.size
                )
                self._entries[name[: length - 2].decode("utf-16-le", "replace").lower()] = at, first, size
                waiting += left, right

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def read(self, name: str) -> bytes:
        """Nothing, if there is no such stream."""
        return self._file.stream(*self._entries[name][1:]) if name in self else b""

    def folder(self, name: str) -> "Storage | None":
        return Storage(self._file, self._entries[name][0]) if name in self else None


def open_compound(body: bytes, budget: InflationBudget) -> Storage:
    return Storage(_File(body, budget), 0)


def read_summary(storage: Storage) -> Metadata:
    """The properties in [MS-OLEPS]. Damage to them does not cost the document."""
    data = storage.read("\x05summaryinformation")
    found = Metadata()
    with suppress(struct.error, OverflowError):
        start = u32(data, 44)
        entries = data[start + 8 : start + 8 + 8 * min(u32(data, start + 4), 100)]
        places = {key: start + at for key, at in struct.iter_unpack("<II", entries)}
        encoding = codec(u16(data, places[1] + 4) if 1 in places else 1252)

        def text(key: int) -> str:
            if (at := places.get(key)) is None or (kind := u16(data, at)) not in (30, 31):
                return ""
            raw = data[at + 8 : at + 8 + u32(data, at + 4) * (kind - 29)]
            return raw.decode(encoding if kind == 30 else "utf-16-le", "replace").partition("\0")[0]

        found.title, found.description, found.author = text(2), text(3), text(4)
        found.tags = text(5).replace(";", ",").split(",")
        if 12 in places and (days := struct.unpack_from("<Q", data, places[12] + 4)[0] // _TICKS_A_DAY):
            found.date = (date(1601, 1, 1) + timedelta(days)).isoformat()
    return found
