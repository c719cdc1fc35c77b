"""A web page as Markdown."""

from lxml import etree
from w3lib.encoding import html_to_unicode

from relay.document import Document, Metadata
from relay.extract.jobs import Extract


def read_html(job: Extract) -> Document:
    source = html_to_unicode(job.content_type, job.body)[1] + "<p>"
    root = etree.fromstring(source.encode(), etree.HTMLParser(encoding="utf-8"))
    title = root.findtext(".//title") or ""
    etree.strip_elements(root, "head", "script", "style", with_tail=False)
    text = " ".join(" ".join(root.itertext()).split())
    return Document(kind="html", text=text, metadata=Metadata(title=title))
