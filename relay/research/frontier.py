"""What a crawl may read, and what it reads next."""

import heapq
from collections.abc import Iterable

import trio
from msgspec import Struct
from msgspec.structs import replace

from relay.errors import BadArgument
from relay.policy import extensions
from relay.policy.focus import Focus, Rank
from relay.policy.urls import DEFAULT_PORTS, Url, parse_url
from relay.read.request import ReadOptions

MAX_URL_CHARS = 2048


class CrawlPlan(Struct, frozen=True, kw_only=True):
    start: Url
    max_pages: int
    follow_links: bool = True
    max_depth: int = 3
    same_site: bool = True
    include: str = ""
    """Only paths that start so, percent-encoded."""
    exclude: str = ""
    words: tuple[str, ...] = ()
    """URLs that hold one of these are read first."""
    options: ReadOptions = ReadOptions(crawling=True)
    keep_seconds: float = 0
    """How long the cache keeps each page."""


class Frontier:
    """The most promising first; among equals, the sitemap's and then the nearest."""

    def __init__(self, plan: CrawlPlan) -> None:
        self._plan = plan
        self.capacity = max(5000, 3 * plan.max_pages)
        self._waiting: list[tuple[Rank, int, int, Url]] = []
        self._seen: set[str] = set()
        self._too_deep: set[str] = set()
        self._added = 0
        self.centre_on(plan.start)

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def too_deep(self) -> int:
        """Pages of the site that only the depth limit kept out."""
        return len(self._too_deep - self._seen)

    def centre_on(self, home: Url) -> None:
        """Take the site to be that of `home`, to which the first URL redirected."""
        plan = self._plan
        self.home = self._with_login(home)
        self.mark(str(home))
        self.focus = Focus(
            folder=folder_of(home), include=plan.include, exclude=plan.exclude, words=plan.words
        )

    def mark(self, address: str) -> None:
        self._seen.add(address)

    def holds(self, url: Url) -> bool:
        return (self.on_site(url) or not self._plan.same_site) and self.focus.keeps(url.path)

    def on_site(self, url: Url) -> bool:
        return _site(url) == _site(self.home)

    def add(self, address: str, depth: int) -> None:
        if address in self._seen or len(address) > MAX_URL_CHARS or len(self._waiting) >= 2 * self.capacity:
            return
        try:
            url = self._with_login(parse_url(address, self.home))
        except BadArgument:
            return
        name = str(url)
        if name in self._seen or not self.holds(url) or extensions.of(url.path) in extensions.NOT_CRAWLED:
            return
        if depth > self._plan.max_depth:
            if len(self._too_deep) < self.capacity:
                self._too_deep.add(name)
            return
        self._seen.add(name)
        self._added += 1
        heapq.heappush(self._waiting, (self.focus.rank(name), depth, self._added, url))

    async def add_all(self, addresses: Iterable[str], depth: int) -> None:
        for count, address in enumerate(addresses):
            self.add(address, depth)
            if count % 500 == 499:
                await trio.lowlevel.checkpoint()

    def pop(self) -> tuple[Url, int]:
        _, depth, _, url = heapq.heappop(self._waiting)
        return url, depth

    def _with_login(self, url: Url) -> Url:
        """The caller's password goes to the origin that it was given for, and a page's own to none."""
        start = self._plan.start
        return replace(url, credentials=start.credentials if url.origin == start.origin else None)


def folder_of(url: Url) -> str:
    """`/docs/` for `/docs/intro.html`, and `/docs` for `/docs`."""
    folder, _, leaf = url.path.rpartition("/")
    return f"{folder}/" if "." in leaf else url.path


def _site(url: Url) -> tuple[str, int]:
    return url.host.removeprefix("www."), 0 if url.port == DEFAULT_PORTS[url.scheme] else url.port
