"""Waiting for what happens in other threads and processes, without a guess at how long it takes.

A test of a timeout takes the `mock_clock` fixture, which stops trio's clock, so that no real work can be too
slow. It then lets time pass only while the relay waits for something that will never come.
"""

import time
from contextlib import asynccontextmanager

import trio
import trio.testing

from tests.support.origin import Origin

GIVE_UP_SECONDS = 120
"""Real time. It ends a test that has failed by hanging, and no passing test comes near it."""

_POLL_SECONDS = 0.005


async def until(condition, seconds=GIVE_UP_SECONDS):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "waited in vain"
        if isinstance(trio.lowlevel.current_clock(), trio.testing.MockClock):
            await trio.to_thread.run_sync(time.sleep, _POLL_SECONDS)
        else:
            await trio.sleep(_POLL_SECONDS)


@asynccontextmanager
async def time_passes_while(clock, stuck):
    """Move `clock` from one deadline to the next whenever `stuck()` holds and no task can run."""

    async def move():
        end = time.monotonic() + GIVE_UP_SECONDS
        while time.monotonic() < end:
            await trio.to_thread.run_sync(time.sleep, _POLL_SECONDS)
            await trio.testing.wait_all_tasks_blocked()
            if stuck():
                clock.jump(min(3600, max(0, trio.lowlevel.current_statistics().seconds_to_next_deadline)))
        raise AssertionError("waited in vain")

    async with trio.open_nursery() as nursery:
        nursery.start_soon(move)
        yield
        nursery.cancel_scope.cancel()


def skipping_hangs(clock, once=lambda: True):
    """Time passes while a route is in `Exchange.hang`. `once` says that any other work is done."""
    return time_passes_while(clock, lambda: any(origin.hanging for origin in Origin.serving) and once())


def time_stands_still(clock):
    """No timeout can fire, but a test that hangs still ends."""
    return time_passes_while(clock, lambda: False)
