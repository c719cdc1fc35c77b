"""A store in this process's memory."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

from relay.store import Change

MAX_LOST = 10_000


@dataclass
class _Share:
    keys: OrderedDict[str, None] = field(default_factory=OrderedDict)
    """Least recently used first."""
    size: int = 0


class MemoryStore:
    """Bounded in entries and in bytes. The `owner` that holds the most gives up its least recently used.

    No method yields to the scheduler, which is what makes `update` atomic.
    """

    def __init__(
        self,
        *,
        max_entries: int,
        max_bytes: int,
        owner: Callable[[str], str] = lambda key: "",
        on_evict: Callable[[], None] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._entries: OrderedDict[str, tuple[bytes, float]] = OrderedDict()
        self._shares: dict[str, _Share] = {}
        self._lost: OrderedDict[str, float] = OrderedDict()
        self._max_entries = max_entries
        self._max_bytes = max_bytes
        self._bytes = 0
        self._owner = owner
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
        self._shares[self._owner(key)].keys.move_to_end(key)
        return entry[0]

    async def put(self, key: str, value: bytes, ttl: float) -> None:
        if key in self._entries:
            self._drop(key)
        size = len(key) + len(value)
        if ttl <= 0 or size > self._max_bytes:
            return
        self._entries[key] = (value, self._clock() + ttl)
        share = self._shares.setdefault(self._owner(key), _Share())
        share.keys[key] = None
        share.size += size
        self._bytes += size
        self._make_room()

    async def touch(self, key: str, ttl: float) -> bool:
        value = await self.get(key)
        if value is not None:
            self._entries[key] = (value, self._clock() + ttl)
        return value is not None

    async def update(self, key: str, change: Change, ttl: float) -> bytes:
        value = change(await self.get(key))
        await self.put(key, value, ttl)
        return value

    async def delete(self, prefix: str) -> int:
        live = len(await self.values(prefix))
        for key in [key for key in self._entries if key.startswith(prefix)]:
            self._drop(key)
        return live

    async def values(self, prefix: str) -> list[bytes]:
        now = self._clock()
        return [value for key, (value, end) in self._entries.items() if key.startswith(prefix) and end > now]

    async def gap(self, key: str) -> float:
        return math.inf if self._lost.get(key, -math.inf) > self._clock() else 0

    def mark_lost(self, key: str) -> None:
        """Report a gap for as long as the entry, if there is one, was meant to live."""
        if key in self._entries:
            self._lost[key] = self._entries[key][1]
            if len(self._lost) > MAX_LOST:
                self._lost.popitem(last=False)

    def _make_room(self) -> None:
        now = self._clock()
        while self._entries:
            key = next(iter(self._entries))
            if self._entries[key][1] > now:
                if len(self._entries) > self._max_entries:
                    fullest = max(self._shares.values(), key=lambda share: len(share.keys))
                elif self._bytes > self._max_bytes:
                    fullest = max(self._shares.values(), key=lambda share: share.size)
                else:
                    return
                key = next(iter(fullest.keys))
                if self._on_evict and self._entries[key][1] > now:
                    self.mark_lost(key)
                    self._on_evict()
            self._drop(key)

    def _drop(self, key: str) -> None:
        size = len(key) + len(self._entries.pop(key)[0])
        share = self._shares[owner := self._owner(key)]
        del share.keys[key]
        share.size -= size
        self._bytes -= size
        if not share.keys:
            del self._shares[owner]
