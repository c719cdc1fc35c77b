"""Which text of a page a person would not see.

Text off the page, tiny or not painted at all is known from its own properties. Whether text is lost in its
background, or lies under a box, depends on clipping, patterns and blending. So colours and boxes only name
suspects, and PDFium then draws that part of the page to see whether anything shows.
"""

from functools import reduce

import numpy as np
import pypdfium2
from numpy.typing import NDArray
from pypdfium2 import raw

from relay.extract.pdf.batch import Flags, Floats, bounds_of, thickness
from relay.extract.pdf.drawing import Paint
from relay.extract.pdf.glyphs import Glyphs

_MIN_POINTS = 2.1
_MIN_SIDE = 4
_MAX_OVERHANG = 150
_SAME_COLOUR = 12
_MAX_PIXELS = 4_000_000
_MAX_PAIRS = 2_000_000
_UNPAINTED = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)


def find_hidden(page: pypdfium2.PdfPage, glyphs: Glyphs, paint: Paint, crop: Floats) -> Flags:
    """A flag for each character."""
    runs = glyphs.runs
    red, _, _, opacity = runs.colours.T
    is_tiny = runs.sizes < _MIN_POINTS
    is_odd = is_tiny | (runs.modes > raw.FPDF_TEXTRENDERMODE_FILL_STROKE) | (opacity < _SAME_COLOUR)
    fills = paint.filled & (thickness(paint.boxes) > _MIN_SIDE)
    if not np.count_nonzero(is_odd | (red >= 255 - _SAME_COLOUR)) and not np.count_nonzero(fills):
        return _off_page(glyphs, crop)
    bounds = bounds_of(glyphs.boxes, runs.first)
    hidden = is_tiny & (thickness(bounds) < 2 * _MIN_POINTS)
    unpainted = (runs.modes == _UNPAINTED[0]) | (runs.modes == _UNPAINTED[1])
    unpainted |= (runs.modes == raw.FPDF_TEXTRENDERMODE_FILL) & (opacity < _SAME_COLOUR)
    on_picture, suspect = _backgrounds(glyphs, bounds, paint)
    # Unpainted text on a picture is what OCR found in it. On outlines of letters, something will show.
    suspect = (suspect | unpainted) & ~on_picture & ~hidden
    if np.count_nonzero(suspect):
        hidden[suspect] = _shows_nothing(page, bounds[suspect], crop)
    flags: Flags = hidden[glyphs.run] | _off_page(glyphs, crop)
    return flags


def _off_page(glyphs: Glyphs, crop: Floats) -> Flags:
    """A word that only runs over the edge stays whole, or 1,250 might read as 1,2."""
    left, bottom, right, top = glyphs.boxes.T
    beyond = np.maximum(
        np.maximum(crop[0] - right, crop[1] - top), np.maximum(left - crop[2], bottom - crop[3])
    )
    outside: Flags = beyond > 0
    if np.count_nonzero(outside):
        word = glyphs.spaced.cumsum()
        outside &= (np.bincount(word, ~outside)[word] == 0) | (beyond > _MAX_OVERHANG)
    return outside


def _backgrounds(glyphs: Glyphs, bounds: Floats, paint: Paint) -> tuple[Flags, Flags]:
    """For each run: whether the topmost paint at its centre is a picture, and whether paint may hide it."""
    runs = glyphs.runs
    is_picture = (paint.kinds == raw.FPDF_PAGEOBJ_IMAGE) | (paint.kinds == raw.FPDF_PAGEOBJ_SHADING)
    areas = np.flatnonzero((paint.filled | is_picture) & (thickness(paint.boxes) > _MIN_SIDE))[
        -(_MAX_PAIRS // len(bounds)) :
    ]
    on_picture, covered = np.zeros((2, len(bounds)), bool)
    behind = np.full((len(bounds), 3), 255.0)
    if len(areas):
        x, y = (bounds[:, 0] + bounds[:, 2]) / 2, (bounds[:, 1] + bounds[:, 3]) / 2
        left, bottom, right, top = paint.boxes[areas].T[:, :, None]
        inside = (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
        painted = inside.any(0).nonzero()[0]
        topmost = areas[len(areas) - 1 - inside[::-1, painted].argmax(0)]
        on_picture[painted] = is_picture[topmost]
        behind[painted] = paint.colours[topmost, :3]
        depth_of = dict(zip(paint.objects, range(len(paint.objects)), strict=True)) if len(painted) else {}
        depths = [depth_of.get(runs.handles[each], len(depth_of)) for each in painted.tolist()]
        covered[painted] = (paint.depths[topmost] > depths) & (paint.colours[topmost, 3] == 255)
    return on_picture, covered | reduce(
        np.logical_and, np.abs(runs.colours[:, :3] - behind).T <= _SAME_COLOUR
    )


def _shows_nothing(page: pypdfium2.PdfPage, boxes: Floats, crop: Floats) -> list[bool]:
    """Whether each box, when drawn, is all of one colour."""
    corner = np.maximum(boxes[:, :2].min(0), crop[:2])
    extent = np.maximum(np.minimum(boxes[:, 2:].max(0), crop[2:]) - corner, 1)
    scale = min(1.25, (_MAX_PIXELS / extent.prod()) ** 0.5)
    width, height = np.ceil(extent * scale).astype(int).tolist()
    bitmap = pypdfium2.PdfBitmap.new_native(width, height, raw.FPDFBitmap_BGRx)
    bitmap.fill_rect((255, 255, 255, 255), 0, 0, width, height)
    # PDFium draws from the top left of the turned page. Unturned, that is simple to work out.
    rotation = page.get_rotation()
    page.set_rotation(0)
    x, y = (corner[0] - crop[0]) * scale, (crop[3] - corner[1]) * scale - height
    size = (crop[2:] - crop[:2]) * scale
    raw.FPDF_RenderPageBitmap(bitmap, page, *(round(each) for each in (-x, -y, *size)), 0, 0)
    page.set_rotation(rotation)
    pixels = bitmap.to_numpy()[::-1, :, :3]
    # The edges of a box may touch a rule or the next line.
    inset = (boxes[:, 2:] - boxes[:, :2]).min(1, keepdims=True) * [0.1, 0.25, -0.1, -0.25]
    places = np.clip((boxes + inset - np.tile(corner, 2)) * scale, 0, 1e6).astype(int).tolist()
    patches = (pixels[bottom : top + 1, left : right + 1] for left, bottom, right, top in places)
    blank = [not each.size or _is_even(each) for each in patches]
    bitmap.close()
    return blank


def _is_even(pixels: NDArray[np.uint8]) -> bool:
    return not np.count_nonzero(np.abs(pixels.astype(np.int16) - pixels[0, 0]) > _SAME_COLOUR)
