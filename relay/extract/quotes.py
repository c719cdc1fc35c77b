"""Finds quotes in a text, forgiving how they are set and never what they say.

Both sides become rows of tokens, so a quote cannot start or end inside a word or a number. A text is read
twice, as written and with its Markdown masked, since an agent may copy either what it saw or what that means.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, islice

from relay.extract.jobs import MatchQuotes, QuoteMatch
from relay.extract.page_markers import MARKER
from relay.extract.terms import UNSPACED

MAX_GAP_TOKENS = 300
"""What one ellipsis may stand for."""

_MAX_OCCURRENCES = 2_000
_CLOSEST_TOKENS = 80

# Masked characters keep every offset in place, and part nothing: un**mask**ed is one word.
_MASK = "\0"
_APOSTROPHES = "'’‘ʼ`´"
_QUOTE_MARKS = '"“”„‟‚‛«»‹›「」『』＂' + _APOSTROPHES
_SMALL_NUMBERS = "²³¹\u2070-\u209f¼-¾\u2150-\u215f"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W_{UNSPACED}{_SMALL_NUMBERS}ʼ]|[{_MARKS}])"
_TOKEN = re.compile(
    rf"""(?:(?<![\w)%])[-−–]\0*(?=[$€£]?\.?\d)[$€£]?)?     # a sign belongs to its number
    (?:(?<![\w.])\.(?=\d))?
    {_LETTER}++
    (?: (?: (?<!\d)\0++ | \0++(?!\d) | [{_APOSTROPHES}\xad\u200c\u200d] | (?<=\d)[.,:/](?=\d) )
        {_LETTER}++ )*+
    | [^\s\0\xad\u200b-\u200f\ufe0f{_QUOTE_MARKS}]""",
    re.VERBOSE,
)
_SAME = str.maketrans(
    dict.fromkeys(_APOSTROPHES, "'") | dict.fromkeys("‐‑‒–—―−", "-") | dict.fromkeys("\0\xad\u200c\u200d")
)
_SMALL = re.compile(f"[{_SMALL_NUMBERS}]")
# A quote may begin or end inside a link, and may have lost its line breaks, so neither is relied on.
_INLINE = re.compile(
    r"""\]\((?:[^()\s]|\([^()\s]*+\))*+\) | !?\[ | \] | `++ | ~~ | \\(?=[!-/:-@\[-`{-~]|\Z)
    | (?<!\d)[*_]++ | [*_]++(?!\d)""",
    re.VERBOSE,
)
_LAYOUT = re.compile(
    r"""^[ ]*+\0{3,4}+[a-z][\w+#-]*+$    # the line that opens code
    | (?<!\S)(?:\#{1,6} | • | :?-++:? | >(?![ ]\d) | ^>)(?!\S) | \| | <br>""",
    re.MULTILINE | re.VERBOSE,
)
_ELLIPSIS = re.compile(r"[\[(]?(?:…++|\.(?: ?\.){2,}+)[\])]?")
# Between two tokens that are one word or number: non-toxic, or 1 500 with a space that does not break.
_JOINT = re.compile(r"(?<=\w)[-‐‑](?=\w)|(?<=\d)[\xa0\u2009\u202f](?=\d{3}(?!\d))")
_EDGE = frozenset(".,;:!?。，、；：！？")


def match_quotes(job: MatchQuotes) -> list[QuoteMatch]:
    readings = [_Reading(job.text, job.shown, masked) for masked in (True, False)]
    matches = [_match(quote, readings) for quote in job.quotes]
    if job.paged:
        pages = [(0, 0), *((marker.start(), int(marker["page"])) for marker in MARKER.finditer(job.text))]
        for match in matches:
            match.page = pages[bisect_right(pages, match.start, key=lambda page: page[0]) - 1][1]
    return matches


def _match(quote: str, readings: list["_Reading"]) -> QuoteMatch:
    elsewhere = None
    # The dots may be the source's own.
    for parts in dict.fromkeys(((quote,), tuple(_ELLIPSIS.split(quote)))):
        for reading in readings:
            rows = [row for part in parts if (row := reading.row(part))]
            if rows and (span := reading.find(rows, shown_only=True)):
                return QuoteMatch("shown", *span, elided=len(rows) > 1)
            if rows and not elsewhere and (span := reading.find(rows, shown_only=False)):
                elsewhere = QuoteMatch("elsewhere", *span)
    return elsewhere or QuoteMatch("nowhere", *readings[0].closest(quote))


def _masked(text: str) -> str:
    text = _INLINE.sub(lambda found: _MASK * len(found[0]), MARKER.sub(_blank, text))
    return _LAYOUT.sub(_blank, text)


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _normal(token: str) -> str:
    if token.isascii() and token.isalnum():
        return token.lower()
    # NFKC would make 10² into 102.
    token = token.translate(_SAME)
    return token if _SMALL.match(token) else unicodedata.normalize("NFKC", token).casefold().replace(" ", "")


class _Reading:
    def __init__(self, text: str, shown: list[tuple[int, int]], masked: bool) -> None:
        self._text = text
        self._shown = shown
        self._masked = masked

    def _scan(self, text: str) -> Iterator[re.Match[str]]:
        return _TOKEN.finditer(_masked(text) if self._masked else text)

    @cached_property
    def _index(self) -> tuple[list[int], list[int], list[str], str, list[int]]:
        """Each token's start, stop and normal form; those joined by spaces; and each one's place in that."""
        starts, stops, tokens = [], [], []
        for found in self._scan(self._text):
            starts.append(found.start())
            stops.append(found.end())
            tokens.append(_normal(found[0]))
        places = [0, *accumulate(len(token) + 1 for token in tokens)]
        return starts, stops, tokens, f" {' '.join(tokens)} ", places

    def row(self, quote: str) -> list[str]:
        """A quote's tokens, less the punctuation at its ends; none if it holds no word."""
        tokens = [_normal(found[0]) for found in self._scan(quote)]
        inner = [index for index, token in enumerate(tokens) if token not in _EDGE]
        return tokens[inner[0] : inner[-1] + 1] if any(map(str.isalnum, "".join(tokens))) else []

    def find(self, rows: list[list[str]], *, shown_only: bool) -> tuple[int, int] | None:
        """Where the rows stand in order, each within MAX_GAP_TOKENS of the one before."""
        starts, stops, tokens, _, _ = self._index
        budget = _MAX_OCCURRENCES
        for low, high in self._runs() if shown_only else [(0, len(tokens))]:
            for first in self._occurrences(rows[0], low, high):
                end: int | None = first + len(rows[0])
                for row in rows[1:]:
                    assert end is not None
                    later = self._occurrences(row, end, end + MAX_GAP_TOKENS + len(row))
                    ends = (
                        at + len(row) for at in later if not shown_only or self._was_shown(at, at + len(row))
                    )
                    if (end := next(ends, None)) is None:
                        break
                if end is not None:
                    return starts[first], stops[end - 1]
                if (budget := budget - 1) <= 0:
                    return None
        return None

    def _occurrences(self, row: list[str], low: int, high: int) -> Iterator[int]:
        starts, stops, tokens, joined, places = self._index
        needle, limit = f" {' '.join(row)} ", places[min(high, len(tokens))] + 1
        at = places[low] - 1
        while (at := joined.find(needle, at + 1, limit)) >= 0:
            first = bisect_left(places, at)
            before, after = starts[first] - 1, stops[first + len(row) - 1]
            if not (_JOINT.match(self._text, max(0, before)) or _JOINT.match(self._text, after)):
                yield first

    def _runs(self) -> list[tuple[int, int]]:
        """The ranges of tokens that were shown whole."""
        starts, stops, *_ = self._index
        return [(bisect_left(starts, start), bisect_right(stops, stop)) for start, stop in self._shown]

    def _was_shown(self, low: int, high: int) -> bool:
        starts, stops, *_ = self._index
        return any(start <= starts[low] and stops[high - 1] <= stop for start, stop in self._shown)

    def closest(self, quote: str) -> tuple[int, int]:
        """The shown passage of about the quote's length that shares most of its words; (0, 0) if few."""
        starts, stops, tokens, _, _ = self._index
        row = self.row(quote)[:_CLOSEST_TOKENS]
        wanted, width = Counter(token for token in row if token[-1].isalnum()), len(row) + 2
        best, span = sum(len(token) * count for token, count in wanted.items()) // 3, (0, 0)
        for low, high in self._runs():
            hits = [at for at, token in enumerate(islice(tokens, low, high), low) if token in wanted]
            held: Counter[str] = Counter()
            score = oldest = 0
            for at in hits:
                held[tokens[at]] += 1
                score += len(tokens[at]) * (held[tokens[at]] <= wanted[tokens[at]])
                while hits[oldest] <= at - width:
                    token = tokens[hits[oldest]]
                    score -= len(token) * (held[token] <= wanted[token])
                    held[token] -= 1
                    oldest += 1
                if score > best:
                    best, span = score, (starts[max(low, hits[oldest] - 4)], stops[min(high - 1, at + 4)])
        return span
