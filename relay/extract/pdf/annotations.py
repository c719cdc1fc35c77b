"""What people add to a page: the values of its form fields, comments and links."""

import ctypes
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import pypdfium2
from msgspec import Struct
from pypdfium2 import raw

from relay.extract import markdown
from relay.extract.html.inline import absolute

MAX_ANNOTATIONS = 5000
_COMMENTS = {
    raw.FPDF_ANNOT_TEXT,
    raw.FPDF_ANNOT_FREETEXT,
    raw.FPDF_ANNOT_HIGHLIGHT,
    raw.FPDF_ANNOT_UNDERLINE,
    raw.FPDF_ANNOT_STRIKEOUT,
}
_MAX_LINES = 100
_Address = ctypes.c_char * 4096
_UNSAFE_IN_URL = re.compile(r"[\s\x00-\x1f\ufffe]")
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


def read_string(getter: Callable[..., int], *arguments: Any) -> str:
    size = getter(*arguments, None, 0)
    if size <= 2:
        return ""
    buffer = bytearray(size)
    getter(*arguments, ctypes.pointer(raw.FPDF_WCHAR.from_buffer(buffer)), size)
    return " ".join(buffer[:-2].decode("utf-16-le", "replace").split())


class Annotations(Struct):
    """Each box is left, bottom, right and top, as the file has them."""

    notes: list[tuple[str, bool]] = []
    """A line of Markdown for each value or comment, and whether it is hidden."""
    links: list[tuple[list[float], str]] = []
    strikes: list[list[float]] = []


def read_annotations(page: pypdfium2.PdfPage, base: str) -> Annotations:
    found, form = Annotations(), page.pdf.formenv
    for index in range(min(raw.FPDFPage_GetAnnotCount(page), MAX_ANNOTATIONS)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        name = value = ""
        if kind == raw.FPDF_ANNOT_LINK and (url := _target(page.pdf, annotation, base)):
            found.links += ((box, url) for box in _boxes(annotation))
        elif kind == raw.FPDF_ANNOT_WIDGET and form:
            name = read_string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
            name = f"Form field “{name or read_string(raw.FPDFAnnot_GetFormFieldName, form, annotation)}”"
            value = _value(form, annotation)
        elif kind == raw.FPDF_ANNOT_FILEATTACHMENT:
            name = "Attached file, not read"
            value = read_string(raw.FPDFAttachment_GetName, raw.FPDFAnnot_GetFileAttachment(annotation))
        elif kind in _COMMENTS:
            author = read_string(raw.FPDFAnnot_GetStringValue, annotation, b"T")
            name = f"Comment by {author}" if author else "Comment"
            value = read_string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        if kind == raw.FPDF_ANNOT_STRIKEOUT and not raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
            found.strikes += _boxes(annotation)
        if value:
            hidden = bool(raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN)
            found.notes.append((markdown.escape(f"{name}: {value}"), hidden))
        raw.FPDFPage_CloseAnnot(annotation)
    return found


def _target(pdf: pypdfium2.PdfDocument, annotation: Any, base: str) -> str:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    if not action or raw.FPDFAction_GetType(action) != raw.PDFACTION_URI:
        return ""
    # A longer address is not written, and so counts as none.
    buffer = _Address()
    raw.FPDFAction_GetURIPath(pdf, action, buffer, len(buffer))
    url = absolute(base, buffer.value.decode("utf-8", "replace"))
    return _UNSAFE_IN_URL.sub(lambda match: quote(match[0]), url)


def _boxes(annotation: Any) -> list[list[float]]:
    """One for each line that it covers."""
    boxes, quad, rect = [], raw.FS_QUADPOINTSF(), raw.FS_RECTF()
    for index in range(min(raw.FPDFAnnot_CountAttachmentPoints(annotation), _MAX_LINES)):
        if raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad):
            xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
            boxes.append([min(xs), min(ys), max(xs), max(ys)])
    if not boxes and raw.FPDFAnnot_GetRect(annotation, rect):
        (left, right), (bottom, top) = sorted((rect.left, rect.right)), sorted((rect.bottom, rect.top))
        boxes.append([left, bottom, right, top])
    return boxes


def _value(form: Any, annotation: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    if kind == raw.FPDF_FORMFIELD_CHECKBOX:
        return "checked" if raw.FPDFAnnot_IsChecked(form, annotation) else "not checked"
    if kind == raw.FPDF_FORMFIELD_RADIOBUTTON and not raw.FPDFAnnot_IsChecked(form, annotation):
        return ""
    return read_string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
