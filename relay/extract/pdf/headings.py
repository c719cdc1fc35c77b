"""Which paragraphs are headings, and of what level.

The outline and the structure tree are believed first. Other headings are short paragraphs whose type
stands out from the body's, and are ranked by its size and weight.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from relay.extract.pdf.model import PageContent, Paragraph, PdfBlock, Span, Table
from relay.extract.pdf.paragraphs import CAPTION, LEADER
from relay.extract.pdf.phrases import BULLETS, ITEM

_MAX_CHARS = 200
_MAX_LINES = 4
_WORD = re.compile(r"[^\W\d_]{3}|[\u3040-\u9fff\uac00-\ud7af]{2}")
_NUMBERED = re.compile(
    r"(?:(\d{1,2}(?:\.\d{1,2}){0,4})\.?|[IVX]{1,4}\.|[A-Z](?:\.\d{1,2})+\.?|[A-Z]\.) +[^\W\d]"
)
_NEVER = re.compile(rf"[{BULLETS}*†(\[©]|(?:Sources?|Notes?)\b ?:|.*(?:[=@]|https?:|www\.)", re.IGNORECASE)
_DIVISION = re.compile(
    r"(?:(?:chapter|part|appendix|annex|section|kapitel|chapitre|capítulo) (?:\d{1,3}|[IVX]{1,5}|[A-Z])\.?"
    r"|(?:table of )?contents)$",
    re.IGNORECASE,
)
_BARE_NUMBER = re.compile(r"(?:\d{1,2}|[IVX]{1,5})\.?")
_ITALIC = re.compile(r"ital|obli|[-,]\w*It$|^CM\w*TI|T[IZ]$", re.IGNORECASE)


class _Look(Struct, frozen=True):
    size: float
    bold: bool
    font: str
    colour: int

    @staticmethod
    def of(line: Span) -> "_Look":
        return _Look(line.size, line.bold, line.font, line.colour)


def mark_headings(pages: list[list[PdfBlock]], facts: list[PageContent]) -> None:
    paragraphs = [block for blocks in pages for block in blocks if isinstance(block, Paragraph)]
    for paragraph in paragraphs:
        if paragraph.lines[0].level and not paragraph.level and len(paragraph.text) <= _MAX_CHARS:
            paragraph.level = paragraph.lines[0].level
    declared = {
        _Look.of(each.lines[0]): each.level for each in paragraphs if each.level and each.lines[0].size
    }
    is_outlined = sum(bool(each.level and each.lines[0].size) for each in paragraphs) > 3
    body = _body(pages, facts)
    found = []
    for blocks, page in zip(pages, facts, strict=True):
        for paragraph in _headings(blocks, page, body):
            first = paragraph.lines[0]
            if not is_outlined or first.size > 1.1 * body.size or _Look.of(first) in declared:
                found.append(paragraph)
    ranks = sorted({_rank(each) for each in found}, reverse=True)
    levels = {rank: level for level, rank in enumerate(ranks, 1)}
    for paragraph in found:
        look = _Look.of(paragraph.lines[0])
        above = [level + 1 for other, level in declared.items() if other.size >= look.size]
        paragraph.level = declared.get(look) or min(
            max(above, default=1 if declared else levels[_rank(paragraph)]), 6
        )
    guessed = set(map(id, found))
    for blocks in pages:
        _join_lines(blocks, guessed)


def _join_lines(blocks: list[PdfBlock], guessed: set[int]) -> None:
    """The lines of a title may be set far enough apart to pass for two."""
    for at in range(len(blocks) - 1, 0, -1):
        upper, lower = blocks[at - 1 : at + 1]
        if (
            id(lower) in guessed
            and id(upper) in guessed
            and isinstance(upper, Paragraph)
            and isinstance(lower, Paragraph)
        ):
            above, line = upper.lines[-1], lower.lines[0]
            is_close = 0 < line.top - above.top < 2 * line.size and _Look.of(above) == _Look.of(line)
            if is_close and not _NUMBERED.match(line.text) and not _DIVISION.match(upper.text):
                upper.lines += lower.lines
                upper.wrapped += lower.wrapped
                del blocks[at]


def _rank(paragraph: Paragraph) -> tuple[int, bool, int]:
    first = paragraph.lines[0]
    number = _NUMBERED.match(first.text)
    return round(first.size), first.bold, -max((number[1] or "").count("."), 0) if number else 0


def _body(layouts: list[list[PdfBlock]], pages: list[PageContent]) -> _Look:
    """The look of most of the running text. Small print must be far more common to count as that."""
    counts: dict[tuple[float, bool, str, int], int] = defaultdict(int)
    for blocks, page in zip(layouts, pages, strict=True):
        texts = [
            (3 if len(block.lines) > 2 else 1, block.lines)
            for block in blocks
            if isinstance(block, Paragraph)
        ]
        # A table does not keep the look of its cells.
        if len(texts) < len(blocks):
            texts = [(1, page.spans), *((weight - 1, lines) for weight, lines in texts)]
        for weight, spans in texts:
            for span in spans:
                counts[span.size, span.bold, span.font, span.colour] += weight * len(span.text)
    most = max(counts.values(), default=0)
    common = (
        look
        for look, count in counts.items()
        if count > 0.5 * most and look[0] and (count > 600 or count == most)
    )
    return _Look(*max(common, key=lambda look: (look[0], counts[look]), default=(10, False, "", 0)))


def _headings(blocks: list[PdfBlock], page: PageContent, body: _Look) -> Iterator[Paragraph]:
    _join_numbers(blocks, body)
    lines = (line for block in blocks if isinstance(block, Paragraph) for line in block.lines)
    is_contents = cache(lambda: sum(map(_is_entry, lines)) > 3)
    for at, block in enumerate(blocks):
        if isinstance(block, Paragraph) and _could_be_heading(block, body):
            before = blocks[at - 1] if at else None
            is_entry = _is_entry(block.lines[-1]) and is_contents()
            if not is_entry and _is_heading(block, before, blocks[at + 1 : at + 4], page, body):
                yield block


def _join_numbers(blocks: list[PdfBlock], body: _Look) -> None:
    """A chapter's number often has a line of its own above the title."""
    for at in range(len(blocks) - 2, -1, -1):
        number, title = blocks[at : at + 2]
        if isinstance(number, Paragraph) and isinstance(title, Paragraph) and len(number.lines) == 1:
            size = min(number.lines[0].size, title.lines[0].size)
            if (
                size > 1.3 * body.size
                and _BARE_NUMBER.fullmatch(number.text)
                and title.top - number.bottom < 2 * size
            ):
                title.lines.insert(0, replace(title.lines[0], text=number.text, marked=""))
                title.wrapped.insert(1, True)
                del blocks[at]


def _is_entry(line: Span) -> bool:
    """Of a contents page."""
    return (
        line.text[-1].isdigit()
        and line.text.rpartition(" ")[2].lstrip(".").isdigit()
        and line.text.count(" ") > 0
    )


def _could_be_heading(block: Paragraph, body: _Look) -> bool:
    """Judged by itself."""
    first = block.lines[0]
    ratio = first.size / body.size
    if block.level or len(block.lines) > _MAX_LINES or ratio < 0.85 or block.margin in ("bottom", "side"):
        return False
    if (
        ratio < 1.12
        and not first.bold
        and (len(block.lines) > 1 or len(first.text) > 80 or first.fixed_pitch)
    ):
        return False
    # Several short lines are an address.
    if len(block.lines) > 2 and ratio < 1.6 and not first.bold and not all(block.wrapped[1:]):
        return False
    text = block.text
    if len(text) > _MAX_CHARS or not _WORD.search(text):
        return False
    return not (_NEVER.match(text) or CAPTION.match(text) or LEADER.search(text))


def _is_heading(
    block: Paragraph, before: PdfBlock | None, after: list[PdfBlock], page: PageContent, body: _Look
) -> bool:
    """The less its type stands out, the more its place must speak for it."""
    first, text = block.lines[0], block.text
    ratio = first.size / body.size
    if (
        _DIVISION.match(text)
        and block.top > 0.08 * page.height
        and (first.bold or ratio > 1.1 or text.isupper())
    ):
        return True
    is_first = before is None or (isinstance(before, Paragraph) and bool(before.margin))
    neighbours = [each for each in (before, *after[:1]) if isinstance(each, Paragraph)]
    # The line above a title names the series or the section.
    if is_first and any(each is not before and each.lines[0].size > 1.3 * first.size for each in neighbours):
        return False
    # A running head shares its line with another.
    if block.margin and any(each.margin and abs(each.top - block.top) < first.size for each in neighbours):
        return False
    is_sentence = text.endswith((".", ",", ";")) and text.count(" ") > 3
    if ratio >= (1.2 if is_first else 1.3) and not (is_sentence and len(block.lines) > 1):
        return not text[0].islower() or ratio > 1.7
    if is_sentence or text[0].islower() or text.endswith((",", ";")):
        return False
    if block.margin and block.top < 0.07 * page.height and ratio < 1.15:
        return False
    # The title of a table or a figure may stand below its number.
    if isinstance(before, Paragraph) and CAPTION.match(before.lines[0].text) and len(before.text) < 16:
        return False
    following = [each for each in after if isinstance(each, Table) or not each.margin]
    if not _leads(block, following, first.bold and (ratio > 1.05 or text.isupper())):
        return False
    below = following[0].lines[0] if isinstance(following[0], Paragraph) else None
    is_like_next = below is not None and _Look.of(below) == _Look.of(first)
    if ratio >= 1.12:
        return len(block.lines) <= 3 and not is_like_next
    space = (block.top - before.bottom) / first.size if before and before.top < block.top else 2
    if first.bold and not body.bold:
        return _is_bold_heading(block, ratio, space, is_like_next)
    return space > 0.8 and below is not None and _is_plain_heading(block, below, body)


def _leads(block: Paragraph, following: list[PdfBlock], is_strong: bool) -> bool:
    """Whether a table or real text begins soon below it, unlike below the labels of a chart."""
    if not following or following[0].top - block.bottom > (12 if is_strong else 6) * block.lines[0].size:
        return False
    text = following[0].lines[0].text if isinstance(following[0], Paragraph) else ""
    if text[:1].islower() and not ITEM.match(text):
        return False
    return any(isinstance(each, Table) or len(each.lines) > 1 or len(each.text) > 40 for each in following)


def _is_bold_heading(block: Paragraph, ratio: float, space: float, is_like_next: bool) -> bool:
    """In the body's size. `space` is the gap above it, in ems."""
    text = block.text
    if len(block.lines) > 2 or len(text) > 120 or not all(line.bold for line in block.lines):
        return False
    return bool(_NUMBERED.match(text)) or (
        space > 0.35 and (text.isupper() or (ratio > 0.93 and not is_like_next))
    )


def _is_plain_heading(block: Paragraph, below: Span, body: _Look) -> bool:
    """In the body's size and weight: it needs capitals, another font or a number of several parts."""
    first, text = block.lines[0], block.text
    if (
        len(block.lines) > 1
        or len(text) >= 80
        or text.endswith((".", ":"))
        or block.margin
        or len(below.text) < 30
    ):
        return False
    stands_out = first.font != body.font or first.colour != body.colour
    number = _NUMBERED.match(text)
    if text.isupper():
        return stands_out or bool(number) or len(text) > 8
    if number and "." in (number[1] or ""):
        return True
    is_emphasis = _ITALIC.search(first.font) and not number and not _is_title_case(text)
    differs = below.font != first.font and not _ITALIC.search(below.font)
    return stands_out and differs and first.size > 0.97 * body.size and not is_emphasis


def _is_title_case(text: str) -> bool:
    return text.count(" ") < 9 and all(word[0].isupper() for word in text.split(" ") if len(word) > 4)
