"""What stands between a call and a slow receiver."""

import math
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import trio

from relay.events import Emit
from relay.events.telemetry import EventsDropped

T = TypeVar("T")

FLUSH_SECONDS = 2
_REPORT_SECONDS = 60


class Outbox(Generic[T]):
    """A queue that holds items up to a total weight, and counts what it turns away or loses."""

    def __init__(self, name: str, capacity: int, weigh: Callable[[T], int], emit: Emit) -> None:
        self._name = name
        self._room = capacity
        self._weigh = weigh
        self._emit = emit
        self._items: deque[T] = deque()
        self._changed = trio.Event()
        self._closing = trio.Event()
        self._unreported = 0
        self._next_report = -math.inf

    def __len__(self) -> int:
        return len(self._items)

    @property
    def closing(self) -> bool:
        return self._closing.is_set()

    def put(self, item: T) -> None:
        if (weight := self._weigh(item)) > self._room:
            self.lost(1)
            return
        self._room -= weight
        self._items.append(item)
        self._changed.set()

    def take(self, most: int) -> list[T]:
        batch = [self._items.popleft() for _ in range(min(most, len(self._items)))]
        self._room += sum(map(self._weigh, batch))
        return batch

    def lost(self, count: int) -> None:
        self._unreported += count
        if trio.current_time() >= self._next_report:
            self._report()

    async def wait(self, at_least: int = 1) -> bool:
        """Wait for items, and say whether there are any. Once closing, there is no more waiting."""
        while len(self._items) < at_least and not self.closing:
            if self._changed.is_set():
                self._changed = trio.Event()
            await self._changed.wait()
        return bool(self._items)

    async def pause(self, seconds: float) -> None:
        """Sleep, unless or until the relay is closing."""
        with trio.move_on_after(seconds):
            await self._closing.wait()

    async def serve(self, *senders: Callable[[], Awaitable[None]]) -> None:
        """Run `senders`. Cancelling this gives them FLUSH_SECONDS to send what is left and return."""
        flush = trio.CancelScope(shield=True)

        async def send() -> None:
            with flush:
                async with trio.open_nursery() as nursery:
                    for sender in senders:
                        nursery.start_soon(sender)
            self._unreported += len(self._items)
            self._report()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(send)
            try:
                while True:
                    await trio.sleep(_REPORT_SECONDS)
                    self.lost(0)
            finally:
                flush.deadline = trio.current_time() + FLUSH_SECONDS
                self._closing.set()
                self._changed.set()

    def _report(self) -> None:
        if count := self._unreported:
            self._unreported = 0
            self._next_report = trio.current_time() + _REPORT_SECONDS
            self._emit(EventsDropped(self._name, count), None)
