"""What people add to a page: the values of its form fields, and comments."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from relay.extract import markdown

MAX_ANNOTATIONS = 5000
_COMMENTS = {
    raw.FPDF_ANNOT_TEXT,
    raw.FPDF_ANNOT_FREETEXT,
    raw.FPDF_ANNOT_HIGHLIGHT,
    raw.FPDF_ANNOT_UNDERLINE,
    raw.FPDF_ANNOT_STRIKEOUT,
}
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return " ".join(buffer.raw[:-2].decode("utf-16-le", "replace").split())


def read_annotations(page: pypdfium2.PdfPage, form: Any) -> Iterator[tuple[str, bool]]:
    """A line for each, and whether it is hidden."""
    for index in range(min(raw.FPDFPage_GetAnnotCount(page), MAX_ANNOTATIONS)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        name = value = ""
        if kind == raw.FPDF_ANNOT_WIDGET and form:
            name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
            name = f"Form field “{name or _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)}”"
            value = _value(form, annotation)
        elif kind in _COMMENTS:
            author = _string(raw.FPDFAnnot_GetStringValue, annotation, b"T")
            name = f"Comment by {author}" if author else "Comment"
            value = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        hidden = bool(value and raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN)
        raw.FPDFPage_CloseAnnot(annotation)
        if value:
            yield markdown.escape(f"{name}: {value}"), hidden


def _value(form: Any, annotation: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    if kind == raw.FPDF_FORMFIELD_CHECKBOX:
        return "checked" if raw.FPDFAnnot_IsChecked(form, annotation) else "not checked"
    if kind == raw.FPDF_FORMFIELD_RADIOBUTTON and not raw.FPDFAnnot_IsChecked(form, annotation):
        return ""
    return _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
