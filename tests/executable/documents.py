"""One page of each main kind, for a relay that can reach nothing but loopback."""

import io
import zipfile

from tests.extract.support import pdf

_OFFICE = "http://schemas.openxmlformats.org"
_WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


def _docx(text):
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{_OFFICE}/package/2006/content-types">'
        f'<Override PartName="/word/document.xml" ContentType="{_WORD}.main+xml"/></Types>',
        "_rels/.rels": f'<Relationships xmlns="{_OFFICE}/package/2006/relationships"><Relationship Id="r1" '
        f'Type="{_OFFICE}/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/>'
        "</Relationships>",
        "word/document.xml": f'<w:document xmlns:w="{_OFFICE}/wordprocessingml/2006/main">'
        f"<w:body><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body></w:document>",
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return buffer.getvalue()


def serve_documents(origin):
    """Each URL, with words that reading it must give."""
    japanese = "<p>満潮は正午です。</p>".encode("shift_jis")
    return {
        origin.page("/a.html", japanese, "text/html; charset=shift_jis"): "満潮は正午です。",
        origin.page("/a.pdf", pdf("High water at noon."), "application/pdf"): "High water at noon.",
        origin.page("/a.docx", _docx("Low water at six."), _WORD): "Low water at six.",
    }
