"""Office files, OpenDocument, EPUB and RTF. What is inside the file tells which one it is."""

import struct
import zipfile
import zlib
from collections.abc import Iterator

import msgspec
from lxml import etree
from office_oxide import OfficeOxideError
from python_calamine import CalamineError, PasswordError

from relay.document import Document
from relay.errors import Unreadable
from relay.extract.jobs import Extract
from relay.extract.office import ole
from relay.extract.office.archive import Archive, password, read_properties
from relay.extract.office.docx import Word
from relay.extract.office.epub import read_epub
from relay.extract.office.equations import spell_equations
from relay.extract.office.flow import Block, Flow
from relay.extract.office.odf import OpenDocument
from relay.extract.office.oxide import read_tree
from relay.extract.office.rtf import RichText
from relay.extract.office.xls import read_xls
from relay.extract.office.xlsx import Workbook

# What a broken structure raises, in the libraries or where a part or a value that must be there is not.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, etree.XMLSyntaxError, msgspec.DecodeError),
    *(
        OfficeOxideError,
        CalamineError,
        LookupError,
        ValueError,
        EOFError,
        NotImplementedError,
        RecursionError,
    ),
)


def read_office(job: Extract) -> Document:
    flow = Flow(job)
    try:
        if job.body.startswith(ole.MAGIC):
            document = flow.write(_compound(job.body, flow))
        elif job.body.startswith(b"PK"):
            archive = Archive(job.body)
            document = flow.write(_package(archive, flow))
            document.cut = document.cut or archive.cut
        else:
            document = flow.write(RichText(job.body, flow).read())
    except _DAMAGE as error:
        if isinstance(error, PasswordError) or (
            isinstance(error, OfficeOxideError) and "encrypted" in str(error)
        ):
            raise password() from None
        raise Unreadable(
            "damaged", "The document or ZIP archive is damaged or incomplete. Look for another copy."
        ) from None
    if not document.text and not document.hidden_removed:
        raise Unreadable(
            "scanned",
            "The document has no text: it is empty or holds only pictures, and the relay does no OCR. "
            "Look for a version with text.",
        )
    return document


def _unsupported(what: str) -> Unreadable:
    return Unreadable(
        "unsupported", f"This is {what}, which the relay does not read. Look for a page or a PDF."
    )


def _compound(body: bytes, flow: Flow) -> Iterator[Block]:
    names = ole.top_names(body)
    if names & {"encryptedpackage", "encryptedsummary"}:
        raise password()
    if "worddocument" in names:
        return read_tree(body, "doc", flow)
    if "powerpoint document" in names:
        return read_tree(body, "ppt", flow)
    if names & {"workbook", "book"}:
        return read_xls(body, flow)
    raise _unsupported("a Microsoft compound file other than a Word, Excel or PowerPoint document")


def _package(archive: Archive, flow: Flow) -> Iterator[Block]:
    if "META-INF/container.xml" in archive:
        return read_epub(archive, flow)
    if "mimetype" in archive and "encrypted-package" in archive:
        raise password()
    if "content.xml" in archive and ("mimetype" in archive or "META-INF/manifest.xml" in archive):
        reader = OpenDocument(archive, flow)
        flow.document.metadata = read_properties(archive.xml("meta.xml"))
        return reader.read()
    related = archive.related("")
    part = related.get("officeDocument", "")
    flow.document.metadata = read_properties(archive.xml(related.get("core-properties", "")))
    if part.endswith("workbook.bin"):
        return read_xls(archive.repacked(".bin", ".xml", ".rels"), flow)
    if part.endswith("workbook.xml"):
        return Workbook(archive, part, flow).read()
    if part.endswith("presentation.xml"):
        return read_tree(archive.repacked(".xml", ".rels", change=spell_equations), "pptx", flow)
    if part.startswith("word/") or part == "document.xml":
        return Word(archive, part, flow).read()
    raise _unsupported("an Office file of another kind" if part else "a ZIP archive")
