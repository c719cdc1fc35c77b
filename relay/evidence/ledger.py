"""What each conversation has fetched, and exactly how much of it was shown."""

import time
from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from relay.caller import Caller
from relay.events import Emit
from relay.events.calls import SourceEvicted
from relay.store import Store
from relay.store.keys import digest

Range = tuple[int, int]
Depth = Literal["full", "partial", "metadata", "image", "none"]

IDLE_SECONDS = {"session": 7 * 86400, "identity": 3600}
TEXT_SECONDS = max(IDLE_SECONDS.values())
"""An identity's conversations share its texts, and one that stays busy must not outlive them."""
DOUBT_SECONDS = 3600
"""A conversation first heard of this soon after a gap in the store may have begun before it."""
MAX_VERSIONS = 4
MAX_RANGES = 256
MAX_SEEN = 8192
_MARK_BYTES = 8


class Visit(Struct, kw_only=True):
    """One call's dealings with one URL."""

    url: str
    requested_url: str = ""
    title: str = ""
    from_cache: bool = False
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


class Version(Struct, array_like=True):
    hash: str
    selector: str
    total: int
    whole: bool
    ranges: list[Range]

    @property
    def shown(self) -> int:
        return sum(stop - start for start, stop in self.ranges)

    @property
    def complete(self) -> bool:
        return self.whole and self.shown == self.total


class Row(Struct, omit_defaults=True):
    url: str
    requested_url: str = ""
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
        return max(self.versions, key=lambda version: (version.complete, version.shown), default=None)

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
    began: float = 0
    incomplete: bool = False
    """The store may have lost some of this conversation, so an absent URL may still have been fetched."""


def scope_of(caller: Caller) -> Literal["session", "identity"]:
    return "session" if caller.session else "identity"


def merged(ranges: Iterable[Range]) -> list[Range]:
    joined: list[Range] = []
    for start, stop in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(stop, joined[-1][1]))
        else:
            joined.append((start, stop))
    return joined


class Ledger:
    """`books` holds the rows, `texts` each shown text once, and `seen` the URLs that were only listed."""

    def __init__(self, books: Store, texts: Store, seen: Store, max_rows: int, emit: Emit) -> None:
        self._books = books
        self._texts = texts
        self._seen = seen
        self._max_rows = max_rows
        self._emit = emit

    async def book(self, caller: Caller) -> Book:
        key = _key("ledger", caller)
        book = _decode(await self._books.get(key))
        # What was lost before the oldest row of a full book would have been elided by now.
        since = book.rows[0].fetched_at if book.elided and book.rows else book.began or time.time()
        book.incomplete |= await self._books.gap(key) > since - DOUBT_SECONDS
        return book

    async def text(self, caller: Caller, version: str) -> str | None:
        stored = await self._texts.get(_text_key(caller, version))
        try:
            return None if stored is None else stored.decode()
        except UnicodeDecodeError:
            return None

    async def was_listed(self, caller: Caller, url: str) -> bool:
        return _mark(url) in (await self._seen.get(_key("seen", caller)) or b"")

    async def record(self, caller: Caller, tool: str, visits: Sequence[Visit], listed: Sequence[str]) -> bool:
        """Enter a call, and say whether a page has changed since this conversation last read it."""
        ttl = IDLE_SECONDS[scope_of(caller)]
        if listed:
            marks = list(dict.fromkeys(map(_mark, listed)))
            await self._seen.update(_key("seen", caller), lambda old: _with_marks(old or b"", marks), ttl)
        if not visits:
            await self._books.touch(_key("ledger", caller), ttl)
            return False
        for visit in visits:
            key = _text_key(caller, visit.version)
            if visit.ranges and not await self._texts.touch(key, TEXT_SECONDS):
                await self._texts.put(key, visit.text.encode(), TEXT_SECONDS)
        changed, dropped, now = False, 0, time.time()
        # A store may hold on to `enter` through an outage, which must not keep whole texts alive.
        entries = [(replace(visit, text=""), len(visit.text)) for visit in visits]

        def enter(stored: bytes | None) -> bytes:
            nonlocal changed, dropped
            book = _decode(stored)
            book.began = book.began or now
            changes = [_enter(book, tool, visit, total, now) for visit, total in entries]
            changed, dropped = any(changes), max(0, len(book.rows) - self._max_rows)
            del book.rows[:dropped]
            book.elided += dropped
            return msgspec.msgpack.encode(book)

        await self._books.update(_key("ledger", caller), enter, ttl)
        for _ in range(dropped):
            self._emit(SourceEvicted(), caller)
        return changed


def _enter(book: Book, tool: str, visit: Visit, total: int, now: float) -> bool:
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
    if visit.requested_url not in ("", row.url):
        row.requested_url = visit.requested_url
    row.metadata |= visit.gave == "metadata"
    row.image |= visit.gave == "image"
    return bool(visit.ranges) and _add_ranges(row, visit, total)


def _add_ranges(row: Row, visit: Visit, total: int) -> bool:
    comparable = [version.hash for version in row.versions if version.selector == visit.selector]
    version = next(
        (known for known in row.versions if (known.hash, known.selector) == (visit.version, visit.selector)),
        Version(visit.version, visit.selector, total, visit.whole, []),
    )
    version.ranges = merged([*version.ranges, *visit.ranges])
    if len(version.ranges) > MAX_RANGES:
        version.ranges = sorted(sorted(version.ranges, key=lambda span: span[0] - span[1])[:MAX_RANGES])
        row.forgot = True
    row.versions = [*(known for known in row.versions if known is not version), version]
    if len(row.versions) > MAX_VERSIONS:
        # The deepest read stays, so that no later call can un-read a source.
        row.versions.remove(next(known for known in row.versions if known is not row.deepest))
        row.forgot = True
    return bool(comparable) and comparable[-1] != visit.version


def _with_marks(marks: bytes, more: Sequence[bytes]) -> bytes:
    fresh = [mark for mark in more if mark not in marks]
    return (marks + b"".join(fresh))[-MAX_SEEN * _MARK_BYTES :]


def _mark(url: str) -> bytes:
    return bytes.fromhex(digest(url))[:_MARK_BYTES]


def _decode(stored: bytes | None) -> Book:
    try:
        return Book() if stored is None else msgspec.msgpack.decode(stored, type=Book)
    except (ValueError, RecursionError):
        return Book(incomplete=True)


def _key(kind: str, caller: Caller) -> str:
    return f"{kind}:1:{digest(caller.identity)}:{digest(caller.session)}"


def _text_key(caller: Caller, version: str) -> str:
    return f"text:1:{digest(caller.identity)}:{version}"
