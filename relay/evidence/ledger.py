"""What each conversation has fetched, and exactly how much of it was shown.

A conversation may read thousands of sources, and no call should pay for that. So each source's row is a
record of its own, found by its URL, and the conversation's book holds only what has a fixed size: the URLs
of the latest sources, for the listing, and a Bloom filter of the others. The filter tells a row that the
store has dropped from one that never was.

Some clients open a session for every call. For them, each URL also has a list of the identity's
conversations that were shown it.
"""

import hashlib
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from relay.caller import Caller
from relay.events import Emit
from relay.events.calls import SourceEvicted
from relay.evidence.conversation import KEPT_SECONDS, RecentUrls, conversation_of, idle_seconds, key
from relay.evidence.rows import LedgerRow, Version, Visit, enter
from relay.evidence.shown import Range, Texts
from relay.store.keys import digest
from relay.store.stores import Stores

DOUBT_SECONDS = 3600
"""A conversation first heard of this soon after a gap in the store may have begun before it."""
RECENT_SECONDS = 86_400
MAX_READERS = 64
"""Other conversations count for a URL if they are among this many that were last shown it."""

_FILTER_BYTES = 16_384
"""With 5,000 URLs in it, about one in 25,000 others seems to be there too."""

_T = TypeVar("_T")
_Readers = dict[str, float]
"""When each conversation was last shown a URL, oldest first."""


class ConversationLedger(Struct, array_like=True):
    """One conversation."""

    urls: list[str] = []
    """Of its latest sources, oldest first."""
    others: bytes = b""
    """A Bloom filter of the URLs that have left that list."""
    seq: int = 0
    elided: int = 0
    began: float = 0
    incomplete: bool = False
    """The store may have lost some of this conversation, so an absent URL may still have been fetched."""

    def knows(self, url: str) -> bool:
        return url in self.urls or (
            bool(self.others) and all(self.others[at >> 3] >> (at & 7) & 1 for at in _bits(url))
        )

    def unlist(self, url: str) -> None:
        others = bytearray(self.others or _FILTER_BYTES)
        for at in _bits(url):
            others[at >> 3] |= 1 << (at & 7)
        self.others = bytes(others)


class Ledger:
    def __init__(self, stores: Stores, max_listed: int, emit: Emit, *, over_http: bool = False) -> None:
        self._books = stores.books
        self._rows = stores.rows
        self._texts = Texts(stores.texts, stores.long_texts)
        self.listed = RecentUrls(stores.seen, "seen")
        self._max_listed = max_listed
        self._emit = emit
        self._over_http = over_http
        self.has_shown = False
        """Whether this process has shown any source or search result to anyone."""

    async def book(self, caller: Caller) -> ConversationLedger:
        slot = key("ledger", caller)
        book = _book(await self._books.get(slot))
        book.incomplete |= await self._books.gap(slot) > (book.began or time.time()) - DOUBT_SECONDS
        return book

    async def rows(self, caller: Caller, urls: Sequence[str]) -> list[LedgerRow]:
        """Those that the store still has."""
        mine = conversation_of(caller)
        return [row for url in urls if (row := await self._row(caller, mine, url))]

    async def find(self, caller: Caller, book: ConversationLedger, url: str) -> LedgerRow | None:
        """This conversation's row for a URL, or for the one that it redirected to."""
        row = await self._follow(caller, conversation_of(caller), url)
        # Without a session id, a row can be left over from an earlier conversation.
        return row if row and (book.incomplete or book.knows(row.url)) else None

    async def find_in_others(self, caller: Caller, url: str) -> list[LedgerRow]:
        """The rows for a URL in the identity's other recent conversations, oldest first."""
        if not self._over_http:
            return []
        readers = _decode(await self._rows.get(_readers_key(caller, url)), _Readers) or {}
        readers.pop(conversation_of(caller), None)
        recent = [name for name, at in readers.items() if at > time.time() - RECENT_SECONDS]
        return [row for name in recent if (row := await self._follow(caller, name, url)) and row.shown_at]

    async def text(self, caller: Caller, version: Version) -> tuple[str, list[Range]]:
        """The text and the ranges that are still kept of it. The rest is blank."""
        return await self._texts.get(caller, version.hash, version.total)

    async def was_listed(self, caller: Caller, url: str) -> bool:
        return bool(await self.listed.among(caller, [url]))

    async def has_changed(self, caller: Caller, visits: Sequence[Visit]) -> bool:
        """Whether a text about to be shown differs from the one that this conversation last saw there."""
        for visit in visits:
            if visit.ranges and (row := await self._row(caller, conversation_of(caller), visit.url)):
                seen = [one.hash for one in row.versions if one.ranges and one.selector == visit.selector]
                if seen and seen[-1] != _text_name(visit, caller):
                    return (await self.book(caller)).knows(row.url)
        return False

    async def record(self, caller: Caller, visits: Sequence[Visit], listed: Sequence[str]) -> None:
        self.has_shown |= bool(visits or listed)
        await self.listed.add(caller, listed)
        if not visits:
            await self._books.touch(key("ledger", caller), idle_seconds(caller))
        for visit in visits:
            name = _text_name(visit, caller)
            if visit.text:
                await self._texts.keep(
                    caller,
                    name,
                    visit.text,
                    visit.ranges,
                    paged=visit.paged,
                    only_shown=visit.private or bool(visit.growing),
                )
            # A store may hold on to a change through an outage, which must not keep whole texts alive.
            await self._enter(caller, replace(visit, text="", version=name), len(visit.text))

    async def _enter(self, caller: Caller, visit: Visit, total: int) -> None:
        url, now, mine = visit.url, time.time(), conversation_of(caller)
        asked = visit.requested_url if visit.requested_url != url else ""
        failed = None
        # A failure knows only the URL that was asked for, which an earlier success may have left by redirect.
        if visit.error and (earlier := await self._follow(caller, mine, url)):
            url = earlier.url
        elif asked:
            failed = await self._redirect(caller, asked, url)
        seq, known = await self._list(caller, url, failed.url if failed else "", now)

        def add(row: LedgerRow) -> LedgerRow:
            if not known and row.fetched_at < now - idle_seconds(caller):
                row = LedgerRow(url)
            row.forgot |= known and not row.fetches
            row.seq = seq
            row.fetches += failed.fetches if failed else 0
            enter(row, visit, total, now)
            return row

        await self._change(caller, url, add)
        if self._over_http and (visit.ranges or visit.gave in ("metadata", "image")):
            for each in filter(None, (url, asked)):
                await self._add_reader(caller, each, now)

    async def _redirect(self, caller: Caller, asked: str, url: str) -> LedgerRow | None:
        """Point `asked` at `url`. Returns its row if that held only failures, which were of this source."""
        failed = None

        def point(row: LedgerRow) -> LedgerRow:
            nonlocal failed
            failed = row if row.fetches and not row.fetched else None
            return replace(row, moved_to=url) if row.fetched else LedgerRow(asked, moved_to=url)

        await self._change(caller, asked, point)
        return failed

    async def _list(self, caller: Caller, url: str, replaced: str, now: float) -> tuple[int, bool]:
        """Put a URL at the end of the book. Returns its seq, and whether the book knew it."""
        seq, known, dropped = 0, False, 0

        def append(stored: bytes | None) -> bytes:
            nonlocal seq, known, dropped
            book = _book(stored)
            book.began, known = book.began or now, book.knows(url)
            book.seq = seq = book.seq + 1
            if known and url not in book.urls:
                book.elided = max(0, book.elided - 1)
            book.urls = [*(other for other in book.urls if other not in (url, replaced)), url]
            dropped = max(0, len(book.urls) - self._max_listed)
            for other in book.urls[:dropped]:
                book.unlist(other)
            del book.urls[:dropped]
            book.elided += dropped
            return msgspec.msgpack.encode(book)

        await self._books.update(key("ledger", caller), append, idle_seconds(caller))
        for _ in range(dropped):
            self._emit(SourceEvicted(), caller)
        return seq, known

    async def _add_reader(self, caller: Caller, url: str, now: float) -> None:
        mine = conversation_of(caller)

        def add(stored: bytes | None) -> bytes:
            others = [pair for pair in (_decode(stored, _Readers) or {}).items() if pair[0] != mine]
            return msgspec.msgpack.encode(dict([*others, (mine, now)][-MAX_READERS:]))

        await self._rows.update(_readers_key(caller, url), add, RECENT_SECONDS)

    async def _change(self, caller: Caller, url: str, change: Callable[[LedgerRow], LedgerRow]) -> None:
        await self._rows.update(
            _row_key(caller, conversation_of(caller), url),
            lambda stored: msgspec.msgpack.encode(change(_decode(stored, LedgerRow) or LedgerRow(url))),
            KEPT_SECONDS,
        )

    async def _row(self, caller: Caller, conversation: str, url: str) -> LedgerRow | None:
        return _decode(await self._rows.get(_row_key(caller, conversation, url)), LedgerRow)

    async def _follow(self, caller: Caller, conversation: str, url: str) -> LedgerRow | None:
        row = await self._row(caller, conversation, url)
        if row and row.moved_to and not row.fetched:
            # If the store has dropped the row that it points to, that must not look like a failed fetch.
            return await self._row(caller, conversation, row.moved_to) or LedgerRow(row.moved_to, forgot=True)
        return row


def _bits(url: str) -> list[int]:
    number = int.from_bytes(hashlib.blake2b(url.encode(), digest_size=21).digest())
    return [(number >> shift) % (_FILTER_BYTES * 8) for shift in range(0, 168, 24)]


def _book(stored: bytes | None) -> ConversationLedger:
    book = ConversationLedger() if stored is None else _decode(stored, ConversationLedger)
    return book if book and len(book.others) in (0, _FILTER_BYTES) else ConversationLedger(incomplete=True)


def _decode(stored: bytes | None, kind: type[_T]) -> _T | None:
    try:
        return None if stored is None else msgspec.msgpack.decode(stored, type=kind)
    except (ValueError, RecursionError):
        return None


def _text_name(visit: Visit, caller: Caller) -> str:
    """Each conversation has been shown its own parts of a private text."""
    name = visit.growing or visit.version
    return digest(name, caller.session) if visit.private else name


def _row_key(caller: Caller, conversation: str, url: str) -> str:
    return f"row:1:{digest(caller.identity)}:{digest(conversation, url)}"


def _readers_key(caller: Caller, url: str) -> str:
    return f"row:1:{digest(caller.identity)}:{digest(url)}"
