"""Walks a site, and hands over each page as it arrives. It holds on to none, so a site may be of any size."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import trio
from msgspec import Struct
from msgspec.structs import replace

from relay.caller import Caller
from relay.errors import Refused, RelayError, UpstreamError
from relay.events import Emit
from relay.events.reading import FetchCompleted
from relay.events.steps import ServiceDegraded
from relay.policy.payload import site_of
from relay.policy.urls import Url, parse_url
from relay.read.firecrawl import Firecrawl
from relay.read.gate import Gate
from relay.read.page import FetchedPage, ReadOptions
from relay.read.renderers import Rendering
from relay.read.tier import NotAsked
from relay.research.frontier import CrawlPlan, Frontier
from relay.research.pacing import Pacer, TooSlow
from relay.research.sitemaps import Sitemaps, is_sitemap
from relay.sandbox.pool import Pool
from relay.settings import Settings

Take = Callable[[FetchedPage], Awaitable[None]]
"""May be running for several pages at once. The crawl waits for it."""

_WALK_SHARE = 0.85
"""The rest of the time is for whoever reports on the pages."""

_SITEMAP_SHARE = 0.3
_TRIES_A_PAGE = 3


class Pages(Protocol):
    """What a crawl needs of a `Reader`."""

    async def stored(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage | None: ...

    async def load(self, url: Url, options: ReadOptions, caller: Caller, ttl: float) -> FetchedPage: ...

    async def keep(
        self, url: Url, page: FetchedPage, options: ReadOptions, caller: Caller, ttl: float
    ) -> None: ...


class CrawlReport(Struct, kw_only=True):
    pages: int = 0
    failed: int = 0
    refused: int = 0
    """By robots.txt or by policy."""
    unread: int = 0
    """Known, but beyond `max_pages` or the time."""
    too_deep: int = 0
    sitemap_failed: bool = False
    by_firecrawl: bool = False
    firecrawl_failed: bool = False
    out_of_time: bool = False


@dataclass
class _Crawl:
    plan: CrawlPlan
    caller: Caller
    take: Take
    frontier: Frontier
    options: ReadOptions
    report: CrawlReport = field(default_factory=CrawlReport)
    taken: set[str] = field(default_factory=set)
    errors: list[RelayError] = field(default_factory=list)
    """The first few."""

    def note(self, error: RelayError) -> None:
        if isinstance(error, TooSlow):
            self.report.out_of_time = True
            self.report.unread += 1
        elif isinstance(error, Refused):
            self.report.refused += 1
        else:
            self.report.failed += 1
        self.errors[3:] = [error]


class Crawler:
    def __init__(
        self,
        settings: Settings,
        reader: Pages,
        gate: Gate,
        firecrawl: Firecrawl | None,
        pool: Pool,
        emit: Emit,
    ) -> None:
        self._settings = settings.crawl
        self._page_seconds = settings.calls.timeout
        self._firecrawl = firecrawl
        self._firecrawl_first = settings.sources.order[0] == "firecrawl"
        self._reader = reader
        self._gate = gate
        self._emit = emit
        self._pacer = Pacer(settings.crawl.concurrency)
        self._sitemaps = Sitemaps(gate, pool, self._pacer, settings.fetch.max_inflight_bytes)

    async def crawl(self, plan: CrawlPlan, caller: Caller, take: Take) -> CrawlReport:
        """Stops in good time before the caller's deadline. Raises only if not one page could be read."""
        crawl = _Crawl(plan, caller, take, Frontier(plan), ReadOptions(crawling=True, refresh=plan.refresh))
        report = crawl.report
        self._gate.authorize(plan.start, crawl.options, caller)
        with caller.deadline.share(_WALK_SHARE) as scope:
            if self._firecrawl_first:
                await self._delegate(crawl, 0.7)
            if not report.pages or report.firecrawl_failed:
                await self._walk(crawl)
            if not self._firecrawl_first and report.pages < min(2, plan.max_pages) and not report.out_of_time:
                await self._delegate(crawl, 0.95)
        report.out_of_time |= scope.cancelled_caught
        report.unread += len(crawl.frontier)
        report.too_deep = crawl.frontier.too_deep
        if not report.pages and crawl.errors:
            reasons = "\n".join(dict.fromkeys(error.message for error in crawl.errors))
            raise UpstreamError(crawl.errors[0].code, f"No page of the site could be read.\n{reasons}")
        return report

    async def _walk(self, crawl: _Crawl) -> None:
        plan, frontier, first = crawl.plan, crawl.frontier, None
        try:
            if not is_sitemap(plan.start):
                first = await self._read(plan.start, crawl)
        except Refused:
            raise
        except RelayError as error:
            crawl.note(error)
        if first:
            frontier.centre_on(parse_url(first.url))
            await self._accept(plan.start, first, crawl)
        if crawl.report.pages < plan.max_pages:
            crawl.report.sitemap_failed = True
            with crawl.caller.deadline.share(_SITEMAP_SHARE):
                # A policy that allows only part of a site need not name its sitemap.
                options = replace(crawl.options, errand=frontier.home)
                broken = await self._sitemaps.fill(frontier, plan.max_pages, options, crawl.caller)
                crawl.report.sitemap_failed = bool(broken)
        if first:
            await self._follow(first, 1, crawl)
        # The exfiltration guard weighed the caller's path for the site that was named, and for no other.
        if plan.include and not frontier and site_of(frontier.home.host) == site_of(plan.start.host):
            frontier.add(plan.include, 1)
        await self._drain(crawl)

    async def _drain(self, crawl: _Crawl) -> None:
        report, most = crawl.report, crawl.plan.max_pages
        running = tries = 0
        ended = trio.Semaphore(0)

        async def visit(url: Url, depth: int) -> None:
            try:
                page = await self._read(url, crawl)
            except RelayError as error:
                crawl.note(error)
            else:
                if await self._accept(url, page, crawl):
                    await self._follow(page, depth + 1, crawl)
            ended.release()

        async with trio.open_nursery() as nursery:
            while True:
                room = running < min(2 * self._settings.concurrency, most - report.pages)
                # A refusal costs the site nothing, so it does not count as a try.
                spent = tries - report.refused >= _TRIES_A_PAGE * most + 10
                if crawl.frontier and room and not (spent or report.out_of_time):
                    nursery.start_soon(visit, *crawl.frontier.pop())
                    running += 1
                    tries += 1
                elif running:
                    await ended.acquire()
                    running -= 1
                else:
                    return

    async def _read(self, url: Url, crawl: _Crawl) -> FetchedPage:
        options, caller = crawl.options, crawl.caller
        if page := await self._reader.stored(url, options, caller):
            return page
        delay = (await self._gate.robots(url, options, caller)).delay
        # Asked before the wait, so that forbidden pages use up none of the pauses.
        with suppress(UpstreamError):
            await self._gate.obey_robots(url, options, caller)
        async with self._pacer.request(url.authority, delay, caller.identity):
            with trio.move_on_after(self._page_seconds):
                return await self._reader.load(url, options, caller, crawl.plan.keep_seconds)
        raise UpstreamError("timeout", f"{url.host} gave no page within {self._page_seconds:g} s.")

    async def _accept(self, asked: Url, page: FetchedPage, crawl: _Crawl) -> bool:
        """Hand over a page unless it is outside the plan or a copy, and say whether it is within the plan."""
        final, report = parse_url(page.url), crawl.report
        crawl.frontier.mark(page.url)
        if page.image or not crawl.frontier.holds(final):
            return False
        names = {page.url, f"{page.version} {page.document.metadata.title}"}
        if names & crawl.taken or report.pages >= crawl.plan.max_pages:
            return True
        crawl.taken |= names
        report.pages += 1
        if len(page.chain) > 1 and not page.from_cache:
            # It is listed, and so will be asked for, under its final URL.
            landed = replace(page, chain=[page.url])
            where = replace(final, credentials=asked.credentials)
            await self._reader.keep(where, landed, crawl.options, crawl.caller, crawl.plan.keep_seconds)
        await crawl.take(page)
        if crawl.caller.progress:
            await crawl.caller.progress(report.pages, crawl.plan.max_pages, "pages read")
        return True

    async def _follow(self, page: FetchedPage, depth: int, crawl: _Crawl) -> None:
        for count, link in enumerate(page.document.links or () if crawl.plan.follow_links else ()):
            crawl.frontier.add(link, depth)
            if count % 500 == 499:
                await trio.lowlevel.checkpoint()

    async def _delegate(self, crawl: _Crawl, share: float) -> None:
        """Have Firecrawl walk the site. Every page that it brings is checked like one of ours."""
        plan, caller, options, firecrawl = crawl.plan, crawl.caller, crawl.options, self._firecrawl
        if firecrawl is None:
            return

        async def take(address: str, rendering: Rendering) -> None:
            started = trio.current_time()
            try:
                url = parse_url(address)
                if not crawl.frontier.holds(url):
                    return
                await firecrawl.clear(url, options, caller)
                page = await firecrawl.page(url, rendering, options, caller)
                if page.document.wall or not page.document.text:
                    raise UpstreamError("empty", "Firecrawl got a bot check or an empty page.")
            except RelayError as error:
                crawl.note(error)
                return
            seconds = trio.current_time() - started
            self._emit(FetchCompleted(page.url, url.host, "text", False, seconds, page.source), caller)
            await self._reader.keep(url, page, options, caller, plan.keep_seconds)
            crawl.report.by_firecrawl = True
            await self._accept(url, page, crawl)

        try:
            await firecrawl.clear(plan.start, options, caller)
        except (NotAsked, UpstreamError):
            return
        try:
            with caller.deadline.share(share * _WALK_SHARE, at_most=self._settings.firecrawl_wait):
                paths = plan.include, plan.exclude
                await firecrawl.crawl(plan.start, plan.max_pages, paths, self._settings.firecrawl_poll, take)
                return
            raise UpstreamError("timeout", "Firecrawl's crawl did not end in time, and was cancelled.")
        except UpstreamError as error:
            crawl.report.firecrawl_failed = True
            crawl.errors.append(error)
            self._emit(ServiceDegraded(firecrawl.name, error.code, error.message), caller)
