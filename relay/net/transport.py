"""One HTTP exchange through httpx, for both clients."""

import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from string import punctuation
from urllib.parse import quote

import httpx

from relay.net import proxies
from relay.net.connections import Connections, GetIssuer, Locate, Route
from relay.net.dialing import Dial, PeerFailure, Resolve
from relay.net.paced_stream import PacedStream, WireError
from relay.policy.urls import Url

_SAFE_IN_URL_HEADER = {"location": punctuation, "refresh": punctuation + " "}


class HttpResponse:
    """A response whose body is still to be read."""

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        self.headers: dict[str, str] = {}
        self.cookies: list[str] = []
        for raw_name, raw_value in response.extensions["headers"]:
            name = raw_name.decode()
            # A URL is followed byte for byte, whatever its encoding.
            safe = _SAFE_IN_URL_HEADER.get(name)
            value = quote(raw_value, safe) if safe else raw_value.decode("latin-1")
            if name == "set-cookie":
                self.cookies.append(value)
            elif name in self.headers and name not in ("content-type", "location", "refresh"):
                value = f"{self.headers[name]}, {value}"
            self.headers[name] = value
        self._response = response
        self._wire: PacedStream = response.extensions["wire"]
        # Raw, because httpx's decoder inflates without a bound.
        self._chunks = response.aiter_raw()

    async def receive(self) -> bytes:
        """The next raw bytes, or none at the end."""
        try:
            return await anext(self._chunks, b"")
        except WireError:
            # The wire is closed by now, so only the peer's own end tells the two apart.
            if self._wire.hung_up:
                raise PeerFailure("truncated", "closed the connection before the end of its reply") from None
            raise PeerFailure("protocol", "sent a reply with broken chunked framing") from None

    async def close(self) -> None:
        """Run an unfinished body's generators into the closed wire, which unwinds them here and now."""
        if not self._response.is_closed:
            self._wire.close()
            with suppress(PeerFailure):
                while await self.receive():
                    pass


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """A client serves every caller, so it keeps none. Even looking for them is slow."""


class _Client(httpx.AsyncClient):
    def __init__(self, connections: Connections) -> None:
        super().__init__(transport=connections, trust_env=False, timeout=None)
        # The public setter would copy it into an ordinary jar.
        self._cookies = _NoCookies()


class Transport:
    def __init__(
        self, user_agent: str, resolve: Resolve, dial: Dial, trust: ssl.SSLContext | None = None
    ) -> None:
        self._headers = {"user-agent": user_agent, "accept": "*/*", "accept-encoding": "gzip, deflate"}
        self._connections = Connections(resolve, dial, trust)
        self._client = _Client(self._connections)
        # The route says where a request goes: httpx is never asked to parse a URL a second way.
        self._routed = httpx.URL("http://routed.invalid/")

    def close(self) -> None:
        self._connections.close()

    @asynccontextmanager
    async def exchange(
        self,
        method: str,
        url: Url,
        headers: Mapping[str, str],
        body: bytes | None,
        *,
        proxy: Url | None,
        locate: Locate | None = None,
        idle_seconds: float | None = None,
        get_issuer: GetIssuer | None = None,
    ) -> AsyncIterator[HttpResponse]:
        """Raises PeerFailure."""
        fields = {"host": url.authority, **self._headers}
        if url.credentials:
            fields["authorization"] = proxies.basic(url.credentials)
        for name, value in headers.items():
            fields[name.lower()] = value
        if proxy and proxies.forwards(proxy, url):
            fields |= proxies.login_headers(proxy)
        request = httpx.Request(
            method,
            self._routed,
            # Some servers and bot filters expect the usual capitals.
            headers=[
                (name.title().encode(), value.encode("latin-1", "replace")) for name, value in fields.items()
            ],
            content=body,
            extensions={"route": Route(url, proxy, locate, idle_seconds, get_issuer)},
        )
        reply = HttpResponse(await self._client.send(request, stream=True))
        try:
            if proxy and reply.status == 407:
                raise proxies.refusal(407)
            yield reply
        finally:
            await reply.close()
