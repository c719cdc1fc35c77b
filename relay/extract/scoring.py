"""How well each entry of some pages matches a query. The offline index and `query` both rank by this.

A page is a `TermTable`: its distinct terms as sorted hashes, and its words as places in that list. To score
any number of pages, their words are laid end to end, and each is replaced by its place in the query or by
nothing. What is left gives every count, adjacent pair and phrase in a few array operations, with no loop
over entries.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from relay.document import TermTable
from relay.extract.question import Array, Question
from relay.extract.term_table import NAME, TEXT, tokens_of

_FIELD_WEIGHTS = np.array([1, 1, 0.6])
"""Of an entry's text, its name and the name above it. A name is in the text too, so it counts twice."""
_K1, _B = 1.2, 0.5
_USUAL_ENTRY, _USUAL_PAGE = 70, 3000
"""In words. They are fixed, so that a page's weights do not depend on the other pages."""
_OPENING = 60
"""A page's first words say what it is about. After so many, they count half."""
_PAIR = 0.2


def scaled(scores: Array) -> Array:
    return scores / (float(scores.max()) or 1)


def _saturated(counts: Array, lengths: Array | int, usual: int) -> Array:
    """BM25's curve, from 0 to 1."""
    result: Array = counts / (counts + _K1 * (1 - _B + _B * lengths / usual))
    return result


def summarise(table: TermTable) -> bytes:
    """Two bytes for each term: roughly what it adds to the page's score, and how many entries hold it."""
    tokens, count, size = tokens_of(table), len(table.worth), len(table.vocabulary) // 8
    lengths, worth = np.frombuffer(table.lengths, "<u4"), np.frombuffer(table.worth, "u1") / 255
    kind, entry = np.divmod(np.repeat(np.arange(3 * count), lengths), count)
    cells, cell_of = np.unique(tokens.astype(np.int64) * count + entry, return_inverse=True)
    term, owner = np.divmod(cells, count)
    firsts = np.searchsorted(term, np.arange(size))
    in_entry = _saturated(np.bincount(cell_of, _FIELD_WEIGHTS[kind]), lengths[owner], _USUAL_ENTRY)
    early = worth / (1 + (np.cumsum(lengths) - lengths)[:count] / _OPENING)
    weight = (
        np.maximum.reduceat(in_entry * worth[owner], firsts)
        + 1.5 * _saturated(np.bincount(tokens), len(tokens), _USUAL_PAGE)
        + 1.5 * np.maximum.reduceat(early[owner], firsts)
    )
    weight[tokens[kind == NAME]] += 0.7
    weight[term[owner == 0]] += 0.7
    both = np.stack([np.ceil(weight * 45), np.minimum(np.bincount(term), 255)], axis=1)
    return both.astype("u1").tobytes()


class Scores(Struct):
    """For each entry of each page, end to end."""

    match: Array
    """BM25F, with more for words that stand together as in the query."""
    naming: Array
    """From 0 to 1: how nearly its name and the query are the same words."""
    named_whole: Array
    """Its name holds every telling term."""
    is_match: Array
    """It holds any of them, and not just a synonym."""
    covered: Array
    """From 0 to 1: how much of the query it holds, together with its page's title and address."""


class Occurrences:
    """Where a question's terms stand in some pages."""

    def __init__(self, question: Question, tables: Sequence[TermTable]) -> None:
        self._question, self._width = question, len(question.terms)
        marks = [self._marked(table) for table in tables]
        self._marks = np.concatenate(marks)
        self._at = np.flatnonzero(self._marks != 0)
        self._term = self._marks[self._at].astype(np.intp) - 1

        counts = np.array([len(table.worth) for table in tables])
        self.firsts = np.cumsum(counts) - counts
        """Each page's first entry, the one that stands for its title."""
        self.page_of = np.repeat(np.arange(len(tables)), counts)
        self._page_lengths = np.array(list(map(len, marks)))
        self._worth = np.frombuffer(b"".join(table.worth for table in tables), "u1") / 255

        # A table lists all its entries' texts, then all their names, then all the names above them.
        lengths = np.frombuffer(b"".join(table.lengths for table in tables), "<u4").astype(np.intp)
        entries = np.arange(len(self.page_of))
        fields = entries + 2 * self.firsts[self.page_of] + np.arange(3)[:, None] * counts[self.page_of]
        entry_of, kind_of = np.empty_like(lengths), np.empty_like(lengths)
        entry_of[fields], kind_of[fields] = entries, np.arange(3)[:, None]
        self._text_lengths, self._name_lengths = lengths[fields[TEXT]], lengths[fields[NAME]]
        found = np.diff(self._at.searchsorted(np.cumsum(lengths)), prepend=0)
        self._entry, self._kind = np.repeat(entry_of, found), np.repeat(kind_of, found)
        self._cells = self._tally(self._term < question.counted)

    def _marked(self, table: TermTable) -> Array:
        """For each word of a page, 0, or 1 more than its place in the question."""
        vocabulary, hashes = np.frombuffer(table.vocabulary, "<u8"), self._question.hashes
        places = vocabulary[:-1].searchsorted(hashes)
        [held] = (vocabulary[places] == hashes).nonzero()
        mark_of = np.zeros(len(vocabulary), np.uint8)
        mark_of[places[held]] = held + 1
        return mark_of.take(tokens_of(table), mode="clip")

    def _tally(self, wanted: Array) -> tuple[Array, Array, Array]:
        """Of the `wanted` occurrences: each pair of an entry and a term, and its count by field weights."""
        [at] = wanted.nonzero()
        cells, cell_of = np.unique(self._entry[at] * self._width + self._term[at], return_inverse=True)
        entry, term = np.divmod(cells, self._width)
        return entry, term, np.bincount(cell_of, _FIELD_WEIGHTS[self._kind[at]])

    def _summed(self, rows: Array, height: int, term: Array, values: Array) -> Array:
        """For each row, the sum over the telling terms of the best value of the term or of a synonym."""
        best = np.zeros(self._question.telling * height)
        np.maximum.at(best, self._question.stands_for[term] * height + rows, values)
        sums: Array = best.reshape(-1, height).sum(axis=0)
        return sums

    def own_weights(self) -> Array:
        """The terms' weights, by how rare they are among the entries of these pages."""
        holding = np.bincount(self._cells[1], minlength=self._question.counted)
        return self._question.weights(holding, len(self.page_of))

    def with_phrase(self, phrase: Sequence[int]) -> Array:
        """The entries in whose text it starts."""
        found = np.flatnonzero((self._term == phrase[0]) & (self._kind == TEXT))
        for step, term in enumerate(phrase[1:], 1):
            found = found[self._marks.take(self._at[found] + step, mode="clip") == term + 1]
        entries: Array = self._entry[found]
        return entries

    def of_pages(self, weights: Array) -> Array:
        """Each page's BM25."""
        (entry, term, counts), pages = self._cells, len(self.firsts)
        sums = np.bincount(self.page_of[entry] * self._width + term, counts)
        [cells] = sums.nonzero()
        page, term = np.divmod(cells, self._width)
        values = _saturated(sums[cells], self._page_lengths[page], _USUAL_PAGE) * weights[term]
        return self._summed(page, pages, term, values)

    def of_openings(self, weights: Array) -> Array:
        """For each page, from 0 to 1: how much of the query it holds how early."""
        entry, term, _ = self._cells
        before = np.cumsum(self._text_lengths) - self._text_lengths
        early = self._worth / (1 + (before - before[self.firsts][self.page_of]) / _OPENING)
        return self._summed(self.page_of[entry], len(self.firsts), term, early[entry] * weights[term])

    def of_entries(self, weights: Array) -> Scores:
        (entry, term, counts), height, telling = self._cells, len(self.page_of), self._question.telling
        values = _saturated(counts, self._text_lengths[entry], _USUAL_ENTRY) * weights[term]
        match = self._summed(entry, height, term, values) + _PAIR * self._of_pairs(weights)

        held = np.zeros((telling, height), bool)
        held[term[term < telling], entry[term < telling]] = True
        # Not `@`, for which BLAS would start threads.
        covered = ((held | held[:, self.firsts][:, self.page_of]) * weights[:telling, None]).sum(axis=0)

        is_own = (self._term < telling) | (self._term >= self._question.counted)
        entry, term, counts = self._tally((self._kind == NAME) & is_own)
        share = np.bincount(entry, counts, height) / np.maximum(self._name_lengths, 1)
        naming = share * np.bincount(entry, weights[term], height)
        named_whole = np.bincount(entry, term < telling, height) == telling
        return Scores(match * self._worth, naming * self._worth, named_whole, held.sum(axis=0) > 0, covered)

    def _of_pairs(self, weights: Array) -> Array:
        is_pair, worth = np.zeros((self._width, self._width + 1), bool), np.zeros(self._width)
        for first, second in self._question.pairs:
            is_pair[first, second + 1], worth[first] = True, 2 * min(weights[first], weights[second])
        following = self._marks.take(self._at + 1, mode="clip")
        entry, term, counts = self._tally(is_pair[self._term, following] & (self._kind == TEXT))
        return np.bincount(entry, worth[term] * counts / (counts + 0.5), len(self.page_of))
