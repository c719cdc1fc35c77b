"""A page's lines of text and where they stand, turned so that reading goes rightwards and downwards."""

import re
from bisect import bisect_left
from contextlib import closing
from itertools import groupby, pairwise

import pypdfium2
from pypdfium2 import raw

from relay.extract.pdf.line import Line, Span
from relay.extract.pdf.regroup import regroup

SPLIT = "\ufffe"
"""PDFium's mark for a hyphen at the end of a line."""

_LINE = re.compile(f"[^\r\n{SPLIT}]+{SPLIT}?")
_WORD = re.compile(r"\S+")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_RIGHT_TO_LEFT = re.compile("[\u05d0-\u05ea\u0621-\u064a\u0671-\u06d3]{2,}")
UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]")
"""Chinese and Japanese, which put no space where a line breaks."""
ITEM = re.compile(r"[•◦▪■●○‣∙\uf000-\uf8ff]|(?:[-–*]|\(?(?:\d{1,3}|[a-z]|[ivx]{2,4})[.)]) ")
_DIGITS = re.compile(r"\S?(?:[\d.,−–-]{0,20}(?:\r\n)?[−–-]?\d)(?:\r\n\d{1,3}\b)?")
_FIGURE = re.compile(r"(?<!\S)[-−+$€£(]?\d[\d.,]*[%)]?(?!\S)")
# In line heights: prose advances less for each character, and leaves less between its words.
_PROSE_ADVANCE = 0.56
_CELL_GAP = 0.7

Box = tuple[float, float, float, float]
"""Left, bottom, right, top."""


class _Layer:
    def __init__(self, layer: pypdfium2.PdfTextPage, turn: int) -> None:
        self.text: str = layer.get_text_range(errors="replace").replace("\x02", SPLIT)
        self.turn = turn
        self._handle = layer.raw
        self._rect = raw.FS_RECTF()
        self._shifted = len(self.text) != layer.count_chars()
        # PDFium counts UTF-16 units.
        self._astral = [match.start() for match in _ASTRAL.finditer(self.text)]

    def box(self, index: int) -> Box:
        if self._shifted or self._astral:
            index = raw.FPDFText_GetCharIndexFromTextIndex(
                self._handle, index + bisect_left(self._astral, index)
            )
        rect = self._rect
        raw.FPDFText_GetLooseCharBox(self._handle, index, rect)
        box = rect.left, rect.bottom, rect.right, rect.top
        for _ in range(self.turn):
            box = box[1], -box[2], box[3], -box[0]
        return box

    def spans(self) -> list[tuple[int, int]]:
        return [
            (match.end() - len(match[0].lstrip()), match.start() + len(match[0].rstrip()))
            for match in _LINE.finditer(self.text)
            if not match[0].isspace()
        ]

    def rows(self) -> list[tuple[int, int]]:
        """The spans, joined where PDFium parts them only because something is raised or lowered."""
        rows: list[tuple[int, int]] = []
        for start, end in self.spans():
            if rows and self.text[rows[-1][1] - 1] != SPLIT:
                before, after = self.box(rows[-1][1] - 1), self.box(start)
                if after[0] > before[0] and min(before[3], after[3]) - max(before[1], after[1]) > 0.3 * min(
                    before[3] - before[1], after[3] - after[1]
                ):
                    start = rows.pop()[0]
            rows.append((start, end))
        return rows

    def columns(self) -> list[tuple[int, int]]:
        """Of vertical text, which PDFium does not always part."""
        spans: list[tuple[int, int]] = []
        last = (0.0, 0.0, 0.0, 0.0)
        for index, letter in enumerate(self.text):
            if not letter.isspace():
                box = self.box(index)
                follows = spans and abs(box[1] - last[1]) <= (last[3] - last[1]) / 2
                spans.append((spans.pop()[0] if follows else index, index + 1))
                last = box
        return spans

    def is_vertical(self) -> bool:
        if self.turn or not UNSPACED.search(self.text):
            return False
        votes = 0
        for start, end in self.spans():
            first, last = self.box(start), self.box(end - 1)
            votes += (end - start) * (1 if first[1] - last[1] > 2 * abs(first[0] - last[0]) else -1)
        return votes > 0

    def lines(self, spans: list[tuple[int, int]]) -> list[Line]:
        lines = [self._line(*span) for span in spans]
        # Next to a row of a table, a line as dense as prose may be another.
        order = list(pairwise(range(len(lines))))
        for known, other in (*order, *((below, above) for above, below in reversed(order))):
            if len(lines[known].cells) > 2 and not lines[other].cells:
                lines[other].cells = self._cells(*spans[other], lines[other])

        def cells_of(index: int) -> list[Span]:
            line = lines[index]
            return self._cells(*spans[index], line) or [Span(line.text, line.left, line.right)]

        grouped = regroup(lines, cells_of)
        # A justified line can have wide gaps too, but its neighbours do not.
        divided = [False, *(bool(line.cells) for line in grouped), False]
        for index, line in enumerate(grouped):
            if not divided[index] and not divided[index + 2]:
                line.cells = []
        return grouped

    def _line(self, start: int, end: int) -> Line:
        text = self.text[start:end]
        first, last = self.box(start), self.box(end - 1)
        # The middle letter outvotes a raised note mark, a bullet or a tall initial.
        middle = self.box(start + len(text[: len(text) // 2 + 1].rstrip()) - 1)
        bottom = sorted((first[1], middle[1], last[1]))[1]
        height = max(sorted((first[3] - first[1], middle[3] - middle[1], last[3] - last[1]))[1], 1.0)
        line = Line("", min(first[0], last[0]), max(first[2], last[2]), bottom, height, [])
        line.text = self._words(start, end)
        if line.right - line.left > _PROSE_ADVANCE * height * len(text) or len(_FIGURE.findall(text)) > 1:
            line.cells = self._cells(start, end, line)
        return line

    def _words(self, start: int, end: int) -> str:
        text = self.text[start:end]
        if not text.isascii():
            text = _RIGHT_TO_LEFT.sub(lambda match: self._ligatures(match[0], start + match.start()), text)
        return " ".join(_DIGITS.sub(lambda match: self._raised(match, start), text).split())

    def _raised(self, match: re.Match[str], offset: int) -> str:
        """Mark an exponent or a note's number, so that ten cubed does not read as 103."""
        text, start = match[0], offset + match.start()
        if len(text) == 1:
            return text
        base = self.box(start)
        height = base[3] - base[1]
        at = len(text)
        while at > 1:
            if not text[at - 1].isspace():
                box = self.box(start + at - 1)
                if box[1] - base[1] < 0.2 * height or box[3] - box[1] > 0.9 * height or box[1] > base[3]:
                    break
            at -= 1
        return f"{text[:at]}^{text[at:].strip()}" if text[at:].strip() else text

    def _ligatures(self, word: str, start: int) -> str:
        """PDFium reverses right-to-left text letter by letter, also within one glyph such as lam-alef."""
        glyphs = groupby(enumerate(word, start), lambda letter: self.box(letter[0]))
        return "".join("".join(letter for _, letter in glyph)[::-1] for _, glyph in glyphs)

    def _cells(self, start: int, end: int, line: Line) -> list[Span]:
        if _RIGHT_TO_LEFT.search(line.text):
            return []
        cells: list[Span] = []
        bounds: list[tuple[int, int]] = []
        for word in _WORD.finditer(self.text, start, end):
            first = self.box(word.start())
            right = (self.box(word.end() - 1) if len(word[0]) > 1 else first)[2]
            if cells and first[0] - cells[-1].right < _CELL_GAP * line.height:
                bounds[-1] = bounds[-1][0], word.end()
                cells[-1].right = max(right, cells[-1].right)
            else:
                cells.append(Span("", first[0], right))
                bounds.append(word.span())
        if len(cells) < 2 or (len(cells) == 2 and ITEM.match(line.text)):
            return []
        for cell, span in zip(cells, bounds, strict=True):
            cell.text = self._words(*span)
        return cells


def read_lines(page: pypdfium2.PdfPage) -> list[Line]:
    """In the order in which the file draws them, which follows columns better than any guess from places."""
    with closing(page.get_textpage()) as text_page:
        layer = _Layer(text_page, page.get_rotation() // 90)
        if not layer.is_vertical():
            return layer.lines(layer.rows())
    return _vertical_lines(page)


def _vertical_lines(page: pypdfium2.PdfPage) -> list[Line]:
    # PDFium skips text of no width, as a column is when its font is not embedded. A slant gives it some.
    for column in page.get_objects([raw.FPDF_PAGEOBJ_TEXT]):
        left, bottom, right, _ = column.get_bounds()
        if right - left < 0.1:
            column.transform(pypdfium2.PdfMatrix(1, 0, 0.005, 1, -0.005 * bottom, 0))
    with closing(page.get_textpage()) as text_page:
        layer = _Layer(text_page, 3)
        lines = layer.lines(layer.columns())
    # It also sorts columns from the left. They are read from the right, in tiers from the top.
    tiers: list[list[Line]] = []
    edge = float("-inf")
    for line in sorted(lines, key=lambda line: line.left):
        if line.left > edge or not tiers:
            tiers.append([])
        line.cells = []
        tiers[-1].append(line)
        edge = max(edge, line.right)
    return [line for tier in tiers for line in sorted(tier, key=lambda line: -line.bottom)]
