import pytest
import trio
import trio.testing

from relay.store.single_flight import SingleFlight


async def test_work_lives_until_its_last_waiter_leaves(nursery):
    single_flight, log = SingleFlight(nursery), []

    async def work():
        log.append("started")
        try:
            await trio.sleep_forever()
        finally:
            log.append("ended")

    async def wait(scope):
        with scope:
            await single_flight.join("key", work)
        log.append("left")

    scopes = [trio.CancelScope(), trio.CancelScope()]
    for scope in scopes:
        nursery.start_soon(wait, scope)
    for scope in scopes:
        await trio.testing.wait_all_tasks_blocked()
        scope.cancel()
    await trio.testing.wait_all_tasks_blocked()
    assert log == ["started", "left", "ended", "left"]


async def test_a_failure_is_not_remembered(nursery):
    single_flight, outcomes = SingleFlight(nursery), [KeyError("first"), "second"]

    async def work():
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    with pytest.raises(KeyError):
        await single_flight.join("key", work)
    assert await single_flight.join("key", work) == "second"
