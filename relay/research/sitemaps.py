"""Fills a crawl's frontier from the site's sitemaps."""

import re
from collections import deque
from contextlib import suppress

from relay.errors import BadArgument, HttpStatusError, RelayError, Unreadable
from relay.extract.jobs import ReadSitemap, Sitemap
from relay.net.body import Limit
from relay.policy.urls import Url, parse_url
from relay.read.fetcher import Fetcher
from relay.research.frontier import Frontier
from relay.research.pacing import Pacer
from relay.sandbox.pool import ParserFailed

MAX_BYTES = 52_428_800  # sitemaps.org

_NAMED_SO = re.compile(r"sitemap[^/]*\.(xml|txt)(\.gz)?\Z", re.IGNORECASE)


def is_sitemap(url: Url) -> bool:
    return bool(_NAMED_SO.search(url.path))


class Sitemaps:
    def __init__(self, pacer: Pacer, max_inflight_bytes: int) -> None:
        self._pacer = pacer
        self._limit = Limit(min(MAX_BYTES, max_inflight_bytes), "fixed for sitemaps", cut=True)

    async def fill(self, frontier: Frontier, max_pages: int, fetcher: Fetcher) -> int:
        """Gives the number of sitemaps that are there but could not be read."""
        home = frontier.home
        named = [home] if is_sitemap(home) else _parsed((await fetcher.robots(home)).sitemaps, home)
        usual = _parsed([f"{frontier.focus.folder.rstrip('/')}/sitemap.xml", "/sitemap.xml"], home)
        waiting, seen, broken = deque(named), set[Url](), 0
        # A sitemap that starts with other sections must not crowd out the one that was asked for.
        enough = frontier.capacity if frontier.focus.words or frontier.focus.folder != "/" else 2 * max_pages
        while len(frontier) < enough and len(seen) < 10 + max_pages // 20:
            if not waiting and usual and not frontier:
                waiting.append(usual.pop(0))
            if not waiting:
                break
            if (url := waiting.popleft()) in seen:
                continue
            seen.add(url)
            try:
                sitemap = await self._read(url, frontier, fetcher)
            except RelayError as error:
                guessed = url not in named and url.path.endswith("/sitemap.xml")
                broken += not (guessed and _is_absent(error))
                continue
            nested = _parsed(sitemap.sitemaps[:1000], url)
            waiting += (each for each in nested if frontier.on_site(each) or each.origin == url.origin)
            await frontier.add_all(sitemap.pages, 1)
        return broken

    async def _read(self, url: Url, frontier: Frontier, fetcher: Fetcher) -> Sitemap:
        delay = (await fetcher.robots(url)).delay
        async with (
            self._pacer.request(url.authority, delay, fetcher.request.caller.identity),
            fetcher.get_sitemap(url, lambda *_: self._limit) as got,
        ):
            job = ReadSitemap(
                body=got.body, max_bytes=MAX_BYTES, focus=frontier.focus, most=frontier.capacity
            )
            return await fetcher.run(job)


def _is_absent(error: RelayError) -> bool:
    """Where there is no sitemap, sites send a 404, a 403 or their front page."""
    if isinstance(error, HttpStatusError):
        return error.status < 500
    return isinstance(error, Unreadable) and not isinstance(error, ParserFailed)


def _parsed(addresses: list[str], base: Url) -> list[Url]:
    urls = []
    for address in addresses:
        with suppress(BadArgument):
            urls.append(parse_url(address, base))
    return urls
