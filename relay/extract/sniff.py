"""Which kind of document some bytes are. Loads no parser, so the relay process may call it too."""

import re

from relay.document import Kind

HEAD_BYTES = 2048

_IMAGES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
_CONTAINERS = (b"PK\x03\x04", b"PK\x05\x06", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
_RTF = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{\\rtf")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
# Some servers print a warning or blank lines before a PDF. Prose that quotes the signature has no
# object or binary comment after it.
_PDF = re.compile(rb"\A\s*%PDF-\d|%PDF-\d\.\d\s+(?:%[\x80-\xff]|\d+ 0 obj)")
# The binary data bytes of the MIME Sniffing standard, section 3.
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_PROLOGUE = rb"(?:\s|<\?[^>]*>|<!--.*?-->)*+"
_PAGE = re.compile(_PROLOGUE + rb"<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE | re.DOTALL)
_FRAGMENT = re.compile(
    _PROLOGUE + rb"<(?:div|p|h[1-6]|table|ul|ol|a|b|br|span|font|script|style|title|meta|article|main)[\s>]",
    re.IGNORECASE | re.DOTALL,
)
_NOT_A_PAGE = re.compile(
    rb'\s*(?:\{\s*"|\[\s*[{"])|' + _PROLOGUE + rb"<(?:rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]",
    re.DOTALL,
)
_FEED = re.compile(_PROLOGUE + rb"(?:<!DOCTYPE[^>]*>\s*)?<(?:\w+:)?(?:rss|feed|RDF)[\s>]", re.DOTALL)
_HTML_TYPES = ("text/html", "application/xhtml+xml")


def media_type(content_type: str) -> str:
    return re.split("[;,]", content_type, maxsplit=1)[0].strip().lower()


def is_feed(text: str) -> bool:
    return bool(_FEED.match(text[:HEAD_BYTES].encode()))


def image_type(head: bytes) -> str:
    """The media type of an image in a format that models accept, or an empty string."""
    return next((name for name, magic in _IMAGES.items() if magic.match(head)), "")


def sniff(content_type: str, head: bytes) -> Kind | None:
    """The kind of a body that starts with `head`, or None for a binary format that we do not read.

    The header decides only what the bytes leave open.
    """
    head = head[:HEAD_BYTES]
    declared = media_type(content_type)
    if image_type(head):
        return "image"
    if head.startswith(_CONTAINERS) or _RTF.match(head):
        return "office"
    if head.startswith(_UTF16_MARKS) or "utf-16" in content_type.lower():
        head = head.translate(None, b"\x00\xfe\xff")
    else:
        head = head.removeprefix(b"\xef\xbb\xbf")
        if _PAGE.match(head):
            return "html"
        if _PDF.search(head):
            return "pdf"
        # Real text holds a stray control character now and then; compressed data, one byte in ten.
        if len(_BINARY.findall(head)) > 1 + len(head) // 50:
            return None
    if _PAGE.match(head):
        return "html"
    if declared in _HTML_TYPES:
        return "plain" if _NOT_A_PAGE.match(head) else "html"
    # A README may well open with a tag, so a fragment is HTML only if nobody says that it is text.
    if not declared.startswith("text/") and "xml" not in declared and _FRAGMENT.match(head):
        return "html"
    return "plain"
