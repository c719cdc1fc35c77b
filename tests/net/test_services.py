import gzip
import os
import socket

import pytest

from relay.errors import UpstreamError
from relay.net.services import ServiceClient


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
async def services(no_proxies):
    async with ServiceClient("agent/1") as client:
        yield client


async def test_what_is_sent(services, origin):
    origin.page("/s", status=302, headers={"Location": "/t", "Set-Cookie": "a=b"})
    url = f"http://me:pw@{origin.address}/s?a=1"
    reply = await services.request("S", "POST", url, params=[("q", "é &")], form=[("f", "1 2")])
    await services.request("S", "POST", url, json={"a": 1}, auth=("a", "b"), headers={"User-Agent": "mine"})
    first, second = origin.requests
    assert (reply.status, reply.headers["location"]) == (302, "/t")
    assert (first.query, first.body, second.body) == ({"a": "1", "q": "é &"}, b"f=1+2", b'{"a":1}')
    assert [first.headers[name] for name in ("Authorization", "User-Agent")] == ["Basic bWU6cHc=", "agent/1"]
    assert (second.headers["Authorization"], second.headers["Cookie"]) == ("Basic YTpi", None)
    assert second.headers.get_all("User-Agent") == ["mine"]


async def test_a_connection_closed_as_it_is_reused_fails_no_call(services, origin):
    def once_per_connection(exchange):
        if hasattr(exchange, "used"):
            exchange.close_connection = True
        else:
            exchange.used = True
            exchange.send("ok")

    url = origin.route("/", once_per_connection)
    assert [(await services.request("S", "POST", url)).body for _ in range(3)] == [b"ok"] * 3
    assert origin.hits("/") == 5


async def test_inflation_is_bounded(services, origin):
    url = origin.page("/", gzip.compress(b"a" * 2000), headers={"Content-Encoding": "gzip"})
    assert (await services.request("S", "GET", url)).body == b"a" * 2000
    with pytest.raises(UpstreamError, match="limit of 1,999"):
        await services.request("S", "GET", url, max_bytes=1999)


async def test_a_failure_names_the_service_and_not_its_address(services):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(UpstreamError, match=r"^SearXNG") as caught:
            await services.request("SearXNG", "GET", f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert "127." not in str(caught.value)


@pytest.mark.parametrize(("exempt", "direct"), [("a.test", False), ("a, 127.0.0.0/8", True), ("*", True)])
async def test_proxy_variables(origin, monkeypatch, exempt, direct):
    monkeypatch.setenv("HTTP_PROXY", origin.address)
    monkeypatch.setenv("no_proxy", exempt)
    async with ServiceClient("agent/1") as services:
        await services.request("S", "GET", origin.url)
    assert origin.requests[0].target == ("/" if direct else origin.url + "/")
