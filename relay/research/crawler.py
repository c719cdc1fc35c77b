"""Walks a site, and hands over each page as it arrives. It holds on to none, so a site may be of any size."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

import trio
from msgspec import Struct
from msgspec.structs import replace

from relay.caller import Caller
from relay.errors import Refused, RelayError, UpstreamError
from relay.events import Emit
from relay.events.steps import ServiceDegraded
from relay.policy.sites import site_of
from relay.policy.urls import Url, parse_url
from relay.read.page import FetchedPage
from relay.read.reader import Load, Reader
from relay.read.request import ReadRequest
from relay.research.frontier import CrawlPlan, Frontier
from relay.research.pacing import Pacer, TooSlow
from relay.research.sitemaps import Sitemaps, is_sitemap
from relay.settings import Settings

Take = Callable[[FetchedPage], Awaitable[None]]
"""May be running for several pages at once. The crawl waits for it."""

_WALK_SHARE = 0.85
"""The rest of the time is for whoever reports on the pages."""

_SITEMAP_SHARE = 0.3
_TRIES_A_PAGE = 3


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
    report: CrawlReport = field(default_factory=CrawlReport)
    taken: set[str] = field(default_factory=set)
    errors: list[RelayError] = field(default_factory=list)
    """The first few."""

    def request(self, url: Url) -> ReadRequest:
        return ReadRequest(url, self.plan.options, self.caller)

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
    def __init__(self, settings: Settings, reader: Reader, emit: Emit, load: Load | None = None) -> None:
        """`load` takes the place of `reader.load`, for an owner who wants to see each read."""
        self._settings = settings.crawl
        self._page_seconds = settings.calls.timeout
        self._firecrawl_first = settings.sources.order[0] == "firecrawl"
        self._reader = reader
        self._load = load or reader.load
        self._emit = emit
        self._pacer = Pacer(settings.crawl.concurrency)
        self._sitemaps = Sitemaps(self._pacer, settings.fetch.max_inflight_bytes)

    async def crawl(self, plan: CrawlPlan, caller: Caller, take: Take) -> CrawlReport:
        """Stops in good time before the caller's deadline. Raises only if not one page could be read."""
        crawl = _Crawl(plan, caller, take, Frontier(plan))
        report = crawl.report
        self._reader.fetcher(crawl.request(plan.start))  # Raises if the caller may not read the site at all.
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
                first = await self.read(crawl.request(plan.start), plan.keep_seconds)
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
                fetcher = self._reader.fetcher(crawl.request(frontier.home))
                crawl.report.sitemap_failed = await self._sitemaps.fill(frontier, plan.max_pages, fetcher) > 0
        if first and plan.follow_links:
            await frontier.add_all(first.document.links or (), 1)
        # Try `include` itself, but only on the site for which the exfiltration guard checked that path.
        if plan.include and not frontier and site_of(frontier.home.host) == site_of(plan.start.host):
            frontier.add(plan.include, 1)
        await self._read_frontier(crawl)

    async def _read_frontier(self, crawl: _Crawl) -> None:
        report, most = crawl.report, crawl.plan.max_pages
        running = tries = 0
        ended = trio.Semaphore(0)

        async def visit(url: Url, depth: int) -> None:
            try:
                page = await self.read(crawl.request(url), crawl.plan.keep_seconds)
            except RelayError as error:
                crawl.note(error)
            else:
                if await self._accept(url, page, crawl) and crawl.plan.follow_links:
                    await crawl.frontier.add_all(page.document.links or (), depth + 1)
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

    async def read(self, request: ReadRequest, ttl: float) -> FetchedPage:
        """One page, at the pace that its site asks for."""
        if page := await self._reader.cached(request):
            return page
        url, fetcher = request.url, self._reader.fetcher(request)
        delay = (await fetcher.robots(url)).delay
        # Asked before the wait, so that forbidden pages use up none of the pauses.
        with suppress(UpstreamError):
            await fetcher.check()
        async with self._pacer.request(url.authority, delay, request.caller.identity):
            with trio.move_on_after(self._page_seconds):
                return await self._load(request, ttl)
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
            where = crawl.request(replace(final, credentials=asked.credentials))
            with suppress(Refused):
                await self._reader.remember(where, replace(page, chain=[page.url]), crawl.plan.keep_seconds)
        await crawl.take(page)
        if crawl.caller.progress:
            await crawl.caller.progress(report.pages, crawl.plan.max_pages, "pages read")
        return True

    async def _delegate(self, crawl: _Crawl, share: float) -> None:
        """Have Firecrawl walk the site."""
        plan, caller, service = crawl.plan, crawl.caller, self._reader.crawl_service
        if service is None or plan.options.indexing:
            return

        async def take(address: str, load: Load) -> None:
            try:
                if not crawl.frontier.holds(url := parse_url(address)):
                    return
                page = await load(crawl.request(url), plan.keep_seconds)
            except RelayError as error:
                crawl.note(error)
            else:
                crawl.report.by_firecrawl = True
                await self._accept(url, page, crawl)

        try:
            with caller.deadline.share(share * _WALK_SHARE, at_most=self._settings.firecrawl_wait):
                paths = plan.include, plan.exclude
                await self._reader.crawl_by_service(crawl.request(plan.start), plan.max_pages, paths, take)
                return
            raise UpstreamError("timeout", "Firecrawl's crawl did not end in time, and was cancelled.")
        except UpstreamError as error:
            crawl.report.firecrawl_failed = True
            crawl.errors.append(error)
            self._emit(ServiceDegraded(service.name, error.code, error.message), caller)
