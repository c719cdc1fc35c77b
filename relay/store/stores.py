"""Every store that the relay needs, on whichever backend the settings name."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from relay.events import Emit
from relay.events.calls import LedgerEvicted
from relay.settings import Settings
from relay.store import Store
from relay.store.domains import DomainRecords
from relay.store.memory import MemoryStore


class Stores:
    def __init__(self, settings: Settings, emit: Emit) -> None:
        self.cache: Store = MemoryStore(
            max_entries=settings.cache.max_entries, max_bytes=settings.cache.max_bytes
        )
        self.books: Store = MemoryStore(
            max_entries=1000, max_bytes=32_000_000, on_evict=lambda: emit(LedgerEvicted(), None)
        )
        self.texts: Store = MemoryStore(max_entries=50_000, max_bytes=64_000_000)
        self.seen: Store = MemoryStore(max_entries=1000, max_bytes=16_000_000)
        self.limits: Store = MemoryStore(max_entries=10_000, max_bytes=4_000_000)
        self.domains = DomainRecords(MemoryStore(max_entries=20_000, max_bytes=32_000_000))

    def health(self) -> str:
        return "up"


@asynccontextmanager
async def open_stores(settings: Settings, emit: Emit) -> AsyncIterator[Stores]:
    stores = Stores(settings, emit)
    async with trio.open_nursery() as services:
        services.start_soon(stores.domains.serve, name="domain records")
        yield stores
        services.cancel_scope.cancel()
