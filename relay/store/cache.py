"""The cache of searches and pages."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal, TypeVar

import msgspec

from relay import __version__
from relay.caller import Caller
from relay.events import Emit
from relay.events.reading import CacheLookup
from relay.settings import Settings
from relay.store import Store
from relay.store.keys import digest
from relay.store.single_flight import SingleFlight

T = TypeVar("T")

_FORMAT = 2
"""Raise it when what is cached gains a field that an older entry cannot do without."""
_TARGETS = {"search": "search", "crawl": "crawl"}
"""What `clear` counts a namespace as. Any other is about pages."""


def seconds_since(fetched_at: float) -> int:
    """Never negative, although the replica that fetched it may have a clock ahead of ours."""
    return max(0, int(time.time() - fetched_at))


class Cache:
    """An entry belongs to one identity and to the settings that decided what could be seen.

    Differently configured relays may share a store, and must not serve each other's entries.
    """

    def __init__(self, settings: Settings, store: Store, single_flight: SingleFlight, emit: Emit) -> None:
        self._store = store
        self._single_flight = single_flight
        self._emit = emit
        self.shared = settings.cache.shared
        deciding = (settings.searxng, settings.egress, settings.fetch, settings.sources, settings.fast_paths)
        self._scope = digest(__version__, _FORMAT, *(group.fingerprint() for group in deciding))

    async def fetch(
        self,
        namespace: str,
        key: str,
        caller: Caller,
        produce: Callable[[], Awaitable[tuple[T, float]]],
        kind: type[T],
        *,
        refresh: bool = False,
    ) -> tuple[T, bool]:
        """Return a value and whether it was cached. `produce` gives a value and its lifetime in seconds."""
        if not refresh and (stored := await self.get(namespace, key, caller, kind)) is not None:
            self._emit(CacheLookup(namespace, "hit"), caller)
            return stored, True
        self._emit(CacheLookup(namespace, "refresh" if refresh else "miss"), caller)

        async def fill() -> T:
            value, ttl = await produce()
            if ttl > 0 or refresh:
                await self.put(namespace, key, caller, value, ttl)
            return value

        return await self._single_flight.join(f"{self._slot(namespace, key, caller)}:{refresh}", fill), False

    async def get(self, namespace: str, key: str, caller: Caller, kind: type[T]) -> T | None:
        stored = await self._store.get(self._slot(namespace, key, caller))
        # Anything else that a shared store may hold there is a miss.
        with suppress(ValueError, RecursionError):
            return None if stored is None else msgspec.msgpack.decode(stored, type=kind)
        return None

    async def put(self, namespace: str, key: str, caller: Caller, value: object, ttl: float) -> None:
        """With no lifetime, drop what was there."""
        encoded = msgspec.msgpack.encode(value) if ttl > 0 else b""
        await self._store.put(self._slot(namespace, key, caller), encoded, ttl)

    async def clear(self, target: Literal["search", "fetch", "crawl", "all"], caller: Caller) -> int:
        """Drop the entries that `caller` would be served, and count them."""
        return await self._store.delete(self._root(caller) + ("" if target == "all" else f"{target}:"))

    def _slot(self, namespace: str, key: str, caller: Caller) -> str:
        target = _TARGETS.get(namespace, "fetch")
        return f"{self._root(caller)}{target}:{namespace}:{digest(self._scope, key)}"

    def _root(self, caller: Caller) -> str:
        return f"cache:{'shared' if self.shared else digest(caller.identity)}:"
