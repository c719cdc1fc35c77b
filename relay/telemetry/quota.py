"""How many refusals are written down one by one. Past that they are only counted."""

import math
from collections import Counter
from collections.abc import Callable

WINDOW_SECONDS = 600
EACH = 100
IN_ALL = 500


class RefusalQuota:
    """Being refused costs a caller nothing, so no rate limit stands between a flood and the disk."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._ends = -math.inf
        self._used: Counter[str] = Counter()

    def allows(self, identity: str) -> bool:
        if (now := self._clock()) >= self._ends:
            self._ends = now + WINDOW_SECONDS
            self._used.clear()
        if self._used[identity] >= EACH or self._used.total() >= IN_ALL:
            return False
        self._used[identity] += 1
        return True
