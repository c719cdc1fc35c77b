"""A make-believe public internet: names resolve by a table, and every dial ends at a loopback server."""

import socket
from contextlib import ExitStack
from functools import partial

import pytest

from relay.net.dialing import system_dial
from relay.net.guarded import GuardedClient
from tests.support.origin import Origin

_PRIVATE = {"inside.example.org": "10.0.0.7"}


class Web:
    def __init__(self, stack, monkeypatch):
        self._stack = stack
        self._addresses = dict(_PRIVATE)
        self._servers = {}
        monkeypatch.setattr(
            "relay.app.GuardedClient", partial(GuardedClient, resolve=self._resolve, dial=self._dial)
        )

    def site(self, host="site.example", server=None):
        """An `Origin` whose URLs are on `host`."""
        server = self.serve(server or Origin())
        server.url = f"http://{host}"
        address = self._addresses.setdefault(host, f"93.184.216.{len(self._addresses)}")
        self._servers[address] = server
        return server

    def serve(self, server):
        """Start a service that the relay reaches by its loopback address."""
        return self._stack.enter_context(server)

    def unplug(self, host):
        del self._servers[self._addresses[host]]

    async def _resolve(self, host, port):
        if host not in self._addresses:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return [self._addresses[host]]

    async def _dial(self, address, port):
        if address == "127.0.0.1":
            return await system_dial(address, port)
        if address not in self._servers:
            raise ConnectionRefusedError
        return await system_dial("127.0.0.1", self._servers[address].port)


@pytest.fixture
def web(monkeypatch):
    with ExitStack() as stack:
        yield Web(stack, monkeypatch)


def article(title, *links, words="The harbour office publishes these figures every morning."):
    anchors = "".join(f'<a href="{link}">{link}</a> ' for link in links)
    return f"<html><title>{title}</title><nav>{anchors}</nav><main><h1>{title}</h1><p>{words}</p></main>"


CHALLENGE = """<html><title>Just a moment...</title><body><h1>site.example</h1>
<noscript>Enable JavaScript and cookies to continue</noscript><script>window._cf_chl_opt={}</script>"""
SHELL = """<html><title>Tides</title><body><noscript>You need to enable JavaScript to run this app.</noscript>
<div id="root"></div><script src="/app.js"></script>"""
CONSENT = """<html><title>Before you continue</title><body><main><p>We and our partners use cookies to
personalise advertising and to measure it. You can withdraw your consent in the privacy settings.</p>
<form><button>Accept all</button><button>Reject all</button></form></main>"""
