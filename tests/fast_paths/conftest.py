import socket
import ssl
from contextlib import ExitStack
from functools import partial

import pytest
import trustme

from relay.net.dialing import system_dial
from relay.net.guarded import GuardedClient
from tests.support.origin import Origin


class Web:
    """Public names that a stub resolver and dialer lead to the test's own https servers."""

    def __init__(self, authority, stack):
        self._authority = authority
        self._stack = stack
        self._addresses = {}
        self._ports = {}

    def site(self, host, answer=None):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._authority.issue_cert(host).configure_cert(context)
        server = self._stack.enter_context(Origin(tls=context))
        server.fallback = answer or server.fallback
        address = self._addresses.setdefault(host, f"11.0.0.{len(self._addresses) + 1}")
        self._ports[address] = server.port
        return server

    def live(self, host):
        """A site whose every page says that it was fetched directly."""
        server = self.site(host, lambda exchange: exchange.send("<p>The live page</p>"))
        server.page("/robots.txt", status=404)
        return server

    def stop(self, host):
        del self._ports[self._addresses[host]]

    async def resolve(self, host, port):
        if host not in self._addresses:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return [self._addresses[host]]

    async def dial(self, address, port):
        if port != 443 or address not in self._ports:
            raise ConnectionRefusedError(address)
        return await system_dial("127.0.0.1", self._ports[address])


@pytest.fixture(autouse=True)
def web(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with ExitStack() as stack:
        web = Web(authority, stack)
        monkeypatch.setattr(
            "relay.app.GuardedClient", partial(GuardedClient, resolve=web.resolve, dial=web.dial)
        )
        yield web
