"""How well each entry of some pages matches a query. The offline index and `query` both rank by this.

A page is turned into a `TermTable` once: its distinct terms as sorted hashes, and its whole text as positions
in that list. To score any number of pages, their texts are laid end to end and each term is replaced by its
place in the query, or by nothing. What is left gives every count, adjacent pair and phrase in a few array
operations, with no loop over entries.

Each entry has three fields: its text, its name, and the name above it. A page's first entry stands for the
page itself: its text and name are the title, and above it is the page's address.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from relay.document import TermTable
from relay.extract.entries import Entry
from relay.extract.listing import plain
from relay.extract.terms import stems, telling_terms, terms, words

Array = NDArray[Any]

MAX_TERMS = 64

_TEXT, _NAME, _ABOVE = range(3)
_FIELD_WEIGHTS = np.array([1, 1.0, 0.5])
"""A name is in its entry's text too, so it counts twice."""
_K1, _B = 1.2, 0.6
_USUAL_ENTRY, _USUAL_PAGE = 70, 1500
"""In words. They are fixed so that a page's weights do not depend on the other pages."""
_PAIR = 0.2
_ASKING = 0.02
"""The weight of a word such as "the", which only settles ties."""
_LINKS = 0.7
"""What an entry loses by being all links, as a table of contents is."""
_LEFT_OUT = 0.6

_LABEL = re.compile(r"\[([^\[\]]*+)\]\(")
_NUMBERING = re.compile(r"^(?:[A-Z]\.)?(?:\d+\.)+\d* +")
_ARGUMENTS = re.compile(r"(?<=[\w`]) ?\((?:[^()]|\([^()]*+\))*+\)?")
_PHRASE = re.compile(r'["“„«「]([^"“”„«»「」]+)["”“»」]')


def hashed(found: Iterable[str]) -> Array:
    digests = [hashlib.blake2b(term.encode(), digest_size=8).digest() for term in found]
    return np.frombuffer(b"".join(digests), "<u8")


def tabulate(
    title: str, address: str, text: str, entries: Sequence[Entry], main: int
) -> tuple[TermTable, list[str]]:
    """Also gives each entry's text without markup. Past `main` is what the page's reader left out."""
    marked = [text[entry.start : entry.stop] for entry in entries]
    texts = list(map(plain, marked))
    names = [title, *(entry.name for entry in entries), address, *(entry.above for entry in entries)]
    named = {name: words(_bare(name)) for name in set(names)}
    # The empty word matches nothing, so no phrase runs from the title into the text, or on into the names.
    fields = [[*words(title), ""], *map(words, texts), *map(named.__getitem__, names)]
    fields[len(texts)].append("")
    every = list(chain.from_iterable(fields))
    distinct = list(dict.fromkeys(every))
    vocabulary, places = np.unique(hashed(stems(distinct)), return_inverse=True)
    place_of = dict(zip(distinct, places.tolist(), strict=True))
    tokens = np.fromiter(map(place_of.__getitem__, every), token_type(len(vocabulary)), len(every))
    linked = [
        sum(map(len, _LABEL.findall(source))) / max(1, len(shown)) if "](" in source else 0
        for source, shown in zip(marked, texts, strict=True)
    ]
    worth = 255 * (1 - _LINKS * np.minimum([0, *linked], 1))
    worth[1 + sum(entry.start < main for entry in entries) :] *= _LEFT_OUT
    lengths = np.array(list(map(len, fields)), "<u4")
    table = TermTable(vocabulary.tobytes(), tokens.tobytes(), lengths.tobytes(), worth.astype("u1").tobytes())
    return table, texts


def _bare(name: str) -> str:
    """What one would call it: without a section's number or a function's arguments."""
    return _ARGUMENTS.sub(" ", _NUMBERING.sub("", plain(name)))


def token_type(distinct: int) -> np.dtype[np.integer[Any]]:
    return np.dtype("<u2" if distinct <= 1 << 16 else "<u4")


def _tokens(table: TermTable) -> Array:
    return np.frombuffer(table.tokens, token_type(len(table.vocabulary) // 8))


def _saturated(counts: Array, lengths: Array | float, usual: int) -> Array:
    """BM25's curve, from 0 to 1."""
    result: Array = counts / (counts + _K1 * (1 - _B + _B * lengths / usual))
    return result


def _weighed(rows: Array, weights: Array) -> Array:
    """`rows @ weights`, but without BLAS, which would start threads."""
    result: Array = np.einsum("rt,t->r", rows, weights)
    return result


def scaled(scores: Array) -> Array:
    return scores / (float(scores.max()) or 1)


def rarity(holding: Array, total: int) -> Array:
    result: Array = np.log(1 + (np.maximum(total, holding) - holding + 0.5) / (holding + 0.5))
    return result


def summarise(table: TermTable) -> bytes:
    """Two bytes for each term: how much it could add to the page's score, and how many entries hold it."""
    tokens, count, size = _tokens(table), len(table.worth), len(table.vocabulary) // 8
    lengths = np.frombuffer(table.lengths, "<u4")
    kind, entry = np.divmod(np.repeat(np.arange(3 * count), lengths), count)
    pairs, which = np.unique(tokens.astype(np.int64) * count + entry, return_inverse=True)
    term, owner = np.divmod(pairs, count)
    in_entry = _saturated(np.bincount(which, _FIELD_WEIGHTS[kind]), lengths[owner], _USUAL_ENTRY)
    in_entry *= np.frombuffer(table.worth, "u1")[owner] / 255
    best = np.maximum.reduceat(in_entry, np.searchsorted(term, np.arange(size)))
    in_page = _saturated(np.bincount(tokens).astype(float), len(tokens), _USUAL_PAGE)
    weight = 2 * best + 1.5 * in_page
    weight[tokens[kind == _NAME]] += 0.5
    weight[term[owner == 0]] += 1
    both = np.stack([np.ceil(weight * 50), np.minimum(np.bincount(term), 255)], axis=1)
    return both.astype("u1").tobytes()


class Question:
    """A query's distinct terms. Everything else about it refers to them by their places in `terms`."""

    def __init__(self, query: str) -> None:
        every, telling = terms(query), dict.fromkeys(telling_terms(query))
        self.ignored = max(0, len(telling) - MAX_TERMS)
        self.terms = list(dict.fromkeys([*telling, *every]))[:MAX_TERMS]
        self.telling = min(len(telling), MAX_TERMS)
        """So many come first. The rest are words such as "how" and "the"."""
        place = {term: number for number, term in enumerate(self.terms)}
        self.sequence = [place[term] for term in every if term in place]
        self.pairs = [(place[a], place[b]) for a, b in pairwise(every) if a in place and b in place]
        quoted = (terms(phrase) for phrase in _PHRASE.findall(query))
        self.phrases = [
            [place[term] for term in phrase] for phrase in quoted if phrase and set(phrase) <= set(place)
        ]
        self.hashes = hashed(self.terms).copy()

    @property
    def telling_terms(self) -> list[str]:
        return self.terms[: self.telling]

    def respell(self, place: int, term: str) -> None:
        if term not in self.terms:
            self.terms[place], self.hashes[place] = term, hashed([term])[0]

    def weights(self, rarities: Array) -> Array:
        """`rarities` are those of the telling terms."""
        return np.concatenate([rarities, np.full(len(self.terms) - self.telling, _ASKING * rarities.mean())])


class Scores(Struct):
    """For each entry of each page, end to end."""

    match: Array
    """BM25F, with more for words that stand together as in the query."""
    naming: Array
    """From 0 to 1: how nearly its name and the query are the same words."""
    named_whole: Array
    """Its name holds every telling term."""
    is_match: Array
    """It holds any of them."""
    covered: Array
    """From 0 to 1: how much of the query it holds, with the page's title and address."""


class Occurrences:
    """Where a question's terms stand in some pages."""

    def __init__(self, question: Question, tables: Sequence[TermTable]) -> None:
        self._question, width = question, len(question.terms)
        numbers, marks = np.arange(1, width + 1, dtype=np.uint8), []
        for table in tables:
            vocabulary = np.frombuffer(table.vocabulary, "<u8")
            places = vocabulary[:-1].searchsorted(question.hashes)
            held = vocabulary[places] == question.hashes
            number_of = np.zeros(len(vocabulary), np.uint8)
            number_of[places[held]] = numbers[held]
            marks.append(number_of.take(_tokens(table), mode="clip"))
        self._marks = np.concatenate(marks)
        self._at = np.flatnonzero(self._marks != 0)
        self._term = self._marks[self._at].astype(np.intp) - 1

        counts = np.array([len(table.worth) for table in tables])
        self.firsts = np.cumsum(counts) - counts
        """Each page's first entry, the one that stands for its title."""
        self.page_of = np.repeat(np.arange(len(tables)), counts)
        self._page_lengths = np.array(list(map(len, marks)))
        self._worth = np.frombuffer(b"".join(table.worth for table in tables), "u1") / 255
        lengths = np.frombuffer(b"".join(table.lengths for table in tables), "<u4")
        # A table lists all its entries' texts, then all their names, then all the names above them.
        texts = np.arange(len(self.page_of)) + 2 * self.firsts[self.page_of]
        self._text_lengths, self._name_lengths = lengths[texts], lengths[texts + counts[self.page_of]]
        ends = self._at.searchsorted(np.cumsum(lengths, dtype=np.intp))
        field = np.repeat(np.arange(len(lengths)), np.diff(ends, prepend=0))
        self._page = np.repeat(np.arange(len(tables)), 3 * counts)[field]
        self._kind, entry = np.divmod(field - 3 * self.firsts[self._page], counts[self._page])
        self._entry = entry + self.firsts[self._page]
        self._counts = self._tally(self._entry, len(self.page_of), _FIELD_WEIGHTS[self._kind])

    def _tally(self, rows: Array, height: int, weights: Array | None) -> Array:
        width = len(self._question.terms)
        sums = np.bincount(rows * width + self._term, weights, height * width)
        return sums.reshape(height, width).astype(np.float32)

    def rarities(self) -> Array:
        """Of the telling terms, among the entries of these pages."""
        holding = np.count_nonzero(self._counts[:, : self._question.telling], axis=0)
        return rarity(holding, len(self.page_of))

    def with_phrase(self, phrase: Sequence[int]) -> Array:
        """The entries in whose text it starts."""
        found = np.flatnonzero((self._term == phrase[0]) & (self._kind == _TEXT))
        for step, term in enumerate(phrase[1:], 1):
            found = found[self._marks.take(self._at[found] + step, mode="clip") == term + 1]
        entries: Array = self._entry[found]
        return entries

    def of_pages(self, weights: Array) -> Array:
        """Each page's BM25."""
        counts = self._tally(self._page, len(self.firsts), None)
        return _weighed(_saturated(counts, self._page_lengths[:, None], _USUAL_PAGE), weights)

    def of_entries(self, weights: Array) -> Scores:
        height, width = self._counts.shape
        weights = (weights / weights.sum()).astype(np.float32)
        lengths = self._text_lengths[:, None].astype(np.float32)
        match = _weighed(_saturated(self._counts, lengths, _USUAL_ENTRY), weights)

        is_pair = np.zeros((width + 1, width + 1), bool)
        for a, b in self._question.pairs:
            is_pair[a, b + 1] = True
        following = self._marks.take(self._at + 1, mode="clip")
        paired = self._tally(self._entry, height, is_pair[self._term, following] & (self._kind == _TEXT))
        pair_weights = np.zeros(width, np.float32)
        for a, b in self._question.pairs:
            pair_weights[a] = 2 * min(weights[a], weights[b])
        match += _PAIR * _weighed(paired / (paired + 0.5), pair_weights)

        in_name = self._tally(self._entry, height, self._kind == _NAME)
        share = np.einsum("et->e", in_name) / np.maximum(self._name_lengths, 1)
        naming = share * _weighed(np.minimum(in_name, 1), weights)
        held = (self._counts > 0) | (self._counts[self.firsts] > 0)[self.page_of]
        covered = _weighed(held.astype(np.float32), weights)
        telling = self._question.telling
        named_whole = np.count_nonzero(in_name[:, :telling], axis=1) == telling
        is_match = np.count_nonzero(self._counts[:, :telling], axis=1) > 0
        return Scores(match * self._worth, naming * self._worth, named_whole, is_match, covered)
