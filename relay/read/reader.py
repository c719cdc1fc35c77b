"""Reads a URL, through the cache."""

import time
from typing import Literal

import trio
from msgspec.structs import replace

from relay.caller import Caller
from relay.errors import Refused, RelayError
from relay.events import Emit
from relay.events.reading import CacheLookup, FetchCompleted, FetchFailed
from relay.events.sources import FetchRequested
from relay.policy.urls import Url, parse_url
from relay.read.cascade import ASK_THE_URL, Cascade, OutOfTime
from relay.read.gate import Gate
from relay.read.indexed import Indexed
from relay.read.page import FetchedPage, ReadOptions
from relay.read.parser import Parser
from relay.read.private import PrivatePages
from relay.settings import Settings
from relay.store.cache import Cache, seconds_since
from relay.store.keys import digest
from relay.store.single_flight import SingleFlight

_WORTH_RETRYING_SECONDS = 2


class Reader:
    def __init__(
        self,
        settings: Settings,
        gate: Gate,
        cascade: Cascade,
        parser: Parser,
        cache: Cache,
        single_flight: SingleFlight,
        emit: Emit,
    ) -> None:
        self._ttl = settings.cache.page_ttl
        self._scope = digest(settings.sources.fingerprint(), settings.fast_paths.fingerprint())
        self._gate = gate
        self._indexed = Indexed(settings.index.file, emit)
        self._cascade = cascade
        self._parser = parser
        self._cache = cache
        self._private = PrivatePages(cache)
        self._single_flight = single_flight
        self._emit = emit

    async def read(self, address: str, options: ReadOptions, caller: Caller) -> FetchedPage:
        return await self.load(parse_url(address), options, caller, self._ttl)

    async def load(self, url: Url, options: ReadOptions, caller: Caller, ttl: float) -> FetchedPage:
        """Read a page, and have the cache keep it for `ttl` seconds."""
        started = trio.current_time()
        self._emit(FetchRequested(str(url)), caller)
        try:
            self._gate.authorize(url, options, caller)
            page = await self.stored(url, options, caller)
            self._emit(
                CacheLookup("fetch", "hit" if page else "refresh" if options.refresh else "miss"), caller
            )
            anonymous = self._gate.login(url, caller) is None
            if not page and anonymous and (page := await self._indexed.read(url, options, caller)):
                self._reauthorize(page, options, caller)
            page = page or await self._fresh(url, options, caller, ttl)
        except (RelayError, trio.Cancelled) as error:
            if isinstance(error, RelayError) or not caller.deadline.remaining:
                code = error.code if isinstance(error, RelayError) else "deadline"
                self._emit(FetchFailed(str(url), url.host, code, trio.current_time() - started), caller)
            raise
        kind: Literal["text", "image"] = "image" if page.image else "text"
        seconds = trio.current_time() - started
        self._emit(FetchCompleted(page.url, url.host, kind, page.from_cache, seconds, page.source), caller)
        return page

    async def stored(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage | None:
        if options.refresh:
            return None
        # What the site shows to those without a login is no answer for someone who has one.
        if login := self._gate.login(url, caller):
            page = await self._private.get(login.tag, self._key(url, options), caller)
        else:
            page = await self._cache.get("fetch", self._key(url, options), caller, FetchedPage)
        if page is None or (options.crawling and page.document.links is None):
            return None
        self._reauthorize(page, options, caller)
        if page.policy_digest and page.policy_digest != self.policy_digest(url, caller):
            return None
        return replace(page, from_cache=True, cache_age=seconds_since(page.fetched_at))

    async def keep(
        self, url: Url, page: FetchedPage, options: ReadOptions, caller: Caller, ttl: float
    ) -> None:
        """Make `page` the answer to later reads of `url`."""
        page.fetched_at = page.fetched_at or time.time()
        if page.login:
            ttl = 0 if page.image else min(ttl, self._ttl)
            await self._private.put(self._key(url, options), caller, page, ttl)
            return
        # One image would push out hundreds of pages.
        ttl = 0 if page.image or page.private else ttl
        if ttl or options.refresh:
            await self._cache.put("fetch", self._key(url, options), caller, page, ttl)

    def policy_digest(self, url: Url, caller: Caller) -> str:
        """Equal for callers who would be shown the same pages of the site at `url`."""
        login = self._gate.login(url, caller)
        return digest(self._gate.policy_digest(caller), login and login.tag)

    async def _fresh(self, url: Url, options: ReadOptions, caller: Caller, ttl: float) -> FetchedPage:
        ends, policy_digest = trio.current_effective_deadline(), self.policy_digest(url, caller)

        async def produce() -> FetchedPage:
            page = await self._cascade.read(url, options, caller, ends)
            if page.source not in ASK_THE_URL:
                page.policy_digest = policy_digest
            await self.keep(url, page, options, caller, ttl)
            return page

        # Never across identities, even with a shared cache: policy and logins shape the download itself.
        flight = digest(
            "read", caller.identity, caller.admin, str(url), url.credentials, options, ttl, policy_digest
        )
        try:
            page = await self._single_flight.join(flight, produce)
        except OutOfTime as error:
            # A flight shares out the time of the call that began it, which may have been in a greater hurry.
            if ends <= error.ends + _WORTH_RETRYING_SECONDS:
                raise
            page = await self._single_flight.join(flight, produce)
        self._reauthorize(page, options, caller)
        return page

    def _reauthorize(self, page: FetchedPage, options: ReadOptions, caller: Caller) -> None:
        """Policy may have changed since the page was got, or have been another caller's."""
        for hop in page.chain:
            self._gate.authorize(parse_url(hop), options, caller)
        if page.login:
            login = self._gate.login(parse_url(page.chain[0]), caller)
            if login is None or login.tag != page.login:
                raise Refused(
                    "credential", "The relay's credential for the page has just changed. Call again."
                )

    def _key(self, url: Url, options: ReadOptions) -> str:
        extract_options = self._parser.extract_options(options)
        return digest(self._scope, str(url), url.credentials, extract_options, options.wait_for_selector)
