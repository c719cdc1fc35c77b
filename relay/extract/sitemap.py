"""The URLs in a sitemap: XML, a feed or a plain list, gzipped or not."""

import heapq
import re
import zlib
from contextlib import suppress

from lxml import etree
from w3lib.encoding import html_to_unicode

from relay.errors import Unreadable
from relay.extract.jobs import ReadSitemap, Sitemap

MAX_ENTRIES = 50_000
MAX_URL_CHARS = 2048

_XML = re.compile(rb"[\xef\xbb\xbf\xff\xfe\x00\s]*+<")
_LISTED = re.compile(r"^[ \t]*+(https?://\S++)\s*?$", re.MULTILINE)
# By parent and child, which leaves out `image:loc` and a feed's own link.
_PLACES = {("url", "loc"), ("sitemap", "loc"), ("item", "link"), ("entry", "link")}


class _Full(Exception):
    pass


class _Collector:
    """A parser target, so that no tree of a 50 MB file is built."""

    def __init__(self) -> None:
        self.pages: list[str] = []
        self.sitemaps: list[str] = []
        self._open = ["", ""]
        self._text: list[str] = []

    def doctype(self, name: str | None, *ids: str | None) -> None:
        raise Unreadable("sitemap", "This is not a sitemap: it has a document type declaration.")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._open.append(tag.rpartition("}")[2].rpartition(":")[2])
        # With entities off, libxml2 leaves an attribute's ampersands as references.
        href = attributes.get("href", "").replace("&#38;", "&")
        self._text = [href] if attributes.get("rel", "alternate") == "alternate" else []

    def data(self, text: str) -> None:
        self._text.append(text)

    def end(self, tag: str) -> None:
        name = self._open.pop()
        if (self._open[-1], name) in _PLACES and (url := "".join(self._text).strip()):
            (self.sitemaps if self._open[-1] == "sitemap" else self.pages).append(url)
            if len(self.pages) + len(self.sitemaps) >= MAX_ENTRIES:
                raise _Full

    def close(self) -> None:
        pass


def read_sitemap(job: ReadSitemap) -> Sitemap:
    body = job.body
    if body.startswith(b"\x1f\x8b"):
        try:
            body = zlib.decompressobj(wbits=31).decompress(body, job.max_bytes)
        except zlib.error:
            raise Unreadable("sitemap", "The sitemap's gzip data is damaged.") from None
    found = _Collector()
    if _XML.match(body):
        parser = etree.XMLParser(target=found, recover=True, resolve_entities=False)  # type: ignore[call-overload]
        with suppress(_Full, etree.XMLSyntaxError):
            etree.fromstring(body.lstrip(), parser)
    else:
        listed = _LISTED.finditer(html_to_unicode("text/plain; charset=utf-8", body)[1])
        found.pages = [match[1] for match, _ in zip(listed, range(MAX_ENTRIES), strict=False)]

    def best(urls: list[str]) -> list[str]:
        usable = (url for url in urls if len(url) <= MAX_URL_CHARS)
        return heapq.nsmallest(job.most, usable, key=job.focus.rank)

    return Sitemap(pages=best(found.pages), sitemaps=best(found.sitemaps))
