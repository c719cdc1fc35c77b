"""Ranks the offline index's pages by their best entries. Blocks.

A page such as a list of settings holds a hundred subjects, and ranks badly as a whole. But scoring every
entry of a large index is slow. So pages are first put in order by their postings, which hold one weight for
each term. Then, a batch at a time, their entries are scored in full, which gives the order within the batch.
Most searches need one batch, whatever the size of the index.
"""

import re
import sqlite3
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from relay.document import TermTable
from relay.extract.listing import best_line
from relay.extract.question import Array, Question, hashed
from relay.extract.scoring import Occurrences, Scores, scaled
from relay.store.index import format_1, queries
from relay.store.index.file import format_of
from relay.store.index.postings import Postings
from relay.store.index.queries import Hit, Scope

SNIPPET_CHARS = 360

_BATCH = 32
_MAX_PAGES = 20_000
"""How many pages are looked at, which only a phrase of very common words can reach."""

# An entry's score is its match, where the best has 1, and so much more for:
_NAMING = 0.3
_DEFINING = 0.8
_NEAR_TOP = 0.2
# A page's score is that of its entries, and so much more for:
_WHOLE = 0.5
_OPENING = 0.6
_TITLE = 0.15
_TITLE_NAMING = 0.5
_PHRASE = 10
"""More than any score, so that the entry shown is one that holds the phrase."""
_SHARPNESS = 5.5
"""A page's entries are summed so softly that a second as good as the best adds about an eighth."""

# Code comes first, since a backslash or a bar in it is no markup.
_MARKUP = re.compile(
    r"""(?P<ticks>`++)(?P<code>.+?)(?P=ticks)
    | \\(?P<escaped>[!-/:-@\[-`{-~])
    | `+ | (?:\|\ (?:---\ )?)+(?=\|)""",
    re.VERBOSE,
)

_ENDINGS = "|a|e|i|o|n|s|x|ar|as|em|en|er|es|et|ir|os|ern|ent|ez|ons|ado|ido|ando|ada|ato|ata"
"""Of Germanic and Romance languages. `terms` gives every word in Latin letters to the English stemmer."""
_LEAST_STEM = 4


def search(db: sqlite3.Connection, query: str, scope: Scope) -> tuple[list[Hit], int]:
    """Also gives the number of terms that were too many to look for."""
    question = Question(query)
    if not question.terms:
        return [], 0
    if format_of(db) == 1:
        forms = (_form(term, lambda form: format_1.spread(db, form)) for term in question.telling_terms)
        spreads = {form: format_1.spread(db, form) for form in forms}
        return format_1.search(db, spreads, scope), question.ignored
    found = islice(_Search(db, question, scope).ranked(), scope.skip, scope.skip + scope.count)
    return [describe() for describe in found], question.ignored


def _form(term: str, spread: Callable[[str], int]) -> str:
    """The term or, if no page holds it, the commonest form of the same word with another ending."""
    if not (term.isascii() and term.isalpha()) or spread(term):
        return term
    endings = _ENDINGS.split("|")
    stems = {term.removesuffix(ending) for ending in endings}
    forms = sorted({stem + end for stem in stems if len(stem) >= _LEAST_STEM for end in endings})
    return max([term, *forms], key=spread)


def _unmarked(markup: re.Match[str]) -> str:
    return markup["code"] or markup["escaped"] or ""


def _lead(table: TermTable) -> int:
    """The first entry that is a few words of prose, and not a row of links, if one comes soon."""
    lengths = np.frombuffer(table.lengths, "<u4")[1:]
    return next((at for at, worth in enumerate(table.worth[1:5]) if worth > 230 and lengths[at] > 8), 0)


class _Search:
    def __init__(self, db: sqlite3.Connection, question: Question, scope: Scope) -> None:
        self._db, self._question, self._scope = db, question, scope
        postings = Postings(db)
        lists = [postings.of(term) for term in question.hashes[: question.counted].tolist()]
        for place, term in enumerate(question.telling_terms):
            if not len(lists[place][0]):
                form = _form(term, lambda form: len(postings.of(int(hashed([form])[0]))[0]))
                question.respell(place, form)
                lists[place] = postings.of(int(question.hashes[place]))
        self._page_weights = question.weights(np.array([len(one[0]) for one in lists]), postings.pages)
        self._entry_weights = question.weights(np.array([one[2] for one in lists]), postings.entries)

        worths = (self._page_weights + self._entry_weights).astype(np.float32)
        self._rough = np.zeros(postings.ids, np.float32)
        for telling in range(question.telling):
            best = np.zeros_like(self._rough)
            for place in np.flatnonzero(question.stands_for == telling).tolist():
                pages, weights, _ = lists[place]
                best[pages] = np.maximum(best[pages], weights * worths[place])
            self._rough += best
        self._keep_only(np.concatenate([pages for pages, _, _ in lists[: question.telling]]))
        for place in {place for phrase in question.phrases for place in phrase}:
            self._keep_only(postings.of(int(question.hashes[place]))[0])
        if scope.hosts or scope.since:
            self._keep_only(np.array(queries.within(db, scope), np.intp))

    def _keep_only(self, pages: Array) -> None:
        kept = np.zeros_like(self._rough)
        kept[pages] = self._rough[pages]
        self._rough = kept

    def _candidates(self) -> Iterator[tuple[int, str, str]]:
        """Each page's id, URL and date, in the rough order. Sorting only the best is quicker."""
        waiting, count = np.flatnonzero(self._rough > 0), 4 * _BATCH
        while len(waiting):
            scores = self._rough[waiting]
            is_next = scores >= np.partition(scores, -min(count, len(scores)))[-min(count, len(scores))]
            for page in waiting[is_next][np.argsort(-scores[is_next], kind="stable")].tolist():
                url, published = queries.listed(self._db, page)
                if self._scope.includes(url):
                    yield page, url, published
            waiting, count = waiting[~is_next], 8 * count

    def ranked(self) -> Iterator[Callable[[], Hit]]:
        """Best first. Only a hit that is shown is worth the making of its snippet."""
        candidates = islice(self._candidates(), _MAX_PAGES)
        while batch := list(islice(candidates, _BATCH)):
            yield from self._in_order(batch)

    def _totals(self, found: Occurrences, scores: Scores) -> tuple[Array, Array]:
        """The score of each entry, and of each page."""
        firsts = found.firsts
        position = np.arange(len(found.page_of)) - firsts[found.page_of]
        entries = scaled(scores.match) * (1 + _NEAR_TOP / (1 + position / 4)) + _NAMING * scores.naming
        if self._question.is_one_word:
            entries += _DEFINING * scores.naming**2
        if self._question.is_compound:
            entries[found.with_phrase(self._question.sequence)] += _DEFINING
        entries[firsts] = 0
        summed = np.add.reduceat(np.expm1(_SHARPNESS * entries), firsts)
        return entries, (
            np.log1p(summed) / _SHARPNESS
            + _WHOLE * scaled(found.of_pages(self._page_weights))
            + _OPENING * found.of_openings(self._entry_weights)
            + _TITLE * scaled(scores.match[firsts])
            + _TITLE_NAMING * scores.naming[firsts]
        )

    def _in_order(self, batch: list[tuple[int, str, str]]) -> Iterator[Callable[[], Hit]]:
        titles, tables = zip(*(queries.terms_of(self._db, page) for page, _, _ in batch), strict=True)
        found = Occurrences(self._question, tables)
        scores, firsts = found.of_entries(self._entry_weights), found.firsts
        entries, totals = self._totals(found, scores)
        is_shown = np.logical_or.reduceat(scores.is_match, firsts)
        for phrase in self._question.phrases:
            holding = found.with_phrase(phrase)
            entries[holding] += _PHRASE
            is_shown &= np.bincount(found.page_of[holding], minlength=len(batch)) > 0

        def hit(place: int) -> Hit:
            (page, url, published), first = batch[place], int(firsts[place])
            best = first + 1 + int(entries[first + 1 : first + len(tables[place].worth)].argmax())
            covered = float(scores.covered[first : first + len(tables[place].worth)].max())
            # A query that names the page is answered by its start.
            is_start = scores.naming[first] >= max(0.5, scores.naming[best]) and entries[best] < _PHRASE
            number = _lead(tables[place]) if is_start else best - first - 1
            fragment, text = queries.entry_text(self._db, page, number)
            text = _MARKUP.sub(_unmarked, text)
            if len(text) > SNIPPET_CHARS and not is_start and scores.naming[best] < 0.25:
                text = best_line(text, self._question.telling_terms, SNIPPET_CHARS)
            url += f"#{fragment}" if fragment and number and not is_start else ""
            return Hit(url, titles[place], published, text, covered)

        for place in np.argsort(-totals, kind="stable").tolist():
            if is_shown[place]:
                yield partial(hit, place)
