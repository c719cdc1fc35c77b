import json
from contextlib import asynccontextmanager
from functools import partial

import httpx
import pytest
import trio

from relay.events.serving import Listening
from relay.server import http
from tests.server import stub
from tests.support.waiting import until

ALICE, BOB, HEALTH, METRICS = (name.ljust(32, "0") for name in ("alice", "bob", "health", "metrics"))
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}


def rpc(method, params=None, id=1):
    return {"jsonrpc": "2.0", "method": method, "params": params or {}} | ({} if id is None else {"id": id})


def call(name, id=1, **arguments):
    return rpc("tools/call", {"name": name, "arguments": arguments}, id)


def modern(message, **capabilities):
    """The message and its headers in revision 2026-07-28."""
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    }
    params = message["params"] | {"_meta": meta}
    headers = {"mcp-protocol-version": "2026-07-28", "mcp-method": message["method"]}
    return message | {"params": params}, headers | {"mcp-name": params.get("name", "")}


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def text(response):
    return response.json()["result"]["content"][0]["text"]


async def read_to_end(stream):
    data = b""
    with trio.fail_after(120):
        try:
            async for chunk in stream:
                data += chunk
        except trio.BrokenResourceError:
            pass
    return data


class Site:
    """A served stub, and a client for it that is Alice unless told otherwise."""

    def __init__(self, backend):
        self.backend = backend
        self.tools = backend.toolbox
        self.stopping = trio.Event()
        self.stopped = trio.Event()

    async def serve(self):
        await http.serve(self.backend, self.stopping)
        self.stopped.set()

    async def post(self, message, headers=None):
        return await self.client.post("/mcp", json=message, headers=headers)

    async def session(self, token=ALICE):
        response = await self.post(rpc("initialize", HELLO), bearer(token))
        return bearer(token) | {"mcp-session-id": response.headers["mcp-session-id"]}

    async def connect(self, data=b""):
        stream = await trio.open_tcp_stream("127.0.0.1", self.port)
        await stream.send_all(data)
        return stream

    def raw(self, message, headers=None):
        body = json.dumps(message)
        lines = {"host": "localhost", "content-type": "application/json", "content-length": len(body)}
        head = "".join(f"{k}: {v}\r\n" for k, v in (lines | bearer(ALICE) | (headers or {})).items())
        return f"POST /mcp HTTP/1.1\r\n{head}\r\n{body}".encode()


@asynccontextmanager
async def _serving(events, health=None, **environ):
    defaults = {"MCP_HOST": "127.0.0.1", "MCP_PORT": "0", "MCP_RATE_LIMIT_RPS": "0"}
    defaults["MCP_AUTH_TOKENS"] = f"alice:{ALICE},bob:{BOB}"
    site = Site(stub.backend(defaults | environ, events, health))
    async with trio.open_nursery() as site.nursery:
        site.nursery.start_soon(site.serve)
        await until(lambda: events.of(Listening))
        site.url = f"{'https' if 'MCP_TLS_CERT' in environ else 'http'}://{events.of(Listening)[0].address}"
        site.port = int(site.url.rpartition(":")[2])
        options = {"headers": bearer(ALICE), "trust_env": False, "timeout": 120, "verify": False}
        async with httpx.AsyncClient(base_url=site.url, **options) as site.client:
            yield site
            site.nursery.cancel_scope.cancel()


@pytest.fixture
def serving(events):
    return partial(_serving, events)
