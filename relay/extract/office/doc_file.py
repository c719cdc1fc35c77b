"""The structures of a DOC file ([MS-DOC]): its text, and the properties of each character and paragraph.

The text is one sequence of characters: the body, then the footnotes, headers, comments and so on. A table of
"pieces" says where in the file each stretch is. Properties are lists of codes with values, and are found by
the position in the file, not in the text. Word 6 and 95 have the same plan with smaller numbers; of them we
read the text, notes, tables and the properties of characters.
"""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, pairwise

from relay.errors import Unreadable
from relay.extract.office.archive import InflationBudget, password
from relay.extract.office.binary import CHARSET_PAGES, codec, u16, u32, units, utf16
from relay.extract.office.numbering import Level, Lists
from relay.extract.office.ole import Storage

Properties = dict[int, bytes]

DELETED, BOLD, ITALIC, STRUCK, TWICE_STRUCK, HIDDEN = 0x0800, 0x0835, 0x0836, 0x0837, 0x2A53, 0x083C
INK_NUMBER, HALF_POINTS, SCRIPT, RUN_STYLE, SYMBOL = 0x2A42, 0x4A43, 0x2A48, 0x4A30, 0x6A09
FONT, IN_TABLE, ENDS_ROW, OUTLINE_LEVEL = 0x4A4F, 0x2416, 0x2417, 0x2640
_CELLS_DEFINED, _STORED_APART = 0xD608, 0x6646
STORIES = ("body", "footnotes", "margins", "macros", "comments", "endnotes", "boxes", "margin boxes")
_STYLES, _RUN_PAGES, _PARAGRAPH_PAGES, _FONTS, _PIECES, _LISTS, _LIST_USES = 1, 12, 13, 15, 33, 73, 74
_PAGE = 512
_TITLE_STYLE = 62
_MAX_STYLE_CHAIN = 20
_DIGITS = {1: "I", 2: "i", 3: "A", 4: "a"}
_BULLET = 23
# Word 6's codes are one byte, which does not tell the size of their values. None is a size that comes first.
_OLD_CODES = {24: IN_TABLE, 25: ENDS_ROW, 65: DELETED, 85: BOLD, 86: ITALIC, 87: STRUCK, 92: HIDDEN}
_OLD_CODES |= {93: FONT, 99: HALF_POINTS, 104: SCRIPT}
_OLD_SIZES: dict[int, int | None] = {20: 4, 70: 4, 73: 3, 83: 0, 95: 3}
_OLD_SIZES |= dict.fromkeys((3, 12, 15, 23, 68, 74, 81, 82, 103, 105, 106, 108))
_OLD_SIZES |= dict.fromkeys((*range(4, 12), 13, 14, 24, 25, 29, 37, 44, 50, 51, 65, 66, 67, 71, 75), 1)
_OLD_SIZES |= dict.fromkeys((*range(85, 93), 94, 98, 100, 102, 104, 117, 118), 1)
_WESTERN = str.maketrans({code: bytes([code]).decode("cp1252", "replace") for code in range(0x80, 0xA0)})


def number(found: Properties, code: int, default: int = 0) -> int:
    return int.from_bytes(found[code], "little") if code in found else default


class WordFile:
    def __init__(self, storage: Storage, budget: InflationBudget) -> None:
        self._main = main = storage.read("worddocument")
        flags = u16(main, 10)
        if flags & 0x100:
            raise password()
        if u16(main, 2) < 101:
            raise Unreadable("unsupported", "This is a document from before Word 6. Look for a newer copy.")
        self.is_old = u16(main, 2) <= 105
        self._table = main if self.is_old else storage.read("1table" if flags & 0x200 else "0table")
        self.data = storage.read("data")
        ends = accumulate(struct.unpack_from("<8I", main, 0x34 if self.is_old else 0x4C), initial=0)
        self._stories = dict(zip(STORIES, pairwise(ends), strict=True))
        self._decoded: dict[bytes, Properties] = {}
        self._starts: list[int] = []
        self._pieces: list[tuple[int, int, Properties]] = []
        """Where each is in the file, the bytes that a character takes, and properties that a quick save
        added.
        """
        self.text = self._read_pieces(budget, flags)
        self._runs = self._read_pages(_RUN_PAGES)
        self._paragraphs = self._read_pages(_PARAGRAPH_PAGES)
        self._resolved: dict[int, Properties] = {}

    def story(self, name: str) -> tuple[int, int]:
        start, end = self._stories[name]
        return min(start, len(self.text)), min(end, len(self.text))

    def structure(self, index: int, *, to_the_end: bool = False) -> bytes:
        """One of those that the file's header lists."""
        if self.is_old and index > _PIECES:
            return b""
        start, size = struct.unpack_from("<II", self._main, (0x58 if self.is_old else 0x9A) + 8 * index)
        return self._table[start : None if to_the_end and size else start + size]

    def placed(self, index: int, size: int) -> list[tuple[int, int, bytes]]:
        """A structure that has a start, an end and `size` bytes for each of its entries."""
        return _placed(self.structure(index), size)

    def section_properties(self) -> Iterator[Properties]:
        for _, _, entry in () if self.is_old else self.placed(6, 12)[:100]:
            if (at := u32(entry, 2)) < len(self._main) - 2:
                yield self.decode(self._main[at + 2 : at + 2 + u16(self._main, at)])

    def _read_pieces(self, budget: InflationBudget, flags: int) -> str:
        data, at, added = self.structure(_PIECES), 0, []
        while data[at : at + 1] == b"\x01":
            added.append(data[at + 3 : at + 3 + u16(data, at + 1)])
            at += 3 + u16(data, at + 1)
        entries = _placed(data[at + 5 :], 8)
        # Word 6 has pieces only after a quick save. Its East Asian versions count theirs in pairs of bytes.
        scale = 2 if self.is_old and flags & 0x1004 == 0x1004 else 1
        if self.is_old and not flags & 4:
            entries = [(0, self._stories[STORIES[-1]][1], b"\0\0" + self._main[0x18:0x1C] + b"\0\0")]
        if not entries:
            raise EOFError
        texts, length = [], 0
        for start, end, entry in entries:
            place, change = struct.unpack_from("<IH", entry, 2)
            width = 1 if self.is_old or place & 1 << 30 else 2
            place = (place & ~(1 << 30)) // 2 if place & 1 << 30 else place
            raw = self._main[place : place + max(end - start, 0) * width * scale]
            budget.spend(len(raw))
            texts.append(
                units(raw) if width == 2 else raw.decode("latin-1").translate({} if self.is_old else _WESTERN)
            )
            if change & 1:
                changes = self.decode(added[change >> 1]) if change >> 1 < len(added) else {}
            else:
                code = _OLD_CODES.get(change >> 1 & 0x7F)
                changes = {code: bytes([change >> 8])} if code else {}
            self._starts.append(length)
            self._pieces.append((place, width, changes))
            length += len(texts[-1])
        self._starts.append(length)
        if scale > 1:
            self._stories = {name: (0, length * (name == "body")) for name in STORIES}
        return "".join(texts)

    def _read_pages(self, index: int) -> tuple[list[int], list[bytes]]:
        """Where in the file each stretch ends, and its properties."""
        ends: list[int] = []
        stored: list[bytes] = []
        is_paragraphs = index == _PARAGRAPH_PAGES
        numbers = (
            int.from_bytes(each, "little") for _, _, each in self.placed(index, 2 if self.is_old else 4)
        )
        for page_number in dict.fromkeys(numbers):
            page = self._main[page_number * _PAGE : (page_number + 1) * _PAGE]
            with suppress(struct.error, IndexError):
                many = page[_PAGE - 1]
                step = (7 if self.is_old else 13) if is_paragraphs else 1
                for entry, end in enumerate(struct.unpack_from(f"<{many}I", page, 4)):
                    at = 2 * page[4 * (many + 1) + step * entry]
                    size = page[at] if at else 0
                    if is_paragraphs and at:
                        at, size = (at, 2 * size - (not self.is_old)) if size else (at + 1, 2 * page[at + 1])
                    if not ends or end > ends[-1]:
                        ends.append(end)
                        stored.append(page[at + 1 : at + 1 + size])
        return ends, stored

    def decode(self, data: bytes) -> Properties:
        if data not in self._decoded:
            found = self._decoded[data] = {}
            at = 0
            with suppress(struct.error, IndexError):
                while at < len(data):
                    if self.is_old:
                        code, size, at = _OLD_CODES.get(data[at], 0), _OLD_SIZES.get(data[at], 2), at + 1
                    else:
                        code, at = u16(data, at), at + 2
                        size = (1, 1, 2, 4, 2, 2, None, 3)[code >> 13]
                    if size is None:
                        size, at = (
                            (u16(data, at) - 1, at + 2) if code == _CELLS_DEFINED else (data[at], at + 1)
                        )
                    found[code] = data[at : at + size]
                    at += max(size, 0)
        return self._decoded[data]

    def _stored(self, pages: tuple[list[int], list[bytes]], at: int) -> tuple[bytes, Properties, int]:
        piece = bisect_right(self._starts, at) - 1
        place, width, changes = self._pieces[piece]
        index = bisect_right(pages[0], place + (at - self._starts[piece]) * width)
        if index == len(pages[0]):
            return b"", changes, self._starts[piece + 1]
        end = self._starts[piece] + -(-(pages[0][index] - place) // width)
        return pages[1][index], changes, min(end, self._starts[piece + 1])

    def run(self, at: int) -> tuple[Properties, int]:
        """The properties of a character itself, and where they end."""
        data, changes, end = self._stored(self._runs, at)
        return self.decode(data) | changes, end

    def paragraph(self, mark: int) -> Properties:
        """With those of its style. They belong to its last character."""
        data, changes, _ = self._stored(self._paragraphs, mark)
        own = self.decode(data[2:])
        if (at := number(own, _STORED_APART, -1)) in range(len(self.data) - 2):
            own = own | self.decode(self.data[at + 2 : at + 2 + u16(self.data, at)])
        return self.style(int.from_bytes(data[:2], "little")) | own | changes

    @cached_property
    def _styles(self) -> dict[int, tuple[int, Properties]]:
        """The style that each is based on, and its own properties."""
        if self.is_old:
            return {index: (-1, {OUTLINE_LEVEL: bytes([index - 1])}) for index in range(1, 10)}
        data, styles = self.structure(_STYLES), {}
        with suppress(struct.error):
            at, head = 2 + u16(data), u16(data, 4)
            for index in range(u16(data, 2)):
                style, at = data[at + 2 : at + 2 + u16(data, at)], at + 2 + u16(data, at)
                if not style:
                    continue
                built_in, (base, kind) = u16(style) & 0xFFF, divmod(u16(style, 2), 16)
                found: Properties = {}
                start = head + 4 + 2 * u16(style, head)
                # A paragraph's style has its own number and properties, and then those of its characters.
                for skipped in {1: (2, 0), 2: (0,)}.get(kind, ()):
                    size = int.from_bytes(style[start : start + 2], "little")
                    found |= self.decode(style[start + 2 + skipped : start + 2 + size])
                    start += 2 + size + size % 2
                if 1 <= built_in <= 9 or built_in == _TITLE_STYLE:
                    found[OUTLINE_LEVEL] = bytes([built_in - 1 if built_in <= 9 else 0])
                styles[index] = base, found
        return styles

    def style(self, index: int, depth: int = 0) -> Properties:
        if index not in self._styles or depth > _MAX_STYLE_CHAIN:
            return {}
        if index not in self._resolved:
            base, own = self._styles[index]
            self._resolved[index] = self.style(base, depth + 1) | own
        return self._resolved[index]

    @cached_property
    def _fonts(self) -> dict[int, tuple[str, str]]:
        """The name and the encoding of each."""
        data, at = self.structure(_FONTS), 2 if self.is_old else 4
        found: dict[int, tuple[str, str]] = {}
        while at + 6 < len(data):
            entry, at = data[at : at + 1 + data[at]].ljust(6, b"\0"), at + 1 + data[at]
            name = entry[6:].decode("latin-1") if self.is_old else utf16(entry[40:])
            found[len(found)] = name.partition("\0")[0], codec(CHARSET_PAGES.get(entry[4], 1252))
        return found

    def font(self, index: int) -> str:
        return self._fonts.get(index, ("",))[0]

    def characters(self, stored: str, font: int) -> str:
        """Word 6 has no Unicode, so `text` holds its bytes, and the font says what they mean."""
        if not self.is_old or stored.isascii() or self.font(font) in ("Symbol", "Wingdings"):
            return stored
        # A font that says nothing of its script goes by the first that does.
        named = (self._fonts.get(font, ("", "cp1252")), *list(self._fonts.values())[:20])
        encoding = next((each for _, each in named if each != "cp1252"), "cp1252")
        return stored.encode("latin-1").decode(encoding, "replace")

    @cached_property
    def lists(self) -> Lists:
        lists = Lists()
        with suppress(struct.error, IndexError):
            # The levels follow the list of lists, outside the size that it is given.
            data = self.structure(_LISTS, to_the_end=True)
            at = 2 + 28 * u16(data)
            for entry in range(2, at, 28):
                levels = {}
                for depth in range(1 if data[entry + 26] & 1 else 9):
                    levels[depth], at = _level(data, at)
                lists.define(u32(data, entry), levels)
            data = self.structure(_LIST_USES)
            at = 4 + 16 * u32(data)
            for key, entry in enumerate(range(4, at, 16), 1):
                levels, starts, at = {}, {}, at + 4
                for _ in range(data[entry + 12]):
                    start, flags, at = u32(data, at), data[at + 4], at + 8
                    if flags & 0x20:
                        levels[flags & 15], at = _level(data, at)
                    if flags & 0x10:
                        starts[flags & 15] = levels[flags & 15].start if flags & 0x20 else start
                lists.add(key, u32(data, entry), levels, starts)
        return lists


def _placed(data: bytes, size: int) -> list[tuple[int, int, bytes]]:
    many = (len(data) - 4) // (4 + size)
    edges = pairwise(struct.unpack_from(f"<{many + 1}I", data)) if many > 0 else ()
    rest = data[4 * (many + 1) :]
    return [(start, end, rest[size * index : size * (index + 1)]) for index, (start, end) in enumerate(edges)]


def _level(data: bytes, at: int) -> tuple[Level, int]:
    """With the offset after it. In its template, the characters 0 to 8 stand for the levels' numbers."""
    start, form = u32(data, at), data[at + 4]
    at += 28 + data[at + 24] + data[at + 25]
    end = at + 2 + 2 * u16(data, at)
    template = utf16(data[at + 2 : end]).translate({depth: f"%{depth + 1}" for depth in range(9)})
    return Level(_DIGITS.get(form, "1"), "" if form == _BULLET else template, start), end
