"""Text as terms that can be matched, in any script, and BM25 over them. Loads no parser."""

import hashlib
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from Stemmer import Stemmer, version

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces, or none between a word and its particles.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Python's \w leaves out the vowel signs of Indic scripts, which would cut their words into letters.
_WORD_OR_RUN = re.compile(rf"((?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)|([{UNSPACED}]+)")
_ASCII_WORDS = bytes(
    ord(char.lower() if char.isascii() and char.isalnum() else " ") for char in map(chr, range(256))
)
# Curly quotes, dashes and the like only part words, so English text that has them needs no normalising.
_NOT_PLAIN = re.compile("[^\x00-\x7f\xa0«·»\u2010-\u2027]")
_ACCENTS = re.compile("[\u0300-\u036f\u05b0-\u05c7\u0640\u064b-\u065f\u200c\u200d]")
_STEMMERS = (
    ("english", "0", "\u036f"),
    ("russian", "а", "я"),
    ("greek", "α", "ω"),
    ("arabic", "ء", "ي"),
    ("hindi", "ँ", "ॿ"),
)

# Common in questions but rare in any one document, so that BM25 would take them for the point.
_ASKING = (
    "a an and are as at be by can did do does for from how i if in is it me my of on or s should that the "
    "this to was what when where which who why with you your"
)

_K1, _B = 1.2, 0.75

_REVISION = 3
"""Raise it with any change to `terms`, or to a page's analysis, that the probe does not show."""

_PROBE = "Running ponies' x_2 3.14 Straße Ｃafé 東京タワー 한국어 ภาษา книгами λόγοι الكتاب किताबें שָׁלוֹם"


def analyser() -> str:
    """Names the way in which text becomes terms. An index made in another way is analysed again."""
    probe = hashlib.sha256(" ".join(terms(_PROBE)).encode()).hexdigest()[:12]
    return f"{_REVISION}/{version()}/{probe}"


def terms(text: str, like: Sequence[str] | None = None) -> list[str]:
    """Words without case, accents or endings; for scripts without spaces, pairs of characters.

    Stemming is most of the cost, so with `like`, words that cannot become one of those terms may be left
    blank, and out of order.
    """
    found = words(text)
    if like is None:
        return stems(found)
    # An English stem keeps its word's first two letters, except that "dying" becomes "die".
    starts = tuple({start for term in like for start in (term[:2], term[0] + "y")})
    near = stems([word for word in found if word.startswith(starts) or not word.isascii()])
    return near + [""] * (len(found) - len(near))


def words(text: str) -> list[str]:
    """In their order, not yet stemmed."""
    if not (plain := _is_plain(text)):
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).casefold()
    # Without its accents, most text in Latin letters is plain too.
    if plain or _is_plain(text):
        return text.encode("ascii", "replace").translate(_ASCII_WORDS).decode().split()
    found: list[str] = []
    for spaced, run in _WORD_OR_RUN.findall(text):
        if len(run) < 2:
            found.append(spaced or run)
            continue
        for at, char in enumerate(run):
            # A single Han character is often a whole word.
            found += [char] * ("\u3400" <= char <= "\u9fff") + [run[at : at + 2]] * (at + 1 < len(run))
    return found


def _is_plain(text: str) -> bool:
    return text.isascii() or not _NOT_PLAIN.search(text)


def stems(found: list[str]) -> list[str]:
    """One for each word. The script chooses the stemmer, since a query is too short to tell its language."""
    if max(found, default="") < "\u0370":
        return _stem("english", found)
    stem_of: dict[str, str] = {}
    for language, first, last in _STEMMERS:
        some = [word for word in set(found) if first <= word[:1] <= last]
        stem_of.update(zip(some, _stem(language, some), strict=True))
    return [stem_of.get(word, word) for word in found]


def telling_terms(query: str) -> list[str]:
    """A query's terms without its question and function words, unless it has no others."""
    found, asking = terms(query), terms(_ASKING)
    return [term for term in found if term not in asking] or found


def _stem(language: str, found: list[str]) -> list[str]:
    # Without its cache, a stemmer costs next to nothing to make.
    stemmed: list[str] = Stemmer(language, 0).stemWords(found) if found else []
    return stemmed


def bm25(query: Sequence[str], documents: Sequence[Sequence[str]]) -> list[float]:
    """Each document's score, which is 0 if it has none of the query's terms."""
    wanted = frozenset(query)
    counts = [Counter(filter(wanted.__contains__, document)) for document in documents]
    spread = Counter(term for count in counts for term in count)
    rarity = {term: math.log(1 + (len(documents) - n + 0.5) / (n + 0.5)) for term, n in spread.items()}
    mean = sum(map(len, documents)) / max(1, len(documents)) or 1
    scores = []
    for document, count in zip(documents, counts, strict=True):
        damping = _K1 * (1 - _B + _B * len(document) / mean)
        scores.append(sum(rarity[term] * n * (_K1 + 1) / (n + damping) for term, n in count.items()))
    return scores
