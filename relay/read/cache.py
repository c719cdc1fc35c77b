"""Keeps pages, and lets identical reads that are under way share one download.

A page that was read with a login never leaves this process: it is kept in memory under the login's tag, which
nobody has once the login is withdrawn. The common cache holds only a mark for it, so that clearing that cache
forgets the page too.
"""

import time
from collections.abc import Awaitable, Callable

import msgspec
from msgspec.structs import replace

from relay.read.access import Grant
from relay.read.page import FetchedPage
from relay.read.parser import Parser
from relay.store.cache import Cache, seconds_since
from relay.store.keys import digest, owner_of
from relay.store.memory import MemoryStore
from relay.store.single_flight import SingleFlight

MAX_PRIVATE_PAGES = 500
MAX_PRIVATE_BYTES = 32_000_000
MIN_KEPT_EXPIRED_SECONDS = 3600


class PageCache:
    def __init__(self, cache: Cache, single_flight: SingleFlight, parser: Parser, ttl: float) -> None:
        self.ttl = ttl
        self._cache = cache
        self._single_flight = single_flight
        self._parser = parser
        self._private = MemoryStore(
            max_entries=MAX_PRIVATE_PAGES, max_bytes=MAX_PRIVATE_BYTES, owner=owner_of
        )

    async def get(self, grant: Grant) -> tuple[FetchedPage | None, FetchedPage | None]:
        """A page to serve, or else one that has expired but that its site may say is unchanged."""
        page = await self._stored(grant)
        if page is None or 0 < page.expires_at <= time.time():
            return None, page
        return replace(page, from_cache=True, cache_age=seconds_since(page.fetched_at)), None

    async def _stored(self, grant: Grant) -> FetchedPage | None:
        options, caller, page = grant.request.options, grant.request.caller, None
        if options.refresh or options.indexing:
            return None
        # What the site shows to those without a login is no answer for someone who has one.
        if grant.login is None:
            page = await self._cache.get("fetch", self._key(grant), caller, FetchedPage)
        elif await self._cache.get("private", key := self._key(grant, grant.login.tag), caller, bool):
            stored = await self._private.get(key)
            page = msgspec.msgpack.decode(stored, type=FetchedPage) if stored else None
        if page is None or (options.crawling and page.document.links is None):
            return None
        return page if page.policy_digest in ("", grant.policy_digest) else None

    async def put(self, grant: Grant, page: FetchedPage, ttl: float) -> None:
        """With no lifetime, a refresh still drops what was there."""
        options, caller = grant.request.options, grant.request.caller
        page.fetched_at = page.fetched_at or time.time()
        page = replace(page, original=None) if page.original else page
        # One image would push out hundreds of pages.
        ttl = 0 if page.image or page.no_store else ttl
        if page.login:
            key, ttl = self._key(grant, page.login), min(ttl, self.ttl)
            await self._private.put(key, msgspec.msgpack.encode(page) if ttl else b"", ttl)
            await self._cache.put("private", key, caller, True, ttl)
        elif not options.indexing and (
            (ttl := 0 if page.private else ttl) or options.refresh or grant.request.earlier
        ):
            if ttl and page.conditions:
                page = replace(page, expires_at=time.time() + ttl)
                ttl += max(ttl, MIN_KEPT_EXPIRED_SECONDS)
            await self._cache.put("fetch", self._key(grant), caller, page, ttl)

    async def once(
        self, grant: Grant, ttl: float, fetch: Callable[[], Awaitable[FetchedPage]]
    ) -> FetchedPage:
        """Never across identities, even with a shared cache: policy and logins shape the download itself."""
        request = grant.request
        who = request.caller.identity, request.caller.admin, grant.policy_digest
        return await self._single_flight.join(
            digest("read", self._key(grant), who, request.options, ttl), fetch
        )

    def _key(self, grant: Grant, login_tag: str = "") -> str:
        url, options = grant.request.url, grant.request.options
        key = digest(
            str(url),
            url.credentials,
            self._parser.extract_options(options),
            options.wait_for_selector,
            options.render,
        )
        return f"{digest(grant.request.caller.identity)}:{digest(login_tag, key)}" if login_tag else key
