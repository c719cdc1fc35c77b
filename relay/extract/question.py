"""A query as the terms that are looked for, and what each is worth."""

import hashlib
import re
from collections.abc import Iterable
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relay.extract.synonyms import fillers, synonyms
from relay.extract.terms import UNSPACED, telling_terms, terms

Array = NDArray[Any]

MAX_TERMS = 64
_MAX_SYNONYMS = 20

# Shares of the weight that a term's rarity gives it.
_SYNONYM = 0.8
_FILLER = 0.3
_ASKING = 0.02
"""A word such as "the" only settles ties."""

_PHRASE = re.compile(r'(?:(?<![A-Za-z0-9])"|[“„«「])([^"“”„«»「」]+)["”“»」]')


def hashed(found: Iterable[str]) -> Array:
    digests = [hashlib.blake2b(term.encode(), digest_size=8).digest() for term in found]
    return np.frombuffer(b"".join(digests), "<u8")


def _phrases(query: str) -> list[str]:
    """One quoted word among others is none: in `relation "users" does not exist`, no manual has that name."""
    quoted = _PHRASE.findall(query)
    if not _PHRASE.sub("", query).strip():
        return quoted
    return [phrase for phrase in quoted if len(phrase.split()) > 1 or re.search(f"[{UNSPACED}]", phrase)]


class Question:
    """`terms` holds the telling terms, then their synonyms, then words such as "how" and "the".

    Everything else refers to a term by its place in that list.
    """

    def __init__(self, query: str) -> None:
        every, telling = terms(query), list(dict.fromkeys(telling_terms(query)))
        self.ignored = max(0, len(telling) - MAX_TERMS)
        self.telling = min(len(telling), MAX_TERMS)
        self.is_one_word = len(query.split()) == 1
        """Such as `os.path.join` or `work_mem`, whose definition is wanted more than its mentions."""
        # A name or a quotation is meant as it is written.
        is_prose = len(_PHRASE.sub("", query).split()) > 2
        offered = [synonyms().get(term, []) if is_prose else [] for term in telling[:MAX_TERMS]]
        stand_ins: dict[str, int] = {}
        for choices in zip_longest(*offered):
            for place, synonym in enumerate(choices):
                if synonym and synonym not in every and len(stand_ins) < _MAX_SYNONYMS:
                    stand_ins.setdefault(synonym, place)
        asking = dict.fromkeys(term for term in every if term not in telling)
        self.terms = [*telling[:MAX_TERMS], *stand_ins, *asking]
        self.hashes = hashed(self.terms).copy()
        self.stands_for = np.array([*range(self.telling), *stand_ins.values()], np.intp)
        """For each telling term and each synonym, the telling term."""
        self.counted = len(self.stands_for)

        places = {term: place for place, term in enumerate(self.terms)}
        self.sequence = [places[term] for term in every if term in places]
        self.is_compound = self.is_one_word and len(self.sequence) > 1
        """Such as `pool_size`, whose parts mean little apart."""
        self.pairs = list(pairwise(self.sequence))
        quoted = ([places.get(term, -1) for term in terms(phrase)] for phrase in _phrases(query))
        self.phrases = [phrase for phrase in quoted if phrase and -1 not in phrase]

    @property
    def telling_terms(self) -> list[str]:
        return self.terms[: self.telling]

    def respell(self, place: int, term: str) -> None:
        if term not in self.terms:
            self.terms[place], self.hashes[place] = term, hashed([term])[0]

    def weights(self, holding: Array, total: int) -> Array:
        """For each term; the query's own sum to 1. Of `total` texts, `holding` hold each counted term."""
        rarity = np.log(1 + (np.maximum(total, holding) - holding + 0.5) / (holding + 0.5))
        rarity *= [_FILLER if term in fillers() else 1 for term in self.terms[: self.counted]]
        own = rarity[: self.telling]
        stand_ins = _SYNONYM * np.minimum(rarity, own[self.stands_for])[self.telling :]
        asking = np.full(len(self.terms) - self.counted, _ASKING * own.mean())
        weights: Array = np.concatenate([own, stand_ins, asking]) / (own.sum() + asking.sum())
        return weights
