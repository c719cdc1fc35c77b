"""A page's characters as arrays, in the order of drawing: what each is, where it stands and how it looks."""

import ctypes
import re

import numpy as np
import pypdfium2
from msgspec import Struct
from pypdfium2 import raw

from relay.extract.pdf.batch import Batch, Flags, Floats, Integers, address

_unicode = Batch(raw.FPDFText_GetUnicode)
_box = Batch(raw.FPDFText_GetLooseCharBox)
_object = Batch(raw.FPDFText_GetTextObject)
_matrix = Batch(raw.FPDFText_GetMatrix)
_size = Batch(raw.FPDFText_GetFontSize)
_unmapped = Batch(raw.FPDFText_HasUnicodeMapError)
_font = Batch(raw.FPDFTextObj_GetFont)
_mode = Batch(raw.FPDFTextObj_GetTextRenderMode)
_colour = Batch(raw.FPDFPageObj_GetFillColor)

_font_flags = Batch(raw.FPDFFont_GetFlags)

_BOLD = re.compile(
    r"bold|black|heavy|demi|[-,]medi(?:ital)?$|-(?:bd|sb|blk)|^(?:cm|sf|ec)\w{0,2}bx|^cmb\d|T[BZ]I?$", re.I
)
_FIXED_PITCH = re.compile(
    r"mono(?!type)|courier|consol|menlo|typewriter|NimbusMon|^(?:cm|sf|ec|tx)\w?tt", re.I
)
_FORCE_BOLD = 1 << 18
_LINE_END_HYPHEN = (2, 0xFFFE)
_IS_SPACE = np.array(
    [code in (0, 9, 10, 13) or (code > 31 and chr(code).isspace()) for code in range(0x3002)]
)


class Font(Struct, gc=False):
    name: str
    bold: bool
    fixed_pitch: bool


class Runs(Struct):
    """A row for each text object of the file. The characters of one share their look and their baseline."""

    handles: list[int]
    first: Integers
    """Its first character."""
    fonts: list[Font]
    sizes: Floats
    origins: Floats
    turns: Integers
    """Quarter turns anticlockwise."""
    slanted: Flags
    """It runs at none of the four right angles."""
    colours: Floats
    """Red, green, blue and opacity, up to 255."""
    modes: Integers
    unmapped: Flags
    """The font does not say which characters its glyphs are, so PDFium gave their codes."""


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


def read_glyphs(layer: pypdfium2.PdfTextPage) -> Glyphs | None:
    handle = address(layer.raw)
    codes = _codes(layer, handle)
    places = np.flatnonzero(~_IS_SPACE[np.minimum(codes, len(_IS_SPACE) - 1)])
    if not len(places):
        return None
    indexes = places.tolist()
    boxes = _box.structs_at(handle, indexes, 4)[:, [0, 3, 2, 1]]
    objects = np.fromiter(_object.at(handle, indexes), np.int64, len(indexes))
    opens = np.ones(len(places), bool)
    opens[1:] = objects[1:] != objects[:-1]
    spaced = np.ones(len(places), bool)
    spaced[1:] = places[1:] - places[:-1] > 1
    first = np.flatnonzero(opens)
    runs = _runs(handle, objects[first].tolist(), first, places[first].tolist(), boxes[first])
    glyphs = Glyphs(codes[places], boxes, spaced, np.cumsum(opens) - 1, runs)
    if glyphs.codes.max() >= 0xD800:
        _join_surrogates(glyphs)
    return glyphs


def _codes(layer: pypdfium2.PdfTextPage, handle: int) -> Integers:
    count = max(layer.count_chars(), 0)
    units = np.zeros(2 * count + 1, np.uint16)
    written = raw.FPDFText_GetText(layer, 0, count, units.ctypes.data_as(ctypes.POINTER(ctypes.c_ushort)))
    # The text as a whole leaves out control characters, and is then out of step with the boxes.
    if written == count + 1:
        codes = units[:count].astype(np.int64)
    else:
        codes = np.array(_unicode.at(handle, range(count)), np.int64)
    codes[(codes == _LINE_END_HYPHEN[0]) | (codes == _LINE_END_HYPHEN[1])] = ord("-")
    return np.minimum(codes, 0x10FFFF)


def _join_surrogates(glyphs: Glyphs) -> None:
    codes = glyphs.codes
    high = np.flatnonzero((codes[:-1] >> 10 == 0x36) & (codes[1:] >> 10 == 0x37))
    codes[high] = 0x10000 + ((codes[high] & 0x3FF) << 10) + (codes[high + 1] & 0x3FF)
    codes[high + 1] = 0


def _runs(layer: int, handles: list[int], first: Integers, indexes: list[int], boxes: Floats) -> Runs:
    matrices = _matrix.structs_at(layer, indexes, 6)
    a, b, c, d = matrices[:, :4].T
    sizes = np.array(_size.at(layer, indexes))
    sizes[~np.isfinite(sizes)] = 0
    quarters = np.arctan2(b, a) * (2 / np.pi) + 2 * (sizes < 0)
    nearest = np.rint(quarters)
    turns = nearest.astype(np.int64) % 4
    sizes = np.abs(sizes * (a * d - b * c)) / np.maximum(np.hypot(a, b), 1e-9)
    font_handles = _font.of(handles)
    fonts = {each: _read_font(each) for each in set(font_handles)}
    for handle, font in fonts.items():
        if not font.name:
            # A font made of drawings has no name, and a scale of its own that only the boxes show.
            heights = np.where(turns % 2, boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])
            own = np.array(font_handles) == handle
            scale = np.median(heights[own] / np.maximum(sizes[own], 1e-9))
            sizes[own] *= 1 if 0.4 < scale < 2.5 else scale
            font.name = f"#{font_handles.index(handle)}"
    return Runs(
        handles,
        first,
        [fonts[each] for each in font_handles],
        sizes,
        matrices[:, 4:],
        turns,
        np.abs(quarters - nearest) > 0.1,
        _colour.outputs_of(handles, 4, np.uint32),
        np.array(_mode.of(handles)),
        np.array(_unmapped.at(layer, indexes)) > 0,
    )


def _read_font(handle: int) -> Font:
    buffer = ctypes.create_string_buffer(128)
    raw.FPDFFont_GetBaseFontName(ctypes.cast(handle, raw.FPDF_FONT), buffer, len(buffer))
    # The tag before a plus sign names a subset of the font, which may differ from page to page.
    name = buffer.value.decode("latin-1").rpartition("+")[2]
    bold = bool(_BOLD.search(name) or max(_font_flags.of([handle])[0], 0) & _FORCE_BOLD)
    return Font(name, bold, bool(_FIXED_PITCH.search(name)))
