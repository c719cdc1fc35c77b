"""Reads one page of the file into plain data: its visible text, what it draws, and what kind it is."""

import math

import numpy as np
import pypdfium2
from pypdfium2 import raw

from relay.extract.jobs import Extract
from relay.extract.pdf.annotations import Annotations, read_annotations
from relay.extract.pdf.batch import Floats
from relay.extract.pdf.drawing import read_drawing, read_paint
from relay.extract.pdf.frame import PageFrame
from relay.extract.pdf.glyphs import Glyphs, read_glyphs
from relay.extract.pdf.hidden import find_hidden
from relay.extract.pdf.model import PageContent, Span
from relay.extract.pdf.spelling import find_gibberish, mend_spelling
from relay.extract.pdf.tags import heading_levels
from relay.extract.pdf.text_layer import Marks, is_vertical, read_spans

# A scan may carry a stamp or a page number as real text.
_MAX_STAMP_CHARS = 80
# Courts, archives and signing services print longer lines along its edges, and may shrink it to make room.
_MAX_EDGE_CHARS, _MAX_EDGE_POINTS, _EDGE = 400, 14, 0.1
_COVER_GRID = 24


def read_page(page: pypdfium2.PdfPage, job: Extract) -> PageContent:
    crop = np.array([side if math.isfinite(side) else 0 for side in page.get_bbox()])
    glyphs = _glyphs(page)
    vertical = bool(glyphs and is_vertical(glyphs))
    if vertical:
        _widen_columns(page)
        glyphs = _glyphs(page)
    paint = (
        read_paint(page, set(glyphs.runs.handles), len(glyphs.codes))
        if glyphs
        else read_paint(page, set(), 0)
    )
    annotations = read_annotations(page, job.url)
    notes = [text for text, hidden in annotations.notes if job.options.keep_hidden or not hidden]
    hidden, gibberish = len(annotations.notes) - len(notes), False
    if glyphs and not job.options.keep_hidden:
        unseen = find_hidden(page, glyphs, paint, crop)
        if np.count_nonzero(unseen):
            hidden += int(unseen[0] + (unseen[1:] & ~unseen[:-1]).sum())
            glyphs.keep(~unseen)
    if glyphs and len(glyphs.codes):
        gibberish = _mask_gibberish(glyphs)
        mend_spelling(glyphs)
    if glyphs and not len(glyphs.codes):
        glyphs = None
    turn = (
        int(np.bincount(glyphs.runs.turns.take(glyphs.run[::4])).argmax())
        if glyphs
        else page.get_rotation() // 90
    )
    frame = PageFrame(crop, 3 if vertical else turn)
    drawing, strokes = read_drawing(paint, frame)
    result = PageContent(
        width=frame.size[0],
        height=frame.size[1],
        drawing=drawing,
        vertical=vertical,
        notes=notes,
        hidden=hidden,
    )
    if glyphs:
        links = annotations.links if job.options.links else []
        boxes = frame.place(np.array([box for box, _ in links])).tolist() if links else []
        marks = Marks(
            drawing.vertical,
            _with_strikes(strokes, annotations, frame),
            list(zip(boxes, (url for _, url in links), strict=True)),
            heading_levels(page, glyphs.runs.handles),
        )
        result.spans = read_spans(glyphs, frame, marks, vertical)
    _classify(result, gibberish)
    return result


def _glyphs(page: pypdfium2.PdfPage) -> Glyphs | None:
    layer = raw.FPDFText_LoadPage(page)
    try:
        return read_glyphs(layer) if layer else None
    finally:
        raw.FPDFText_ClosePage(layer)


def _widen_columns(page: pypdfium2.PdfPage) -> None:
    """PDFium skips text of no width, as a column is when its font is not embedded. A slant gives it some."""
    for column in page.get_objects([raw.FPDF_PAGEOBJ_TEXT]):
        left, bottom, right, _ = column.get_bounds()
        if right - left < 0.1:
            column.transform(pypdfium2.PdfMatrix(1, 0, 0.005, 1, -0.005 * bottom, 0))


def _mask_gibberish(glyphs: Glyphs) -> bool:
    """Nonsense must not pass for text. Says whether there is so much that the page is of no use."""
    bad = find_gibberish(glyphs)
    if bad is None:
        return False
    if bad.mean() > 0.3:
        glyphs.keep(~bad)
        return True
    glyphs.codes[bad] = 0xFFFD
    return False


def _with_strikes(strokes: Floats, annotations: Annotations, frame: PageFrame) -> Floats:
    if not annotations.strikes:
        return strokes
    strikes = frame.place(np.array(annotations.strikes))
    strikes[:, 1] = strikes[:, 3] = (strikes[:, 1] + strikes[:, 3]) / 2
    return np.vstack((strokes, strikes))


def _classify(page: PageContent, gibberish: bool) -> None:
    figures = page.drawing.pictures + page.drawing.shapes
    area = max(page.width * page.height, 1)
    cover = 0.0
    if sum((box.right - box.left) * (box.bottom - box.top) for box in figures) > 0.3 * area:
        grid = np.zeros((_COVER_GRID, _COVER_GRID), bool)
        boxes = np.array([(box.left, box.top, box.right, box.bottom) for box in figures])
        cells = boxes * _COVER_GRID / np.maximum([page.width, page.height] * 2, 1)
        for left, top, right, bottom in cells.round().clip(0, _COVER_GRID).astype(int).tolist():
            grid[top:bottom, left:right] = True
        cover = float(grid.mean())
    written = sum([(span.right - span.left) * span.size for span in page.spans]) / area if cover else 0
    if gibberish:
        page.unreadable = "gibberish"
    elif not page.spans or (cover > 0.6 and _is_stamped_scan(page, cover)):
        page.unreadable = "scan"
    else:
        page.is_figure = cover > 0.35 and written < 0.08


def _is_stamped_scan(page: PageContent, cover: float) -> bool:
    area = max(page.width * page.height, 1)
    pictured = sum((box.right - box.left) * (box.bottom - box.top) for box in page.drawing.pictures) / area
    inner = [span for span in page.spans if not _is_at_edge(span, page)]
    if not pictured or sum(len(span.text) for span in page.spans) > _MAX_EDGE_CHARS:
        return False
    if not inner and pictured > 0.6:
        return True
    written = sum((span.right - span.left) * span.size for span in inner) / area
    return cover > 0.9 and written < 0.01 and sum(len(span.text) for span in inner) <= _MAX_STAMP_CHARS


def _is_at_edge(span: Span, page: PageContent) -> bool:
    x, y = _EDGE * page.width, _EDGE * page.height
    is_outer = span.bottom < y or span.top > page.height - y or span.right < x or span.left > page.width - x
    return is_outer and span.size <= _MAX_EDGE_POINTS
