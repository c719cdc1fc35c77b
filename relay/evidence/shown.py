"""The parts of a text that a caller was shown, and the texts as they are kept for checking quotes."""

import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from relay.caller import Caller
from relay.evidence.conversation import KEPT_SECONDS
from relay.extract.page_markers import MARKER
from relay.store import Store
from relay.store.keys import digest

Range = tuple[int, int]

LONG_CHARS = 50_000
_EDGE_CHARS = 2


def merged(ranges: Iterable[Range]) -> list[Range]:
    joined: list[Range] = []
    for start, stop in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(stop, joined[-1][1]))
        else:
            joined.append((start, stop))
    return joined


class _Piece(Struct, array_like=True):
    start: int
    stop: int
    compressed: bytes
    before: str
    after: str
    """The shape of the text on each side: a word or number that a window cut in two must not look whole."""


class Texts:
    """Each identity's texts, by name.

    A short text is kept whole. Of a long one, only the pieces that were shown are kept with those. The whole
    goes to a store of its own, so that a few large documents cannot push out what quotes are checked against.
    """

    def __init__(self, shown: Store, long: Store) -> None:
        self._shown = shown
        self._long = long

    async def keep(
        self, caller: Caller, name: str, text: str, ranges: Sequence[Range], *, paged: bool, only_shown: bool
    ) -> None:
        """With `only_shown`, for a text that is private or will change, nothing is kept but its `ranges`."""
        slot = _key(caller, name)
        if only_shown or len(text) > LONG_CHARS:
            if not only_shown and not await self._long.touch(f"long{slot}", KEPT_SECONDS):
                await self._long.put(f"long{slot}", text.encode(), KEPT_SECONDS)
            spans = merged([*ranges, *_page_markers(text, ranges)] if paged else ranges)
        elif await self._shown.touch(slot, KEPT_SECONDS):
            return
        else:
            spans = [(0, len(text))]
        pieces = [_piece(text, *span) for span in spans]

        def add(stored: bytes | None) -> bytes:
            known = _decode(stored)
            for piece in pieces:
                known = _adding(known, piece)
            return msgspec.msgpack.encode(known)

        if pieces:
            await self._shown.update(slot, add, KEPT_SECONDS)

    async def get(self, caller: Caller, name: str, total: int) -> tuple[str, list[Range]]:
        """A text of `total` characters and the ranges that are still kept of it. The rest is blank."""
        slot = _key(caller, name)
        try:
            if total > LONG_CHARS and (whole := await self._long.get(f"long{slot}")):
                return whole.decode(), [(0, total)]
            pieces = _decode(await self._shown.get(slot))
            return _joined(pieces, 0).ljust(total), merged((piece.start, piece.stop) for piece in pieces)
        except (UnicodeDecodeError, zlib.error):
            return "", []


def covers(ranges: Sequence[Range], start: int, stop: int) -> bool:
    """`ranges` are merged."""
    at = bisect_right(ranges, start, key=lambda span: span[0])
    return at > 0 and stop <= ranges[at - 1][1]


def _key(caller: Caller, name: str) -> str:
    return f"text:2:{digest(caller.identity)}:{name}"


def _page_markers(text: str, ranges: Sequence[Range]) -> Iterator[Range]:
    """The marker of the page on which each range begins."""
    end = max((stop for _, stop in ranges), default=0)
    markers = [marker.span() for marker in MARKER.finditer(text, 0, end + 100)]
    for start, _ in ranges:
        if at := bisect_right(markers, start, key=lambda span: span[0]):
            yield markers[at - 1]


def _piece(text: str, start: int, stop: int) -> _Piece:
    edges = text[max(0, start - _EDGE_CHARS) : start], text[stop : stop + _EDGE_CHARS]
    before, after = (re.sub(r"\w", "0", edge) for edge in edges)
    return _Piece(start, stop, zlib.compress(text[start:stop].encode(), 1), before, after)


def _adding(pieces: list[_Piece], new: _Piece) -> list[_Piece]:
    """Pieces stay in order. Those that overlap become one, so together they never outgrow their text."""
    low = bisect_right(pieces, new.start, key=lambda piece: piece.stop)
    high = bisect_left(pieces, new.stop, key=lambda piece: piece.start)
    if any(old.start <= new.start and new.stop <= old.stop for old in pieces[low:high]):
        return pieces
    if low < high:
        group = sorted([*pieces[low:high], new], key=lambda piece: piece.start)
        first, last = group[0], max(group, key=lambda piece: piece.stop)
        with suppress(UnicodeDecodeError, zlib.error):
            text = _joined(group, first.start)[: last.stop - first.start]
            new = _Piece(first.start, last.stop, zlib.compress(text.encode(), 1), first.before, last.after)
    return [*pieces[:low], new, *pieces[high:]]


def _joined(pieces: list[_Piece], at: int) -> str:
    """The text from `at` to just past the last piece."""
    parts, after = [], ""
    for piece in pieces:
        if (gap := piece.start - at) > 0:
            parts.append((after + piece.before.rjust(gap)[len(after) - gap :])[:gap])
        if piece.stop > at:
            parts.append(zlib.decompress(piece.compressed).decode()[max(0, -gap) :])
            at, after = piece.stop, piece.after
    return "".join([*parts, after])


def _decode(stored: bytes | None) -> list[_Piece]:
    try:
        return msgspec.msgpack.decode(stored, type=list[_Piece]) if stored else []
    except (ValueError, RecursionError):
        return []
