"""Whether a person could read a piece of text, judged by its size, its colour and what lies under it.

Text that nobody can see is a way to give an agent orders behind the reader's back, so it is removed. But
white text on a dark band is ordinary, and losing it would be as bad. So every reader works out the "ink" and
the "paper" of each passage, and says `UNKNOWN` whenever it cannot be sure: for a picture, a gradient, or a
style that it does not follow. Unknown colours never hide anything.
"""

import colorsys
import re
from typing import NamedTuple

Colour = str
"""RRGGBB in capitals, `UNKNOWN` or `CLEAR`."""

UNKNOWN = ""
CLEAR = "clear"
WHITE = "FFFFFF"
BLACK = "000000"
MAX_TINY_POINTS = 2
MAX_SHAPES = 500
"""On a slide. Past it, nothing is known of what lies under a text."""
NEAR_BLOCKS = 40
"""In a text document, a drawing whose anchor is within this many paragraphs of a text may be on its page."""
# Of 255, in each of red, green and blue. Office's palest grey, F2F2F2, can still be made out on white.
_MAX_UNSEEN_DIFFERENCE = 10
_HEX = re.compile("#?(?:[0-9A-F]{2})?([0-9A-F]{6})")
_POINTS = {"pt": 1, "pc": 12, "in": 72, "cm": 72 / 2.54, "mm": 7.2 / 2.54, "px": 0.75, "": 0.75}
_LENGTH = re.compile(r"(-?\d{0,12}\.?\d{1,20})(pt|pc|in|cm|mm|px|)")


def points(length: str | None) -> float | None:
    """Of a length with its unit, like 2.5cm."""
    match = _LENGTH.fullmatch(length or "")
    return float(match[1]) * _POINTS[match[2]] if match else None


def colour(text: str | None) -> Colour:
    match = _HEX.fullmatch((text or "").upper())
    return match[1] if match else UNKNOWN


def rgb(channels: bytes | memoryview) -> Colour:
    return colour(channels[:3].hex())


def lightened(base: Colour, factor: float, offset: float) -> Colour:
    """A theme's colour with its lightness multiplied and then raised."""
    if not colour(base):
        return UNKNOWN
    hue, light, saturation = colorsys.rgb_to_hls(*(each / 255 for each in bytes.fromhex(base)))
    channels = colorsys.hls_to_rgb(hue, min(max(light * factor + offset, 0), 1), saturation)
    return rgb(bytes(round(each * 255) for each in channels))


def topmost(*fills: Colour) -> Colour:
    """What shows of these layers, the first of which is on top."""
    for fill in fills:
        if fill != CLEAR:
            return fill
    return CLEAR


def is_tiny(size: float | None) -> bool:
    return size is not None and size <= MAX_TINY_POINTS


def blends(ink: Colour, paper: Colour) -> bool:
    if ink == CLEAR:
        return True
    if not ink or paper in (UNKNOWN, CLEAR):
        return False
    pairs = zip(bytes.fromhex(ink), bytes.fromhex(paper), strict=True)
    return all(abs(one - other) <= _MAX_UNSEEN_DIFFERENCE for one, other in pairs)


def is_off_page(start: float, size: float, page: float, origin: float) -> bool:
    """Along one axis of a text document, where `start` counts from a point at most `origin` into the page."""
    return start > page or origin + start + size < 0


class ShapeBox(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: "ShapeBox") -> bool:
        across = self.left <= other.right and other.left <= self.right
        return across and self.top <= other.bottom and other.top <= self.bottom

    def holds(self, other: "ShapeBox") -> bool:
        across = self.left <= other.left and other.right <= self.right
        return across and self.top <= other.top and other.bottom <= self.bottom

    def turned(self) -> "ShapeBox":
        """All that it could cover when rotated about its middle."""
        x, y = (self.left + self.right) / 2, (self.top + self.bottom) / 2
        reach = abs(complex(self.right - x, self.bottom - y))
        return ShapeBox(x - reach, y - reach, x + reach, y + reach)

    def moved(self, inner: "ShapeBox | None", outer: "ShapeBox | None") -> "ShapeBox | None":
        """From a group's own coordinates, in which it measures `inner`, to those in which it is `outer`."""
        if not inner or not outer or inner.left == inner.right or inner.top == inner.bottom:
            return None
        across = (outer.right - outer.left) / (inner.right - inner.left)
        down = (outer.bottom - outer.top) / (inner.bottom - inner.top)
        left, right = (outer.left + (x - inner.left) * across for x in (self.left, self.right))
        top, bottom = (outer.top + (y - inner.top) * down for y in (self.top, self.bottom))
        return ShapeBox(left, top, right, bottom)


class Canvas:
    """A slide, on which shapes are painted back to front. A shape whose box is None could be anywhere."""

    def __init__(self, page: ShapeBox | None, background: Colour) -> None:
        self._page, self._background = page, background
        self._painted: list[tuple[ShapeBox | None, Colour, bool]] = []

    def copy(self, page: ShapeBox | None, background: Colour) -> "Canvas":
        """A master's shapes, on a slide that may have a background of its own."""
        canvas = Canvas(page, background)
        canvas._painted = self._painted[: MAX_SHAPES + 1]
        return canvas

    def paint(self, box: ShapeBox | None, fill: Colour, *, fills_box: bool = False) -> None:
        if fill != CLEAR:
            self._painted.append((box, fill, fills_box))

    def is_off(self, box: ShapeBox | None) -> bool:
        return bool(box and self._page and not self._page.overlaps(box))

    def under(self, box: ShapeBox | None) -> Colour:
        """The colour that all of `box` has so far, if it has just one."""
        if len(self._painted) > MAX_SHAPES:
            return UNKNOWN
        fills = set()
        for place, fill, fills_box in reversed(self._painted):
            if not box or not place or place.overlaps(box):
                fills.add(fill)
                if fills_box and box and place and place.holds(box):
                    break
        else:
            fills.add(self._background)
        return fills.pop() if len(fills) == 1 else UNKNOWN
