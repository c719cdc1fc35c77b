"""A search, from the cache or from SearXNG."""

import msgspec
from msgspec.structs import replace

from relay.caller import Caller
from relay.errors import Unavailable
from relay.events import Emit
from relay.events.searching import SearchCompleted
from relay.search.results import Found, Query
from relay.search.searxng import Searxng
from relay.settings import Settings
from relay.store.cache import Cache

DEGRADED_TTL = 20
"""Seconds: enough to absorb an agent's retries, too few to hide an engine's recovery."""


class Searcher:
    def __init__(self, settings: Settings, searxng: Searxng | None, cache: Cache, emit: Emit) -> None:
        self._ttl = settings.cache.ttl
        self._searxng = searxng
        self._cache = cache
        self._emit = emit

    async def search(self, query: Query, caller: Caller) -> Found:
        if (searxng := self._searxng) is None:
            raise Unavailable(
                "not_configured",
                "Search is not set up: the operator must set SEARXNG_URL to the address of a SearXNG. "
                "Reading URLs works without it.",
            )

        async def produce() -> tuple[Found, float]:
            found = await searxng.search(query, caller)
            degraded = found.unresponsive or found.unchecked
            return found, min(self._ttl, DEGRADED_TTL) if degraded else self._ttl

        key = msgspec.json.encode(query).decode()
        found, from_cache = await self._cache.fetch("search", key, caller, produce, Found)
        categories = "" if query.engines else ",".join(query.categories) or "general"
        self._emit(
            SearchCompleted(query.text, query.page, len(found.results), categories, from_cache), caller
        )
        return replace(found, from_cache=from_cache)
