"""A store in this process's memory."""

import time
from collections import OrderedDict
from collections.abc import Callable


class MemoryStore:
    """Bounded in entries and in bytes; the least recently used go first.

    No method yields to the scheduler, which is what makes `update` atomic.
    """

    def __init__(
        self,
        *,
        max_entries: int,
        max_bytes: int,
        on_evict: Callable[[], None] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._entries: OrderedDict[str, tuple[bytes, float]] = OrderedDict()
        self._max_entries = max_entries
        self._max_bytes = max_bytes
        self._bytes = 0
        self._on_evict = on_evict
        self._clock = clock

    async def get(self, key: str) -> bytes | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        if entry[1] <= self._clock():
            self._drop(key)
            return None
        self._entries.move_to_end(key)
        return entry[0]

    async def put(self, key: str, value: bytes, ttl: float) -> None:
        if key in self._entries:
            self._drop(key)
        size = len(key) + len(value)
        if ttl <= 0 or size > self._max_bytes:
            return
        now = self._clock()
        self._entries[key] = (value, now + ttl)
        self._bytes += size
        while self._entries:
            oldest = next(iter(self._entries))
            live = self._entries[oldest][1] > now
            if live and len(self._entries) <= self._max_entries and self._bytes <= self._max_bytes:
                break
            self._drop(oldest)
            if live and self._on_evict:
                self._on_evict()

    async def touch(self, key: str, ttl: float) -> bool:
        value = await self.get(key)
        if value is not None:
            self._entries[key] = (value, self._clock() + ttl)
        return value is not None

    async def update(self, key: str, change: Callable[[bytes | None], bytes], ttl: float) -> bytes:
        value = change(await self.get(key))
        await self.put(key, value, ttl)
        return value

    async def delete(self, prefix: str) -> int:
        doomed = [key for key in self._entries if key.startswith(prefix)]
        for key in doomed:
            self._drop(key)
        return len(doomed)

    def _drop(self, key: str) -> None:
        value, _ = self._entries.pop(key)
        self._bytes -= len(key) + len(value)
