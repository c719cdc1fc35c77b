"""The engine `local`: the offline index."""

import sqlite3
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from msgspec import Struct

from relay.extract.analysis import SNIPPET_CHARS, analyser
from relay.extract.terms import telling_terms
from relay.net.slots import Slots
from relay.search.cleaning import Cleaner
from relay.search.filters import Sites
from relay.search.results import Query, SearchResult
from relay.store.index import queries
from relay.store.index.file import fact, reading
from relay.threads import in_thread

NAME = "local"
MAX_TERMS = 64

_THREADS = 4
_TITLE_CHARS = 300
_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}
_CLOSE_SHARE = 0.6
_ENDINGS = "|a|e|i|o|n|s|x|ar|as|em|en|er|es|et|ir|os|ern|ent|ez|ons|ado|ido|ando|ada|ato|ata"
"""Of Germanic and Romance languages. `terms` gives every word in Latin letters to the English stemmer."""
_LEAST_STEM = 4


class Matches(Struct, frozen=True):
    results: tuple[SearchResult, ...] = ()
    close: tuple[SearchResult, ...] = ()
    """Those that hold most of the query, and so deserve a place among the web's results."""
    outdated: bool = False
    """Another release made the terms."""
    terms_ignored: int = 0


class LocalEngine:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._analyser = analyser()
        self._threads = Slots(_THREADS)

    async def edition(self) -> str:
        """Changes whenever the file does."""
        try:
            status = await in_thread(self._file.stat, abandon_on_cancel=True)
        except OSError:
            return "none"
        return f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"

    async def search(self, query: Query, sites: Sites, identity: str) -> Matches:
        return await self._threads.in_thread(identity, lambda: self._search(query, sites))

    async def diagnose(self) -> str:
        def describe() -> str:
            with reading(self._file) as db:
                roots = queries.roots(db)
                stale = "; run `relay index` to update its terms" if self._is_outdated(db) else ""
            return f"pages: {sum(roots.values())}; sites and folders: {len(roots)}{stale}"

        return await in_thread(describe, abandon_on_cancel=True)

    def _is_outdated(self, db: sqlite3.Connection) -> bool:
        return fact(db, "analyser") != self._analyser

    def _search(self, query: Query, sites: Sites) -> Matches:
        telling = list(dict.fromkeys(telling_terms(query.text)))
        asked = telling[:MAX_TERMS]
        scope = queries.Scope(
            hosts=sites.hosts,
            includes=sites.includes,
            since=str(date.today() - timedelta(_DAYS[query.time_range])) if query.time_range else "",
            skip=(query.page - 1) * query.page_size,
            count=query.page_size,
        )
        with reading(self._file) as db:
            hits = queries.search(db, dict(pair for term in asked for pair in _forms(db, term)), scope)
            outdated = self._is_outdated(db)
        line = Cleaner().line
        results = tuple(
            SearchResult(
                line(hit.title, _TITLE_CHARS),
                hit.url,
                line(hit.snippet, SNIPPET_CHARS),
                (NAME,),
                hit.published,
            )
            for hit in hits
        )
        close = (
            one for one, hit in zip(results, hits, strict=True) if hit.matched >= _CLOSE_SHARE * len(asked)
        )
        return Matches(results, tuple(close), outdated, len(telling) - len(asked))


def _forms(db: sqlite3.Connection, term: str) -> Iterator[tuple[str, int]]:
    """The term with its spread or, if no page holds it, the same word with other endings."""
    if count := queries.spread(db, term):
        yield term, count
    elif term.isascii() and term.isalpha():
        endings = _ENDINGS.split("|")
        stems = {term.removesuffix(ending) for ending in endings}
        for form in sorted({stem + end for stem in stems if len(stem) >= _LEAST_STEM for end in endings}):
            if count := queries.spread(db, form):
                yield form, count
