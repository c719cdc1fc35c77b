"""The start of a TLS connection, read before OpenSSL sees it.

`ssl` cannot choose a certificate by ALPN, and ACME's challenge needs that. Layout: RFC 8446, 4.1.2 and 5.1.
"""

from dataclasses import dataclass

import trio

MAX_BYTES = 32_768
"""On the wire. A hello with post-quantum key shares takes about 2,000."""

_HANDSHAKE, _CLIENT_HELLO = 22, 1
_SERVER_NAME, _ALPN = 0, 16


class BadClientHello(Exception):
    """The peer's fault."""


class NotTls(BadClientHello):
    pass


@dataclass(frozen=True)
class ClientHello:
    server_name: str
    """In lower case; empty if the client named none."""
    protocols: tuple[bytes, ...]
    raw: bytes
    """All that was read from the connection."""


async def read(stream: trio.abc.ReceiveStream) -> ClientHello | None:
    """None if the peer leaves without a word, as a TCP probe does. The caller sets the deadline."""
    raw = bytearray(await stream.receive_some(MAX_BYTES))
    if not raw:
        return None
    if raw[0] != _HANDSHAKE:
        raise NotTls("the client does not speak TLS; its URL must start with https://")

    async def fill(size: int) -> None:
        if size > MAX_BYTES:
            raise BadClientHello(f"the ClientHello is over {MAX_BYTES} bytes")
        while len(raw) < size:
            if not (data := await stream.receive_some(MAX_BYTES - len(raw))):
                raise BadClientHello("the client left within its ClientHello")
            raw.extend(data)

    message = bytearray()
    at = 0
    while len(message) < 4 or len(message) < 4 + int.from_bytes(message[1:4]):
        await fill(at + 5)
        start, end = at + 5, at + 5 + int.from_bytes(raw[at + 3 : at + 5])
        if raw[at] != _HANDSHAKE or end == start:
            raise BadClientHello("the ClientHello is malformed")
        await fill(end)
        message += raw[start:end]
        at = end
    return ClientHello(*_parse(_Fields(bytes(message))), bytes(raw))


class _Fields:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def __bool__(self) -> bool:
        return self._at < len(self._data)

    def take(self, size: int) -> bytes:
        self._at += size
        if self._at > len(self._data):
            raise BadClientHello("the ClientHello is malformed")
        return self._data[self._at - size : self._at]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def vector(self, length_size: int) -> bytes:
        return self.take(self.number(length_size))


def _parse(message: _Fields) -> tuple[str, tuple[bytes, ...]]:
    if message.number(1) != _CLIENT_HELLO:
        raise BadClientHello("the first message is not a ClientHello")
    body = _Fields(message.vector(3))
    body.take(2 + 32)  # Version and random.
    for length_size in (1, 2, 1):  # Session id, cipher suites and compression methods.
        body.vector(length_size)
    extensions = _Fields(body.vector(2) if body else b"")
    name, protocols = "", []
    while extensions:
        kind, value = extensions.number(2), _Fields(extensions.vector(2))
        if kind == _SERVER_NAME:
            names = _Fields(value.vector(2))
            names.take(1)
            name = names.vector(2)[:255].lower().decode("ascii", "replace").removesuffix(".")
        elif kind == _ALPN:
            offers = _Fields(value.vector(2))
            while offers:
                protocols.append(offers.vector(1))
    return name, tuple(protocols)
