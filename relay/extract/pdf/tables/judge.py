"""Tells tables from other things that stand in columns: charts, contents pages, lists and formulas."""

import re
from itertools import pairwise

from relay.extract.pdf.model import Box, Drawing, Span, Table
from relay.extract.pdf.phrases import ITEM

_PAGE_NUMBER = re.compile(r"(?:^|[ …]|(?<!\d)\.)(\d{1,4}|[ivxl]{1,6})$")
_NOTE_MARK = re.compile(r"\[\w{1,12}\]|\d{1,3}(?:\.\d{1,2})*\.?|[*†‡§a-z]{1,2}|\(\W\)")
_MARK = re.compile(r"-?\d[\d,]{0,12}(?:\.\d+)?(?=%?$)")
_FORMULA = re.compile(r"[=∑∫√∂≈≡∈→⇒\ufffd\U0001d400-\U0001d7ff]")


def rules_within(drawing: Drawing, box: Box) -> Drawing:
    return Drawing(
        [
            rule
            for rule in drawing.horizontal
            if box.top - 3 < rule.at < box.bottom + 3 and rule.start < box.right and rule.end > box.left
        ],
        [
            rule
            for rule in drawing.vertical
            if box.left < rule.at < box.right and min(rule.end, box.bottom) - max(rule.start, box.top) > 7
        ],
    )


def is_chart(box: Box, drawing: Drawing, lines: list[list[Span]]) -> bool:
    """Whether sizeable curves or slanted lines run through it. Ticks and icons do not count."""
    width, height = box.right - box.left, box.bottom - box.top
    shapes = [
        (shape.right - shape.left) * (shape.bottom - shape.top)
        for shape in drawing.shapes
        if box.holds(shape)
        and shape.right - shape.left < 1.2 * width
        and shape.bottom - shape.top > 2 * lines[0][0].size
    ]
    written = sum((span.right - span.left) * span.size for line in lines for span in line)
    return sum(shapes) > max(0.1 * width * height, written)


def is_contents(lines: list[list[Span]]) -> bool:
    """Titles, each with a page number that is no lower than the one before."""
    if (
        len(lines) < 4
        or max(map(len, lines)) > 3
        or sum(len(line) > 2 and line[1].text[0].isdigit() for line in lines) > 1
    ):
        return False
    ends = [match[1] for line in lines if (match := _PAGE_NUMBER.search(line[-1].text[-8:]))]
    pages = [int(each) for each in ends if each.isdigit()]
    falls = sum(after < before for before, after in pairwise(pages))
    worded = sum(sum(len(span.text) for span in line[:-1]) > 10 or len(line[-1].text) > 10 for line in lines)
    has_head = (
        len(lines[0]) > 1
        and not _PAGE_NUMBER.search(lines[0][-1].text)
        and lines[0][-1].text.lower() != "page"
    )
    return (
        len(ends) >= max(4, 0.6 * len(lines))
        and falls <= len(pages) // 10
        and 2 * worded > len(lines)
        and not has_head
    )


def is_list(lines: list[list[Span]]) -> bool:
    """Marks or labels, each with its text: a list, notes, references or the fields of a form."""
    parted = [line for line in lines if len(line) > 1]
    marked = sum(
        len(line) == 2
        and (
            line[0].text.endswith(":")
            or bool(ITEM.fullmatch(line[0].text))
            or (
                bool(_NOTE_MARK.fullmatch(line[0].text))
                and len(line[1].text) > 6
                and not line[1].text[0].isdigit()
            )
        )
        for line in parted
    )
    return marked > 0.6 * len(parted) and bool(parted)


def is_formula(lines: list[list[Span]]) -> bool:
    return 3 * sum(any(_FORMULA.search(span.text) for span in line) for line in lines) >= len(lines)


def is_filled(table: Table, may_be_blank: bool) -> bool:
    """A drawn table may be a blank form, but a chart's labels or a frame around prose are no table."""
    counts = [sum([cell.columns for cell in row if cell.inline]) for row in table.rows]
    width = len(table.dividers) + 1
    if len(counts) < 2 or max(len(cell.inline) for row in table.rows for cell in row) > 2500:
        return False
    share = sum(counts) / (width * len(counts))
    if share < 0.65 and _has_axis(table):
        return False
    if may_be_blank and table.head and counts[0] >= max(2, width - 1):
        return True
    return sum(count > 1 for count in counts) >= max(2, 0.3 * len(counts)) and share > (
        0.35 if may_be_blank else 0.5
    )


def _has_axis(table: Table) -> bool:
    """Whether numbers fall in even steps down the first column, or rise so along the last row."""
    down = [each for row in table.rows[::-1] if row for each in row[0].inline.split("\n")[::-1]]
    for texts in (down, [cell.inline for cell in table.rows[-1]]):
        marks = [float(match[0].replace(",", "")) for text in texts if (match := _MARK.match(text))]
        steps = [round(after - before, 6) for before, after in pairwise(marks)]
        if len(steps) > 2 and max(steps.count(step) * (step > 0) for step in steps[:3]) > 0.7 * len(steps):
            return marks[0] < 1900 or marks[-1] > 2100
    return False


def is_code(lines: list[list[Span]], page: list[Span]) -> bool:
    """Whether it is all in typewriter type, unlike most of its page."""
    if not all(span.fixed_pitch for line in lines for span in line):
        return False
    return sum(len(span.text) for span in page if span.fixed_pitch) < 0.9 * sum(
        len(span.text) for span in page
    )


def is_justified(lines: list[list[Span]]) -> bool:
    """The gaps of stretched lines may by chance stand above one another. But each line's are alike."""
    parted = [line for line in lines if len(line) > 1]
    right = max(line[-1].right for line in lines)
    even = 0
    for line in parted:
        gaps = [after.left - before.right for before, after in pairwise(line)]
        words = 2 * sum(span.text[0].isalpha() for span in line) > len(line)
        is_text = 2 * sum(span.text[0].islower() for span in line) >= len(line) or (words and len(line) > 3)
        is_flush = words and right - line[-1].right < 1 and len(parted) > 1
        even += is_text and max(gaps) < 1.15 * min(gaps) and (is_flush or max(gaps) < 3 * line[0].size)
    return 2 * even > len(parted)
