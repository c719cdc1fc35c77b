"""One connection's bytes, with the rule for giving up on a slow peer."""

import ssl
from typing import Any

import trio

from relay.net.dialing import PeerFailure

IDLE_SECONDS = 10.0
MIN_BYTES_PER_SECOND = 4096

_CERTIFICATE_FAULTS = {
    9: "a certificate that is not valid yet",
    10: "an expired certificate",
    62: "a certificate for another name",
    64: "a certificate for another name",
}
"""By OpenSSL's X509_V_ERR number. Its own words may quote an address."""
_ISSUER_UNKNOWN = (2, 20, 21)


class WireError(Exception):
    """The connection broke, or the peer broke the protocol."""


class IncompleteChain(PeerFailure):
    """The peer's certificates lead to no issuer that we know."""

    def __init__(self, presented: list[bytes]) -> None:
        super().__init__("tls", "presented an untrusted certificate")
        self.presented = presented


class PacedStream:
    """Waiting spends the peer's allowance of time, and bytes earn it back at MIN_BYTES_PER_SECOND.

    So one rule ends both silence and a drip, and time in which we were not reading is not held against it.
    """

    def __init__(self, stream: trio.SocketStream) -> None:
        self._socket = stream.socket
        self._stream: trio.abc.Stream = stream
        self.ended = False
        self.hung_up = False
        self.expect(None)

    def expect(self, idle_seconds: float | None) -> None:
        """Start counting afresh. None waits for ever."""
        self._idle_seconds = idle_seconds
        self.received = 0
        self.renew()

    def renew(self) -> None:
        self._allowance = self._idle_seconds or 0.0

    @property
    def quiet(self) -> bool:
        """An idle connection with something to read has been closed, or is out of step."""
        return not self.ended and not self._socket.is_readable()

    async def read(self, max_bytes: int) -> bytes:
        if self.ended:
            return b""
        if self._idle_seconds is None:
            return await self._receive(max_bytes)
        started = trio.current_time()
        with trio.move_on_at(started + self._allowance):
            data = await self._receive(max_bytes)
            earned = len(data) / MIN_BYTES_PER_SECOND - (trio.current_time() - started)
            self._allowance = min(self._idle_seconds, self._allowance + earned)
            return data
        if self._allowance > self._idle_seconds * 0.9 and self.received:
            raise PeerFailure(
                "stalled", f"went silent for {self._idle_seconds:.0f} s in the middle of its reply"
            )
        if self.received:
            raise PeerFailure(
                "stalled", f"is sending too slowly, under {MIN_BYTES_PER_SECOND} bytes a second"
            )
        raise PeerFailure(
            "stalled", f"accepted the connection, then sent nothing for {self._idle_seconds:.0f} s"
        )

    async def _receive(self, max_bytes: int) -> bytes:
        try:
            data = bytes(await self._stream.receive_some(max_bytes))
        except trio.BrokenResourceError:
            self.ended = self.hung_up = True
            raise WireError from None
        self.ended = self.hung_up = not data
        self.received += len(data)
        return data

    async def write(self, buffer: bytes) -> None:
        try:
            await self._stream.send_all(buffer)
        except trio.BrokenResourceError:
            raise WireError from None

    async def secure(self, context: ssl.SSLContext, host: str) -> None:
        stream = trio.SSLStream(self._stream, context, server_hostname=host, https_compatible=True)
        try:
            await stream.do_handshake()
        except trio.BrokenResourceError as error:
            if isinstance(error.__cause__, ssl.SSLCertVerificationError):
                if error.__cause__.verify_code in _ISSUER_UNKNOWN:
                    raise IncompleteChain(_chain(stream, verified=False)) from None
                fault = _CERTIFICATE_FAULTS.get(error.__cause__.verify_code, "an untrusted certificate")
                raise PeerFailure("tls", f"presented {fault}") from None
            raise PeerFailure(
                "tls", "failed the TLS handshake, and may not speak https on that port"
            ) from None
        self._stream = stream

    def verified_chain(self) -> list[bytes]:
        """After `secure`: from the peer's own certificate to the root."""
        return _chain(self._stream, verified=True)

    def close(self) -> None:
        """Never waits, so it works under cancellation. HTTP marks its own ends, so TLS need not."""
        self.ended = True
        self._socket.close()


def _chain(stream: Any, *, verified: bool) -> list[bytes]:
    """In DER. Python has these methods from 3.10, public only from 3.13, and trio does not pass them on."""
    tls = stream._ssl_object._sslobj
    chain = tls.get_verified_chain() if verified else tls.get_unverified_chain()
    return [ssl.PEM_cert_to_DER_cert(each.public_bytes()) for each in chain or ()]
