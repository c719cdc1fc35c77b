import hashlib
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import trio
from msgspec import msgpack

from relay.caller import Caller
from relay.deadline import Deadline
from relay.errors import BadArgument, RelayError, Unreadable
from relay.events.reading import WorkerLost
from relay.events.sandbox import JobFailed, ParentLost
from relay.sandbox.limits import MIB
from relay.sandbox.pool import JobInterrupted, ParserFailed
from relay.sandbox.wire import MAX_MESSAGE, MessageKind
from tests.sandbox.probes import Digest
from tests.sandbox.rig import background, probe, running, state
from tests.support.waiting import time_passes_while, until


async def failure(call):
    with pytest.raises(RelayError) as caught:
        await call
    return caught.value


async def test_bodies_and_replies_of_any_size_arrive_whole():
    async with running() as pool:
        for size in (1, 65_526, 65_527, 65_528, 300_000, 9_000_000):
            first = random.Random(size).randbytes(size)
            expected = hashlib.sha256(first + b"|tail").hexdigest()
            assert await pool.run(Digest(first=first, second=b"tail"), Caller()) == expected
            assert await probe(pool, "text", size) == "x" * size


@pytest.mark.parametrize("kind", [Unreadable, BadArgument])
async def test_a_handlers_error_reaches_the_caller_and_keeps_the_worker(kind, events):
    async with running(events) as pool:
        worker = await probe(pool, "pid")
        error = await failure(probe(pool, "fail", kind.__name__, "locked", "é" * 5000))
        assert (type(error), error.code, error.message) == (kind, "locked", "é" * MAX_MESSAGE)
        assert await probe(pool, "pid") == worker
    assert not events


async def test_any_other_exception_is_logged_and_not_told(events):
    async with running(events) as pool:
        for call in [("bug", "private"), ("fail", "Refused", "policy", "private")]:
            error = await failure(probe(pool, *call))
            assert (type(error), error.code) == (ParserFailed, "parser_failed")
            assert "private" not in error.message + repr(events)
    assert [event.error for event in events.of(JobFailed)] == ["KeyError", "Refused"]
    assert events.of(JobFailed)[1].place.startswith("tests.sandbox.probes.fail:")


def forged_failure(kind="Unreadable", code="a", message="b"):
    return "forge", int(MessageKind.FAILURE), msgpack.encode({"kind": kind, "code": code, "message": message})


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (("segfault",), "crashed"),
        (("abort",), "crashed"),
        (("hoard_and_sleep", 2000 * MIB), "memory"),
        (("spin",), "cpu"),
        (("forge", int(MessageKind.RESULT), b"", 2**31), "large_reply"),
        (("forge", int(MessageKind.RESULT), b"\xc1"), "bad_reply"),
        (("forge", int(MessageKind.RESULT), b"\xa1\xff"), "bad_reply"),
        (("forge", int(MessageKind.RESULT), b"\x91" * 200_000), "bad_reply"),
        (("forge", int(MessageKind.RESULT), b"\x01\x01", 1), "bad_reply"),
        (("forge", int(MessageKind.GREETING), b"\x01"), "bad_reply"),
        (forged_failure(kind="Refused"), "bad_reply"),
        (forged_failure(code="a\n"), "bad_reply"),
        (forged_failure(message="x" * 2000), "bad_reply"),
    ],
)
async def test_a_lost_worker_costs_one_call(call, reason, events):
    async with running(events, cpu_seconds=0, retire_cpu_seconds=1) as pool:
        worker = await probe(pool, "pid")
        error = await failure(probe(pool, *call))
        assert (type(error), error.code) == (ParserFailed, f"worker_{reason}")
        assert events.of(WorkerLost) == [WorkerLost(reason=reason)]
        assert await probe(pool, "pid") != worker
        await until(lambda: not state(worker))


async def test_a_result_of_the_wrong_type_is_refused():
    async with running() as pool:
        assert (await failure(pool.run(Digest(first=b""), Caller()))).code == "worker_bad_reply"


async def test_a_lone_surrogate_is_a_bad_argument():
    async with running() as pool:
        assert type(await failure(probe(pool, "bug", "\ud800"))) is BadArgument


async def test_the_deadline_kills_a_hung_worker(events, mock_clock):
    async with running(events) as pool:
        worker = await probe(pool, "pid")
        deadline = Deadline(trio.current_time() + 0.1)
        async with time_passes_while(mock_clock, lambda: pool.busy):
            with deadline.share() as scope:
                await probe(pool, "sleep", deadline=deadline)
        assert (scope.cancelled_caught, pool.busy) == (True, 0)
        await until(lambda: not state(worker))
    assert events.of(WorkerLost) == [WorkerLost(reason="timeout")]


async def test_a_hung_job_that_nobody_cancels_still_ends():
    async with running(wall_seconds=0.5) as pool:
        error = await failure(probe(pool, "sleep"))
        assert (type(error), error.code, pool.busy) == (JobInterrupted, "timeout", 0)
        await until(lambda: not pool.pids)


async def test_a_shared_job_outlives_the_deadline_of_the_call_that_began_it():
    async with running() as pool:
        assert await probe(pool, "text", 1, deadline=Deadline(trio.current_time())) == "x"


async def test_cancellation_kills_the_worker_and_blames_nobody(events):
    async with running(events) as pool:
        worker = await probe(pool, "pid")
        async with background() as start:
            start(probe, pool, "spin")
            await until(lambda: pool.busy)
        assert pool.busy == 0
        await until(lambda: not state(worker) and not pool.pids)
    assert not events


async def test_a_worker_that_died_while_idle_costs_nothing():
    async with running() as pool:
        worker = await probe(pool, "pid")
        os.kill(worker, signal.SIGKILL)
        await until(lambda: not pool.pids)
        assert await probe(pool, "pid") != worker


@pytest.mark.parametrize("handlers", ["tests.sandbox.probes", "tests.sandbox.bare_host"])
async def test_a_dead_parent_takes_its_workers_and_is_replaced(handlers, events):
    async with running(events, handlers=handlers) as pool, trio.open_nursery() as nursery:

        async def interrupted():
            assert (await failure(probe(pool, "spin"))).code == "worker_lost"

        worker = await probe(pool, "pid")
        nursery.start_soon(interrupted)
        await until(lambda: pool.busy)
        os.kill(pool.parent_pid, signal.SIGKILL)
        assert await probe(pool, "pid", identity="bob") != worker
        await until(lambda: state(worker) in ("", "Z"))
    assert len(events.of(ParentLost)) == 1


async def test_a_parent_that_cannot_start_says_why_in_the_log(events):
    async with running(events, handlers="tests.sandbox.absent") as pool:
        assert (await failure(probe(pool, "pid"))).code == "no_worker"
    assert "No module named 'tests.sandbox.absent'" in events.of(ParentLost)[0].detail


async def test_stopping_reaps_everything():
    async with running() as pool:
        await probe(pool, "pid")
        pids = pool.parent_pid, *pool.pids
    assert [state(pid) for pid in pids] == ["", ""]
    assert (await failure(probe(pool, "pid"))).code == "draining"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
async def test_signals_to_the_relays_group(number):
    with subprocess.Popen(
        [sys.executable, "-m", "tests.sandbox.rig"],
        cwd=Path(__file__).parents[2],
        stdout=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as relay:
        pids = [int(word) for word in relay.stdout.readline().split()]
        os.killpg(relay.pid, number)
        drained = relay.stdout.read()
    assert len(pids) == 3
    assert drained == ("" if number == signal.SIGKILL else "True 1\n")
    await until(lambda: all(state(pid) in ("", "Z") for pid in pids))
