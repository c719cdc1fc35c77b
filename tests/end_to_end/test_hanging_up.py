"""A reply that could not reach its client was not shown."""

import base64
import json
import socket
import threading

import httpx
import pytest

from relay.caller import Caller
from tests.support.app import running
from tests.support.process import META, TOKEN, serving_http, started, wait_until

KEY = base64.b64encode(bytes(range(32))).decode()
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def reads(log):
    records = [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []
    return [record for record in records if record.get("tool") == "searxng_read_url"]


@pytest.fixture
def held(origin):
    """A page's URL, the event that it was asked for, and the one that lets it answer."""
    asked, released = threading.Event(), threading.Event()

    def page(exchange):
        asked.set()
        released.wait(60)
        exchange.send("The harbour opened in 1887.", "text/plain")

    yield origin.route("/slow", page), asked, released
    released.set()


def test_over_http_in_a_session(origin, held, tmp_path):
    (url, asked, released), log = held, tmp_path / "audit.jsonl"
    headers = {"Authorization": f"Bearer {TOKEN}", "Accept": "application/json"}
    with (
        serving_http(FETCH_ALLOWED_HOSTS=origin.address, AUDIT_LOG_FILE=log, FENCE_SIGNING_KEY=KEY) as served,
        httpx.Client(base_url=served.url, headers=headers, trust_env=False, timeout=60) as http,
    ):
        session = http.post("/mcp", json=rpc("initialize", **HELLO)).headers["mcp-session-id"]
        http.headers["mcp-session-id"] = session
        call = rpc("tools/call", name="searxng_read_url", arguments={"url": url})
        request = http.build_request("POST", "/mcp", json=call)
        head = b"".join(b"%b: %b\r\n" % pair for pair in request.headers.raw)
        with socket.create_connection(("127.0.0.1", served.port)) as client:
            client.sendall(b"POST /mcp HTTP/1.1\r\n%b\r\n%b" % (head, request.content))
            assert asked.wait(60)
        http.post("/mcp", json=rpc("ping"))
        released.set()
        (record,) = wait_until(lambda: reads(log))
        citations = [{"url": url, "quote": "opened in 1887"}]
        check = rpc("tools/call", name="searxng_verify_citations", arguments={"citations": citations})
        verdict = http.post("/mcp", json=check).json()["result"]["content"][0]["text"]
    assert (record["outcome"], record["also_requested"], record.get("sources")) == ("cancelled", [url], None)
    assert "0 of 1 citations" in verdict


def test_on_stdio(origin, held, tmp_path):
    (url, asked, released), log = held, tmp_path / "audit.jsonl"
    with started(FETCH_ALLOWED_HOSTS=origin.address, AUDIT_LOG_FILE=log, FENCE_SIGNING_KEY=KEY) as served:
        call = rpc("tools/call", name="searxng_read_url", arguments={"url": url}, _meta=META)
        served.process.stdin.write(json.dumps(call).encode() + b"\n")
        served.process.stdin.flush()
        assert asked.wait(60)
        served.process.stdout.close()
        released.set()
        (record,) = wait_until(lambda: reads(log))
    assert (record["outcome"], record.get("sources")) == ("cancelled", None)


async def test_while_its_record_is_written(origin, tmp_path):
    url, log = origin.page("/p", "Words.", "text/plain"), tmp_path / "audit.jsonl"
    async with running(origin, AUDIT_LOG_FILE=log, FENCE_SIGNING_KEY=KEY) as relay:
        await relay.read(url, Caller(has_left=lambda: bool(reads(log))))
        assert await relay.rows() == []
    first, correction = reads(log)
    assert (first["request_id"], correction["outcome"]) == (correction["request_id"], "cancelled")
