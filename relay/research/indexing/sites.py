"""Brings the index up to date with a site. A page is dropped only when the site says that it is gone."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
import trio

from relay.caller import Caller
from relay.errors import BadArgument, HttpStatusError, Refused, RelayError, Unreadable, UpstreamError
from relay.events import Emit
from relay.net.messages import HttpErrorResponse
from relay.policy.urls import Url, parse_url
from relay.read.gate import Forbidden, Gate
from relay.read.page import FetchedPage, ReadOptions
from relay.read.parser import Parser, version_of
from relay.read.reader import Reader
from relay.read.tier import ACCEPT_HTML
from relay.research.crawler import Crawler, CrawlReport
from relay.research.frontier import CrawlPlan
from relay.research.indexing.writer import IndexingReport, IndexWriter
from relay.research.pacing import Pacer
from relay.research.sitemaps import is_sitemap
from relay.sandbox.pool import Pool
from relay.settings import Settings
from relay.store.index.draft import Root, StoredPage

_MAX_DEPTH = 1000
_GONE = (401, 404, 410)
"""A page that now needs a login is gone for the index, which everyone can search."""
_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class Site:
    """One run over one site. To its crawler it is the reader, one that parses only what has changed."""

    def __init__(
        self,
        settings: Settings,
        writer: IndexWriter,
        gate: Gate,
        reader: Reader,
        parser: Parser,
        pool: Pool,
        emit: Emit,
    ) -> None:
        self._settings = settings
        self._writer = writer
        self._gate = gate
        self._reader = reader
        self._parser = parser
        self._crawler = Crawler(settings, self, gate, None, pool, emit)
        self._tally = IndexingReport("", {})
        self._got: dict[str, StoredPage] = {}
        """By final URL."""
        self._landed: dict[str, str] = {}
        self._errors: dict[str, RelayError] = {}
        self._taken: set[str] = set()
        self._versions: set[str] = set()

    async def index(self, start: Url, max_pages: int) -> IndexingReport:
        if start.credentials:
            raise BadArgument("login", "Everyone can search the index, so it takes no URL with a login.")
        writer = self._writer
        self._tally = tally = await writer.begin(str(start))
        plan = CrawlPlan(
            start=start, max_pages=max_pages, max_depth=_MAX_DEPTH, include=_section(start), refresh=True
        )
        report = await self._crawler.crawl(plan, writer.caller, self._take)
        if not self._taken:
            raise self._nothing(start)
        missed = iter(
            [url for url, held in tally.held.items() if url == held.page and url not in self._taken]
        )
        # A site that shows one page and no links may be down for maintenance.
        sound, pacer = len(self._taken) > 1, Pacer(self._settings.crawl.concurrency)
        async with trio.open_nursery() as nursery:
            for _ in range(self._settings.crawl.concurrency):
                nursery.start_soon(self._ask_after, missed, pacer, sound)
        await self._record_redirects(sound)
        self._sum_up(report, max_pages)
        return tally

    async def stored(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage | None:
        return None

    async def keep(
        self, url: Url, page: FetchedPage, options: ReadOptions, caller: Caller, ttl: float
    ) -> None:
        """The index is all the cache that this crawl needs."""

    async def load(self, url: Url, options: ReadOptions, caller: Caller, ttl: float) -> FetchedPage:
        name = str(url)
        # What stands if the crawler stops waiting.
        self._errors[name] = UpstreamError("timeout", "It gave no page in time.")
        try:
            page, self._got[page.url] = await self._fetch(url, options, caller)
            if page.document.wall:
                # The usual sources either render it or say why not. Its bytes then say nothing of its text.
                page = await self._reader.load(url, options, caller, 0)
                self._got[page.url] = StoredPage(page.url)
        except RelayError as error:
            self._errors[name] = error
            raise
        self._errors.pop(name, None)
        self._landed[name] = page.url
        return page

    async def _fetch(
        self, url: Url, options: ReadOptions, caller: Caller, *, conditional: bool = True
    ) -> tuple[FetchedPage, StoredPage]:
        writer, name, holdings = self._writer, str(url), self._tally.held
        before = holdings.get(name, StoredPage(name))
        recipe, _, conditions = before.stamp.partition(" ")
        headers = {"Accept": ACCEPT_HTML}
        if conditional and recipe == writer.recipe:
            headers |= msgspec.json.decode(conditions, type=dict[str, str])
        try:
            async with self._gate.download(
                url, options, caller, limit=self._parser.limit, headers=headers
            ) as got:
                if any(hop.credentials for hop in got.chain):
                    raise Unreadable("private", "It redirects to a URL with a login.")
                chain = [str(hop) for hop in got.chain]
                validators = {
                    ask: got.headers[said] for said, ask in _CONDITIONS.items() if said in got.headers
                }
                stamp = f"{writer.recipe} {msgspec.json.encode(validators).decode()}"
                now = StoredPage(chain[-1], stamp, writer.digest(got.body, got.content_type))
                if holdings.get(now.page, StoredPage("")).digest == now.digest:
                    return await self._as_indexed(chain), now
                return await self._parser.page(
                    chain, got.body, got.content_type, options, caller, cut=got.cut
                ), now
        except HttpErrorResponse as error:
            if error.status != 304 or len(headers) == 1:
                raise
            if str(error.url) == name:
                return await self._as_indexed([name]), before
        # It now redirects, and our validators say nothing of the page that it leads to.
        return await self._fetch(url, options, caller, conditional=False)

    async def _as_indexed(self, chain: list[str]) -> FetchedPage:
        if (document := await self._writer.document(chain[-1])) is None:
            raise UpstreamError("moved", "It moved during the crawl. Run again.")
        return FetchedPage(
            chain=chain, document=document, version=version_of(document.text.encode()), from_cache=True
        )

    async def _take(self, page: FetchedPage) -> None:
        writer, tally, now = self._writer, self._tally, self._got[page.url]
        try:
            analysis = None if page.from_cache else await writer.analyse(page)
        except RelayError as error:
            self._errors[page.url] = error
            return
        if not self._taken:
            await writer.run(writer.draft.put_root, Root(tally.root))
        self._taken.add(page.url)
        self._versions.add(page.version)
        await (writer.put(tally, now, page.document, analysis) if analysis else writer.keep(tally, now))

    async def _ask_after(self, missed: Iterator[str], pacer: Pacer, sound: bool) -> None:
        """Ask for each indexed page that the crawl did not bring, whether or not anything links to it."""
        for name in missed:
            if name not in self._errors:
                try:
                    await self._revisit(parse_url(name), pacer)
                except RelayError as error:
                    if error.code.startswith("index_"):
                        raise
                    self._errors[name] = error
            landed = self._landed.get(name, name)
            moved = sound and landed != name and landed in self._taken
            if moved or await self._is_gone(name):
                self._errors.pop(name, None)
                await self._writer.drop(self._tally, [name])
            elif name not in self._taken:
                self._errors.setdefault(name, UpstreamError("other", "It now gives another page."))

    async def _revisit(self, url: Url, pacer: Pacer) -> None:
        options, caller = ReadOptions(crawling=True, refresh=True), self._writer.caller
        page = None
        delay = (await self._gate.robots(url, options, caller)).delay
        async with pacer.request(url.authority, delay, caller.identity):
            with trio.move_on_after(self._settings.calls.timeout):
                page = await self.load(url, options, caller, 0)
        if page and page.url == str(url) and (page.from_cache or page.version not in self._versions):
            await self._take(page)

    async def _is_gone(self, name: str) -> bool:
        error = self._errors.get(name)
        if isinstance(error, HttpStatusError):
            return error.status in _GONE
        if isinstance(error, Refused) and error.code == "robots":
            # A robots.txt that cannot be had refuses too, but gives no rules.
            with suppress(RelayError):
                return bool(
                    (await self._gate.robots(parse_url(name), ReadOptions(), self._writer.caller)).rules
                )
        return isinstance(error, Forbidden) or (error is not None and error.code == "private")

    async def _record_redirects(self, sound: bool) -> None:
        """So that a URL which leads to an indexed page can be read offline too."""
        writer, tally = self._writer, self._tally
        now = await writer.run(writer.draft.holdings, tally.root)
        for asked, final in self._landed.items():
            is_new = asked not in now or (sound and now[asked].page not in (asked, final))
            if asked != final and final in self._taken and is_new:
                await writer.run(writer.draft.hold, tally.root, asked, StoredPage(final))
                now[asked] = StoredPage(final)
        # A redirect must not keep alive a page that has been dropped.
        stale = [url for url, held in now.items() if held.page not in now or now[held.page].page != held.page]
        await writer.run(writer.draft.drop, tally.root, stale)

    def _nothing(self, start: Url) -> RelayError:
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


def _section(start: Url) -> str:
    """The path below which pages are indexed: `/docs/` for `/docs/intro.html`."""
    folder, _, leaf = start.path.rpartition("/")
    section = f"{folder}/" if "." in leaf else start.path
    return "" if section == "/" or is_sitemap(start) else section
