"""One bound on the bytes of all downloads.

A download is charged only for bytes that have arrived, so announcing a huge body holds nothing. It may
take more only while all that it could still need is free. The last one to take can therefore always
finish, and once it has left, so can the one before it: this is the banker's algorithm, and cannot deadlock.

An eighth of the bound is a lane for small downloads, which large ones cannot fill.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import trio

_SMALL_AT_ONCE = 64


class _Lane:
    def __init__(self, size: int) -> None:
        self.size = size
        self.held = 0
        self._freed = trio.Event()

    async def take(self, amount: int, *, mine: int, claim: int) -> None:
        # A claim larger than the lane waits until it has the lane to itself.
        while self.held - mine + min(claim, self.size) > self.size:
            await self._freed.wait()
        self.held += amount

    def give_back(self, amount: int) -> None:
        if amount:
            self.held -= amount
            self._freed.set()
            self._freed = trio.Event()


class Hold:
    """One download's part of the budget."""

    def __init__(self, small: _Lane, large: _Lane) -> None:
        self._lane = small
        self._large = large
        self._small_claim = small.size // _SMALL_AT_ONCE
        self._held = 0

    async def grow(self, amount: int, *, at_least: int, at_most: int) -> None:
        """Wait for room for `amount` more bytes of a body whose size will be within these bounds."""
        total = self._held + amount
        if self._lane is self._large:
            await self._lane.take(amount, mine=self._held, claim=at_most)
        elif max(total, at_least) <= self._small_claim:
            await self._lane.take(amount, mine=self._held, claim=min(at_most, self._small_claim))
        else:
            await self._large.take(total, mine=0, claim=at_most)
            self.release()
            self._lane = self._large
        self._held = total

    def release(self) -> None:
        self._lane.give_back(self._held)
        self._held = 0


class Budget:
    def __init__(self, size: int) -> None:
        self._small = _Lane(size // 8)
        self._large = _Lane(size - size // 8)

    @property
    def held(self) -> int:
        return self._small.held + self._large.held

    @contextmanager
    def hold(self) -> Iterator[Hold]:
        hold = Hold(self._small, self._large)
        try:
            yield hold
        finally:
            hold.release()
