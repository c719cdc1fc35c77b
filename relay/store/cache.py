"""The cache of searches and pages."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec

from relay import __version__
from relay.caller import Caller
from relay.events import Emit
from relay.events.reading import CacheLookup
from relay.settings import Settings
from relay.store import Store
from relay.store.flights import Flights
from relay.store.keys import digest

T = TypeVar("T")


class Cache:
    """An entry belongs to one identity and to the settings that decided what could be seen.

    Differently configured relays may share a store, and must not serve each other's entries.
    """

    def __init__(self, settings: Settings, store: Store, flights: Flights, emit: Emit) -> None:
        self._store = store
        self._flights = flights
        self._emit = emit
        self._shared = settings.cache.shared
        self._scope = digest(
            __version__,
            *(group.fingerprint() for group in (settings.searxng, settings.egress, settings.fetch)),
        )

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
        slot = self._prefix(namespace, caller) + digest(self._scope, key)
        if not refresh and (stored := await self._store.get(slot)) is not None:
            self._emit(CacheLookup(namespace, "hit"), caller)
            return msgspec.msgpack.decode(stored, type=kind), True
        self._emit(CacheLookup(namespace, "refresh" if refresh else "miss"), caller)

        async def fill() -> T:
            value, ttl = await produce()
            if ttl > 0:
                await self._store.put(slot, msgspec.msgpack.encode(value), ttl)
            elif refresh:
                await self._store.delete(slot)
            return value

        return await self._flights.join(f"{slot}:{refresh}", fill), False

    def _prefix(self, namespace: str, caller: Caller) -> str:
        return f"cache:{'shared' if self._shared else digest(caller.identity)}:{namespace}:"
