"""What a source of pages is, and the types that it needs. docs/architecture.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

import trio

from relay.errors import HttpStatusError, RelayError
from relay.events import Emit
from relay.net.services import ServiceClient
from relay.policy.domains import Domains
from relay.policy.urls import Url
from relay.read.access import Forbidden
from relay.read.fetcher import Fetcher
from relay.read.page import FetchedPage
from relay.read.request import ReadRequest
from relay.read.robots import RobotsRefusal
from relay.settings import Settings
from relay.store.cache import Cache

__all__ = ["FetchedPage", "Fetcher", "ReadRequest", "Resources", "Source", "or_miss"]

DIRECT = "direct"
GONE = (404, 410)

Deliver = Callable[[Fetcher], Awaitable[FetchedPage]]


class NoOtherSource(RelayError):
    """A failure that ends the read, since what other sources gave or said would mislead."""


class Resources(NamedTuple):
    settings: Settings
    services: ServiceClient
    """Only for servers that the operator named. Every other request goes through the `Fetcher`."""
    cache: Cache
    domains: Domains
    emit: Emit
    root: trio.Nursery
    """For a service of the source's own, which outlives a call."""


class Source(ABC):
    """One instance serves every read. `plan` decides from these traits when it is asked."""

    name: str
    """In logs, metrics and errors."""
    description: str
    """Completes "Read by way of" in a reply."""
    stage: Literal["local", "shortcut", "general"] = "shortcut"
    """When it is asked: right after the cache, before the site itself, or in the order of FETCH_TIERS."""
    enabled = True
    live = True
    """It gives the page as it is now, rather than a copy made earlier."""
    gives_html = False
    """It is a shortcut that has the site's own HTML, so that `target_selector` can apply."""
    runs_scripts = False
    stands_by = False
    """Placed after the site itself, it is asked only for a page that turns out to need scripts."""
    third_party = False
    """It tells an outside service the URL, so it is never asked for an internal one."""
    title = ""
    """Its row in `relay doctor`, if it has a `diagnose` to run."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources

    def claims(self, request: ReadRequest) -> bool:
        return True

    @abstractmethod
    async def read(self, request: ReadRequest, fetcher: Fetcher) -> FetchedPage | None:
        """A page, or None for a miss. A RelayError is a failure, which the reply mentions.

        A shortcut is run under `or_miss`.
        """

    async def diagnose(self, fetcher: Fetcher) -> str:
        """Tries the service's address and key, and says what it found."""
        raise NotImplementedError


class CrawlService(Source):
    @abstractmethod
    async def crawl(
        self, url: Url, limit: int, paths: tuple[str, str], take: Callable[[str, Deliver], Awaitable[None]]
    ) -> None:
        """Walks a site, giving `take` each URL and its page. `paths`: a prefix to keep and one to skip."""


@contextmanager
def or_miss() -> Iterator[None]:
    """Go on after the block if a related URL is absent or ruled out: the caller's own may be neither."""
    try:
        yield
    except HttpStatusError as error:
        if error.status not in GONE:
            raise
    except (Forbidden, RobotsRefusal):
        pass
