"""The sizes, colours and positions in an RTF file, as far as they decide whether a text can be read."""

import re
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from relay.extract.office.legibility import (
    CLEAR,
    UNKNOWN,
    WHITE,
    Colour,
    blends,
    is_off_page,
    is_tiny,
    rgb,
    topmost,
)

MAX_COLOURS = 10_000
_NUMBERS = {
    "cf": "ink",
    "fs": "half_points",
    "highlight": "highlight",
    "cb": "run_fill",
    "chcbpat": "run_fill",
}
_NUMBERS |= {"cbpat": "paragraph_fill", "itap": "table_depth"}
_PATTERNS = {"chshdng": "run_fill", "shading": "paragraph_fill"}
_EFFECTS = ("outl", "shad", "embo", "impr")
_CHANNELS = ("red", "green", "blue")
_SIDES = ("shpleft", "shpright", "shptop", "shpbottom")
LOOK_WORDS = frozenset((*_NUMBERS, *_PATTERNS, *_EFFECTS, *_CHANNELS, *_SIDES, "shp"))
# A shape behind the text, a row's fill, a frame and a page's background.
_BACKDROP = re.compile(rb"\\shpfblwtxt1|fBehindDocument\}\s*\{\\sv 1|\\trcbpat[1-9]|\\background|\\dobx")
_PAPER_SIZE = re.compile(rb"\\(?:paper[wh]|pg[wh]sxn)(\d{1,6})")


class RtfLook(Struct, frozen=True):
    """Colours are numbers in the file's table, where 0 is none, or -1 for a pattern."""

    ink: int = 0
    half_points: int = 24
    highlight: int = 0
    run_fill: int = 0
    paragraph_fill: int = 0
    table_depth: int = 0
    stands_out: bool = False


class Looks:
    def __init__(self, body: bytes) -> None:
        self._body = body
        self._colours: list[Colour] = []
        self._channels: dict[str, int] = {}
        self._sides: dict[str, int] = {}
        """Of the last shape."""

    def end_colours(self, many: int) -> None:
        """Each entry of the table ends with a semicolon. An empty one is the automatic colour."""
        for _ in range(min(many, MAX_COLOURS - len(self._colours))):
            self._colours.append(
                rgb(bytes(self._channels.get(each, 0) for each in _CHANNELS)) if self._channels else CLEAR
            )
            self._channels = {}

    def changed(self, look: RtfLook, word: str, number: int | None) -> RtfLook:
        if word in _NUMBERS and getattr(look, _NUMBERS[word]) != -1 and number is not None:
            return replace(look, **{_NUMBERS[word]: max(number, 0)})
        if word in _PATTERNS and number:
            return replace(look, **{_PATTERNS[word]: -1})
        if word in _EFFECTS:
            return replace(look, stands_out=number != 0)
        if word == "plain":
            return RtfLook(paragraph_fill=look.paragraph_fill, table_depth=look.table_depth)
        if word == "pard":
            return replace(look, paragraph_fill=0, table_depth=0)
        if word in _CHANNELS:
            self._channels[word] = (number or 0) & 255
        elif word in _SIDES:
            self._sides[word] = number or 0
        elif word == "shp":
            self._sides = {}
        return look

    def _colour(self, index: int) -> Colour:
        return CLEAR if not index else self._colours[index] if 0 < index < len(self._colours) else UNKNOWN

    @cached_property
    def _page_fill(self) -> Colour:
        return UNKNOWN if _BACKDROP.search(self._body) else WHITE

    @cached_property
    def _page_size(self) -> int:
        return max(map(int, _PAPER_SIZE.findall(self._body)), default=16840)

    def is_unseen(self, look: RtfLook, cell_fill: int, *, in_box: bool) -> bool:
        if look.half_points and is_tiny(look.half_points / 2):
            return True
        if in_box and len(self._sides) == len(_SIDES):
            left, right, top, bottom = (self._sides[each] for each in _SIDES)
            page = self._page_size
            if is_off_page(left, right - left, page, page) or is_off_page(top, bottom - top, page, page):
                return True
        if not look.ink or look.stands_out or (ink := self._colour(look.ink)) == CLEAR:
            return False
        fills = map(
            self._colour,
            (look.highlight, look.run_fill, look.paragraph_fill, -1 if look.table_depth > 1 else cell_fill),
        )
        return blends(ink, topmost(*fills, UNKNOWN if in_box else self._page_fill))
