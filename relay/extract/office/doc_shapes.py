"""The colours, floating shapes, pictures and form fields of a DOC file."""

import struct
from bisect import bisect_left, bisect_right
from contextlib import suppress

from relay.extract.office.binary import u16, u32, utf16
from relay.extract.office.doc_file import INK_NUMBER, Properties, WordFile, number
from relay.extract.office.legibility import BLACK, CLEAR, UNKNOWN, WHITE, Colour, is_off_page, rgb
from relay.extract.office.officeart import GROUP, NOTHING, SHAPE, ArtShape, Record, all_shapes, records
from relay.extract.office.symbols import tick

NEAR_CHARACTERS = 4000
"""A shape whose anchor is as near to a text as this may be on its page."""
RUN_SHADING, PARAGRAPH_SHADING = (0xCA71, 0x4866), (0xC64D, 0x442D)
"""The codes of the newer and the older form."""
_INK, _HIGHLIGHT = 0x6870, 0x2A0C
_CELL_SHADING, _OLD_CELL_SHADING, _OTHER_SHADING = 0xD612, 0xD609, (0xD616, 0xD60C, 0xD660, 0xD62D, 0xD62E)
_ANCHORS, _MARGIN_ANCHORS, _DRAWINGS = 40, 41, 50
_PAGE_WIDTH, _PAGE_HEIGHT, _ALIGNED = 0xB01F, 0xB020, (0x38F, 0x391)
_NUMBERED = dict(enumerate((CLEAR, BLACK, "0000FF", "00FFFF", "00FF00", "FF00FF", "FF0000", "FFFF00", WHITE)))
_IS_BEHIND, _IS_BACKGROUND = 0x4000, 0x400
_UNANSWERED = 25


def _exact(data: bytes) -> Colour:
    return CLEAR if data[3:4] == b"\xff" else rgb(data)


def ink(found: Properties) -> Colour:
    """Word's automatic colour always stands out."""
    given = _exact(found[_INK]) if _INK in found else _NUMBERED.get(number(found, INK_NUMBER), UNKNOWN)
    return UNKNOWN if given == CLEAR else given


def highlight(found: Properties) -> Colour:
    return _NUMBERED.get(number(found, _HIGHLIGHT), UNKNOWN)


def _shading(data: bytes) -> Colour:
    """A pattern of one colour over another. Pattern 0 is only the second."""
    if len(data) == 2:
        return (
            CLEAR
            if u16(data) == 0xFFFF
            else UNKNOWN
            if u16(data) >> 10
            else _NUMBERED.get(u16(data) >> 5, UNKNOWN)
        )
    if len(data) < 10 or u16(data, 8) == 0xFFFF:
        return CLEAR
    return UNKNOWN if u16(data, 8) else _exact(data[4:])


def shading(found: Properties, codes: tuple[int, int]) -> Colour:
    return _shading(found.get(codes[0]) or found.get(codes[1], b""))


def cell_shading(row: Properties, cell: int) -> Colour:
    code, size = (_CELL_SHADING, 10) if _CELL_SHADING in row else (_OLD_CELL_SHADING, 2)
    own = _shading(row.get(code, b"")[size * cell : size * (cell + 1)])
    return UNKNOWN if own == CLEAR and any(each in row for each in _OTHER_SHADING) else own


def shape_fill(shape: ArtShape) -> Colour:
    return shape.fill(lambda given: UNKNOWN if given >> 24 else rgb(given.to_bytes(3, "little")))


def _is_behind(flags: int) -> bool:
    """Wrapping 3 and 5 let the text run over a shape."""
    return bool(flags & _IS_BEHIND) and flags >> 5 & 15 in (3, 5)


class Shapes:
    def __init__(self, file: WordFile) -> None:
        self._file = file
        margins = file.story("margins")[0]
        self._anchors = {at: entry for at, _, entry in file.placed(_ANCHORS, 26)}
        self._anchors |= {margins + at: entry for at, _, entry in file.placed(_MARGIN_ANCHORS, 26)}
        self._every = sorted(self._anchors)
        self._behind = [at for at in self._every if _is_behind(u16(self._anchors[at], 20))]
        self._background = UNKNOWN if file.is_old or (self._behind and self._behind[-1] >= margins) else WHITE
        self._groups: dict[int, list[ArtShape]] = {}
        data = memoryview(file.structure(_DRAWINGS))
        with suppress(struct.error):
            # After the part that all drawings share, each has a byte in front.
            at = 8 + u32(data, 4) + 1
            while at < len(data):
                self._read_drawing(next(records(data[at:]), NOTHING))
                at += 8 + u32(data, at + 4) + 1
        sections = list(file.section_properties()) or [{}]
        self._page = [
            max(number(each, code, 16840) for each in sections) for code in (_PAGE_WIDTH, _PAGE_HEIGHT)
        ]

    def _read_drawing(self, drawing: Record) -> None:
        for member in drawing.child(GROUP).children(GROUP, SHAPE):
            if shapes := [ArtShape(member)] if member.kind == SHAPE else list(all_shapes(member.data)):
                self._groups[shapes[0].key] = shapes
        for shape in map(ArtShape, drawing.children(SHAPE)):
            if shape.flags & _IS_BACKGROUND and shape_fill(shape) not in (CLEAR, WHITE):
                self._background = UNKNOWN

    def anchored(self, at: int) -> tuple[list[ArtShape], bool]:
        """The shape at this character, or those of its group, and whether they are hidden or off the page."""
        if at not in self._anchors:
            return [], False
        key, left, top, right, bottom, flags = struct.unpack_from("<I4iH", self._anchors[at])
        shapes = self._groups.pop(key, [])
        spans = (left, right, flags >> 1 & 3), (top, bottom, flags >> 3 & 3)
        # Base 1 is the page. A shape that is aligned keeps numbers that mean nothing.
        is_off = any(
            is_off_page(start, end - start, page, 0 if base == 1 else page)
            and not shapes[0].numbers.get(aligned)
            for (start, end, base), page, aligned in zip(
                spans if shapes else (), self._page, _ALIGNED, strict=False
            )
        )
        return shapes, is_off or any(each.is_hidden for each in shapes[:1])

    def paper(self, at: int) -> Colour:
        """Under text that has no fill of its own."""
        places = self._behind
        if at >= self._file.story("body")[1]:
            return UNKNOWN if places else self._background
        is_near = bisect_right(places, at + NEAR_CHARACTERS) > bisect_left(places, at - NEAR_CHARACTERS)
        return UNKNOWN if is_near else self._background

    def paper_of_box(self, at: int) -> Colour:
        """Under a text box without a fill, which can be on top of any other shape or picture."""
        others = (
            bisect_right(self._every, at + NEAR_CHARACTERS)
            - bisect_left(self._every, at - NEAR_CHARACTERS)
            - 1
        )
        has_pictures = "\x01" in self._file.text[max(at - NEAR_CHARACTERS, 0) : at + NEAR_CHARACTERS]
        return UNKNOWN if others or has_pictures else self._background


def inline_shape(data: bytes, at: int) -> ArtShape:
    """A picture in the line has a header of 68 bytes, perhaps a file's name, and then a shape."""
    with suppress(struct.error, IndexError):
        start = at + 68 + (1 + data[at + 68] if u16(data, at + 6) == 0x66 else 0)
        if (record := next(records(memoryview(data)[start:]), NOTHING)).kind == SHAPE:
            return ArtShape(record)
    return ArtShape(NOTHING)


def form_answer(data: bytes, at: int) -> str:
    """Of a tick box or a list, which have no result in the text."""

    def string() -> str:
        nonlocal at
        start, at = at + 2, at + 2 + 2 * u16(data, at)
        return utf16(data[start:at])

    with suppress(struct.error):
        if u32(data, at + 68) != 0xFFFFFFFF:
            return ""
        answer, kind = divmod(u16(data, at + 72) & 0x7F, 4)
        at += 78
        # Its name, its default, five texts for help and macros, then a list's entries. Texts end with a zero.
        string()
        answer, at = u16(data, at + 2) if answer == _UNANSWERED else answer, at + 4
        if kind == 1:
            return tick(bool(answer))
        if kind == 2:
            for _ in range(5):
                string()
                at += 2
            many, at = u16(data, at + 2), at + 6
            return [string() for _ in range(answer + 1)][-1] if answer < min(many, _UNANSWERED) else ""
    return ""
