"""Brings the index up to date with a site. A page is dropped only when the site says that it is gone."""

from collections.abc import Iterator

import msgspec
import trio
from msgspec.structs import replace

from relay.errors import BadArgument, HttpStatusError, RelayError, Unreadable, UpstreamError
from relay.events import Emit
from relay.policy.urls import Url, parse_url
from relay.read.access import Forbidden
from relay.read.page import FetchedPage, version_of
from relay.read.reader import Reader
from relay.read.request import ReadOptions, ReadRequest
from relay.read.robots import Disallowed
from relay.research.crawler import Crawler, CrawlReport
from relay.research.frontier import CrawlPlan, folder_of
from relay.research.indexing.writer import IndexingReport, IndexWriter
from relay.research.sitemaps import is_sitemap
from relay.settings import Settings
from relay.store.index.draft import Root, StoredPage
from relay.store.index.file import IndexUnusable

_MAX_DEPTH = 1000
_OPTIONS = ReadOptions(crawling=True, refresh=True, indexing=True)
_GONE = (401, 404, 410)
"""A page that now needs a login is gone for the index, which everyone can search."""


class _NeedsLogin(Unreadable):
    pass


class Site:
    """One run over one site. It gives the reader each indexed copy, so that only changes are parsed."""

    def __init__(self, settings: Settings, writer: IndexWriter, reader: Reader, emit: Emit) -> None:
        self._concurrency = settings.crawl.concurrency
        self._writer = writer
        self._reader = reader
        self._crawler = Crawler(settings, reader, emit, self._load)
        self._tally = IndexingReport("", {})
        self._landed: dict[str, str] = {}
        """Where each URL that was asked for led."""
        self._errors: dict[str, RelayError] = {}
        self._taken: set[str] = set()
        self._versions: set[str] = set()

    async def index(self, start: Url, max_pages: int) -> IndexingReport:
        if start.credentials:
            raise BadArgument("login", "Everyone can search the index, so it takes no URL with a login.")
        writer = self._writer
        self._tally = tally = await writer.begin(str(start))
        plan = CrawlPlan(
            start=start, max_pages=max_pages, max_depth=_MAX_DEPTH, include=_section(start), options=_OPTIONS
        )
        report = await self._crawler.crawl(plan, writer.caller, self._take)
        if not self._taken:
            raise self._why_no_pages(start)
        missed = [url for url, held in tally.held.items() if url == held.page and url not in self._taken]
        # A site that shows one page and no links may be down for maintenance.
        site_is_up, waiting = len(self._taken) > 1, iter(missed)
        async with trio.open_nursery() as nursery:
            for _ in range(self._concurrency):
                nursery.start_soon(self._check_missed, waiting, site_is_up)
        await self._record_redirects(site_is_up)
        self._sum_up(report, max_pages)
        return tally

    async def _load(self, request: ReadRequest, ttl: float) -> FetchedPage:
        name = str(request.url)
        # This error remains if the crawler stops waiting.
        self._errors[name] = UpstreamError("timeout", "It gave no page in time.")
        try:
            page = await self._reader.load(replace(request, earlier=await self._indexed_copy(name)), ttl)
            if page.private:
                raise _NeedsLogin("private", "It redirects to a URL with a login.")
        except RelayError as error:
            self._errors[name] = error
            raise
        self._errors.pop(name, None)
        self._landed[name] = page.url
        return page

    async def _indexed_copy(self, name: str) -> FetchedPage | None:
        """Of the page to which `name` last led, unless other settings or another release parsed it."""
        holdings, writer = self._tally.held, self._writer
        held = holdings.get(holdings[name].page if name in holdings else name, StoredPage(name))
        recipe, _, conditions = held.stamp.partition(" ")
        if recipe != writer.parser.recipe or not (document := await writer.document(held.page)):
            return None
        page = FetchedPage(chain=[held.page], document=document, version=version_of(document.text.encode()))
        page.conditions, page.body_digest = msgspec.json.decode(conditions, type=dict[str, str]), held.digest
        return page

    def _is_unchanged(self, page: FetchedPage) -> bool:
        held = self._tally.held.get(page.url)
        return bool(held and page.body_digest and held.digest == page.body_digest)

    async def _take(self, page: FetchedPage) -> None:
        writer, tally = self._writer, self._tally
        # A browser's page has no digest, since its bytes say nothing of its text.
        stamp = f"{writer.parser.recipe} {msgspec.json.encode(page.conditions).decode()}"
        now = StoredPage(page.url, stamp, page.body_digest) if page.body_digest else StoredPage(page.url)
        try:
            page = page if self._is_unchanged(page) else await writer.ocr.complete(page, writer.caller)
            analysis = None if self._is_unchanged(page) else await writer.analyse(page)
        except RelayError as error:
            self._errors[page.url] = error
            return
        if not self._taken:
            await writer.run(writer.draft.put_root, Root(tally.root))
        self._taken.add(page.url)
        self._versions.add(page.version)
        await (writer.put(tally, now, page.document, analysis) if analysis else writer.keep(tally, now))

    async def _check_missed(self, missed: Iterator[str], site_is_up: bool) -> None:
        """Ask for each indexed page that the crawl did not bring, whether or not anything links to it."""
        for name in missed:
            if name not in self._errors:
                try:
                    await self._revisit(parse_url(name))
                except IndexUnusable:
                    raise
                except RelayError as error:
                    self._errors[name] = error
            landed = self._landed.get(name, name)
            moved = site_is_up and landed != name and landed in self._taken
            if moved or _is_gone(self._errors.get(name)):
                self._errors.pop(name, None)
                await self._writer.drop(self._tally, [name])
            elif name not in self._taken:
                self._errors.setdefault(name, UpstreamError("other", "It now gives another page."))

    async def _revisit(self, url: Url) -> None:
        page = await self._crawler.read(ReadRequest(url, _OPTIONS, self._writer.caller), 0)
        if page.url == str(url) and (self._is_unchanged(page) or page.version not in self._versions):
            await self._take(page)

    async def _record_redirects(self, site_is_up: bool) -> None:
        """So that a URL which leads to an indexed page can be read offline too."""
        writer, tally = self._writer, self._tally
        now = await writer.run(writer.draft.holdings, tally.root)
        for asked, final in self._landed.items():
            is_new = asked not in now or (site_is_up and now[asked].page not in (asked, final))
            if asked != final and final in self._taken and is_new:
                await writer.run(writer.draft.hold, tally.root, asked, StoredPage(final))
                now[asked] = StoredPage(final)
        # A redirect must not keep alive a page that has been dropped.
        stale = [url for url, held in now.items() if held.page not in now or now[held.page].page != held.page]
        await writer.run(writer.draft.drop, tally.root, stale)

    def _why_no_pages(self, start: Url) -> RelayError:
        landed = self._landed.get(str(start), str(start))
        if error := self._errors.get(landed):
            return error
        if landed != str(start):
            return UpstreamError("moved", f"It leads out of its section, to {landed}. Index that instead.")
        return UpstreamError("empty", "It lists no page that can be read.")

    def _sum_up(self, report: CrawlReport, max_pages: int) -> None:
        tally = self._tally
        tally.unread = {url: error.message for url, error in self._errors.items()}
        if report.refused:
            tally.skipped["refused by robots.txt or policy"] = report.refused
        if others := set(self._landed.values()) - self._taken - set(self._errors):
            tally.skipped["copies, images and pages elsewhere"] = len(others)
        if report.unread:
            tally.notes.append(f"{report.unread} more pages are known. --max-pages is {max_pages}.")
        if report.sitemap_failed:
            tally.notes.append("A sitemap could not be read, so pages that nothing links to may be missing.")


def _is_gone(error: RelayError | None) -> bool:
    if isinstance(error, HttpStatusError):
        return error.status in _GONE
    return isinstance(error, Forbidden | Disallowed | _NeedsLogin)


def _section(start: Url) -> str:
    """The path below which pages are indexed."""
    return "" if folder_of(start) == "/" or is_sitemap(start) else folder_of(start)
