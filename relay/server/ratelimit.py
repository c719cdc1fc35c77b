"""Token buckets in a store, which replicas may share."""

import math
import time
from collections.abc import Callable

from relay.store import Store


class Buckets:
    def __init__(
        self, store: Store, name: str, rate: float, burst: int, clock: Callable[[], float] = time.time
    ) -> None:
        self._store = store
        self._name = name
        self._rate = rate
        self._burst = burst
        self._clock = clock

    async def take(self, key: str) -> int:
        """Take a token and return 0, or return the whole seconds until there is one."""
        if not self._rate:
            return 0
        wait = 0

        def change(stored: bytes | None) -> bytes:
            nonlocal wait
            now = self._clock()
            tokens, then = _decode(stored) or (self._burst, now)
            # A clock that is set back earns nothing and costs nothing.
            tokens = min(self._burst, tokens + max(0.0, now - then) * self._rate)
            wait = 0 if tokens >= 1 else math.ceil((1 - tokens) / self._rate)
            return b"%r %r" % (tokens if wait else tokens - 1, now)

        await self._store.update(f"rate:{self._name}:{key}", change, self._burst / self._rate + 1)
        return wait


def _decode(stored: bytes | None) -> tuple[float, float] | None:
    """Anything that is no bucket counts as none."""
    try:
        tokens, then = map(float, (stored or b"").split())
    except ValueError:
        return None
    return (tokens, then) if tokens >= 0 else None
