"""Reading a response's body: inflated piece by piece, and never past a limit."""

from collections.abc import Awaitable, Callable
from io import BytesIO

import trio
from msgspec import Struct

from relay.net.codings import KNOWN, Inflater, inflater_for
from relay.net.dialing import PeerFailure
from relay.net.transport import HttpResponse

BOMB_RATIO = 400
"""Pages inflate 3 to 30 times, and deflate cannot pass 1,032."""

_SLACK_BYTES = 1_000_000
_SLACK_CHUNKS = 20_000.0
_MIN_MEAN_CHUNK_BYTES = 64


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
        self.codings = [word for word in words if word in KNOWN]
        length = reply.headers.get("content-length", "")
        framed = length.isdecimal() and "transfer-encoding" not in reply.headers
        self.announced = int(length) if framed else None
        """The length on the wire, if the server gave it."""
        self.size = None if self.codings else self.announced
        self._inflater: Inflater | None = None
        self._may_hold_output = False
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
                if self.codings and self._produced > self._consumed * BOMB_RATIO:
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
        if not self.codings:
            return await self._receive()
        while True:
            if self._consumed > 2 * self._produced + _SLACK_BYTES:
                raise PeerFailure("encoding", "sent compressed data that inflates to nothing")
            inflater = self._inflater
            if inflater and not inflater.eof:
                if self._pending or self._may_hold_output:
                    await trio.lowlevel.checkpoint()
                elif more := await self._receive():
                    self._pending = more
                else:
                    raise PeerFailure("truncated", "sent a compressed reply that stops before its end")
                if piece := self._inflate(inflater):
                    return piece
            # Two bytes tell which format a stream has, or whether another stream follows.
            elif len(self._pending) < 2:
                if not (more := await self._receive()):
                    return b""
                self._pending += more
            elif inflater is None or inflater.is_followed_by(self._pending[:2]):
                self._inflater = inflater_for(self.codings, self._pending)
            else:
                self._consumed += len(self._pending)
                self._pending = b""

    def _inflate(self, inflater: Inflater) -> bytes:
        piece, left = inflater.inflate(self._pending)
        self._consumed += len(self._pending) - len(left)
        self._produced += len(piece)
        self._pending = left
        self._may_hold_output = bool(piece)
        return piece


def _too_large(limit: Limit, amount: str) -> PeerFailure:
    return PeerFailure(
        "too_large", f"sent a reply of {amount} the limit of {limit.bytes:,} bytes ({limit.setting})"
    )
