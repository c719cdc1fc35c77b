"""From a page's positioned text to its paragraphs and tables, in reading order."""

from collections import defaultdict

from msgspec.structs import replace

from relay.extract.pdf.margins import split_line_numbers, split_margins
from relay.extract.pdf.model import Box, Drawing, PageContent, Paragraph, PdfBlock, RuledLine, Span, around
from relay.extract.pdf.order import LineFlow, OrderFinder
from relay.extract.pdf.paragraphs import ENDS, find_paragraphs, usual_step
from relay.extract.pdf.phrases import find_phrases, find_rows, join_turned, with_markers
from relay.extract.pdf.spelling import RIGHT_TO_LEFT
from relay.extract.pdf.tables.ruled import find_ruled_tables

_MAX_PICTURES = 50


def lay_out(page: PageContent) -> list[PdfBlock]:
    phrases = find_phrases([span for span in page.spans if not span.turned], page.drawing.vertical)
    turned = join_turned([span for span in page.spans if span.turned])
    if not phrases:
        return [_alone(span) for span in turned]
    drawing = page.drawing
    if _reads_leftwards(phrases):
        drawing = _mirror(phrases + turned, drawing, page.width)
    sizes: dict[float, int] = defaultdict(int)
    for phrase in phrases:
        sizes[phrase.size] += len(phrase.text)
    em = max(sizes, key=sizes.__getitem__)
    tables, rest = find_ruled_tables(phrases + turned, drawing)
    if tables:
        phrases, turned = [span for span in rest if not span.turned], [span for span in rest if span.turned]
    phrases = _with_initials(split_line_numbers(phrases), em)
    rows = [with_markers(row) if len(row) > 1 else row for row in find_rows(phrases)]
    top, phrases, bottom = split_margins(rows, tables, page.height, em)
    reader = OrderFinder(drawing, em, phrases, page.vertical)
    parts = list(reader.read([*phrases, *tables, *_obstacles(drawing.pictures, [*phrases, *tables])]))
    usual = usual_step([part.lines for part in parts if isinstance(part, LineFlow)])
    blocks: list[PdfBlock] = []
    for part in parts:
        if isinstance(part, LineFlow):
            _add_column(blocks, find_paragraphs(part.lines, usual))
        else:
            blocks.append(part)
    return [*top, *blocks, *map(_alone, turned), *bottom]


def _alone(span: Span) -> Paragraph:
    return Paragraph(*around([span]), [span], [False], "side")


def _add_column(blocks: list[PdfBlock], paragraphs: list[Paragraph]) -> None:
    """A sentence that stops at the foot of one column goes on at the head of the next."""
    first = paragraphs[0]
    if blocks and first.lines[0].text[0].islower():
        # Footnotes, a caption or a sidebar may lie between.
        for before in reversed(blocks[-6:]):
            if isinstance(before, Paragraph) and abs(before.lines[-1].size - first.lines[0].size) < 0.3:
                if len(before.lines) > 1 and before.wrapped[-1] and not before.lines[-1].text.endswith(ENDS):
                    before.lines += first.lines
                    before.wrapped += [True, *first.wrapped[1:]]
                    paragraphs = paragraphs[1:]
                    break
                # Only a sidebar is passed over.
                if (
                    before.left < first.left + (first.right - first.left) / 3
                    or before.bottom > first.top + first.lines[0].size
                ):
                    break
    blocks += paragraphs


def _obstacles(pictures: list[Box], texts: list[Box]) -> list[Box]:
    """Pictures that take up room in the columns, unlike backgrounds and icons."""
    large = [each for each in pictures if min(each.right - each.left, each.bottom - each.top) > 40]
    return [
        each
        for each in large[:_MAX_PICTURES]
        if not any(
            text.top < each.bottom - 3
            and text.bottom > each.top + 3
            and text.left < each.right
            and text.right > each.left
            for text in texts
        )
    ]


def _with_initials(phrases: list[Span], em: float) -> list[Span]:
    """A tall capital beside a paragraph's first lines belongs to its first word."""
    for initial in [
        each for each in phrases if each.size > 2 * em and len(each.text) == 1 and each.text.isupper()
    ][:20]:
        beside = [
            each
            for each in phrases
            if initial.holds(Box(initial.left, each.top, initial.right, each.bottom))
            and -em < each.left - initial.right < 2 * em
            and each.size < 1.3 * em
        ]
        if len(beside) > 1:
            line = min(beside, key=lambda each: each.top)
            line.text, line.marked = initial.text + line.text, line.marked and initial.text + line.marked
            phrases = [each for each in phrases if each is not initial]
    return phrases


def _reads_leftwards(phrases: list[Span]) -> bool:
    if not RIGHT_TO_LEFT.search("".join([phrase.text[:3] for phrase in phrases])):
        return False
    backwards = sum(len(phrase.text) for phrase in phrases if RIGHT_TO_LEFT.search(phrase.text))
    return 2 * backwards > sum(len(phrase.text) for phrase in phrases)


def _mirror(phrases: list[Span], drawing: Drawing, width: float) -> Drawing:
    """In a mirror, a right-to-left page has the layout of any other."""
    for phrase in phrases:
        phrase.left, phrase.right, phrase.edges = width - phrase.right, width - phrase.left, ()
    return Drawing(
        [RuledLine(rule.at, width - rule.end, width - rule.start) for rule in drawing.horizontal],
        [replace(rule, at=width - rule.at) for rule in reversed(drawing.vertical)],
        *(
            [Box(width - box.right, box.top, width - box.left, box.bottom) for box in boxes]
            for boxes in (drawing.pictures, drawing.shapes)
        ),
    )
