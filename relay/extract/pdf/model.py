"""What a page holds, before and after layout.

Lengths are in points. The page is turned so that its text reads rightwards, and y grows downwards.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from relay.extract.markdown import Cell

SPLIT = "\ufffe"
"""Stands for a hyphen at the end of a line, until the whole document shows whether the word has one."""


class Box(Struct, gc=False):
    left: float
    top: float
    right: float
    bottom: float

    def holds(self, other: "Box") -> bool:
        """Whether the centre of `other` is inside."""
        return (
            self.top <= (other.top + other.bottom) / 2 <= self.bottom
            and self.left <= (other.left + other.right) / 2 <= self.right
        )


class Span(Box, gc=False):
    """Text on one line: a word, a phrase or all of the line. Only the box, `text` and `size` are needed."""

    text: str
    size: float
    """Of the type. The box is as high as this, whatever letters the text has."""
    bold: bool = False
    font: str = ""
    colour: int = 0
    fixed_pitch: bool = False
    edges: tuple[float, ...] = ()
    """The left and right edge of each word, if known."""
    marked: str = ""
    """`text` with the marks of `inline`, if any of it is a link or is struck."""
    attached: bool = False
    """The file has no space before it, so it may go on with a word."""
    turned: bool = False
    """It runs across the page's other text, as an axis label or a stamp does."""
    level: int = 0
    """Above zero if the file tags it as a heading."""
    order: int = 0
    """Grows in the order of drawing."""
    gapped: bool = False
    """It was joined across a gap far wider than a space."""


class RuledLine(Struct, gc=False):
    """A straight line, or the edge of a shaded area: `at` one height or x, from `start` to `end`."""

    at: float
    start: float
    end: float


class Drawing(Struct):
    horizontal: list[RuledLine] = []
    vertical: list[RuledLine] = []
    pictures: list[Box] = []
    shapes: list[Box] = []
    """Curves and slanted lines, which charts and diagrams have and tables do not."""


class PageContent(Struct, kw_only=True):
    """The input of layout. Words from any source will do as `spans`, in any order."""

    width: float
    height: float
    spans: list[Span] = []
    drawing: Drawing = field(default_factory=Drawing)
    vertical: bool = False
    """Its lines run downwards, as Chinese and Japanese may. They have been turned like any others."""
    notes: list[str] = []
    """Form values and comments, as Markdown."""
    hidden: int = 0
    """Passages left out because a person would not see them."""
    unreadable: Literal["", "scan", "gibberish"] = ""
    """Why the page has no usable text: it has none, or its fonts do not say what their glyphs are."""
    is_figure: bool = False
    """It has usable text, but pictures and drawings take up most of it."""


class Table(Box):
    rows: list[list[Cell]]
    head: Literal["", "guessed", "marked"]
    """Whether the first row names the columns, and whether its look says so or only its place."""
    dividers: list[float]
    """The x between each two columns."""
    in_doubt: bool = False
    """Some cell holds values that may belong in different columns."""


class Paragraph(Box):
    lines: list[Span]
    wrapped: list[bool]
    """For each line, whether it only goes on from the line before, which ran out of room."""
    margin: Literal["", "top", "bottom", "side"] = ""
    """It stands apart at that edge of the page, as running heads and page numbers do."""
    level: int = 0
    """Above zero for a heading."""

    @property
    def text(self) -> str:
        return " ".join([line.text for line in self.lines])


PdfBlock = Paragraph | Table


def around(boxes: Sequence[Box]) -> tuple[float, float, float, float]:
    """The left, top, right and bottom of all the boxes."""
    if len(boxes) == 1:
        return boxes[0].left, boxes[0].top, boxes[0].right, boxes[0].bottom
    return (
        min([box.left for box in boxes]),
        min([box.top for box in boxes]),
        max([box.right for box in boxes]),
        max([box.bottom for box in boxes]),
    )
