import math
import random
from functools import partial

import pytest
import trio
import trio.testing

from relay.net.budget import Budget

MB = 1_000_000


@pytest.mark.parametrize("seed", range(10))
async def test_growing_downloads_all_finish_within_the_bound(autojump_clock, seed):
    chance, budget, peaks = random.Random(seed), Budget(200_000), []

    async def download(identity, claim):
        with budget.hold(identity) as hold:
            for _ in range(chance.randint(1, 20)):
                await hold.grow(claim // 20, at_least=0, at_most=claim)
                peaks.append(budget.held)
                await trio.sleep(chance.random())

    with trio.fail_after(10_000):
        async with trio.open_nursery() as nursery:
            for _ in range(60):
                nursery.start_soon(
                    download, chance.choice("abcd"), chance.choice([200, 5_000, 10_000, 50_000, 200_000])
                )
    assert 50_000 < max(peaks) <= 200_000 * 5 // 4
    assert budget.held == 0


async def test_large_downloads_leave_room_for_small_ones(autojump_clock):
    budget = Budget(200_000)

    async def large():
        with budget.hold("ann") as hold:
            for _ in range(100):
                await hold.grow(100, at_least=0, at_most=10_000)
            await trio.sleep_forever()

    async with trio.open_nursery() as nursery:
        for _ in range(30):
            nursery.start_soon(large)
        await trio.testing.wait_all_tasks_blocked()
        assert 80_000 <= budget.held <= 200_000
        with trio.fail_after(1), budget.hold("ann") as hold:
            await hold.grow(300, at_least=0, at_most=10_000)
        nursery.cancel_scope.cancel()


async def download(budget, identity, size, *, announced=True, done=None):
    """Takes a body in pieces. Without `done` it then keeps it, as one whose last bytes are slow does."""
    bounds = {"at_least": size, "at_most": size} if announced else {"at_least": 0, "at_most": 50 * MB}
    with budget.hold(identity) as hold:
        for _ in range(200):
            await hold.grow(size // 200, **bounds)
        await trio.sleep(math.inf if done is None else 1)
        done.append(identity)


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize(
    ("others", "theirs", "mine"),
    [
        ("aaaa", 43_700_000, 2 * MB),
        ("abcd", 43_700_000, 2 * MB),
        ("a" * 100, 43_700_000, 2 * MB),
        ("a" * 100, 43_700_000, 50 * MB),
        ("a" * 100, 7 * MB, 50 * MB),
        ("a" * 200, 2 * MB, 2 * MB),
        ("a" * 200, 300_000, 2000),
    ],
    ids=lambda value: f"{len(set(value))}x{len(value)}" if isinstance(value, str) else None,
)
async def test_slow_downloads_do_not_hold_up_another_identity(
    autojump_clock, nursery, others, theirs, mine, announced
):
    budget, done = Budget(200 * MB), []
    for identity in others:
        nursery.start_soon(partial(download, budget, identity, theirs, announced=announced))
    await trio.testing.wait_all_tasks_blocked()
    with trio.move_on_after(10):
        await download(budget, "zoe", mine, announced=announced, done=done)
    assert done == ["zoe"]


async def test_identities_take_turns_in_a_full_lane(autojump_clock):
    budget, done = Budget(200 * MB), []
    async with trio.open_nursery() as nursery:
        for identity in "aaaaaabbb":
            nursery.start_soon(partial(download, budget, identity, 140 * MB, done=done))
            await trio.testing.wait_all_tasks_blocked()
    assert "".join(done) == "abababaaa"


async def test_one_that_gives_up_waiting_gives_up_its_turn(autojump_clock, nursery):
    budget, done = Budget(200 * MB), []
    nursery.start_soon(download, budget, "ann", 20 * MB)
    await trio.testing.wait_all_tasks_blocked()

    async def too_large_to_fit():
        with trio.move_on_after(5):
            await download(budget, "bob", 140 * MB)

    nursery.start_soon(too_large_to_fit)
    await trio.testing.wait_all_tasks_blocked()
    with trio.move_on_after(10):
        await download(budget, "ann", 20 * MB, done=done)
    assert (done, trio.current_time()) == (["ann"], 6)
