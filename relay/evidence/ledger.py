"""What each conversation has fetched, and exactly how much of it was shown."""

import time
import zlib
from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from relay.caller import Caller
from relay.events import Emit
from relay.events.calls import SourceEvicted
from relay.evidence.conversation import IDLE_SECONDS, Marks, idle_seconds, key
from relay.evidence.shown import BLANK, Range, merged, shown_only
from relay.store import Store
from relay.store.keys import digest

Depth = Literal["full", "partial", "metadata", "image", "none"]

TEXT_SECONDS = max(IDLE_SECONDS.values())
"""An identity's conversations share its texts, and one that stays busy must not outlive them."""
DOUBT_SECONDS = 3600
"""A conversation first heard of this soon after a gap in the store may have begun before it."""
MAX_VERSIONS = 4
MAX_RANGES = 256
MAX_ALIASES = 8
MAX_DROPPED = 1000


class Visit(Struct, kw_only=True):
    """One call's dealings with one URL."""

    url: str
    requested_url: str = ""
    title: str = ""
    from_cache: bool = False
    cache_age: int | None = None
    error: str = ""
    gave: Literal["text", "metadata", "image", "nothing"] = "nothing"
    text: str = ""
    """The whole text, of which `ranges` were shown."""
    version: str = ""
    """The SHA-256 of the text or image."""
    ranges: list[Range] = []
    selector: str = ""
    whole: bool = True
    """False if the text itself was cut or limited by a selector."""
    paged: bool = False
    private: bool = False
    """It was read with a login that can be withdrawn, so nothing is kept of it but what was shown."""


class Version(Struct, array_like=True):
    hash: str
    selector: str
    total: int
    whole: bool
    ranges: list[Range]
    """Empty if the text was fetched, but only its metadata or a summary was shown."""
    paged: bool = False

    @property
    def shown(self) -> int:
        return sum(stop - start for start, stop in self.ranges)

    @property
    def complete(self) -> bool:
        return self.whole and self.shown == self.total


class Row(Struct, omit_defaults=True):
    url: str
    requested_url: str = ""
    aliases: list[str] = []
    """Earlier URLs that redirected here."""
    title: str = ""
    error: str = ""
    metadata: bool = False
    image: bool = False
    versions: list[Version] = []
    """Oldest first."""
    forgot: bool = False
    """Versions or ranges were dropped at their limits."""
    seq: int = 0
    fetches: int = 0
    fetched_at: float = 0
    tool: str = ""
    from_cache: bool = False

    @property
    def deepest(self) -> Version | None:
        shown = (version for version in self.versions if version.ranges)
        return max(shown, key=lambda version: (version.complete, version.shown), default=None)

    @property
    def depth(self) -> Depth:
        if version := self.deepest:
            return "full" if version.complete else "partial"
        return "image" if self.image else "metadata" if self.metadata else "none"


class Book(Struct):
    """One conversation's sources, oldest first."""

    rows: list[Row] = []
    seq: int = 0
    elided: int = 0
    dropped: list[int] = []
    """Checksums of the URLs of the latest elided rows."""
    began: float = 0
    incomplete: bool = False
    """The store may have lost some of this conversation, so an absent URL may still have been fetched."""

    def may_have_lost(self, url: str) -> bool:
        return self.incomplete or len(self.dropped) >= MAX_DROPPED or _checksum(url) in self.dropped


class Ledger:
    """`books` holds the rows, `texts` each shown text once, and `seen` the URLs that were only listed."""

    def __init__(self, books: Store, texts: Store, seen: Store, max_rows: int, emit: Emit) -> None:
        self._books = books
        self._texts = texts
        self._listed = Marks(seen, "seen")
        self._max_rows = max_rows
        self._emit = emit

    async def book(self, caller: Caller) -> Book:
        slot = key("ledger", caller)
        book = _decode(await self._books.get(slot))
        # What was lost before the oldest row of a full book would have been elided by now.
        since = book.rows[0].fetched_at if book.elided and book.rows else book.began or time.time()
        book.incomplete |= await self._books.gap(slot) > since - DOUBT_SECONDS
        return book

    async def text(self, caller: Caller, version: str) -> str | None:
        stored = await self._texts.get(_text_key(caller, version))
        try:
            return None if stored is None else stored.decode()
        except UnicodeDecodeError:
            return None

    async def was_listed(self, caller: Caller, url: str) -> bool:
        return await self._listed.has(caller, url)

    async def has_changed(self, caller: Caller, visits: Sequence[Visit]) -> bool:
        """Whether a text about to be shown differs from the one that this conversation last saw there."""
        if not (visits := [visit for visit in visits if visit.ranges]):
            return False
        book = _decode(await self._books.get(key("ledger", caller)))
        last = {(row.url, one.selector): one.hash for row in book.rows for one in row.versions if one.ranges}
        now = {(visit.url, visit.selector): _text_name(visit, caller) for visit in visits}
        return any(last.get(place, name) != name for place, name in now.items())

    async def record(self, caller: Caller, tool: str, visits: Sequence[Visit], listed: Sequence[str]) -> None:
        await self._listed.add(caller, listed)
        slot, ttl = key("ledger", caller), idle_seconds(caller)
        if not visits:
            await self._books.touch(slot, ttl)
            return
        for visit in visits:
            name = _text_key(caller, visit.version)
            if visit.text and not visit.private and not await self._texts.touch(name, TEXT_SECONDS):
                await self._texts.put(name, visit.text.encode(), TEXT_SECONDS)
        dropped, now = 0, time.time()
        # A store may hold on to `enter` through an outage, which must not keep whole texts alive.
        entries = [(replace(one, text="", version=_text_name(one, caller)), len(one.text)) for one in visits]

        def enter(stored: bytes | None) -> bytes:
            nonlocal dropped
            book = _decode(stored)
            book.began = book.began or now
            for visit, total in entries:
                _enter(book, tool, visit, total, now)
            dropped = max(0, len(book.rows) - self._max_rows)
            for row in book.rows[:dropped]:
                book.dropped += (_checksum(url) for url in (row.url, row.requested_url, *row.aliases) if url)
            del book.rows[:dropped], book.dropped[:-MAX_DROPPED]
            book.elided += dropped
            return msgspec.msgpack.encode(book)

        stored = await self._books.update(slot, enter, ttl)
        for visit in visits:
            if visit.text and visit.private:
                await self._keep_shown(visit, _decode(stored), caller)
        for _ in range(dropped):
            self._emit(SourceEvicted(), caller)

    async def _keep_shown(self, visit: Visit, book: Book, caller: Caller) -> None:
        name = _text_name(visit, caller)
        versions = (one for row in book.rows for one in row.versions if one.hash == name)
        ranges = merged(span for one in versions for span in one.ranges)
        shown = shown_only(visit.text, ranges, visit.paged).encode()

        def widen(stored: bytes | None) -> bytes:
            # Another call may have stored further windows since `book` was read.
            return min(shown, stored or shown, key=lambda text: text.count(BLANK.encode()))

        await self._texts.update(_text_key(caller, name), widen, TEXT_SECONDS)


def _enter(book: Book, tool: str, visit: Visit, total: int, now: float) -> None:
    # A failure knows only the URL that was asked for, which an earlier success may have left by redirect.
    row = next((row for row in book.rows if row.url == visit.url), None) or next(
        (row for row in book.rows if visit.error and row.requested_url == visit.url), Row(visit.url)
    )
    # An earlier failure of the URL that now redirected here is the same source.
    failed = [other for other in book.rows if other.url == visit.requested_url and other.depth == "none"]
    gone = {id(other) for other in (row, *failed)}
    book.rows = [*(other for other in book.rows if id(other) not in gone), row]
    book.seq += 1
    row.seq, row.fetched_at, row.tool, row.from_cache = book.seq, now, tool, visit.from_cache
    row.fetches += 1 + sum(other.fetches for other in failed if other is not row)
    row.error = visit.error[:300]
    row.title = visit.title[:200] or row.title
    if visit.requested_url not in ("", row.url, row.requested_url):
        row.aliases = [*row.aliases, row.requested_url][-MAX_ALIASES:] if row.requested_url else []
        row.requested_url = visit.requested_url
    row.metadata |= visit.gave == "metadata"
    row.image |= visit.gave == "image"
    if total:
        _add_ranges(row, visit, total)


def _add_ranges(row: Row, visit: Visit, total: int) -> None:
    version = next(
        (known for known in row.versions if (known.hash, known.selector) == (visit.version, visit.selector)),
        Version(visit.version, visit.selector, total, visit.whole, [], visit.paged),
    )
    version.ranges = merged([*version.ranges, *visit.ranges])
    if len(version.ranges) > MAX_RANGES:
        version.ranges = sorted(sorted(version.ranges, key=lambda span: span[0] - span[1])[:MAX_RANGES])
        row.forgot = True
    row.versions = [*(known for known in row.versions if known is not version), version]
    if len(row.versions) > MAX_VERSIONS:
        # The deepest read stays, so that no later call can un-read a source.
        spare = [known for known in row.versions[:-1] if known is not row.deepest]
        row.versions.remove(dropped := min(spare, key=lambda known: bool(known.ranges)))
        row.forgot |= bool(dropped.ranges)


def _checksum(url: str) -> int:
    return zlib.crc32(url.encode())


def _decode(stored: bytes | None) -> Book:
    try:
        return Book() if stored is None else msgspec.msgpack.decode(stored, type=Book)
    except (ValueError, RecursionError):
        return Book(incomplete=True)


def _text_name(visit: Visit, caller: Caller) -> str:
    """Each conversation has been shown its own parts of a private text."""
    return digest(visit.version, caller.session) if visit.private else visit.version


def _text_key(caller: Caller, version: str) -> str:
    return f"text:1:{digest(caller.identity)}:{version}"
