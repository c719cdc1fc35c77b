"""The jobs that draw a PDF's pages and lay out what OCR found. Loads no parser, so the relay may use it."""

from msgspec import Struct

from relay.extract.jobs import Job

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


class DrawPage(Job[bytes], frozen=True, kw_only=True):
    """Gives a PNG, sized for a model."""

    result = bytes
    body: bytes
    page: int

    def size(self) -> int:
        return len(self.body)


class Scan(Struct, frozen=True):
    image: bytes
    """Level and in grey, as a PGM file. Empty if the page is blank."""
    dpi: int = 0
    rules: list[tuple[int, int, int, int]] = []
    """The left, top, right and bottom of each straight line on it, in pixels."""
    shaded: bool = False
    """Parts of it are grey, as the head of a table often is."""


class PrepareScan(Job[Scan], frozen=True, kw_only=True):
    result = Scan
    body: bytes
    page: int
    turns: int = 0
    """Quarter turns, beyond the way up that seems right."""

    def size(self) -> int:
        return len(self.body)


class OcrReading(Struct, frozen=True):
    text: str
    """Markdown."""
    sure: int
    """Letters and digits in words of which OCR is sure."""
    unsure: int


class LayOutWords(Job[OcrReading], frozen=True, kw_only=True):
    result = OcrReading
    hocr: bytes
    dpi: int = 0
    """Zero if unknown."""
    rules: list[tuple[int, int, int, int]]
    max_chars: int
    keep_invisible: bool

    def size(self) -> int:
        return len(self.hocr)
