"""What is asked of a published index. Every function blocks, so callers use a thread."""

import sqlite3
from collections.abc import Callable, Sequence

from msgspec import Struct

from relay.document import Document, TermTable
from relay.store.index.file import BLOCK_ENTRIES, block_id, unpack


class IndexedPage(Struct, frozen=True):
    url: str
    document: Document
    indexed: int


class Hit(Struct, frozen=True):
    url: str
    title: str
    published: str
    snippet: str
    covered: float
    """From 0 to 1: how much of the query it holds."""


class Scope(Struct, frozen=True, kw_only=True):
    hosts: Sequence[str] = ()
    """If any are given, a URL must hold one. This only spares `includes` most of its work."""
    includes: Callable[[str], bool]
    since: str = ""
    """The earliest date of publication."""
    skip: int = 0
    count: int


def entry(db: sqlite3.Connection, url: str) -> IndexedPage | None:
    """The page at `url`, or the one that `url` led to."""
    row = db.execute(
        "SELECT url, document, indexed FROM pages JOIN texts ON page = id "
        "WHERE url = :url OR id IN (SELECT page FROM holdings WHERE url = :url) ORDER BY url != :url",
        {"url": url},
    ).fetchone()
    return IndexedPage(row[0], unpack(row[1], Document), row[2]) if row else None


def roots(db: sqlite3.Connection) -> dict[str, int]:
    """Each site and folder, and the number of its pages."""
    held = "SELECT count(DISTINCT page) FROM holdings WHERE root = roots.url"
    return dict(db.execute(f"SELECT url, ({held}) FROM roots ORDER BY url"))


def within(db: sqlite3.Connection, scope: Scope) -> list[int]:
    """The pages that the scope's hosts and date allow."""
    on_hosts = " OR ".join(["instr(url, ?)"] * len(scope.hosts)) or "1"
    rows = db.execute(
        f"SELECT id FROM pages WHERE published >= ? AND ({on_hosts})", [scope.since, *scope.hosts]
    )
    return [page for (page,) in rows]


def listed(db: sqlite3.Connection, page: int) -> tuple[str, str]:
    """A page's URL and date."""
    url, published = db.execute("SELECT url, published FROM pages WHERE id = ?", [page]).fetchone()
    return url, published


def terms_of(db: sqlite3.Connection, page: int) -> tuple[str, TermTable]:
    """With its title."""
    columns = "title, vocabulary, tokens, lengths, worth"
    title, *arrays = db.execute(f"SELECT {columns} FROM terms WHERE page = ?", [page]).fetchone()
    return title, TermTable(*arrays)


def entry_text(db: sqlite3.Connection, page: int, number: int) -> tuple[str, str]:
    """The fragment and the text of a page's entry, counted from 0."""
    [(block,)] = db.execute("SELECT block FROM entries WHERE id = ?", [block_id(page, number)])
    return unpack(block, list[tuple[str, str]])[number % BLOCK_ENTRIES]
