"""Tables that only the alignment of their text shows."""

from itertools import pairwise

from relay.extract.pdf.gutters import Band, Gutter, is_free
from relay.extract.pdf.model import Box, Drawing, Span, Table, around
from relay.extract.pdf.paragraphs import CAPTION
from relay.extract.pdf.phrases import FIGURE, ITEM
from relay.extract.pdf.tables.cells import build_table
from relay.extract.pdf.tables.judge import is_chart, is_filled, rules_within

_MAX_HEAD_LINES = 4


def aligned_table(lines: list[list[Span]], drawing: Drawing) -> Table | None:
    spans = [span for line in lines for span in line]
    box = Box(*around(spans))
    parted = [line for line in lines if len(line) > 1]
    if len(parted) < 2 or is_chart(box, drawing, lines):
        return None
    if len(parted) == 2 == min(map(len, parted)) and not any(FIGURE.fullmatch(span.text) for span in spans):
        return None
    rules = rules_within(drawing, box)
    table = build_table(lines, Drawing(rules.horizontal))
    # Upright lines that begin at different heights are the bars of a chart.
    if table is None or (not table.head and len({round(rule.start) for rule in rules.vertical}) > 1):
        return None
    is_named = table.head == "marked" and len(lines[0]) >= len(table.dividers)
    return table if is_filled(table, is_named and len(parted) > 0.6 * len(lines)) else None


def title_bands(bands: list[Band]) -> list[int]:
    """Two tables one above the other may share their gaps, but have a caption or a heading between."""
    size = sorted(band.items[0].bottom - band.items[0].top for band in bands)[len(bands) // 2]
    return [
        at
        for at, band in enumerate(bands[1:], 1)
        if isinstance(first := band.items[0], Span)
        and len(band.items) < 3
        and (CAPTION.match(first.text) or (len(band.items) == 1 and first.size > 1.25 * size))
    ]


def table_extent(bands: list[Band], gutter: Gutter, taken: list[bool], em: float) -> tuple[int, int]:
    """The bands along the gutter, with the column names above them and the last row's wrapped lines."""
    start, stop = gutter.start, gutter.stop
    own = bands[start:stop]
    box = Box(*around([item for band in own for item in band.items]))
    stub = min(band.gaps[1][0] for band in own if len(band.gaps) > 2)
    spacing = min((below.top - above.bottom for above, below in pairwise(own)), default=0)

    def opening(at: int, distance: float, ems: float) -> Span | None:
        """The first phrase of a band that is near enough, and is all text."""
        band = bands[at]
        first = band.items[0]
        if taken[at] or not isinstance(first, Span) or not all(isinstance(item, Span) for item in band.items):
            return None
        is_near = distance <= ems * first.size and band.gaps[-1][0] <= box.right + 6 * em
        return first if is_near and not CAPTION.match(first.text) and not ITEM.fullmatch(first.text) else None

    def is_cell(band: Band, first: Span) -> bool:
        """It has several phrases, or one that leaves out the first column."""
        is_short = first.right - first.left < (0.9 if first.bold else 0.6) * (box.right - box.left)
        return len(band.gaps) > 2 or (is_short and first.left > stub + (0 if first.bold else em))

    while 0 < start > gutter.start - _MAX_HEAD_LINES:
        band, upper = bands[start - 1], bands[max(start - 2, 0)]
        first = opening(start - 1, bands[start].top - band.bottom, max(1.3, 1.2 * spacing / em))
        if not first or (first.text[0].islower() and first.text.endswith(".")):
            break
        # The first column's name may stand between two lines of the others' names.
        is_between = first.bold and band.top - upper.bottom < 0.5 * first.size and upper.items[0].left > stub
        is_run_together = start == gutter.start and _names_all(first, own[0], box)
        if not (is_cell(band, first) or is_between or is_run_together):
            break
        start -= 1
    while stop < len(bands) and (first := opening(stop, bands[stop].top - bands[stop - 1].bottom, 0.6)):
        if not is_cell(bands[stop], first) and not (first.text[0].islower() and is_free(bands[stop], gutter)):
            break
        stop += 1
    return start, stop


def _names_all(phrase: Span, row: Band, box: Box) -> bool:
    """Column names may be set so close that they make one phrase, with a space near each gap of the row."""
    em = phrase.size
    spans_all = phrase.bold and abs(phrase.left - box.left) < 2 and phrase.right > box.right - em
    spaces = phrase.edges[2::2]
    return spans_all and all(
        any(left - em < x < right + 4 * em for x in spaces) for left, right in row.gaps[1:-1]
    )
