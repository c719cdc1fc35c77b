"""The little of 64-bit little-endian ELF that the build needs, so that it takes no binutils from the host."""

import struct
from typing import NamedTuple

_LOAD, _DYNAMIC = 1, 2
_NEEDED, _STRINGS = 1, 5


class _Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    size: int


def is_loadable(data: bytes) -> bool:
    return data.startswith(b"\x7fELF\x02\x01") and data[16] in (2, 3)


def _segments(data: bytes) -> list[_Segment]:
    start, width, count = struct.unpack_from("<Q14xHH", data, 32)
    return [_Segment(*struct.unpack_from("<I4xQQ8xQ", data, start + n * width)) for n in range(count)]


def needed(data: bytes) -> list[str]:
    """The names of the libraries that the loader will look for."""
    segments = _segments(data)
    tags = [
        tag
        for segment in segments
        if segment.kind == _DYNAMIC
        for tag in struct.iter_unpack("<qQ", data[segment.offset : segment.offset + segment.size // 16 * 16])
    ]
    if not tags:
        return []
    tags = tags[: [kind for kind, _ in tags].index(0)]
    address = dict(tags)[_STRINGS]
    strings = next(
        segment.offset + address - segment.address
        for segment in segments
        if segment.kind == _LOAD and 0 <= address - segment.address < segment.size
    )
    starts = [strings + value for kind, value in tags if kind == _NEEDED]
    return [data[start : data.index(0, start)].decode() for start in starts]


def stripped(data: bytes) -> bytes:
    """Only what the loader maps: no symbol table, debugging data or section headers. No offset moves."""
    start, width, count = struct.unpack_from("<Q14xHH", data, 32)
    spans = [(0, 64), (start, width * count), *((s.offset, s.size) for s in _segments(data))]
    kept = bytearray(max(offset + size for offset, size in spans))
    for offset, size in spans:
        kept[offset : offset + size] = data[offset : offset + size]
    kept[40:48] = bytes(8)
    kept[60:64] = bytes(4)
    return bytes(kept)
