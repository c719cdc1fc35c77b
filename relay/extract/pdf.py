"""The text of a PDF, with a marker before each page."""

import re
from contextlib import closing

import pypdfium2
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY

from relay.document import Document, Metadata
from relay.errors import Unreadable
from relay.extract.jobs import Extract

_DATE = re.compile(r"(?:D:)?(\d{4})(\d\d)?(\d\d)?")


def read_pdf(job: Extract) -> Document:
    try:
        with closing(pypdfium2.PdfDocument(job.body)) as pdf:
            return _read(pdf, job.options.max_chars)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            raise Unreadable(
                "password", "The PDF is protected by a password. Look for an unprotected copy."
            ) from None
        cause = (
            "is larger than the size limit, and its first part cannot be read" if job.cut else "is damaged"
        )
        raise Unreadable("damaged", f"The PDF {cause}. Look for another copy or an HTML version.") from None


def _read(pdf: pypdfium2.PdfDocument, max_chars: int) -> Document:
    count = len(pdf)
    parts: list[str] = []
    size = 0
    any_text = False
    for index in range(count):
        if size > max_chars:
            break
        text = _page_text(pdf, index)
        any_text = any_text or bool(text)
        parts.append(
            f"--- [PDF page {index + 1} of {count}] ---\n\n{text or '[No text could be read here.]'}"
        )
        size += len(parts[-1])
    if not any_text and len(parts) == count:
        raise Unreadable(
            "scanned",
            "The PDF has no text: its pages are scanned images or blank, and the relay does no OCR. "
            "Look for a version with text.",
        )
    return Document(kind="pdf", text="\n\n".join(parts), metadata=_metadata(pdf))


def _page_text(pdf: pypdfium2.PdfDocument, index: int) -> str:
    try:
        with closing(pdf[index]) as page, closing(page.get_textpage()) as layer:
            text: str = layer.get_text_range()
    except pypdfium2.PdfiumError:
        return ""
    # PDFium joins a word split at a line's end and marks the place. The hyphen stays, because nothing
    # tells "re-sign" from "resign".
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufffe", "-").replace("\x02", "-").strip()


def _metadata(pdf: pypdfium2.PdfDocument) -> Metadata:
    def value(key: str) -> str:
        try:
            return str(pdf.get_metadata_value(key))
        except UnicodeDecodeError:
            return ""

    date = _DATE.match(value("CreationDate"))
    return Metadata(
        title=value("Title"),
        author=value("Author"),
        description=value("Subject"),
        date="-".join(filter(None, date.groups())) if date else "",
        tags=re.split("[,;]", value("Keywords")),
        page_count=len(pdf),
    )
