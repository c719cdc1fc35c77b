"""A limit on how many things run at once, shared between identities.

With a plain semaphore, one identity's hundred waiting calls all go before another's one. Here a free slot
goes to the identity that holds the fewest, and equals take turns.
"""

from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar, cast

import trio

from relay.threads import in_thread

T = TypeVar("T")


class Slots:
    def __init__(self, total: int, *, each: int | None = None) -> None:
        """`each` is the most that one identity may hold, for work that can keep a slot for long."""
        self._total = total
        self._each = each or total
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[trio.Event]] = {}

    @asynccontextmanager
    async def hold(self, identity: str) -> AsyncIterator[None]:
        await self.acquire(identity)
        try:
            yield
        finally:
            self.release(identity)

    async def in_thread(self, identity: str, work: Callable[[], T]) -> T:
        """A cancelled call returns at once, but its slot stays taken until the thread has ended."""
        limiter = cast(trio.CapacityLimiter, _ThreadLimiter(self, identity))
        return await in_thread(work, abandon_on_cancel=True, limiter=limiter)

    async def acquire(self, identity: str) -> None:
        granted = trio.Event()
        self._waiting.setdefault(identity, deque()).append(granted)
        self._grant()
        try:
            await granted.wait()
        except BaseException:
            if granted.is_set():
                self.release(identity)
            else:
                self._waiting[identity].remove(granted)
                if not self._waiting[identity]:
                    del self._waiting[identity]
            raise

    def release(self, identity: str) -> None:
        self._held[identity] -= 1
        if not self._held[identity]:
            del self._held[identity]
        self._grant()

    def _grant(self) -> None:
        while self._waiting and self._held.total() < self._total:
            identity = min(self._waiting, key=lambda name: self._held[name])
            if self._held[identity] >= self._each:
                return
            # Taking the queue out and putting it back sends this identity behind its equals.
            queue = self._waiting.pop(identity)
            queue.popleft().set()
            if queue:
                self._waiting[identity] = queue
            self._held[identity] += 1


class _ThreadLimiter:
    """The two methods that trio asks of a thread's `limiter`."""

    def __init__(self, slots: Slots, identity: str) -> None:
        self._slots = slots
        self._identity = identity

    async def acquire_on_behalf_of(self, borrower: object) -> None:
        await self._slots.acquire(self._identity)

    def release_on_behalf_of(self, borrower: object) -> None:
        self._slots.release(self._identity)
