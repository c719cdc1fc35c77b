import ssl
from contextlib import ExitStack

import pytest
import trustme

from tests.support.origin import Origin
from tests.support.web import Web


class HttpsWeb(Web):
    def __init__(self, authority, stack, monkeypatch):
        super().__init__(stack, monkeypatch)
        self._authority = authority

    def site(self, host, answer=None):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._authority.issue_cert(host).configure_cert(context)
        server = super().site(host, Origin(tls=context))
        server.url = f"https://{host}"
        server.fallback = answer or server.fallback
        return server

    def live(self, host):
        """A site whose every page says that it was fetched directly."""
        server = self.site(host, lambda exchange: exchange.send("<p>The live page</p>"))
        server.page("/robots.txt", status=404)
        return server

    async def _dial(self, address, port):
        if port != 443:
            raise ConnectionRefusedError(address)
        return await super()._dial(address, port)


@pytest.fixture(autouse=True)
def web(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with ExitStack() as stack:
        yield HttpsWeb(authority, stack, monkeypatch)
