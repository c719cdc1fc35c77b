"""Keeps all crawls together polite to each host."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from relay.errors import HttpStatusError, Unavailable
from relay.net.slots import Slots

_MAX_BACKOFF_SECONDS = 30


class TooSlow(Unavailable):
    def __init__(self) -> None:
        super().__init__("crawl_delay", "The site asks for longer pauses than there is time for.")


@dataclass
class _Host:
    slots: Slots
    turn: trio.Lock
    users: int = 0
    last: float = -math.inf
    backoff: float = 0
    rests_until: float = 0


class Pacer:
    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._hosts: dict[str, _Host] = {}

    @asynccontextmanager
    async def request(self, name: str, delay: float, identity: str) -> AsyncIterator[None]:
        """Wait for a slot and until `delay` after the last request. A 429 or 503 widens the gap."""
        now = trio.current_time()
        self._hosts = {key: host for key, host in self._hosts.items() if host.users or host.rests_until > now}
        host = self._hosts.setdefault(name, _Host(Slots(self._concurrency), trio.Lock()))
        host.users += 1
        try:
            async with host.slots.hold(identity):
                async with host.turn:
                    due = host.last + max(delay, host.backoff)
                    if due >= trio.current_effective_deadline():
                        raise TooSlow
                    await trio.sleep_until(due)
                    host.last = trio.current_time()
                yield
            host.backoff /= 2
        except HttpStatusError as error:
            if error.status in (429, 503):
                host.backoff = min(_MAX_BACKOFF_SECONDS, max(1, 2 * host.backoff))
            raise
        finally:
            host.users -= 1
            host.rests_until = host.last + min(3600, max(delay, host.backoff))
