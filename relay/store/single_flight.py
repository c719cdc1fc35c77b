"""Identical work in flight, done once."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import trio

T = TypeVar("T")


@dataclass
class _Flight:
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    landed: trio.Event = field(default_factory=trio.Event)
    waiters: int = 0
    value: Any = None
    error: Exception | None = None


class SingleFlight:
    """Work belongs to no one call, so it runs in the root nursery until its last waiter leaves."""

    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._flights: dict[str, _Flight] = {}

    async def join(self, key: str, work: Callable[[], Awaitable[T]]) -> T:
        flight = self._flights.get(key)
        if flight is None:
            flight = self._flights[key] = _Flight()
            self._nursery.start_soon(self._fly, key, flight, work, name="shared flight")
        flight.waiters += 1
        try:
            await flight.landed.wait()
        finally:
            flight.waiters -= 1
            if not flight.waiters and not flight.landed.is_set():
                self._forget(key, flight)
                flight.scope.cancel()
                # Its connection and worker are released before the call that needed them is over.
                with trio.CancelScope(shield=True):
                    await flight.landed.wait()
        if flight.error:
            raise flight.error
        value: T = flight.value
        return value

    async def _fly(self, key: str, flight: _Flight, work: Callable[[], Awaitable[object]]) -> None:
        try:
            with flight.scope:
                flight.value = await work()
        except Exception as error:
            flight.error = error
        finally:
            self._forget(key, flight)
            flight.landed.set()

    def _forget(self, key: str, flight: _Flight) -> None:
        if self._flights.get(key) is flight:
            del self._flights[key]
