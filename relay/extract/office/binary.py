"""Numbers and text as Microsoft's binary formats store them."""

import codecs
import struct
from contextlib import suppress

Bytes = bytes | memoryview

_U16, _U32, _F64 = struct.Struct("<H"), struct.Struct("<I"), struct.Struct("<d")
_PAGES = {1200: "utf-16-le", 10000: "mac_roman", 32768: "mac_roman", 65001: "utf-8"}
CHARSET_PAGES = {77: 10000, 128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258}
CHARSET_PAGES |= {177: 1255, 178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250}
"""The code page of a font's character set."""


def u16(data: Bytes, at: int = 0) -> int:
    return _U16.unpack_from(data, at)[0]  # type: ignore[no-any-return]


def u32(data: Bytes, at: int = 0) -> int:
    return _U32.unpack_from(data, at)[0]  # type: ignore[no-any-return]


def f64(data: Bytes, at: int = 0) -> float:
    return _F64.unpack_from(data, at)[0]  # type: ignore[no-any-return]


def utf16(data: Bytes) -> str:
    return str(data, "utf-16-le", "replace")


def units(data: Bytes) -> str:
    """UTF-16 with one character for each unit, as offsets into it count. `paired` makes it ordinary text."""
    text = str(data[: len(data) // 2 * 2], "utf-16-le", "surrogatepass")
    return (
        text
        if len(text) == len(data) // 2
        else "".join(map(chr, memoryview(data)[: len(data) // 2 * 2].cast("H")))
    )


def paired(text: str) -> str:
    """Two UTF-16 units may make one character."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def codec(page: int) -> str:
    with suppress(LookupError):
        return codecs.lookup(_PAGES.get(page, f"cp{page}")).name
    return "cp1252"
