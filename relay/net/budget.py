"""One bound on the bytes of all downloads, shared so that nobody's downloads hold up somebody else's.

A download is charged only for bytes that have arrived, so announcing a huge body holds nothing. It may
take more only while all that it could still need is free. The last one to take can therefore always
finish, and once it has left, so can the one before it: this is the banker's algorithm, and cannot deadlock.

Three rules keep it fair:

1. Small, medium and large downloads each have a lane, so large ones never fill the room of smaller ones.
   A body of unknown size starts in the small lane and moves up as it grows.
2. An identity must leave as much of a lane free as its other downloads hold there. The more it has, the
   sooner it waits, and there is room left for an identity that has nothing.
3. When a lane is full all the same, identities take turns to start in it, however many downloads each has
   waiting.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import trio


@dataclass
class _Account:
    """One identity's use of one lane."""

    held: int = 0
    waiting: int = 0
    last_start: int = 0
    """Counts up with each download that starts in the lane; 0 if none of this identity's has."""


class _Lane:
    def __init__(self, size: int, at_once: int) -> None:
        self.size = size
        self.largest = size // at_once
        self.held = 0
        self._accounts: dict[str, _Account] = {}
        self._starts = itertools.count(1)
        self._changed = trio.Event()

    async def take(self, identity: str, amount: int, *, mine: int, claim: int) -> None:
        """`mine` is what this download holds here already, and `claim` the most that it will."""
        account = self._accounts.setdefault(identity, _Account())
        account.waiting += 1
        try:
            while not (self._fits(account, mine, claim) and (mine or self._has_turn(account))):
                await self._changed.wait()
            self.held += amount
            account.held += amount
            if not mine:
                account.last_start = next(self._starts)
        finally:
            account.waiting -= 1
            # Whether it started or gave up, the turn may now be another identity's.
            if not mine:
                self._settle(identity)

    def give_back(self, identity: str, amount: int) -> None:
        if amount:
            self.held -= amount
            self._accounts[identity].held -= amount
            self._settle(identity)

    def _fits(self, account: _Account, mine: int, claim: int) -> bool:
        # A claim larger than the lane waits until it has the lane to itself.
        left_free = self.size - (self.held - mine) - min(claim, self.size)
        return left_free >= account.held - mine

    def _has_turn(self, account: _Account) -> bool:
        return not any(
            other.waiting and not other.held and other.last_start < account.last_start
            for other in self._accounts.values()
        )

    def _settle(self, identity: str) -> None:
        account = self._accounts[identity]
        if not (account.held or account.waiting):
            del self._accounts[identity]
        self._changed.set()
        self._changed = trio.Event()


class Hold:
    """One download's part of the budget."""

    def __init__(self, lanes: Sequence[_Lane], identity: str) -> None:
        self._lanes = lanes
        self._identity = identity
        self._lane = lanes[0]
        self._held = 0

    async def grow(self, amount: int, *, at_least: int, at_most: int) -> None:
        """Wait for room for `amount` more bytes of a body whose size will be within these bounds."""
        total = self._held + amount
        lane = next((lane for lane in self._lanes if max(total, at_least) <= lane.largest), self._lanes[-1])
        claim = min(at_most, lane.largest)
        if lane is self._lane:
            await lane.take(self._identity, amount, mine=self._held, claim=claim)
        else:
            await lane.take(self._identity, total, mine=0, claim=claim)
            self.release()
            self._lane = lane
        self._held = total

    def release(self) -> None:
        self._lane.give_back(self._identity, self._held)
        self._held = 0


class Budget:
    def __init__(self, size: int) -> None:
        # By default: 20 MB for bodies up to 312 KB, 30 MB for those up to 6 MB, and 150 MB for the rest,
        # which is what the largest Office file needs.
        self._lanes = (_Lane(size // 10, 64), _Lane(size * 3 // 20, 5), _Lane(size * 3 // 4, 1))

    @property
    def held(self) -> int:
        return sum(lane.held for lane in self._lanes)

    @contextmanager
    def hold(self, identity: str) -> Iterator[Hold]:
        hold = Hold(self._lanes, identity)
        try:
            yield hold
        finally:
            hold.release()
