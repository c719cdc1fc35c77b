"""The one way to start a thread, because a host's limit on processes counts threads too.

At that limit Python raises a bare RuntimeError, which would end whichever service met it. Here, idle
workers are told to give way and the start is tried again. If that fails too, the caller gets NoThread.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import trio

from relay.errors import NoThread

T = TypeVar("T")
GiveWay = Callable[[], Awaitable[None]]

_TRIES = 4
_PAUSE_SECONDS = 0.05
"""Time for a busy thread to finish, so that trio can use it again."""

_GIVE_WAY = trio.lowlevel.RunVar[tuple[GiveWay, ...]]("who gives way", default=())


@contextmanager
def giving_way(end_idle_processes: GiveWay) -> Iterator[None]:
    _GIVE_WAY.set((*_GIVE_WAY.get(), end_idle_processes))
    try:
        yield
    finally:
        _GIVE_WAY.set(tuple(other for other in _GIVE_WAY.get() if other is not end_idle_processes))


async def in_thread(
    work: Callable[..., T],
    *arguments: object,
    abandon_on_cancel: bool = False,
    limiter: trio.CapacityLimiter | None = None,
) -> T:
    """As `trio.to_thread.run_sync`. Raises NoThread."""
    run = trio.to_thread.run_sync  # noqa: TID251
    return await needing_thread(
        lambda: run(partial(work, *arguments), abandon_on_cancel=abandon_on_cancel, limiter=limiter)
    )


async def needing_thread(step: Callable[[], Awaitable[T]]) -> T:
    """For a step of trio's own that begins by starting a thread, such as a DNS look-up. Raises NoThread."""
    for _ in range(_TRIES):
        try:
            return await step()
        except RuntimeError as error:
            if not at_process_limit(error):
                raise
        for give_way in _GIVE_WAY.get():
            await give_way()
        await trio.sleep(_PAUSE_SECONDS)
    raise NoThread


def at_process_limit(error: BaseException) -> bool:
    return isinstance(error, RuntimeError) and str(error) == "can't start new thread"
