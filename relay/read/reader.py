"""Reads a URL, through the cache."""

import trio
from msgspec.structs import replace

from relay.caller import Caller
from relay.errors import RelayError
from relay.events import Emit
from relay.events.reading import FetchCompleted, FetchFailed
from relay.net.guarded import GuardedClient
from relay.policy.urls import Url, parse_url
from relay.read.page import Page, Wanted
from relay.read.parser import Parser
from relay.store.cache import Cache
from relay.store.keys import digest

_ACCEPT = {"Accept": "text/html,application/xhtml+xml,application/pdf;q=0.9,*/*;q=0.8"}


class Reader:
    def __init__(self, client: GuardedClient, parser: Parser, cache: Cache, ttl: float, emit: Emit) -> None:
        self._client = client
        self._parser = parser
        self._cache = cache
        self._ttl = ttl
        self._emit = emit

    async def read(self, address: str, wanted: Wanted, caller: Caller) -> Page:
        url = parse_url(address)
        started = trio.current_time()
        try:
            page = await self._cached(url, wanted, caller)
        except (RelayError, trio.Cancelled) as error:
            if isinstance(error, RelayError) or not caller.deadline.remaining:
                code = error.code if isinstance(error, RelayError) else "deadline"
                self._emit(FetchFailed(str(url), url.host, code, trio.current_time() - started), caller)
            raise
        seconds = trio.current_time() - started
        self._emit(
            FetchCompleted(page.url, url.host, "image" if page.image else "text", page.from_cache, seconds),
            caller,
        )
        return page

    async def _cached(self, url: Url, wanted: Wanted, caller: Caller) -> Page:
        async def produce() -> tuple[Page, float]:
            async with self._client.download(url, caller, limit=self._parser.limit, headers=_ACCEPT) as got:
                chain = [str(hop) for hop in got.chain]
                page = await self._parser.page(chain, got.body, got.content_type, wanted, caller, cut=got.cut)
            # One image would push out hundreds of pages.
            return page, 0 if page.image else self._ttl

        key = digest(str(url), url.credentials, self._parser.options(wanted))
        page, hit = await self._cache.fetch("fetch", key, caller, produce, Page, refresh=wanted.refresh)
        return replace(page, from_cache=hit)
