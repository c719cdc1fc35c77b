import pytest
import trio

from relay.events.serving import ServerFault
from relay.server import connections, http, web
from relay.server.endpoint import MAX_LARGE_REQUESTS
from tests.server.conftest import ALICE, BOB, bearer, call, modern, read_to_end, rpc, until

JSON = {"content-type": "application/json"}


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "Parse error"),
        (b'{"a": "\xff"}', 400, "Parse error"),
        (b"[]", 400, "batches"),
        (b'{"jsonrpc": "2.0", "id": true, "method": "ping"}', 400, "Invalid request"),
        (b'{"jsonrpc": "2.0", "id": null, "method": "ping"}', 400, "Invalid request"),
        (b'{"a":' * 65 + b"1" + b"}" * 65, 400, "nested"),
        (b"[" * 500_000, 400, "nested"),
        (b" " * 1_000_001, 413, "larger"),
        (b" " * 20_000_000, 413, "larger"),
    ],
    ids=range(9),
)
async def test_bad_bodies(serving, body, status, words):
    async with serving(MCP_STATELESS="true") as site:
        response = await site.client.post("/", content=body, headers=JSON)
        assert response.status_code == status
        assert words in response.json()["error"]["message"]
        assert (await site.post(rpc("ping"))).json()["result"] == {}


async def test_a_chunked_body_has_the_same_limit(serving):
    async def chunks():
        for _ in range(110):
            yield b" " * 10_000

    async with serving() as site:
        assert (await site.client.post("/", content=chunks(), headers=JSON)).status_code == 413


async def test_slow_senders_are_cut_off(serving, monkeypatch):
    monkeypatch.setattr(web, "BODY_SECONDS", 0.05)
    async with serving() as site:
        async with await site.connect(site.raw(rpc("ping"))[:-1]) as stream:
            assert (await read_to_end(stream)).startswith(b"HTTP/1.1 408")
        monkeypatch.setattr(connections, "HEADER_SECONDS", 0.05)
        async with await site.connect(b"POST / HTTP/1.1\r\nHost") as stream:
            assert await read_to_end(stream) == b""


async def test_a_client_that_does_not_read_cannot_hold_up_a_drain(serving, monkeypatch, mock_clock):
    monkeypatch.setattr(connections, "WRITE_SECONDS", 0.1)
    async with serving() as site, await site.connect(site.raw(*modern(call("big", size=10**7)))) as stream:
        assert await stream.receive_some(12) == b"HTTP/1.1 200"
        site.stopping.set()
        mock_clock.rate = 1
        await until(site.stopped.is_set)


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"nonsense\r\n\r\n", b"400"),
        (b"GET / HTTP/1.1\r\nX: " + b"x" * 40_000, b"431"),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"404"),
        (b"GET /health HTTP/1.1\r\nHost: x\r\nUpgrade: h2c\r\nConnection: close\r\n\r\n", b"200"),
        (b"HEAD /health HTTP/1.0\r\n\r\n", b"200"),
        (b"GET / HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n", b"400"),
    ],
    ids=range(6),
)
async def test_odd_requests(serving, events, data, status):
    async with serving() as site, await site.connect(data) as stream:
        with trio.fail_after(120):
            assert (await stream.receive_some()).split()[1] == status
    assert not events.of(ServerFault)


async def test_pipelined_requests_are_answered_in_order(serving):
    async with serving(MCP_STATELESS="true") as site:
        data = site.raw(rpc("ping", id="one")) + site.raw(rpc("ping", id="two"), {"connection": "close"})
        async with await site.connect(data) as stream:
            replies = await read_to_end(stream)
        assert replies.index(b'"one"') < replies.index(b'"two"')


async def test_overload_is_refused_quickly_while_health_answers(serving, monkeypatch):
    monkeypatch.setattr(http, "MAX_CONNECTIONS", 8)
    message, headers = modern(call("wait"))
    async with serving() as site:
        held = [await site.connect(site.raw(message, headers)) for _ in range(2)]
        await until(lambda: site.tools.in_flight == 2)
        assert (await site.post(message, headers)).status_code == 429
        held += [await site.connect(site.raw(message, headers | bearer(BOB))) for _ in range(2)]
        await until(lambda: site.tools.in_flight == 4)
        assert (await site.post(message, headers)).status_code == 503
        idle = [await site.connect() for _ in range(12)]
        assert await read_to_end(idle[7]) == b""
        assert (await site.client.get("/health")).status_code == 200
        assert site.tools.in_flight == 4
        for stream in held + idle:
            await stream.aclose()


@pytest.mark.parametrize(("connections", "padding"), [(2 * MAX_LARGE_REQUESTS, 0), (2048, 40_000)])
async def test_two_identities_at_their_limits_leave_room_for_a_third(
    serving, monkeypatch, connections, padding
):
    monkeypatch.setattr(http, "MAX_CONNECTIONS", connections)
    carol = "carol-" + "c" * 40
    message, headers = modern(call("wait", padding="x" * padding))
    async with serving(MCP_AUTH_TOKENS=f"alice:{ALICE},bob:{BOB},carol:{carol}") as site:
        tokens = [ALICE, BOB] * (MAX_LARGE_REQUESTS // 2)
        held = [await site.connect(site.raw(message, headers | bearer(token))) for token in tokens]
        await until(lambda: site.tools.in_flight == len(held))
        assert (await site.post(message, headers)).status_code in (429, 503)
        message, headers = modern(call("whoami", padding="x" * padding))
        assert (await site.post(message, headers | bearer(carol))).status_code == 200
        for stream in held:
            await stream.aclose()
