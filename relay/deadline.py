"""A call's time, divided among the steps that need it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import trio


class Deadline:
    """The moment by which a call must answer. Bringing it forward reaches every open share."""

    def __init__(self, at: float = math.inf) -> None:
        self._at = at
        self._shares: dict[trio.CancelScope, float] = {}

    @property
    def remaining(self) -> float:
        return max(0.0, self._at - trio.current_time())

    @contextmanager
    def share(self, fraction: float = 1.0, *, at_most: float = math.inf) -> Iterator[trio.CancelScope]:
        """Run a block for a fraction of the time left, then move on; see `cancelled_caught`."""
        seconds = min(self.remaining * fraction, at_most)
        with trio.move_on_after(seconds) as scope:
            self._shares[scope] = fraction
            try:
                yield scope
            finally:
                del self._shares[scope]

    def shorten(self, seconds: float) -> None:
        """End at most `seconds` from now. Shares keep their proportions, so long calls still wrap up."""
        now = trio.current_time()
        self._at = min(self._at, now + seconds)
        for scope, fraction in self._shares.items():
            scope.deadline = min(scope.deadline, now + seconds * fraction)
