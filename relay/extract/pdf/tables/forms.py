"""Grids that are no tables: the boxes of a form, each with a label and its value, and the bars of a chart."""

from collections import defaultdict

from msgspec.structs import replace

from relay.extract.pdf.model import Box, Drawing, Paragraph, RuledLine, Span, around
from relay.extract.pdf.paragraphs import unwrap
from relay.extract.pdf.phrases import FIGURE

_MAX_PHRASES = 600


def is_uneven(box: Box, grid: Drawing) -> bool:
    """Whether most rules of one direction are short and in line with no other."""

    def scattered(rules: list[RuledLine], extent: float, share: float) -> bool:
        lengths: dict[int, float] = defaultdict(float)
        for rule in rules:
            lengths[round(rule.at / 3)] += rule.end - rule.start
        short = sum(length < share * extent for length in lengths.values())
        return short > max(3, 0.6 * len(lengths))

    return scattered(grid.vertical, box.bottom - box.top, 0.3) or scattered(
        grid.horizontal, box.right - box.left, 0.2
    )


def read_form(lines: list[list[Span]], grid: Drawing) -> Paragraph | None:
    """A line for each box, unless the text is mostly the numbers of a chart."""
    spans = [span for line in lines for span in line]
    if len(spans) > _MAX_PHRASES or 2 * sum(bool(FIGURE.fullmatch(span.text)) for span in spans) > len(spans):
        return None
    boxes: dict[tuple[int, float], list[Span]] = defaultdict(list)
    for span in spans:
        x, y = span.left + 2, (span.top + span.bottom) / 2
        top = max(
            (rule.at for rule in grid.horizontal if rule.at < y and rule.start < x < rule.end), default=0
        )
        left = max(
            (rule.at for rule in grid.vertical if rule.at < x and rule.start < y < rule.end), default=0
        )
        boxes[round(top / 3), left].append(span)
    if len(boxes) < 4 or max(map(len, boxes.values())) > max(12, len(spans) / 4):
        return None
    fields = [
        replace(
            held[-1],
            text=unwrap([replace(span, marked="") for span in held]),
            marked=unwrap(held),
            level=0,
            edges=(),
        )
        for _, held in sorted(boxes.items())
    ]
    return Paragraph(*around(spans), fields, [False] * len(fields))
