"""Text: a table or a feed is laid out, JSON, XML and YAML are fenced as code, and the rest comes as it is."""

import re

import charset_normalizer
import msgspec
from w3lib.encoding import html_to_unicode, http_content_type_encoding

from relay.document import Document, Metadata
from relay.extract.delimited import read_delimited
from relay.extract.feeds import read_feed
from relay.extract.jobs import Extract
from relay.extract.markdown import code_block
from relay.extract.sniff import is_feed, media_type

# Indentation multiplies the size by the depth, so deeper JSON is shown as it came.
MAX_JSON_DEPTH = 32
# By the last word of the media type, or by the file's extension.
_FORMS = {
    **dict.fromkeys(("csv", "x-csv", "tsv", "tab-separated-values", "comma-separated-values"), "csv"),
    **dict.fromkeys(("yaml", "x-yaml", "yml"), "yaml"),
    "vnd.ms-excel": "csv",
    "xml": "xml",
    "json": "json",
}
# The first heading, after any front matter and blank or quoted lines.
_TITLE = re.compile(r"(?:---\n.*?\n---\n)?(?:\n|>[^\n]*+\n)*+# ++([^\n]++)", re.DOTALL)
_XML = re.compile(r"\s*<\?xml\s")
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_XML_ENCODING = re.compile(rb"""<\?xml[^>]{1,100}encoding=["']([\w-]+)""")
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = re.compile(r"[^\[\]{}]+")


def read_plain(job: Extract) -> Document:
    text = _decode(job).replace("\r\n", "\n").replace("\r", "\n")
    form = _form(job, text)
    if form == "feed":
        document = read_feed(text, job)
    else:
        document = read_delimited(text, job) if form == "csv" else None
    if document:
        document.kind = "plain"
        return document
    if form == "json":
        text = _as_json(text) or text
    elif form:
        text = code_block(text.strip("\n"), "xml" if form == "feed" else form)
    title = _TITLE.match(text[:5000])
    return Document(
        kind="plain", text=text, metadata=Metadata(title=title[1] if title and _is_markdown(job) else "")
    )


def _is_markdown(job: Extract) -> bool:
    return "markdown" in job.content_type.lower() or bool(
        re.search(r"\.(?:md|markdown)(?:$|[?#])", job.url.lower())
    )


def _form(job: Extract, text: str) -> str:
    if is_feed(text):
        return "feed"
    if _XML.match(text):
        return "xml"
    # Raw-file hosts serve everything as text/plain, so the name counts too.
    extension = re.split("[?#]", job.url, maxsplit=1)[0].rpartition("/")[2].rpartition(".")[2].lower()
    form = _FORMS.get(re.split("[/+]", media_type(job.content_type))[-1]) or _FORMS.get(extension, "")
    if _JSON.match(text) or (not form and text.lstrip().startswith(("{", "["))):
        return "json"
    return form


def _decode(job: Extract) -> str:
    body = job.body
    if job.cut:
        body = _whole_characters(body)
    inside = _XML_ENCODING.match(body)
    declared = http_content_type_encoding(f"charset={inside[1].decode()}" if inside else job.content_type)
    # Servers declare a default charset whatever the file holds; valid UTF-8 is hardly ever anything else.
    best = charset_normalizer.from_bytes(body, cp_isolation=["utf_8"], threshold=1.0).best()
    if declared and (best is None or b"\x00" in body or declared.startswith("iso2022")):
        best = charset_normalizer.from_bytes(body, cp_isolation=[declared], threshold=1.0).best()
    # On a short Western table, charset-normalizer's guess turns è into č; a browser's does not.
    return str(best or html_to_unicode(None, body, url=job.url or None)[1]).removeprefix("\ufeff")


def _whole_characters(body: bytes) -> bytes:
    """Drop the tail of a cut download, where a character may be split."""
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        return body[: len(body) & ~1]
    return body.rstrip(bytes(range(0x80, 0xC0)))[:-1]


def _as_json(text: str) -> str:
    """A code block, or an empty string if `text` is not JSON."""
    depth = 0
    for bracket in _NOT_BRACKETS.sub("", _JSON_STRING.sub("", text)):
        depth += 1 if bracket in "[{" else -1
        if depth > MAX_JSON_DEPTH:
            return ""
    try:
        # This moves white space only: numbers, escapes and repeated keys stay as they were written.
        return code_block(msgspec.json.format(text, indent=2), "json")
    except msgspec.DecodeError:
        return ""
