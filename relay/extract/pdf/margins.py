"""Keeps running heads, page numbers and line numbers out of the sentences.

Layout sets aside what stands alone at a page's top and bottom. Only the whole document shows which of
that repeats.
"""

import re
from collections import defaultdict
from itertools import pairwise
from typing import Literal

from relay.extract.pdf.model import Paragraph, PdfBlock, Span, around
from relay.extract.pdf.phrases import find_rows, join

# Shares of the page's height.
_TOP, _BOTTOM = 0.15, 0.84
_MAX_LINES = 4
_MIN_LINE_NUMBERS = 5
_PAGE_NUMBER = re.compile(
    r"""(?:^|\b(?:page|seite|página|pagina|strona|sida|side|стр\.?|p\.|s\.)\ ?|[|–—•·-]\ )
    (\d{1,5}|[ivxlc]{1,7})\b
    (?:\ ?(?:of|von|de|di|sur|van|z|av|из|/)\ ?\d+)?(?=$|\ ?[|–—•·-])""",
    re.IGNORECASE | re.VERBOSE,
)


def split_margins(
    rows: list[list[Span]], tables: list[PdfBlock], height: float, em: float
) -> tuple[list[Paragraph], list[Span], list[Paragraph]]:
    """What stands apart at the top, the body, and what stands apart at the bottom."""
    ceiling = min([_TOP * height, *(table.top for table in tables)])
    floor = max([_BOTTOM * height, *(table.bottom for table in tables)])
    # Large type at the top is a title, unless it shares its line with something at the far side.
    in_margin = [
        row[0].bottom < ceiling
        and (
            max(span.size for span in row) <= max(1.25 * em, 12)
            or (row[0].bottom < 0.08 * height and row[-1].left - row[0].right > 8 * em)
        )
        for row in rows[:_MAX_LINES]
    ]
    top = _apart(rows, in_margin, em, height, bool(tables))
    rest = rows[top:][::-1]
    bottom = _apart(
        rest,
        [row[0].top > floor and row[0].size <= max(1.25 * em, 16) for row in rest[:_MAX_LINES]],
        em,
        height,
        bool(tables or top),
    )
    body = [span for row in rows[top : len(rows) - bottom] for span in row]
    return _paragraphs(rows[:top], "top"), body, _paragraphs(rows[len(rows) - bottom :], "bottom")


def _apart(rows: list[list[Span]], in_margin: list[bool], em: float, height: float, has_more: bool) -> int:
    """How many rows, counted from the page's edge, come before the first wide gap.

    `has_more` says that the page holds something besides `rows`.
    """
    for count, row in enumerate(rows[: len(in_margin)], 1):
        if not in_margin[count - 1] or len(row) > 4:
            break
        if count == len(rows):
            # A page of a few lines has no head, but a blank page may have a number.
            return int(count == 1 and (has_more or row[0].text.isdecimal()))
        inner = rows[count][0]
        gap = max(inner.top - row[0].bottom, row[0].top - inner.bottom)
        if gap > 0.3 * em and min(row[0].bottom, height - row[0].top) < 0.04 * height:
            return count
        beyond = rows[count + 1][0] if count + 1 < len(rows) else inner
        usual = max(beyond.top - inner.bottom, inner.top - beyond.bottom, 0)
        if (
            gap > 0.7 * em
            and (gap > 1.5 * usual or gap > 2 * em or row[0].size < 0.95 * em)
            and (len(row) < 3 or len(row) != len(rows[count]) or gap > 2 * em)
        ):
            return count
    return 0


def _paragraphs(rows: list[list[Span]], margin: Literal["top", "bottom"]) -> list[Paragraph]:
    found: list[Paragraph] = []
    for row in rows:
        # A page number at the far end is a thing of its own, but a heading's or a note's number is not.
        parts = [row[:1]]
        for before, span in pairwise(row):
            if span.left - before.right > 3 * span.size and not before.text.endswith(":"):
                parts.append([])
            parts[-1].append(span)
        found += (Paragraph(*around(part), [join(part)], [False], margin) for part in parts)
    return found


def split_line_numbers(phrases: list[Span]) -> list[Span]:
    """Without the numbers that count the lines of a manuscript or a court's paper."""
    numbers = [span for span in phrases if len(span.text) < 5 and span.text.isdecimal()]
    if len(numbers) < _MIN_LINE_NUMBERS:
        return phrases
    chosen = {id(span) for span in numbers}
    words = [span for span in phrases if id(span) not in chosen]
    if not words:
        return phrases
    left, _, right, _ = around([span for span in words if len(span.text) > 25] or words)
    for side in (
        [each for each in numbers if each.right < left],
        [each for each in numbers if each.left > right],
    ):
        if _count_lines(sorted(side, key=lambda span: span.top), words):
            dropped = {id(span) for span in side}
            phrases = [span for span in phrases if id(span) not in dropped]
    return phrases


def _count_lines(numbers: list[Span], words: list[Span]) -> bool:
    """Unlike those of a list or a table, they rise evenly beside sentences that run on past them."""
    steps = [int(after.text) - int(before.text) for before, after in pairwise(numbers)]
    if len(numbers) < _MIN_LINE_NUMBERS or max(steps.count(1), steps.count(5)) < len(steps) - 1:
        return False
    beside = [row for row in find_rows(words) if numbers[0].top - 5 < row[0].top < numbers[-1].bottom]
    counted = max(len(numbers), int(numbers[-1].text) - int(numbers[0].text) if steps.count(5) > 1 else 0)
    running = sum(row[0].text[0].islower() and row[0].text.count(" ") > 3 for row in beside)
    return 0 < len(beside) < 1.15 * counted + 1 and running > 0.3 * len(beside)


def drop_repeats(pages: list[list[PdfBlock]]) -> list[str]:
    """Removes page numbers and running text. Gives that text, once, unless the first page opens with it."""
    if len(pages) < 2:
        return []
    places = defaultdict(list)
    for index, blocks in enumerate(pages):
        for block in blocks:
            if isinstance(block, Paragraph) and block.margin and not block.level:
                text = block.text
                number = _PAGE_NUMBER.search(text)
                # Other numbers that differ from page to page, such as totals, are content.
                offset = int(number[1]) - index if number and number[1].isdecimal() else None
                rest = (text[: number.start()] + text[number.end() :]).strip(" |–—•·-") if number else text
                places[block.margin, rest, offset].append((index, block))
                if offset is not None and rest:
                    places[block.margin, text, None].append((index, block))
    dropped: set[int] = set()
    texts: dict[str, None] = {}
    opening = set()
    for (margin, text, _), found in places.items():
        numbers = sorted({index for index, _ in found})
        close = sum(after - before <= 2 for before, after in pairwise(numbers))
        heights = [block.top for _, block in found]
        steady = sum(abs(after - before) < 3 for before, after in pairwise(heights))
        if (close and 2 * steady >= len(found) - 1 and (len(numbers) > 2 or len(pages) < 5)) or (
            not text and len(numbers) > 1
        ):
            if margin == "top" and not numbers[0] and text:
                opening.add(text)
                found = found[1:]
            dropped.update(id(block) for _, block in found)
            texts[text] = None
    for blocks in pages if dropped else ():
        blocks[:] = [block for block in blocks if id(block) not in dropped]
    return [text for text in texts if text and text not in opening]
