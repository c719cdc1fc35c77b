"""Which paragraphs are headings, and of what level.

The outline and the structure tree are believed first. Other headings are short paragraphs whose type
stands out from the body's, and are ranked by its size and weight.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from relay.extract.pdf.model import Block, Page, Paragraph, Span, Table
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


def mark_headings(pages: list[list[Block]], facts: list[Page]) -> None:
    paragraphs = [block for blocks in pages for block in blocks if isinstance(block, Paragraph)]
    for paragraph in paragraphs:
        if paragraph.lines[0].level and not paragraph.level and len(paragraph.text) <= _MAX_CHARS:
            paragraph.level = paragraph.lines[0].level
    declared = {
        _Look.of(each.lines[0]): each.level for each in paragraphs if each.level and each.lines[0].size
    }
    is_outlined = sum(bool(each.level and each.lines[0].size) for each in paragraphs) > 3
    body = _body(paragraphs, facts)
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


def _join_lines(blocks: list[Block], guessed: set[int]) -> None:
    """The lines of a title may be set far enough apart to pass for two."""
    for at in range(len(blocks) - 1, 0, -1):
        upper, lower = blocks[at - 1 : at + 1]
        if (
            isinstance(upper, Paragraph)
            and isinstance(lower, Paragraph)
            and {id(upper), id(lower)} <= guessed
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


def _body(paragraphs: list[Paragraph], pages: list[Page]) -> _Look:
    """The look of most of the running text. Small print must be far more common to count as that."""
    counts: Counter[tuple[float, bool, str, int]] = Counter()
    running = (paragraph.lines * 2 for paragraph in paragraphs if len(paragraph.lines) > 2)
    for spans in chain((page.spans for page in pages), running):
        for span in spans:
            counts[span.size, span.bold, span.font, span.colour] += len(span.text)
    most = max(counts.values(), default=0)
    common = (look for look, count in counts.items() if count > 0.5 * most and (count > 600 or count == most))
    return _Look(*max(common, key=lambda look: (look[0], counts[look]), default=(10, False, "", 0)))


def _headings(blocks: list[Block], page: Page, body: _Look) -> Iterator[Paragraph]:
    entries = sum(
        isinstance(block, Paragraph) and _is_entry(line)
        for block in blocks
        for line in getattr(block, "lines", ())
    )
    _join_numbers(blocks, body)
    for at, block in enumerate(blocks):
        if isinstance(block, Paragraph) and not block.level and len(block.lines) <= _MAX_LINES:
            if entries > 3 and _is_entry(block.lines[-1]):
                continue
            before = blocks[at - 1] if at else None
            if _is_heading(block, before, blocks[at + 1 : at + 4], page, body):
                yield block


def _join_numbers(blocks: list[Block], body: _Look) -> None:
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


def _is_heading(block: Paragraph, before: Block | None, after: list[Block], page: Page, body: _Look) -> bool:
    first, text = block.lines[0], block.text
    ratio = first.size / body.size
    if len(text) > _MAX_CHARS or ratio < 0.85 or block.margin in ("bottom", "side") or not _WORD.search(text):
        return False
    if (
        _NEVER.match(text)
        or CAPTION.match(text)
        or LEADER.search(text)
        or (first.fixed_pitch and ratio < 1.1 and not first.bold)
    ):
        return False
    following = [each for each in after if isinstance(each, Table) or not each.margin]
    if (
        _DIVISION.match(text)
        and block.top > 0.08 * page.height
        and (first.bold or ratio > 1.1 or text.isupper())
    ):
        return True
    is_first = before is None or (isinstance(before, Paragraph) and bool(before.margin))
    if is_first and after and isinstance(after[0], Paragraph) and after[0].lines[0].size > 1.3 * first.size:
        # The line above a title names the series or the section.
        return False
    if block.margin and any(
        isinstance(each, Paragraph) and abs(each.top - block.top) < first.size and each.margin
        for each in (before, *after[:1])
    ):
        return False
    is_sentence = text.endswith((".", ",", ";")) and text.count(" ") > 3
    if len(block.lines) > 2 and ratio < 1.6 and not first.bold and not all(block.wrapped[1:]):
        return False
    if ratio >= (1.2 if is_first else 1.3) and not (is_sentence and len(block.lines) > 1):
        return not text[0].islower() or ratio > 1.7
    if not following or is_sentence or text[0].islower() or text.endswith((",", ";")):
        return False
    if block.margin and block.top < 0.07 * page.height and ratio < 1.15:
        return False
    below = following[0]
    text_below = below.lines[0] if isinstance(below, Paragraph) else None
    if text_below and (text_below.text[0].islower() and not ITEM.match(text_below.text)):
        return False
    if isinstance(before, Paragraph) and CAPTION.match(before.lines[0].text) and len(before.text) < 16:
        return False
    leads = isinstance(below, Table) or any(
        isinstance(each, Table) or len(each.lines) > 1 or len(each.lines[0].text) > 40 for each in following
    )
    is_strong = first.bold and (ratio > 1.05 or text.isupper())
    if not leads or below.top - block.bottom > (12 if is_strong else 6) * first.size:
        return False
    if ratio >= 1.12:
        return len(block.lines) <= 3 and (not text_below or _Look.of(text_below) != _Look.of(first))
    if (
        len(block.lines) > 2
        or len(text) > 120
        or (
            text_below
            and _Look.of(text_below) == _Look.of(first)
            and first.bold
            and not (text.isupper() or _NUMBERED.match(text))
        )
    ):
        return False
    space = block.top - before.bottom if before and before.top < block.top else 2 * first.size
    is_numbered = bool(_NUMBERED.match(text))
    if first.bold and not body.bold:
        return (
            all(line.bold for line in block.lines)
            and (space > 0.35 * first.size or is_numbered)
            and (ratio > 0.93 or is_numbered or text.isupper())
        )
    stands_out = first.font != body.font or first.colour != body.colour
    is_apart = (
        space > 0.8 * first.size
        and len(block.lines) == 1
        and len(text) < 80
        and not text.endswith((".", ":"))
    )
    if not is_apart or block.margin or not text_below or len(text_below.text) < 30:
        return False
    if text.isupper():
        return stands_out or is_numbered or len(text) > 8
    return (
        stands_out
        and ratio > 0.97
        and (is_numbered or not _ITALIC.search(first.font) or _is_title_case(text))
        and text_below.font != first.font
        and not _ITALIC.search(text_below.font)
    ) or (is_numbered and "." in text.partition(" ")[0].rstrip("."))


def _is_title_case(text: str) -> bool:
    return text.count(" ") < 9 and all(word[0].isupper() for word in text.split(" ") if len(word) > 4)
