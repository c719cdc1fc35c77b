"""TLS on an accepted connection, and the certificate that the operator keeps in files."""

import math
import ssl
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import trio

from relay.errors import Unavailable
from relay.events import Emit
from relay.events.calls import FileRejected, SettingWarning
from relay.events.serving import CertificateLoaded, Handshake, HandshakeFailed
from relay.server import client_hello
from relay.server.client_hello import BadClientHello, ClientHello, NotTls
from relay.settings.certificates import Pair, in_words, load_pair
from relay.settings.watched import stamp

HANDSHAKE_SECONDS = 10.0
RELOAD_RETRY_SECONDS = 10.0
ACME_PROTOCOL = "acme-tls/1"

_USE_HTTPS = b"HTTP/1.0 400 Bad Request\r\nContent-Length: 24\r\n\r\nThis port serves HTTPS.\n"
_UNRECOGNIZED_NAME = bytes((21, 3, 3, 0, 2, 2, 112))
"""A fatal alert: RFC 6066, section 3."""


class NoCertificate(Exception):
    """Says why there is none for this hello."""


Choose = Callable[[ClientHello], ssl.SSLContext]
"""Raises NoCertificate."""


class TlsStream:
    """`trio.SSLStream` can neither start from bytes already read nor close only its sending half.

    One task may receive while another sends. Receiving never writes, since renegotiation is off and the
    answer to a key update may wait for the next data (RFC 8446, 4.6.3).
    """

    def __init__(self, stream: trio.SocketStream, context: ssl.SSLContext, received: bytes) -> None:
        self._stream = stream
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._incoming.write(received)
        self._ended = False
        self.tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)

    async def shake_hands(self) -> None:
        while True:
            try:
                self.tls.do_handshake()
                return await self._flush()
            except ssl.SSLWantReadError:
                await self._flush()
            except ssl.SSLError:
                await self._flush()
                raise
            if not (data := await self._stream.receive_some()):
                raise trio.BrokenResourceError
            self._incoming.write(data)

    async def receive_some(self, max_bytes: int) -> bytes:
        while not self._ended:
            try:
                return self.tls.read(max_bytes)
            except ssl.SSLWantReadError:
                pass
            except ssl.SSLError:
                raise trio.BrokenResourceError from None
            if not (data := await self._stream.receive_some(max_bytes)):
                return b""
            self._incoming.write(data)
        # After our end, input is only waited out.
        return await self._stream.receive_some(max_bytes)

    async def send_all(self, data: bytes) -> None:
        try:
            self.tls.write(data)
        except ssl.SSLError:
            raise trio.BrokenResourceError from None
        await self._flush()

    async def send_eof(self) -> None:
        self._ended = True
        # This queues our close_notify, then complains that the peer's has not come.
        with suppress(ssl.SSLError):
            self.tls.unwrap()
        await self._flush()
        await self._stream.send_eof()

    async def _flush(self) -> None:
        if self._outgoing.pending:
            await self._stream.send_all(self._outgoing.read())


async def accept(stream: trio.SocketStream, choose: Choose, emit: Emit) -> TlsStream | None:
    """None if no HTTP is to follow."""
    remote = stream.socket.getpeername()[0]
    greeting = None
    error = f"not finished within {HANDSHAKE_SECONDS:g} s"
    farewell = b""
    with trio.move_on_after(HANDSHAKE_SECONDS):
        try:
            if not (greeting := await client_hello.read(stream)):
                return None
            secured = TlsStream(stream, choose(greeting), greeting.raw)
            await secured.shake_hands()
            protocol = secured.tls.selected_alpn_protocol() or ""
            emit(Handshake(remote, greeting.server_name, protocol, secured.tls.version() or ""), None)
            return None if protocol == ACME_PROTOCOL else secured
        except NotTls as refusal:
            error, farewell = str(refusal), _USE_HTTPS
        except NoCertificate as refusal:
            error, farewell = str(refusal), _UNRECOGNIZED_NAME
        except BadClientHello as refusal:
            error = str(refusal)
        except ssl.SSLError as refusal:
            error = in_words(refusal)
        except trio.BrokenResourceError:
            if not greeting:
                return None
            error = "the client left; it may not trust the certificate"
        with suppress(trio.BrokenResourceError):
            await stream.send_all(farewell)
    emit(HandshakeFailed(remote, greeting.server_name if greeting else "", error), None)
    return None


class CertificateFiles:
    """Looks at both files at each handshake. Only a whole, matching pair, valid now, replaces the last."""

    def __init__(self, certificate: Path, key: Path, emit: Emit) -> None:
        self._paths = certificate, key
        self._emit = emit
        self._seen = [stamp(path) for path in self._paths]
        self._retry_at = math.inf
        try:
            self._adopt(load_pair(certificate, key))
        except ValueError as error:
            raise Unavailable("tls", f"MCP_TLS_CERT and MCP_TLS_KEY: {error}") from None
        if self._pair.expired:
            emit(SettingWarning("MCP_TLS_CERT has expired: clients will refuse it until it is renewed"), None)
        elif self._pair.not_yet_valid:
            starts = self._pair.starts.isoformat()
            emit(SettingWarning(f"MCP_TLS_CERT is not yet valid: clients refuse it until {starts}"), None)

    def __call__(self, greeting: ClientHello) -> ssl.SSLContext:
        stamps = [stamp(path) for path in self._paths]
        changed = stamps != self._seen
        # A failure may pass while the files stay the same, as when a certificate becomes valid.
        if changed or trio.current_time() >= self._retry_at:
            self._seen = stamps
            try:
                pair = load_pair(*self._paths)
                if pair.expired:
                    raise ValueError(f"the certificate expired at {pair.expires.isoformat()}")
                if pair.not_yet_valid:
                    raise ValueError(f"the certificate is not valid until {pair.starts.isoformat()}")
                self._adopt(pair)
            except ValueError as error:
                self._retry_at = trio.current_time() + RELOAD_RETRY_SECONDS
                if changed:
                    self._emit(FileRejected(str(self._paths[0]), str(error)), None)
        return self._pair.context

    def _adopt(self, pair: Pair) -> None:
        self._pair = pair
        self._retry_at = math.inf
        self._emit(CertificateLoaded(str(self._paths[0]), pair.expires.isoformat()), None)
