"""The names at the top of a compound file ([MS-CFB]), which tell the old formats apart.

A search for the names would take a workbook embedded in a letter for the document.
"""

import struct

MAGIC = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_ENTRY = struct.Struct("<64sH2xIII48x")
_LAST = 0xFFFFFFFA


def top_names(body: bytes) -> set[str]:
    """In lower case. Raises `struct.error` or `LookupError` for a damaged file."""
    size = 4096 if body[30] == 12 else 512
    words = struct.Struct(f"<{size // 4}I")
    most = len(body) // size
    tables = list(struct.unpack_from("<109I", body, 76))
    (at,) = struct.unpack_from("<I", body, 68)
    while at < _LAST and len(tables) < most:
        *more, at = words.unpack_from(body, (at + 1) * size)
        tables += more
    sectors: dict[int, bytes] = {}
    (at,) = struct.unpack_from("<I", body, 48)
    while at < _LAST and at not in sectors:
        sectors[at] = body[(at + 1) * size : (at + 2) * size]
        table, index = divmod(at, size // 4)
        (at,) = struct.unpack_from("<I", body, (tables[table] + 1) * size + 4 * index)
    directory = b"".join(sectors.values())
    names: dict[int, str] = {}
    waiting = [_ENTRY.unpack_from(directory)[4]]
    while waiting:
        if (at := waiting.pop()) < _LAST and at not in names:
            name, length, left, right, _ = _ENTRY.unpack_from(directory, at * _ENTRY.size)
            names[at] = name[: length - 2].decode("utf-16-le", "replace").lower()
            waiting += left, right
    return set(names.values())
