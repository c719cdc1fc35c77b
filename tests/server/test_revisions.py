"""What differs between the revisions of MCP: batches, and the answer to one that is unknown."""

import json

import pytest

from relay.server.batch import MAX_MEMBERS
from tests.server.conftest import ALICE, HELLO, bearer, call, modern, rpc, until
from tests.server.test_stdio import lines, started

WITH_BATCHES = rpc("initialize", HELLO | {"protocolVersion": "2025-03-26"})
NOTICE = rpc("notifications/initialized", id=None)
BATCH = [rpc("ping", id="a"), NOTICE, call("big", id="b", size=3), 7, WITH_BATCHES | {"id": "c"}]
EVERY = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]


def outcomes(replies):
    return {
        each.get("id", "none"): "result" if "result" in each else each["error"]["code"] for each in replies
    }


ANSWERED = {"a": "result", "b": "result", "c": -32600, "none": -32600}


@pytest.mark.parametrize("stateless", ["true", "false"])
async def test_a_batch_over_http(serving, stateless):
    async with serving(MCP_STATELESS=stateless) as site:
        session = (await site.post(WITH_BATCHES)).headers.get("mcp-session-id")
        headers = {"mcp-session-id": session} if session else {}
        replies = (await site.post(BATCH, headers)).json()
        assert (outcomes(replies), len(replies)) == (ANSWERED, 4)
        assert (await site.post([NOTICE, NOTICE], headers)).status_code == 202
        assert (await site.post([NOTICE] * (MAX_MEMBERS + 1), headers)).status_code == 400
        assert (await site.post(BATCH, headers | {"mcp-protocol-version": "2025-06-18"})).status_code == 400


async def test_a_session_of_a_later_revision_has_no_batches(serving):
    async with serving() as site:
        assert (await site.post(BATCH, await site.session())).status_code == 400


async def test_each_member_counts_against_the_rate_limit(serving):
    async with serving(MCP_STATELESS="true", MCP_RATE_LIMIT_RPS="0.01", MCP_RATE_LIMIT_BURST="2") as site:
        replies = (await site.post([call("big", id=number, size=1) for number in range(5)])).json()
    assert sorted(outcomes(replies)) == [0, 1, 2, 3, 4]
    assert list(outcomes(replies).values()).count("result") == 2


async def test_hanging_up_cancels_every_member(serving):
    async with serving(MCP_STATELESS="true") as site:
        batch = [call("wait", id=number, seconds=3600) for number in range(2)]
        async with await site.connect(site.raw(batch, bearer(ALICE))):
            await until(lambda: site.tools.in_flight == 2)
        await until(lambda: site.tools.cancelled == 2)


def test_a_batch_over_stdio():
    with started() as process:
        output, _ = process.communicate(lines(WITH_BATCHES, [NOTICE], BATCH), timeout=60)
    _, replies = map(json.loads, output.splitlines())
    assert outcomes(replies) == ANSWERED


@pytest.mark.parametrize("in_the_body", [False, True])
async def test_an_unknown_revision_is_told_every_known_one(serving, in_the_body):
    message, headers = modern(rpc("tools/list")) if in_the_body else (rpc("tools/list"), {})
    message = json.loads(json.dumps(message).replace("2026-07-28", "2099-01-01"))
    async with serving() as site:
        response = await site.post(message, headers | {"mcp-protocol-version": "2099-01-01"})
    reply = response.json()
    assert (response.status_code, reply["id"], reply["error"]["code"]) == (400, 1, -32022)
    assert reply["error"]["data"] == {"supported": EVERY, "requested": "2099-01-01"}


async def test_discovery_lists_the_same_revisions(serving):
    async with serving() as site:
        response = await site.post(*modern(rpc("server/discover")))
    assert response.json()["result"]["supportedVersions"] == EVERY


async def test_an_errors_id_is_the_requests_or_absent(serving):
    async with serving() as site:
        assert (await site.post(rpc("ping", id=9), {"mcp-session-id": "gone"})).json()["id"] == 9
        assert "id" not in (await site.post(rpc("ping"), bearer("wrong"))).json()
