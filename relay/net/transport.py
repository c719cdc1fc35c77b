"""HTTP exchanges over kept-alive connections, for both clients.

httpcore's pool walks every connection for every request and makes requests queue. Here an idle
connection is one dictionary look-up away, and without one a request dials.
"""

import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from string import punctuation
from urllib.parse import quote

import httpcore
import trio

from relay.net import proxies
from relay.net.dialing import CONNECT_SECONDS, Dial, Failure, Resolve, dial_any, look_up
from relay.net.wire import Wire
from relay.policy.urls import Url

MAX_IDLE_CONNECTIONS = 100
KEEP_ALIVE_SECONDS = 30

Locate = Callable[[], Awaitable[Sequence[str]]]
"""Gives the addresses that a direct connection may be made to."""

_Key = tuple[str, str, int, Url | None]


class _Connection:
    def __init__(self, key: _Key, wire: Wire, origin: httpcore.Origin) -> None:
        self.key = key
        self.wire = wire
        self.http = httpcore.AsyncHTTP11Connection(origin, wire)


class Reply:
    """A response whose body is still to be read."""

    def __init__(self, response: httpcore.Response, wire: Wire) -> None:
        self.status = response.status
        self.headers: dict[str, str] = {}
        self.cookies: list[str] = []
        for raw_name, raw_value in response.headers:
            name = raw_name.decode().lower()
            # A Location is followed byte for byte, whatever its encoding.
            value = quote(raw_value, punctuation) if name == "location" else raw_value.decode("latin-1")
            if name == "set-cookie":
                self.cookies.append(value)
            elif name in self.headers and name not in ("content-type", "location"):
                value = f"{self.headers[name]}, {value}"
            self.headers[name] = value
        self._response = response
        self._wire = wire
        self._chunks: AsyncIterator[bytes] = aiter(response.stream)  # type: ignore[arg-type]

    async def receive(self) -> bytes:
        """The next raw bytes, or none at the end."""
        try:
            if not (chunk := await anext(self._chunks, b"")):
                await self._response.aclose()
            return chunk
        except (httpcore.NetworkError, httpcore.ProtocolError):
            # httpcore has closed the wire by now, so only the peer's own end tells the two apart.
            if self._wire.hung_up:
                raise Failure("truncated", "closed the connection before the end of its reply") from None
            raise Failure("protocol", "sent a reply with broken chunked framing") from None

    async def abandon(self) -> None:
        """Run httpcore's nested generators into the closed wire, which unwinds them here and now."""
        self._wire.close()
        with suppress(Failure):
            while await self.receive():
                pass


class Transport:
    def __init__(self, user_agent: str, resolve: Resolve, dial: Dial) -> None:
        self._headers = {"user-agent": user_agent, "accept": "*/*", "accept-encoding": "gzip, deflate"}
        self._resolve = resolve
        self._dial = dial
        self._idle: dict[_Key, list[_Connection]] = {}
        self._expiry: dict[_Connection, float] = {}
        self._closed = False
        self._tls: ssl.SSLContext | None = None
        self._tls_lock = trio.Lock()

    def close(self) -> None:
        self._closed = True
        self._trim(0)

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
        patience: float | None = None,
    ) -> AsyncIterator[Reply]:
        """Raises Failure. A connection serves only the scheme, host and port that it was located for."""
        request = self._request(method, url, headers, body, proxy)
        key = (url.scheme, url.host, url.port, proxy)
        connection = self._take(key)
        while True:
            reused = connection is not None
            if connection is None:
                connection = _Connection(key, await self._open(url, proxy, locate), request.url.origin)
            wire = connection.wire
            wire.expect(patience)
            try:
                reply = Reply(await connection.http.handle_async_request(request), wire)
                break
            except (httpcore.NetworkError, httpcore.RemoteProtocolError):
                if wire.received:
                    raise Failure("protocol", "did not answer in valid HTTP") from None
                if not reused:
                    raise Failure("connect", "closed the connection without answering") from None
                # The peer closed an idle connection just as we used it (RFC 9112, section 9.3.1).
                connection = None
            except httpcore.LocalProtocolError:
                raise Failure("protocol", "was not asked: a request header is not valid in HTTP") from None
            except BaseException:
                wire.close()
                raise
        try:
            if proxy and reply.status == 407:
                raise proxies.refusal(407)
            wire.renew()
            yield reply
        finally:
            if connection.http.is_idle() and not wire.ended:
                self._keep(connection)
            else:
                await reply.abandon()

    def _request(
        self, method: str, url: Url, headers: Mapping[str, str], body: bytes | None, proxy: Url | None
    ) -> httpcore.Request:
        fields = {"host": url.authority, **self._headers}
        if url.credentials:
            fields["authorization"] = proxies.basic(url.credentials)
        for name, value in headers.items():
            fields[name.lower()] = value
        if body is not None:
            fields["content-length"] = str(len(body))
        target = url.target
        if proxy and proxies.forwards(proxy, url):
            fields |= proxies.login_headers(proxy)
            target = str(url)
        return httpcore.Request(
            method,
            httpcore.URL(scheme=url.scheme, host=url.host, port=url.port, target=target.encode()),
            # Some servers and bot filters expect the usual capitals.
            headers=[
                (name.title().encode(), value.encode("latin-1", "replace")) for name, value in fields.items()
            ],
            content=body,
        )

    async def _open(self, url: Url, proxy: Url | None, locate: Locate | None) -> Wire:
        peer = proxy or url
        wire = None
        try:
            try:
                addresses = await (
                    locate() if locate and not proxy else look_up(self._resolve, peer.host, peer.port)
                )
                wire = Wire(await dial_any(self._dial, addresses, peer.port))
                if peer.scheme == "https":
                    await self._secure(wire, peer.host)
            except Failure as failure:
                if proxy:
                    raise Failure("proxy", f"was not reached: the proxy {failure.what}") from None
                raise
            if proxy and not proxies.forwards(proxy, url):
                with trio.move_on_after(CONNECT_SECONDS) as timeout:
                    await proxies.tunnel(wire, proxy, url)
                if timeout.cancelled_caught:
                    raise Failure("proxy", f"was not reached: the proxy was silent for {CONNECT_SECONDS} s")
                if url.scheme == "https":
                    await self._secure(wire, url.host)
        except BaseException:
            if wire:
                wire.close()
            raise
        return wire

    async def _secure(self, wire: Wire, host: str) -> None:
        if self._tls is None:
            async with self._tls_lock:
                self._tls = self._tls or await trio.to_thread.run_sync(_load_trust)
        with trio.move_on_after(CONNECT_SECONDS):
            return await wire.secure(self._tls, host)
        raise Failure("stalled", f"did not finish the TLS handshake within {CONNECT_SECONDS} s")

    def _take(self, key: _Key) -> _Connection | None:
        self._trim(MAX_IDLE_CONNECTIONS)
        while key in self._idle:
            connection = self._idle[key][-1]
            self._forget(connection, -1)
            if connection.wire.quiet:
                return connection
            connection.wire.close()
        return None

    def _keep(self, connection: _Connection) -> None:
        self._idle.setdefault(connection.key, []).append(connection)
        self._expiry[connection] = trio.current_time() + KEEP_ALIVE_SECONDS
        self._trim(0 if self._closed else MAX_IDLE_CONNECTIONS)

    def _trim(self, most: int) -> None:
        while self._expiry:
            oldest = next(iter(self._expiry))
            if len(self._expiry) <= most and self._expiry[oldest] > trio.current_time():
                return
            self._forget(oldest, 0)
            oldest.wire.close()

    def _forget(self, connection: _Connection, position: int) -> None:
        del self._expiry[connection], self._idle[connection.key][position]
        if not self._idle[connection.key]:
            del self._idle[connection.key]


def _load_trust() -> ssl.SSLContext:
    import httpx

    try:
        context = httpx.create_ssl_context()
    except OSError:
        raise Failure("tls", "could not be verified: SSL_CERT_FILE is not a readable PEM file") from None
    context.set_alpn_protocols(["http/1.1"])
    return context
