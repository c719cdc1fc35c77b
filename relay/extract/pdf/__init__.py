"""The text of a PDF, with a marker before each page."""

import re
from contextlib import closing

import pypdfium2
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY

from relay.document import Document, Metadata
from relay.errors import Unreadable
from relay.extract.invisible import strip_invisible
from relay.extract.jobs import Extract, Options
from relay.extract.markdown import Container, Writer
from relay.extract.page_markers import marker
from relay.extract.pdf.annotations import read_annotations
from relay.extract.pdf.headings import by_size, place, read_outline
from relay.extract.pdf.layout import blocks, mend_hyphens
from relay.extract.pdf.line import Line
from relay.extract.pdf.text_layer import read_lines

_DATE = re.compile(r"(?:D:)?(\d{4})(\d\d)?(\d\d)?")
# All white space in a file's own text has become plain spaces by the time that this is written.
_PAGE_BREAK = "\f"
_DASHED = re.compile(r"\n([^\n-]*+-[^\n\[]*+\[.*)")
_LIKE_MARKER = re.compile(r"[\s-]*--\s*\[")


def read_pdf(job: Extract) -> Document:
    try:
        with closing(pypdfium2.PdfDocument(job.body)) as pdf:
            return _read(pdf, job.options)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            raise Unreadable(
                "password", "The PDF is protected by a password. Look for an unprotected copy."
            ) from None
        cause = (
            "is larger than the size limit, and its first part cannot be read" if job.cut else "is damaged"
        )
        raise Unreadable("damaged", f"The PDF {cause}. Look for another copy or an HTML version.") from None


def _read(pdf: pypdfium2.PdfDocument, options: Options) -> Document:
    pdf.init_forms()
    count = len(pdf)
    document = Document(kind="pdf", metadata=_metadata(pdf))
    pages: list[list[Line]] = []
    notes: list[list[str]] = []
    size = 0
    while len(pages) < count and size <= options.max_chars:
        lines, annotations = _page(pdf, len(pages))
        pages.append(lines)
        notes.append([text for text, hidden in annotations if options.keep_hidden or not hidden])
        document.hidden_removed += len(annotations) - len(notes[-1])
        size += len(marker(count, count)) + sum(len(line.text) for line in lines) + sum(map(len, notes[-1]))
    document.cut = len(pages) < count
    if not document.cut and not any(pages) and not any(notes):
        raise Unreadable(
            "scanned",
            "The PDF has no text: its pages are scanned images or blank, and the relay does no OCR. "
            "Look for a version with text.",
        )
    blank = [not lines for lines in pages]
    outline = read_outline(pdf)
    # A lone entry only names the document.
    if sum(map(len, outline.values())) > 1:
        pages = [place(lines, outline.get(index, [])) for index, lines in enumerate(pages)]
    else:
        pages = by_size(pages)
    writer = Writer(options.max_chars)
    for index, lines in enumerate(pages):
        writer.add(_PAGE_BREAK)
        for block in blocks(lines, options.max_chars):
            writer.add(block)
        if blank[index]:
            writer.add("[This page has no text: it is a scan, a picture or blank.]")
        for note in notes[index]:
            writer.add(note, Container("- ", None))
    texts = mend_hyphens(writer.text()).split(_PAGE_BREAK)[1:]
    document.text = "".join(
        marker(number, count) + _DASHED.sub(_disarm, text) for number, text in enumerate(texts, 1)
    )
    return document


def _page(pdf: pypdfium2.PdfDocument, index: int) -> tuple[list[Line], list[tuple[str, bool]]]:
    try:
        with closing(pdf[index]) as page:
            return read_lines(page), list(read_annotations(page, pdf.formenv))
    except pypdfium2.PdfiumError:
        return [], []


def _disarm(line: re.Match[str]) -> str:
    """Escape a line that is like a marker, or would be once invisible characters or its end are cut."""
    return "\n\\" + line[1] if _LIKE_MARKER.match(strip_invisible(line[1])[0]) else line[0]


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
