"""The transport under our httpx clients: kept-alive connections to addresses that were checked.

httpx's own pool walks every connection for every request and makes requests queue. Here an idle
connection is one dictionary look-up away, and without one a request dials.
"""

import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import httpx
import trio

from relay.net import proxies
from relay.net.dialing import CONNECT_SECONDS, Dial, PeerFailure, Resolve, dial_any, look_up
from relay.net.http11 import Http11
from relay.net.paced_stream import IncompleteChain, PacedStream, WireError
from relay.policy.trust import as_browsers_do
from relay.policy.urls import Url
from relay.threads import in_thread

if TYPE_CHECKING:
    from relay.net.intermediates import CompletedTrust

MAX_IDLE_CONNECTIONS = 100
KEEP_ALIVE_SECONDS = 30
MAX_ISSUER_DOWNLOADS = 3
_COMPLETED_HOSTS = 16
"""Each holds a copy of the trusted roots, about 1 MB."""

Locate = Callable[[], Awaitable[Sequence[str]]]
"""Gives the addresses that a direct connection may be made to."""

GetIssuer = Callable[[Url], Awaitable[bytes]]
"""Downloads a certificate that a site left out. Gives nothing if that fails or is not allowed."""

_Key = tuple[str, str, int, Url | None]


@dataclass
class Route:
    """A request's `route` extension."""

    url: Url
    proxy: Url | None
    locate: Locate | None
    idle_seconds: float | None
    get_issuer: GetIssuer | None


class _Connection:
    def __init__(self, key: _Key, wire: PacedStream) -> None:
        self.key = key
        self.wire = wire
        self.http = Http11(wire)


class _Stream(httpx.AsyncByteStream):
    def __init__(self, connection: _Connection, keep: Callable[[_Connection], None]) -> None:
        self._connection = connection
        self._keep = keep

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while data := await self._connection.http.receive():
                yield data
        except BaseException:
            self._connection.wire.close()
            raise

    async def aclose(self) -> None:
        if self._connection.http.start_over():
            self._keep(self._connection)
        else:
            self._connection.wire.close()


class Connections(httpx.AsyncBaseTransport):
    """A connection serves only the scheme, host and port that it was located for."""

    def __init__(self, resolve: Resolve, dial: Dial, trust: ssl.SSLContext | None = None) -> None:
        self._resolve = resolve
        self._dial = dial
        self._idle: dict[_Key, list[_Connection]] = {}
        self._expiry: dict[_Connection, float] = {}
        self._closed = False
        self._tls = trust
        self._tls_lock = trio.Lock()
        self._completed: dict[str, CompletedTrust] = {}

    def close(self) -> None:
        self._closed = True
        self._trim(0)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        """Raises PeerFailure. The response's extensions hold its `wire` and all its `headers`."""
        route: Route = request.extensions["route"]
        url, proxy = route.url, route.proxy
        target = url.origin + url.target if proxy and proxies.forwards(proxy, url) else url.target
        key = (url.scheme, url.host, url.port, proxy)
        connection = self._take(key)
        while True:
            reused = connection is not None
            if connection is None:
                connection = _Connection(key, await self._connect(route))
            wire = connection.wire
            wire.expect(route.idle_seconds)
            try:
                status, headers = await connection.http.ask(
                    request.method, target, request.headers.raw, request.content
                )
                break
            except WireError:
                wire.close()
                if wire.received:
                    raise PeerFailure("protocol", "did not answer in valid HTTP") from None
                if not reused:
                    raise PeerFailure("connect", "closed the connection without answering") from None
                # The peer closed an idle connection just as we used it (RFC 9112, section 9.3.1).
                connection = None
            except BaseException:
                wire.close()
                raise
        wire.renew()
        # httpx gets no headers: it would parse a Location by rules other than the guard's.
        return httpx.Response(
            status, stream=_Stream(connection, self._keep), extensions={"wire": wire, "headers": headers}
        )

    async def _connect(self, route: Route) -> PacedStream:
        host = route.url.host
        trust = self._completed.get(host)
        try:
            wire = await self._open(route, trust)
        except PeerFailure as failure:
            self._completed.pop(host, None)
            if not (isinstance(failure, IncompleteChain) and route.get_issuer):
                raise
            wire, self._completed[host] = await self._complete(route, route.get_issuer, failure)
            if len(self._completed) > _COMPLETED_HOSTS:
                del self._completed[next(iter(self._completed))]
        return wire

    async def _complete(
        self, route: Route, get_issuer: GetIssuer, incomplete: IncompleteChain
    ) -> "tuple[PacedStream, CompletedTrust]":
        from relay.net.intermediates import CompletedTrust

        trust = CompletedTrust(await in_thread(_load_trust))
        for _ in range(MAX_ISSUER_DOWNLOADS):
            if not (where := trust.missing(incomplete.presented)):
                break
            if not (issuer := await get_issuer(where)):
                raise PeerFailure(
                    "tls_chain",
                    f"left out its issuer's certificate, which could not be had from {where.host} either",
                )
            if not trust.add(issuer):
                break
            with suppress(IncompleteChain):
                return await self._open(route, trust), trust
        raise incomplete

    async def _open(self, route: Route, trust: "CompletedTrust | None") -> PacedStream:
        url, proxy, locate = route.url, route.proxy, route.locate
        peer = proxy or url
        wire = None
        try:
            try:
                addresses = await (
                    locate() if locate and not proxy else look_up(self._resolve, peer.host, peer.port)
                )
                wire = PacedStream(await dial_any(self._dial, addresses, peer.port))
                if peer.scheme == "https":
                    await self._secure(wire, peer.host, None if proxy else trust)
            except PeerFailure as failure:
                if proxy:
                    raise PeerFailure("proxy", f"was not reached: the proxy {failure.what}") from None
                raise
            if proxy and not proxies.forwards(proxy, url):
                with trio.move_on_after(CONNECT_SECONDS) as timeout:
                    await proxies.tunnel(wire, proxy, url)
                if timeout.cancelled_caught:
                    raise PeerFailure(
                        "proxy", f"was not reached: the proxy was silent for {CONNECT_SECONDS} s"
                    )
                if url.scheme == "https":
                    await self._secure(wire, url.host, trust)
        except BaseException:
            if wire:
                wire.close()
            raise
        return wire

    async def _secure(self, wire: PacedStream, host: str, trust: "CompletedTrust | None") -> None:
        if self._tls is None:
            async with self._tls_lock:
                self._tls = self._tls or await in_thread(_load_trust)
        with trio.move_on_after(CONNECT_SECONDS):
            await wire.secure(trust.context if trust else self._tls, host)
            if trust and not trust.accepts(wire.verified_chain()):
                raise PeerFailure("tls", "presented an untrusted certificate")
            return
        raise PeerFailure("stalled", f"did not finish the TLS handshake within {CONNECT_SECONDS} s")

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
    try:
        context = as_browsers_do(httpx.create_ssl_context())
    except OSError:
        raise PeerFailure("tls", "could not be verified: SSL_CERT_FILE is not a readable PEM file") from None
    context.set_alpn_protocols(["http/1.1"])
    return context
