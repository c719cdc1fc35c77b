"""Token buckets in a store, which replicas may share.

A bucket is a count of tokens and the time up to which they have been earned. A caller that will wait takes
a token that is still to be earned, so the count goes below zero and later callers queue behind it.

Replicas read one clock, the store's, but each is a little off. So a bucket's time does not go back with
them: otherwise the gap between two replicas would be earned again whenever a caller changed over.
"""

import math
from collections.abc import Callable

from relay.store import Store

_MAX_SKEW_SECONDS = 5
"""A clock further than this behind a bucket was set back, and the bucket follows it."""


class Buckets:
    def __init__(
        self,
        store: Store,
        name: str,
        rate: float,
        burst: int,
        clock: Callable[[], float],
        max_wait: float = 0,
    ) -> None:
        self._store = store
        self._name = name
        self._rate = rate
        self._burst = burst
        self._clock = clock
        self._max_wait = max_wait

    async def take(self, key: str) -> float:
        """The seconds until the caller's turn. A token is taken unless that is more than `max_wait`."""
        if not self._rate:
            return 0
        wait = 0.0

        def change(stored: bytes | None) -> bytes:
            nonlocal wait
            now = self._clock()
            tokens, then = _decode(stored) or (self._burst, now)
            if now < then <= now + _MAX_SKEW_SECONDS:
                now = then
            tokens = min(self._burst, tokens + max(0.0, now - then) * self._rate)
            wait = max(0.0, (1 - tokens) / self._rate)
            return b"%r %r" % (tokens if wait > self._max_wait else tokens - 1, now)

        until_full = self._max_wait + self._burst / self._rate
        await self._store.update(f"rate:{self._name}:{key}", change, until_full + 1)
        return wait


def _decode(stored: bytes | None) -> tuple[float, float] | None:
    """Anything that is no bucket counts as none."""
    try:
        tokens, then = map(float, (stored or b"").split())
    except ValueError:
        return None
    return (tokens, then) if math.isfinite(tokens + then) else None
