"""Reading a response's body: inflated piece by piece, and never past a limit."""

import zlib
from collections.abc import Awaitable, Callable
from io import BytesIO

import trio
from msgspec import Struct

from relay.net.dialing import PeerFailure
from relay.net.transport import HttpResponse

PIECE_BYTES = 128 * 1024
BOMB_RATIO = 400
"""Pages inflate 3 to 30 times, and deflate cannot pass 1,032."""

_SLACK_BYTES = 1_000_000
_SLACK_CHUNKS = 20_000.0
_MIN_MEAN_CHUNK_BYTES = 64
_INFLATED = ("gzip", "x-gzip", "deflate")
_UNSUPPORTED = ("br", "zstd", "compress", "x-compress")


class Limit(Struct, frozen=True):
    """Past `bytes`, a body is cut, or else refused in the name of `setting`."""

    bytes: int
    setting: str
    cut: bool
    weight: int = 1
    """How many times each byte counts against MAX_INFLIGHT_BYTES."""


class Body:
    """Raises PeerFailure."""

    def __init__(self, reply: HttpResponse) -> None:
        self._reply = reply
        # Like browsers, ignore words such as `utf-8` or `none`, which servers put here by mistake.
        words = reply.headers.get("content-encoding", "").lower().replace(",", " ").split()
        self._codings = [word for word in words if word in _INFLATED + _UNSUPPORTED]
        length = reply.headers.get("content-length", "")
        framed = length.isdecimal() and "transfer-encoding" not in reply.headers
        self.announced = int(length) if framed else None
        """The length on the wire, if the server gave it."""
        self.size = None if self._codings else self.announced
        self._inflater: zlib._Decompress | None = None
        self._pending = b""
        self.peeked = b""
        self._consumed = 0
        self._produced = 0
        self._chunks_allowed = _SLACK_CHUNKS

    async def peek(self, size: int) -> bytes:
        while len(self.peeked) < size and (piece := await self._next()):
            self.peeked += piece
        return self.peeked[:size]

    async def read(
        self, limit: Limit, make_room: Callable[[int], Awaitable[None]] | None = None
    ) -> tuple[bytes, bool]:
        """The body, and whether it was cut. `make_room` is awaited with the size of each piece kept."""
        if not limit.cut and (self.size or 0) > limit.bytes:
            raise _too_large(limit, f"{self.size:,} bytes, over")
        kept = BytesIO()
        piece, self.peeked = self.peeked or await self._next(), b""
        while piece:
            room = limit.bytes - kept.tell()
            if make_room:
                await make_room(min(room, len(piece)))
            kept.write(piece[:room])
            if len(piece) > room:
                if self._codings and self._produced > self._consumed * BOMB_RATIO:
                    raise PeerFailure(
                        "encoding",
                        f"sent a decompression bomb: {self._consumed:,} compressed bytes inflated past "
                        f"the limit of {limit.bytes:,} ({limit.setting})",
                    )
                if not limit.cut:
                    raise _too_large(limit, "more than")
                return kept.getvalue(), True
            piece = await self._next()
        return kept.getvalue(), False

    async def _receive(self) -> bytes:
        # Each chunk costs the event loop the same, however little it holds.
        chunk = await self._reply.receive()
        self._chunks_allowed += len(chunk) / _MIN_MEAN_CHUNK_BYTES - 1
        if self._chunks_allowed < 0:
            raise PeerFailure("protocol", f"split its reply into over {_SLACK_CHUNKS:,.0f} tiny chunks")
        return chunk

    async def _next(self) -> bytes:
        if not self._codings:
            return await self._receive()
        while True:
            if self._consumed > 2 * self._produced + _SLACK_BYTES:
                raise PeerFailure("encoding", "sent compressed data that inflates to nothing")
            # Two bytes tell which format a stream has, or whether another gzip member follows.
            between = self._inflater is None or self._inflater.eof
            if len(self._pending) >= (2 if between else 1):
                await trio.lowlevel.checkpoint()
            elif more := await self._receive():
                self._pending += more
                if len(self._pending) < 2 and between:
                    continue
            elif self._inflater and not self._inflater.eof:
                if piece := self._inflate(self._inflater):
                    return piece
                raise PeerFailure("truncated", "sent a compressed reply that stops before its end")
            else:
                return b""
            if self._inflater is None or (between and self._pending.startswith(b"\x1f\x8b")):
                self._inflater = self._start()
            elif between:
                self._consumed += len(self._pending)
                self._pending = b""
                continue
            if piece := self._inflate(self._inflater):
                return piece

    def _start(self) -> "zlib._Decompress":
        if len(self._codings) > 1 or self._codings[0] in _UNSUPPORTED:
            used = " then ".join(self._codings[:3])
            raise PeerFailure("encoding", f"compressed its reply with {used}, which the relay did not offer")
        # Many servers send `deflate` without its zlib wrapper (RFC 9110, section 8.4.1.2).
        wrapped = self._pending[0] & 15 == 8 and int.from_bytes(self._pending[:2]) % 31 == 0
        return zlib.decompressobj(-15 if self._codings == ["deflate"] and not wrapped else 32 + 15)

    def _inflate(self, inflater: "zlib._Decompress") -> bytes:
        try:
            piece = inflater.decompress(self._pending, PIECE_BYTES)
        except zlib.error:
            raise PeerFailure("encoding", "sent damaged compressed data") from None
        left = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        self._consumed += len(self._pending) - len(left)
        self._produced += len(piece)
        self._pending = left
        return piece


def _too_large(limit: Limit, amount: str) -> PeerFailure:
    return PeerFailure(
        "too_large", f"sent a reply of {amount} the limit of {limit.bytes:,} bytes ({limit.setting})"
    )
