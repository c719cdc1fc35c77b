"""Two real relays on one real Valkey."""

import base64
from contextlib import ExitStack

import httpx
import pytest
import trio

from tests.store.support import PATIENT
from tests.support.app import Answer
from tests.support.process import TOKEN, serving_http


@pytest.fixture
def replicas(valkey, origin):
    settings = {"CACHE_URL": valkey.url, "MCP_STATELESS": True, "FETCH_ALLOWED_HOSTS": origin.address}
    with ExitStack() as stack:
        yield lambda **more: [stack.enter_context(serving_http(**settings, **PATIENT, **more)) for _ in "12"]


async def post(http, replica, tool, **arguments):
    headers = {"Authorization": f"Bearer {TOKEN}", "Accept": "application/json, text/event-stream"}
    body = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }
    return await http.post(f"{replica.url}/mcp", json=body, headers=headers)


async def call(http, replica, tool, **arguments):
    result = (await post(http, replica, tool, **arguments)).json()["result"]
    key = (await http.get(f"{replica.url}/fence/public-key")).json()["publicKey"]
    return Answer.of(result["content"][0]["text"], result.get("isError", False), base64.b64decode(key))


async def test_each_of_several_urls_counts_towards_the_rate_limit(replicas, origin):
    one, two = replicas(MCP_RATE_LIMIT_RPS=0.001, MCP_RATE_LIMIT_BURST=3)
    urls = [origin.page(f"/{n}", "A page.", "text/plain") for n in range(5)]
    async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
        content = (await call(http, one, "searxng_read_url", urls=urls)).content
        assert (await post(http, two, "searxng_session_sources")).status_code == 429
    assert (content.count("A page."), content.count("Error: Rate limit")) == (3, 2)
    assert sum(origin.hits(f"/{n}") for n in range(5)) == 3


async def test_they_share_a_cache_a_ledger_and_a_rate_limit(replicas, origin):
    one, two = replicas(MCP_RATE_LIMIT_RPS=0.001, MCP_RATE_LIMIT_BURST=3)
    url = origin.page("/a", "Page a.", "text/plain")
    async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
        for replica in (one, two):
            assert "Page a." in (await call(http, replica, "searxng_read_url", url=url)).content
        assert origin.hits("/a") == 1
        listing = (await call(http, one, "searxng_session_sources")).json
        assert [(row["url"], row["seq"]) for row in listing["sources"]] == [(url, 2)]
        assert "incomplete" not in listing
        assert (await post(http, two, "searxng_session_sources")).status_code == 429


async def test_valkey_killed_under_load_fails_no_call(replicas, valkey, origin):
    both = replicas(MCP_RATE_LIMIT_RPS=10_000, MCP_RATE_LIMIT_BURST=10_000)
    origin.fallback = lambda exchange: exchange.send(f"Page {exchange.seen.path}.", "text/plain")
    answered = []

    async def agent(number):
        for turn in range(15):
            path = f"/{(number + turn) % 20}"
            answer = await call(http, both[turn % 2], "searxng_read_url", url=origin.url + path)
            answered.append(not answer.is_error and f"Page {path}." in answer.content)
            if len(answered) == 50:
                valkey.kill()

    async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
        async with trio.open_nursery() as nursery:
            for number in range(12):
                nursery.start_soon(agent, number)
        assert answered == [True] * 180
        for replica in both:
            assert (await call(http, replica, "searxng_session_sources")).json["incomplete"]
            health = await http.get(f"{replica.url}/health")
            assert (health.status_code, health.json()["cache"]) == (200, "degraded")
