"""A page's characters as arrays, in the order of drawing: what each is, where it stands and how it looks."""

import ctypes
import math
import re
from typing import Any

import numpy as np
from msgspec import Struct
from pypdfium2 import raw

from relay.extract.pdf.batch import Batch, Flags, Floats, Integers, address, differs

_unicode = Batch(raw.FPDFText_GetUnicode)
_box = Batch(raw.FPDFText_GetLooseCharBox)
_object = Batch(raw.FPDFText_GetTextObject)
_matrix = Batch(raw.FPDFText_GetMatrix)
_size = Batch(raw.FPDFText_GetFontSize)
_unmapped = Batch(raw.FPDFText_HasUnicodeMapError)
_font = Batch(raw.FPDFTextObj_GetFont)
_mode = Batch(raw.FPDFTextObj_GetTextRenderMode)
_colour = Batch(raw.FPDFPageObj_GetFillColor)

_font_name = Batch(raw.FPDFFont_GetBaseFontName)
_font_flags = Batch(raw.FPDFFont_GetFlags)

_BOLD = re.compile(
    r"bold|black|heavy|demi|[-,]medi(?:ital)?$|-(?:bd|sb|blk)|^(?:cm|sf|ec)\w{0,2}bx|^cmb\d|T[BZ]I?$", re.I
)
_FIXED_PITCH = re.compile(
    r"mono(?!type)|courier|consol|menlo|typewriter|NimbusMon|^(?:cm|sf|ec|tx)\w?tt", re.I
)
_FontName = ctypes.c_char * 128
_STRIDE = 6
_FORCE_BOLD = 1 << 18
_LINE_END_HYPHEN = (2, 0xFFFE)
_MINUS, _UNKNOWN_SIGN = ord("−"), 1
_IS_SPACE = np.array(
    [code in (0, 9, 10, 13) or (code > 31 and chr(code).isspace()) for code in range(0x3002)]
)


_IS_IN_WORD = np.array([chr(code).isalpha() or chr(code) in ".,;:()" for code in range(128)])


class Font(Struct, gc=False):
    name: str
    bold: bool
    fixed_pitch: bool
    unmapped: bool
    """It does not say which characters its glyphs are, so PDFium gave their codes."""


class Runs(Struct):
    """A row for each text object of the file. The characters of one share their look and their baseline."""

    handles: list[int]
    first: Integers
    """Its first character."""
    fonts: list[Font]
    distinct_fonts: list[Font]
    sizes: Floats
    origins: Floats
    turns: Integers
    """Quarter turns anticlockwise."""
    slanted: Flags
    """It runs at none of the four right angles."""
    colours: Floats
    """Red, green, blue and opacity, up to 255."""
    modes: Integers


class Glyphs(Struct):
    """A row for each character but white space."""

    codes: Integers
    boxes: Floats
    """Left, bottom, right and top, as the file has them."""
    spaced: Flags
    """White space comes before it."""
    run: Integers
    runs: Runs

    def keep(self, kept: Flags) -> None:
        spaces = np.cumsum(self.spaced)[kept]
        self.spaced = np.diff(spaces, prepend=-1) > 0
        self.codes, self.boxes, self.run = self.codes[kept], self.boxes[kept], self.run[kept]


def text_of(codes: Integers) -> str:
    return codes.astype("<u4").tobytes().decode("utf-32-le", "replace")


def read_glyphs(layer: Any) -> Glyphs | None:
    """`layer` is PDFium's handle of the page's text."""
    handle = address(layer)
    codes = _codes(layer, handle)
    places = (~_IS_SPACE.take(codes, mode="clip")).nonzero()[0]
    if not len(places):
        return None
    spaced = differs(places - np.arange(len(places)))
    codes = codes[places]
    objects = _objects(handle, places)
    opens = differs(objects)
    boxes = _boxes(handle, places, codes, spaced, opens)
    first = opens.nonzero()[0]
    runs = _runs(handle, objects[first].tolist(), first, places[first].tolist(), boxes[first])
    glyphs = Glyphs(codes, boxes, spaced, opens.cumsum() - 1, runs)
    if any(font.unmapped for font in runs.distinct_fonts):
        # A font of mathematical signs may also keep its minus under a printable code, such as that of 2.
        alone = first[(np.diff(first, append=len(codes)) == 1) & [font.unmapped for font in runs.fonts]]
        alone = alone[~_IS_IN_WORD.take(codes[alone], mode="clip")]
        codes[[at for at in alone.tolist() if _is_minus(layer, int(places[at]))]] = _MINUS
    if codes.max() >= 0xD800:
        _join_surrogates(glyphs)
    return glyphs


def _objects(layer: int, places: Integers) -> Integers:
    """Each character's text object. Those between two characters of one object need no asking."""
    samples = _object.at(layer, [*places[::_STRIDE].tolist(), int(places[-1])])
    found = np.array(samples, np.int64)
    objects = found[:-1].repeat(_STRIDE)[: len(places)]
    unsure = (found[:-1] != found[1:]).repeat(_STRIDE)[: len(places)]
    unsure[::_STRIDE] = False
    objects[unsure] = _object.at(layer, places[unsure].tolist())
    return objects


def _boxes(layer: int, places: Integers, codes: Integers, spaced: Flags, opens: Flags) -> Floats:
    """Asking for these is much of what a page costs, so small letters inside a word are not asked about.

    They and the letter before them share a box that reaches to the letter after them.
    """
    plain = _IS_IN_WORD.take(codes, mode="clip")
    follows = plain[1:] & plain[:-1] & ~(spaced[1:] | opens[1:])
    asked = np.ones(len(codes), bool)
    asked[1:-1] = ~(follows[1:] & follows[:-1] & (codes[1:-1] >= ord("a")))

    # PDFium gives left, top, right, bottom.
    sides = _box.structs_at(layer, places[asked].tolist(), 4).T[[0, 3, 2, 1]]
    leading = ~asked[1:][asked[:-1]]
    sides[:2, :-1] = np.where(leading, np.minimum(sides[:2, :-1], sides[:2, 1:]), sides[:2, :-1])
    sides[2:, :-1] = np.where(leading, np.maximum(sides[2:, :-1], sides[2:, 1:]), sides[2:, :-1])
    boxes: Floats = sides.take(asked.cumsum() - 1, axis=1).T
    return boxes


def _codes(layer: Any, handle: int) -> Integers:
    count = max(raw.FPDFText_CountChars(layer), 0)
    units = np.empty(2 * count + 1, np.uint16)
    written = raw.FPDFText_GetText(layer, 0, count, ctypes.c_ushort.from_buffer(units.data))
    # The text as a whole leaves out control characters, and is then out of step with the boxes.
    if written == count + 1:
        codes = units[:count].astype(np.int64)
    else:
        codes = np.array(_unicode.at(handle, range(count)), np.int64).clip(0, 0x10FFFF)
    is_hyphen = (codes == _LINE_END_HYPHEN[0]) | (codes == _LINE_END_HYPHEN[1])
    # The signs of a font that does not name them come as control codes, which may look like white space.
    odd = (is_hyphen | (codes < ord(" "))).nonzero()[0]
    breaks = (codes[odd[:-1]] == ord("\r")) & (codes[odd[:-1] + 1] == ord("\n"))
    odd = np.delete(odd, np.concatenate((breaks.nonzero()[0], breaks.nonzero()[0] + 1))).tolist()
    codes[is_hyphen] = ord("-")
    for at, unmapped in zip(odd, _unmapped.at(handle, odd), strict=True):
        if unmapped > 0 and _is_minus(layer, at):
            codes[at] = _MINUS
        elif unmapped > 0 and is_hyphen[at]:
            codes[at] = _UNKNOWN_SIGN
    return codes


def _is_minus(layer: Any, index: int) -> bool:
    """By its ink: a thin bar along the line, higher than an underscore and lower than a macron."""
    left, right, bottom, top = sides = [ctypes.c_double() for _ in range(4)]
    matrix = raw.FS_MATRIX()
    if not (raw.FPDFText_GetCharBox(layer, index, *sides) and raw.FPDFText_GetMatrix(layer, index, matrix)):
        return False
    length, thickness = right.value - left.value, top.value - bottom.value
    rise = ((top.value + bottom.value) / 2 - matrix.f) * math.copysign(1, matrix.d)
    if abs(matrix.b) > abs(matrix.a):
        length, thickness = thickness, length
        rise = ((left.value + right.value) / 2 - matrix.e) * math.copysign(1, matrix.c)
    return length > 5 * thickness and 0.15 * length < rise < 0.75 * length


def _join_surrogates(glyphs: Glyphs) -> None:
    codes = glyphs.codes
    high = np.flatnonzero((codes[:-1] >> 10 == 0x36) & (codes[1:] >> 10 == 0x37))
    codes[high] = 0x10000 + ((codes[high] & 0x3FF) << 10) + (codes[high + 1] & 0x3FF)
    codes[high + 1] = 0


def _runs(layer: int, handles: list[int], first: Integers, indexes: list[int], boxes: Floats) -> Runs:
    matrices = _matrix.structs_at(layer, indexes, 6)
    a, b, c, d = matrices[:, :4].T
    sizes = np.fromiter(_size.at(layer, indexes), float, len(indexes))
    sizes[~np.isfinite(sizes)] = 0
    quarters = np.arctan2(b, a) * (2 / np.pi) + 2 * (sizes < 0)
    nearest = np.rint(quarters)
    turns = nearest.astype(np.int64) % 4
    sizes = np.abs(sizes * (a * d - b * c)) / np.maximum(np.hypot(a, b), 1e-9)
    font_handles = _font.of(handles)
    # One character of each font, the last to open a run, shows whether the font names its characters.
    samples = dict(zip(font_handles, indexes, strict=True))
    unmapped = _unmapped.at(layer, samples.values())
    fonts = {each: _read_font(each, flag > 0) for each, flag in zip(samples, unmapped, strict=True)}
    for handle, font in fonts.items():
        if not font.name:
            # A font made of drawings has no name, and a scale of its own that only the boxes show.
            heights = np.where(turns % 2, boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])
            own = np.array(font_handles) == handle
            scales = np.sort(heights[own] / np.maximum(sizes[own], 1e-9))
            scale = scales[len(scales) // 2]
            sizes[own] *= 1 if 0.4 < scale < 2.5 else scale
            font.name = f"#{font_handles.index(handle)}"
    return Runs(
        handles,
        first,
        list(map(fonts.__getitem__, font_handles)),
        list(fonts.values()),
        sizes,
        matrices[:, 4:],
        turns,
        np.abs(quarters - nearest) > 0.1,
        _colour.outputs_of(handles, 4, np.uint32),
        np.fromiter(_mode.of(handles), np.int64, len(handles)),
    )


def _read_font(handle: int, unmapped: bool) -> Font:
    buffer = _FontName()
    _font_name.of([handle], [buffer], [ctypes.c_size_t(len(buffer))])
    # The tag before a plus sign names a subset of the font, which may differ from page to page.
    name = buffer.value.decode("latin-1").rpartition("+")[2]
    bold = bool(_BOLD.search(name) or max(_font_flags.of([handle])[0], 0) & _FORCE_BOLD)
    return Font(name, bold, bool(_FIXED_PITCH.search(name)), unmapped)
