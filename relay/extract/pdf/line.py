"""A line of a page, in points, with the origin at the bottom left."""

from msgspec import Struct


class Span(Struct):
    text: str
    left: float
    right: float


class Line(Struct):
    text: str
    left: float
    right: float
    bottom: float
    height: float
    cells: list[Span]
    """Its parts, if wide gaps divide it."""
    level: int = 0
    """Above zero for a heading."""
