"""Whether text that stands side by side is separate flows, read in turn, or the cells of rows."""

from bisect import bisect_left
from itertools import pairwise

from relay.extract.pdf.gutters import Gap
from relay.extract.pdf.model import Box, PdfBlock, Span, around
from relay.extract.pdf.phrases import FIGURE, ITEM, find_rows

_SAMPLE = 20


def gaps_between_flows(columns: list[list[Box]], gaps: list[Gap], em: float) -> list[Gap]:
    """Those of the gaps between `columns` that no row reaches across."""
    texts = [[item for item in column if isinstance(item, Span)] for column in columns]
    blocks = [any(isinstance(item, PdfBlock) for item in column) for column in columns]
    prose = [_is_prose(text) for text in texts]
    found = [gap for at, gap in enumerate(gaps) if blocks[at] or blocks[at + 1] or _parts(texts, prose, at)]
    if found:
        return [] if not any(blocks) and _has_head_and_stub(texts) else found
    return gaps if _are_cards(texts, gaps, em) else []


def _parts(columns: list[list[Span]], prose: list[bool], at: int) -> bool:
    """Whether a column and the next are read one after the other."""
    left, right = columns[at : at + 2]
    if sum(bool(ITEM.fullmatch(span.text)) for span in left) > 0.7 * len(left):
        return False
    # Labels open a block of fields of its own.
    labels = sum(span.text.endswith(":") for span in right)
    if at + 2 < len(columns) and labels > max(1, 0.7 * len(right)):
        return True
    if prose[at] and prose[at + 1]:
        others = columns[:at] + columns[at + 2 :]
        return not any(_is_keyed(each, left) and _is_keyed(each, right) for each in others)
    if prose[at]:
        return not _is_keyed(right, left)
    return prose[at + 1] and not _is_keyed(left, right)


def _is_prose(spans: list[Span]) -> bool:
    """Whether lines of several words fill the column, each going on from the last."""
    if len(spans) < 3:
        return False
    left, _, right, _ = around(spans)
    if right - left < 6 * spans[0].size:
        return False
    # The top of a long column is enough to tell.
    lines = find_rows(spans[:_SAMPLE]) if len(spans) > _SAMPLE else []
    return _runs_on(lines, right - left) or _runs_on(find_rows(spans), right - left)


def _runs_on(lines: list[list[Span]], width: float) -> bool:
    running = 0
    for above, (line, *_) in pairwise(lines):
        is_full = (
            above[-1].right - above[0].left > 0.7 * width and line.top - above[0].bottom < 1.3 * line.size
        )
        if is_full and line.text[0].isalpha() and not line.text[0].isupper():
            running += above[0].text.count(" ") + len(above) > 2 or not above[0].text.isascii()
    return running >= max(2, 0.3 * len(lines)) or running > 8


def _is_keyed(keys: list[Span], text: list[Span]) -> bool:
    """Whether `keys` go with the entries in `text`, as the cells of a row do."""
    lines, rows = ([row[0] for row in find_rows(spans)] for spans in (text, keys))
    opening = [key for at, key in enumerate(rows) if not at or not key.text[0].islower()]
    if _stand_level(opening, lines):
        return True
    # Or each entry has one short key somewhere beside it.
    right = max(line.right for line in lines)
    starts = [
        line.top
        for above, line in pairwise(lines)
        if not line.text[0].islower()
        and (right - above.right > 5 * line.size or line.top - above.bottom > 0.35 * line.size)
    ]
    entries = len({bisect_left(starts, (key.top + key.bottom) / 2) for key in opening})
    are_short = len(rows) < len(lines) + 2 and all(len(key.text) < 30 for key in rows)
    return are_short and entries > max(1, 0.8 * len(starts) + 0.5) and len(opening) <= 2 * entries


def _stand_level(keys: list[Span], lines: list[Span]) -> bool:
    """Whether most keys are level with a line that opens an entry, or are the amount at a line's end."""
    heights = [line.bottom for line in lines]
    level = 0
    for key in keys:
        at = bisect_left(heights, key.bottom - 0.25 * key.size)
        if at < len(lines) and heights[at] < key.bottom + 0.25 * key.size:
            is_apart = not at or lines[at].top - heights[at - 1] > 0.5 * key.size
            is_amount = key.left > lines[at].left and bool(FIGURE.fullmatch(key.text))
            level += is_apart or is_amount or not lines[at].text[0].islower()
    return level >= max(2, 0.7 * len(keys))


def _has_head_and_stub(columns: list[list[Span]]) -> bool:
    """A bold name over each of several columns, of which the first holds short labels."""
    tops = [column[0] for column in columns]
    if len(tops) < 3 or len(columns[0]) < 4 or not all(top.bold for top in tops):
        return False
    widths = [right - left for left, _, right, _ in map(around, columns)]
    return max(top.top for top in tops) < min(top.bottom for top in tops) and widths[0] < 0.5 * max(widths)


def _are_cards(columns: list[list[Span]], gaps: list[Gap], em: float) -> bool:
    """Short texts side by side, as on a slide: large, or lists, or each drawn by itself in uneven rows."""
    spans = [span for column in columns for span in column]
    values = sum(
        span.text[-1] == ":" or (span.text[0].isdigit() and not ITEM.match(span.text)) for span in spans
    )
    if 5 * values > len(spans):
        return False
    beside = spans[len(columns[0]) :]
    if 2 * sum(bool(ITEM.match(span.text)) for span in beside) > len(beside):
        return True
    if 2 * sum(span.size > 1.3 * em for span in spans) > len(spans):
        return True
    if not all(gap[1] - gap[0] > em and _is_drawn_apart(spans, gap) for gap in gaps):
        return False
    is_even = len(spans) > 0.9 * len(columns) * len(find_rows(spans))
    return (
        not is_even or len({span.size for span in spans}) > 1 or any(span.text[0].islower() for span in spans)
    )


def gaps_between_figures(lines: list[list[Span]], gaps: list[Gap], em: float) -> list[Gap]:
    """Where what is neither prose nor a table, such as the labels of two charts, falls apart."""
    spans = [span for line in lines for span in line]
    wide = (gap for gap in gaps if gap[1] - gap[0] > 2 * em)
    return [gap for gap in wide if _is_drawn_apart(spans, gap) or _is_ragged(lines, gap)]


def _is_drawn_apart(spans: list[Span], gap: Gap) -> bool:
    """Whether the file finishes with one side before it begins the other."""
    sides = [span.left > gap[0] for span in sorted(spans, key=lambda span: span.order)]
    is_known = any(span.order for span in spans)
    return is_known and sum(before != after for before, after in pairwise(sides)) < 3


def _is_ragged(lines: list[list[Span]], gap: Gap) -> bool:
    """Whether many lines lie on each side of the gap alone."""
    left = sum(line[-1].left < gap[0] for line in lines)
    right = sum(line[0].left > gap[0] for line in lines)
    return min(left, right) > max(2, 0.15 * len(lines))
