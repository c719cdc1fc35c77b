import socket
import ssl

import pytest
import trustme

from relay.caller import Caller
from relay.net.body import Limit
from relay.net.dialing import system_dial
from relay.net.guarded import GuardedClient
from relay.policy.urls import parse_url
from relay.settings import load
from tests.support.origin import Origin

PUBLIC = "11.0.0.1"
"""Only ever given to the stub dialer, which connects to the test's own server instead."""


class Network:
    """A stub resolver and dialer, and a guarded client on them."""

    def __init__(self, origin, events):
        self.names = {"site.test": [PUBLIC], "other.test": [PUBLIC]}
        self.listeners = {(PUBLIC, 80): origin.port}
        self.dialled = []
        self.events = events

    async def resolve(self, host, port):
        if host not in self.names:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return self.names[host]

    async def dial(self, address, port):
        self.dialled.append((address, port))
        if (address, port) not in self.listeners:
            raise ConnectionRefusedError(address)
        return await system_dial("127.0.0.1", self.listeners[address, port])

    def client(self, **environ):
        return GuardedClient(load(environ), self.events, resolve=self.resolve, dial=self.dial)


async def get(client, url, *, most=1_000_000, cut=True, **options):
    url = parse_url(url, parse_url("http://site.test"))
    options.setdefault("limit", lambda kind, head: Limit(most, "MAX_TEST_BYTES", cut))
    async with client.download(url, Caller(), **options) as download:
        return download


@pytest.fixture
def network(origin, events):
    return Network(origin, events)


@pytest.fixture
async def client(network):
    async with network.client() as client:
        yield client
    assert client.budget.held == 0


@pytest.fixture
def secure(network, tmp_path, monkeypatch):
    """An https origin, whose authority SSL_CERT_FILE names."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("site.test", "127.0.0.1").configure_cert(context)
    with Origin(tls=context) as server:
        server.context = context
        server.page("/", "secure")
        network.listeners[PUBLIC, 443] = server.port
        yield server
