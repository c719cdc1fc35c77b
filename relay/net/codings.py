"""Content codings behind one interface, each giving a bounded piece at a time."""

import sys
import zlib
from typing import Protocol

from relay.net.dialing import PeerFailure

PIECE_BYTES = 128 * 1024
KNOWN = ("gzip", "x-gzip", "deflate", "br", "zstd", "compress", "x-compress")

_ZSTD_WINDOW_LOG = 23  # 8 MiB, the most that RFC 9659 allows in HTTP


class Inflater(Protocol):
    @property
    def eof(self) -> bool: ...

    def inflate(self, data: bytes) -> tuple[bytes, bytes]:
        """A piece of about PIECE_BYTES at most, and what is left of `data`. Raises PeerFailure.

        More output may be waiting inside: call again, with no data if need be, until no piece comes.
        """

    def is_followed_by(self, start: bytes) -> bool:
        """Whether these two bytes, found after the end, begin another stream of the same reply."""


def inflater_for(codings: list[str], start: bytes) -> Inflater:
    """`start` is at least the first two bytes of the stream."""
    match codings:
        case ["gzip" | "x-gzip"]:
            return _Zlib(32 + 15)
        case ["deflate"]:
            # Many servers send `deflate` without its zlib wrapper (RFC 9110, section 8.4.1.2).
            wrapped = start[0] & 15 == 8 and int.from_bytes(start[:2]) % 31 == 0
            return _Zlib(32 + 15 if wrapped else -15)
        case ["br"]:
            return _Brotli()
        case ["zstd"]:
            return _Zstd()
    used = " then ".join(codings[:3])
    raise PeerFailure("encoding", f"compressed its reply with {used}, which the relay does not read")


class _Zlib:
    def __init__(self, window_bits: int) -> None:
        self._stream = zlib.decompressobj(window_bits)

    @property
    def eof(self) -> bool:
        return self._stream.eof

    def inflate(self, data: bytes) -> tuple[bytes, bytes]:
        try:
            piece = self._stream.decompress(data, PIECE_BYTES)
        except zlib.error:
            raise _damaged() from None
        return piece, self._stream.unused_data if self.eof else self._stream.unconsumed_tail

    def is_followed_by(self, start: bytes) -> bool:
        return start == b"\x1f\x8b"


class _Brotli:
    def __init__(self) -> None:
        import brotli

        self._stream = brotli.Decompressor()
        self._error = brotli.error

    @property
    def eof(self) -> bool:
        return bool(self._stream.is_finished())

    def inflate(self, data: bytes) -> tuple[bytes, bytes]:
        taken, left = (data, b"") if self._stream.can_accept_more_data() else (b"", data)
        try:
            return self._stream.process(taken, output_buffer_limit=PIECE_BYTES), left
        except self._error:
            raise _damaged() from None

    def is_followed_by(self, start: bytes) -> bool:
        return False


class _Zstd:
    def __init__(self) -> None:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        self._stream = zstd.ZstdDecompressor(
            options={zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_LOG}
        )
        self._error = zstd.ZstdError

    @property
    def eof(self) -> bool:
        return self._stream.eof

    def inflate(self, data: bytes) -> tuple[bytes, bytes]:
        try:
            piece = self._stream.decompress(data, PIECE_BYTES)
        except self._error:
            raise _damaged() from None
        return piece, self._stream.unused_data if self.eof else b""

    def is_followed_by(self, start: bytes) -> bool:
        # A frame of data, or one of the sixteen kinds that are to be skipped (RFC 8878, section 3.1).
        return start == b"\x28\xb5" or (start[0] >> 4, start[1]) == (5, 0x2A)


def _damaged() -> PeerFailure:
    return PeerFailure("encoding", "sent damaged compressed data")
