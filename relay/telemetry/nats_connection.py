"""One connection to a NATS server: the publishing half of its protocol."""

import base64
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from urllib.parse import SplitResult, unquote, urlsplit

import msgspec
import trio
from nacl.signing import SigningKey

from relay import __version__
from relay.errors import UpstreamError
from relay.policy.trust import as_browsers_do
from relay.settings.telemetry import TelemetrySettings
from relay.threads import in_thread, needing_thread

ANSWER_SECONDS = 5
_MAX_LINE_BYTES = 65_536


class NatsServerInfo(msgspec.Struct):
    max_payload: int
    version: str = ""
    nonce: str = ""
    tls_required: bool = False
    tls_available: bool = False


class NatsConnection:
    """Every failure is an UpstreamError."""

    def __init__(self, stream: trio.abc.Stream) -> None:
        self._stream = stream
        self._buffer = b""
        self._sending = trio.Lock()
        self.info = NatsServerInfo(0)

    async def send(self, data: bytes) -> None:
        async with self._sending:
            try:
                await self._stream.send_all(data)
            except trio.BrokenResourceError:
                raise _closed() from None

    async def pong(self) -> None:
        """Read up to the next PONG, answering the server's own PINGs."""
        while (line := await self._line()) != b"PONG":
            if line == b"PING":
                await self.send(b"PONG\r\n")
            elif line.startswith(b"-ERR"):
                said = line[4:200].decode(errors="replace").strip(" '")
                raise UpstreamError(
                    "refused", f"NATS said: {said}. Check NATS_CREDS or NATS_USER, and what it may publish."
                )
            elif not line.startswith((b"INFO ", b"+OK")):
                raise _not_nats()

    async def greet(self, address: SplitResult, settings: TelemetrySettings) -> None:
        try:
            self.info = msgspec.json.decode((await self._line()).removeprefix(b"INFO "), type=NatsServerInfo)
        except (ValueError, RecursionError):
            raise _not_nats() from None
        if address.scheme == "tls" or self.info.tls_required:
            await self._secure(address.hostname)
        hello = {"verbose": False, "name": "searxng-relay", "lang": "python", "version": __version__}
        login = _login(address, settings, self.info.nonce)
        await self.send(b"CONNECT %b\r\nPING\r\n" % msgspec.json.encode(hello | login))
        await self.pong()

    async def _secure(self, host: str | None) -> None:
        if not (self.info.tls_required or self.info.tls_available):
            raise UpstreamError("tls", "NATS offers no TLS, which tls:// asks for. Nothing was sent.")
        # Whatever came after the greeting was not protected.
        self._buffer = b""
        context = as_browsers_do(await in_thread(ssl.create_default_context))
        self._stream = stream = trio.SSLStream(self._stream, context, server_hostname=host)
        try:
            await stream.do_handshake()
        except trio.BrokenResourceError:
            raise UpstreamError(
                "tls", "NATS failed the TLS handshake. Check its certificate's name, and SSL_CERT_FILE."
            ) from None

    async def _line(self) -> bytes:
        while b"\r\n" not in self._buffer:
            if len(self._buffer) > _MAX_LINE_BYTES:
                raise _not_nats()
            try:
                data = await self._stream.receive_some()
            except trio.BrokenResourceError:
                data = b""
            if not data:
                raise _closed()
            self._buffer += data
        line, _, self._buffer = self._buffer.partition(b"\r\n")
        return line


@asynccontextmanager
async def connect(url: str, settings: TelemetrySettings) -> AsyncIterator[NatsConnection]:
    address = urlsplit(url)
    stream = None
    try:
        with trio.move_on_after(ANSWER_SECONDS) as timeout:
            try:
                stream = await needing_thread(
                    partial(trio.open_tcp_stream, address.hostname or "", address.port or 4222)
                )
            except (OSError, UnicodeError):
                raise UpstreamError("connect", "NATS could not be reached. Check NATS_URL.") from None
            connection = NatsConnection(stream)
            await connection.greet(address, settings)
        if timeout.cancelled_caught:
            raise silent()
        yield connection
    finally:
        if stream:
            stream.socket.close()


def silent() -> UpstreamError:
    return UpstreamError("stalled", f"NATS gave no answer in {ANSWER_SECONDS} s. Check NATS_URL.")


def _login(address: SplitResult, settings: TelemetrySettings, nonce: str) -> dict[str, str]:
    if creds := settings.nats_creds:
        signature = SigningKey(creds.seed).sign(nonce.encode()).signature
        return {"jwt": creds.jwt, "sig": base64.urlsafe_b64encode(signature).rstrip(b"=").decode()}
    if settings.nats_user:
        return {"user": settings.nats_user, "pass": settings.nats_password}
    if address.password:
        return {"user": unquote(address.username or ""), "pass": unquote(address.password)}
    return {"auth_token": unquote(address.username)} if address.username else {}


def _closed() -> UpstreamError:
    return UpstreamError("closed", "NATS closed the connection. Its own log may say why.")


def _not_nats() -> UpstreamError:
    return UpstreamError("protocol", "The server at NATS_URL does not speak NATS. Check its port.")
