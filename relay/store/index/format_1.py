"""Searches an index of format 1, which ranks whole pages by FTS5, until `relay index` converts it."""

import math
import sqlite3
from collections.abc import Mapping, Sequence
from itertools import islice

from msgspec import Struct

from relay.store.index.file import unpack
from relay.store.index.queries import Hit, Scope

_CANDIDATES = 2000
"""Scoring is what takes time, so only the pages that hold a query's rarer terms are scored: about so many."""

# BM25 saturates, so one sum would let a long page that repeats the words draw level with their title.
_SCORE = "bm25(words, 4, 2, 1) + bm25(words, 2, 0.2, 0)"


class _Analysis(Struct):
    """Terms are joined by spaces."""

    title: str
    title_terms: str
    heading_terms: str
    passages: list[str]
    passage_terms: list[str]


def spread(db: sqlite3.Connection, term: str) -> int:
    """The number of pages that hold a term."""
    return int(db.execute("SELECT count(*) FROM words WHERE words MATCH ?", [_any([term])]).fetchone()[0])


def search(db: sqlite3.Connection, spreads: Mapping[str, int], scope: Scope) -> list[Hit]:
    """The best pages that hold any of the terms, which come with their `spread`."""
    asked, spreads = len(spreads), {term: count for term, count in spreads.items() if count}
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
    return [_hit(db, page, url, published, weights, asked) for page, url, published in shown]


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


def _hit(
    db: sqlite3.Connection, page: int, url: str, published: str, weights: Mapping[str, float], asked: int
) -> Hit:
    analysis = unpack(
        db.execute("SELECT analysis FROM texts WHERE page = ?", [page]).fetchone()[0], _Analysis
    )
    wanted = frozenset(weights)
    held = [wanted.intersection(terms.split()) for terms in analysis.passage_terms]
    scores = [math.fsum(weights[term] for term in terms) for terms in held]
    snippet = analysis.passages[scores.index(max(scores))] if scores else ""
    above = wanted.intersection(f"{analysis.title_terms} {analysis.heading_terms}".split())
    return Hit(url, analysis.title, published, snippet, len(above.union(*held)) / asked)
