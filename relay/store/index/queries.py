"""What is asked of a published index. Every function blocks, so callers use a thread."""

import math
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

from msgspec import Struct

from relay.document import Analysis, Document
from relay.store.index.file import unpack

_CANDIDATES = 2000
"""Scoring is what takes time, so only the pages that hold a query's rarer terms are scored: about so many."""

# BM25 saturates, so one sum would let a long page that repeats the words draw level with their title.
_SCORE = "bm25(words, 4, 2, 1) + bm25(words, 2, 0.2, 0)"


class IndexedPage(Struct, frozen=True):
    url: str
    document: Document
    indexed: int


class Hit(Struct, frozen=True):
    url: str
    title: str
    published: str
    snippet: str
    matched: int
    """How many of the terms it holds."""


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


def spread(db: sqlite3.Connection, term: str) -> int:
    """The number of pages that hold a term."""
    return int(db.execute("SELECT count(*) FROM words WHERE words MATCH ?", [_any([term])]).fetchone()[0])


def search(db: sqlite3.Connection, spreads: Mapping[str, int], scope: Scope) -> list[Hit]:
    """The best pages that hold any of the terms, which come with their `spread`."""
    if not spreads:
        return []
    total = db.execute("SELECT count(*) FROM pages").fetchone()[0]
    terms = sorted(spreads, key=spreads.__getitem__)
    tests, values = ["words MATCH ?"], [_any(terms)]
    if scope.hosts or scope.since:
        on_hosts = " OR ".join(["instr(url, ?)"] * len(scope.hosts)) or "1"
        tests.append(f"+rowid IN (SELECT id FROM pages WHERE published >= ? AND ({on_hosts}))")
        values += [scope.since, *scope.hosts]
    elif total > _CANDIDATES and len(rare := _rarest(terms, spreads)) < len(terms):
        # FTS5 gives no weight to a term that half of the pages hold.
        values = [_any([term for term in terms if term in rare or 2 * spreads[term] < total]), _any(rare)]
        tests.append("+rowid IN (SELECT rowid FROM words WHERE words MATCH ?)")
    ranked = db.execute(f"SELECT rowid FROM words WHERE {' AND '.join(tests)} ORDER BY {_SCORE}, 1", values)
    pages = (
        db.execute("SELECT id, url, published FROM pages WHERE id = ?", row).fetchone() for row in ranked
    )
    included = (page for page in pages if scope.includes(page[1]))
    weights = {term: math.log(1 + total / count) for term, count in spreads.items()}
    shown = islice(included, scope.skip, scope.skip + scope.count)
    return [_hit(db, page, url, published, weights) for page, url, published in shown]


def _rarest(terms: list[str], spreads: Mapping[str, int]) -> list[str]:
    pages = 0
    for count, term in enumerate(terms):
        # A few pages with a stray word must not be all that a query finds.
        if pages + spreads[term] > _CANDIDATES and pages >= _CANDIDATES // 10:
            return terms[:count]
        pages += spreads[term]
    return terms


def _any(terms: Sequence[str]) -> str:
    """In quotes, nothing is FTS5 syntax."""
    return " OR ".join('"' + term.replace('"', '""') + '"' for term in terms)


def _hit(db: sqlite3.Connection, page: int, url: str, published: str, weights: Mapping[str, float]) -> Hit:
    analysis = unpack(db.execute("SELECT analysis FROM texts WHERE page = ?", [page]).fetchone()[0], Analysis)
    wanted = frozenset(weights)
    held = [wanted.intersection(terms.split()) for terms in analysis.passage_terms]
    scores = [math.fsum(weights[term] for term in terms) for terms in held]
    snippet = analysis.passages[scores.index(max(scores))] if scores else ""
    above = wanted.intersection(f"{analysis.title_terms} {analysis.heading_terms}".split())
    return Hit(url, analysis.title, published, snippet, len(above.union(*held)))
