"""Wikipedia, Stack Overflow and the Arch Wiki, from the operator's kiwix-serve."""

import math
import re
from typing import NamedTuple
from urllib.parse import urlsplit

import trio

from relay.errors import UpstreamError
from relay.net.services import ServiceReply
from relay.read.sources.common import joined, on_host, segments, usable
from relay.read.sources.contract import FetchedPage, Fetcher, ReadRequest, Resources, Source

CATALOG_SECONDS = 300
MAX_REDIRECTS = 5


class _Site(NamedTuple):
    book: str
    """How the names of its ZIM files start."""
    folder: str
    """The first part of an article's path on the site."""
    in_zim: bool = False
    """Whether the path in the ZIM keeps that part."""


_WIKIPEDIA = _Site("wikipedia_en_all", "wiki")
_SITES = {
    "en.wikipedia.org": _WIKIPEDIA,
    "en.m.wikipedia.org": _WIKIPEDIA,
    "stackoverflow.com": _Site("stackoverflow.com_en_all", "questions", in_zim=True),
    "wiki.archlinux.org": _Site("archlinux_en_all", "title"),
}
_BOOK_LINK = re.compile(r'<link\b(?=[^<>]*\btype="text/html")[^<>]*\bhref="[^"<>]*/([\w.-]+)"', re.ASCII)


class Kiwix(Source):
    name, description, title = "kiwix", "an offline Kiwix copy", "Kiwix"
    live, gives_html = False, True

    def __init__(self, resources: Resources) -> None:
        self._base, self._services = resources.settings.fast_paths.kiwix_url, resources.services
        self.enabled = bool(self._base)
        self._books: list[str] = []
        self._books_expire = -math.inf

    def claims(self, request: ReadRequest) -> bool:
        """A query asks for an old revision, an editor or another order of answers, which no ZIM holds."""
        if not on_host(url := request.url, _SITES) or url.query:
            return False
        parts = segments(url.path)
        return len(parts) > 1 and parts[0] == _SITES[url.host].folder

    async def read(self, request: ReadRequest, fetcher: Fetcher) -> FetchedPage | None:
        url, site = request.url, _SITES[request.url.host]
        if not (book := await self._book(site)):
            return None
        parts = [part.replace(" ", "_") for part in segments(url.path)[0 if site.in_zim else 1 :]]
        # Older ZIMs keep their articles under A/.
        reply = await self._article(book, parts) or await self._article(book, ["A", *parts])
        kind = reply.headers.get("content-type", "") if reply else ""
        if not reply or not kind.startswith("text/html"):
            return None
        page = await fetcher.parse(reply.body, kind)
        page.document.cut |= _only_introductions(book)
        return page if usable(page) else None

    async def diagnose(self, fetcher: Fetcher) -> str:
        books = {book for site in _SITES.values() if (book := await self._book(site))}
        if not books:
            names = ", ".join(sorted({f"{site.book}*.zim" for site in _SITES.values()}))
            raise UpstreamError(
                "no_books", f"Kiwix serves no book that the relay uses. Give it one of {names}."
            )
        return f"serves {', '.join(sorted(books))}"

    async def _book(self, site: _Site) -> str:
        """The fullest book for a site, and the newest of those."""
        if trio.current_time() >= self._books_expire:
            reply = await self._services.request(
                "Kiwix", "GET", f"{self._base}/catalog/v2/entries?count=1000"
            )
            if reply.status != 200 or b"<feed" not in reply.body[:1000]:
                raise UpstreamError(
                    "bad_reply",
                    "Kiwix sent no catalog. The operator can check that KIWIX_URL is a kiwix-serve.",
                )
            self._books = _BOOK_LINK.findall(reply.body.decode(errors="replace"))
            self._books_expire = trio.current_time() + CATALOG_SECONDS
        return max(
            (book for book in self._books if f"{book}_".startswith(f"{site.book}_")),
            key=lambda book: (not _only_introductions(book), re.findall(r"\d{4}-\d\d", book), book),
            default="",
        )

    async def _article(self, book: str, parts: list[str]) -> ServiceReply | None:
        root = segments(urlsplit(self._base).path)
        for _ in range(MAX_REDIRECTS):
            reply = await self._services.request(
                "Kiwix", "GET", f"{self._base}/raw/{book}/content/{joined(parts)}"
            )
            if reply.status == 200:
                return reply
            if reply.status == 404:
                return None
            if reply.status not in (301, 302):
                raise UpstreamError(
                    "http_status", f"Kiwix answered HTTP {reply.status}. The operator can run `relay doctor`."
                )
            # An alias redirects to a prefix that differs by version. Ask /raw for the name after it.
            moved = segments(reply.headers.get("location", ""))
            for start in ([*root, "raw", book, "content"], [*root, "content", book], [*root, book]):
                if moved[: len(start)] == start and moved[len(start) :]:
                    parts = moved[len(start) :]
                    break
            else:
                break
        raise UpstreamError(
            "redirects", "Kiwix redirected in a loop or out of the book. Its ZIM may be damaged."
        )


def _only_introductions(book: str) -> bool:
    return "_mini" in book
