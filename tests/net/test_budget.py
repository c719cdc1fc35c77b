import random

import pytest
import trio
import trio.testing

from relay.net.budget import Budget


@pytest.mark.parametrize("seed", range(10))
async def test_growing_downloads_all_finish_within_the_bound(autojump_clock, seed):
    chance, budget, peaks = random.Random(seed), Budget(200_000), []

    async def download(claim):
        with budget.hold() as hold:
            for _ in range(chance.randint(1, 20)):
                await hold.grow(claim // 20, at_least=0, at_most=claim)
                peaks.append(budget.held)
                await trio.sleep(chance.random())

    with trio.fail_after(10_000):
        async with trio.open_nursery() as nursery:
            for _ in range(60):
                nursery.start_soon(download, chance.choice([200, 10_000, 50_000, 200_000]))
    assert 50_000 < max(peaks) <= 200_000 * 9 // 8
    assert budget.held == 0


async def test_large_downloads_leave_room_for_small_ones(autojump_clock):
    budget = Budget(200_000)

    async def large():
        with budget.hold() as hold:
            for _ in range(100):
                await hold.grow(100, at_least=0, at_most=10_000)
            await trio.sleep_forever()

    async with trio.open_nursery() as nursery:
        for _ in range(50):
            nursery.start_soon(large)
        await trio.testing.wait_all_tasks_blocked()
        assert 170_000 <= budget.held <= 200_000
        with trio.fail_after(1), budget.hold() as hold:
            await hold.grow(300, at_least=0, at_most=10_000)
        nursery.cancel_scope.cancel()
