"""What one identity keeps busy leaves room for another."""

import socket
import threading
from functools import partial

import pytest
import trio
import trio.testing

from relay.caller import Caller
from relay.net.dialing import LOOKUPS_EACH
from relay.net.guarded import GuardedClient
from relay.net.slots import Slots
from relay.policy.urls import parse_url
from relay.research.pacing import Pacer
from relay.settings import load
from tests.net.conftest import PUBLIC
from tests.support.app import running
from tests.support.waiting import time_stands_still, until

ANN, BOB = Caller(identity="ann"), Caller(identity="bob")


async def test_slow_downloads_do_not_hold_up_another_identitys_read(origin, mock_clock):
    def all_but_the_end(exchange):
        exchange.send(b"%PDF-1.7\n" + bytes(436_000), "application/pdf", headers={"Content-Length": 437_000})
        exchange.hang()

    # The default limits, a hundred times smaller.
    limits = {f"MAX_{kind}_BYTES": 500_000 for kind in ("BODY", "PDF", "OFFICE", "IMAGE")}
    async with (
        time_stands_still(mock_clock),
        running(origin, MAX_INFLIGHT_BYTES=2_000_000, **limits) as relay,
        trio.open_nursery() as nursery,
    ):
        for number in range(4):
            nursery.start_soon(relay.read, origin.route(f"/{number}.pdf", all_but_the_end), ANN)
        await until(lambda: len(origin.hanging) == 4)
        await trio.testing.wait_all_tasks_blocked()
        for size in (20_000, 400_000):
            url = origin.page(f"/{size}", "High water. " * (size // 12), "text/plain")
            assert "High water." in (await relay.read(url, BOB)).content
        assert len(origin.hanging) == 4
        nursery.cancel_scope.cancel()


async def test_dead_names_hold_up_neither_another_identity_nor_other_threads(monkeypatch, events):
    asked, answer = [], threading.Event()

    def getaddrinfo(host, port, *args, **options):
        if b"dead" in host:
            asked.append(host)
            answer.wait()
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (PUBLIC, port))]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    client = GuardedClient(load({}), events)
    try:
        # A look-up keeps its thread after its caller has left, so leaving must not earn new ones.
        for _ in range(2):
            async with trio.open_nursery() as nursery:
                for number in range(200):
                    nursery.start_soon(client.check, parse_url(f"http://dead{number}.example/"), ANN)
                await until(lambda: len(asked) >= LOOKUPS_EACH)
                assert await client.check(parse_url("http://live.example/"), BOB)
                assert trio.to_thread.current_default_thread_limiter().borrowed_tokens == 0
                nursery.cancel_scope.cancel()
        assert len(asked) == LOOKUPS_EACH
    finally:
        answer.set()


@pytest.mark.parametrize(
    "hold", [lambda: Slots(1).hold, lambda: partial(Pacer(1).request, "host", 0)], ids=["slots", "crawls"]
)
async def test_identities_take_turns(autojump_clock, hold):
    hold, order = hold(), []

    async def work(identity):
        async with hold(identity):
            order.append(identity)
            await trio.sleep(1)

    async with trio.open_nursery() as nursery:
        for identity in "xaaaabb":
            nursery.start_soon(work, identity)
            await trio.testing.wait_all_tasks_blocked()
    assert "".join(order) == "xababaa"


async def test_a_cancelled_wait_costs_no_slot(autojump_clock):
    slots = Slots(1)
    async with slots.hold("ann"):
        with trio.move_on_after(1):
            await slots.acquire("bob")
    with trio.CancelScope() as scope:
        scope.cancel()
        await slots.acquire("bob")
    with trio.fail_after(1):
        await slots.acquire("cat")
