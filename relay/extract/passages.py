"""The passages of a document that best answer a query."""

import re
from collections.abc import Iterator
from itertools import pairwise

from relay.document import Passage, wire_bytes
from relay.extract.jobs import FindPassages
from relay.extract.outline import LINK, Places
from relay.extract.terms import bm25, telling_terms, terms

PASSAGE_CHARS = 900
_SHORT_CHARS = 250
_LEAST_CHARS = 80
_MAX_PASSAGES = 100
_WEAKEST = 0.25
"""A passage that matches less than this, relative to the best, is not worth an agent's attention."""

# From the best place to part a text to the worst. Prose may be wrapped, so a bare line end comes late.
_BREAKS = tuple(
    map(re.compile, (r"\n\s*\n", r"\n(?=[|-]|\d+\. )", r"[.!?][\"')\]]*\s+|[。！？]", r"\n", r"\s+|[，、；]"))
)


def find_passages(job: FindPassages) -> list[Passage]:
    text = job.text
    places = Places(text, job.paged)
    size = max(_LEAST_CHARS, min(PASSAGE_CHARS, job.max_chars // 2, job.max_bytes // 6))
    spans = [
        span
        for start, stop in job.within
        for section in pairwise([start, *(at for at in places.starts if start < at < stop), stop])
        for span in spans_of(text, *section, size)
    ]
    titles: dict[tuple[str, ...], list[str]] = {}
    wanted, documents = telling_terms(job.query), []
    for start, stop in spans:
        if (path := places.path(start)[-1:]) not in titles:
            titles[path] = terms(" ".join(path))
        documents.append(terms(LINK.sub(r"\1", text[start:stop]), wanted) + titles[path])
    scores = bm25(wanted, documents)
    best = max(scores, default=0)
    # Real queries are often answered near the top, in words other than their own.
    ranked = sorted(
        (-(score / best + 0.5 / (1 + span[0] / 4000)), span)
        for score, span in zip(scores, spans, strict=True)
        if score > best * _WEAKEST
    )
    return _choose(job, places, [span for _, span in ranked[: _MAX_PASSAGES * 10]])


def spans_of(text: str, start: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
    """Spans that tile a section: a paragraph each, but short ones joined and long ones parted."""
    while start < stop:
        limit = min(stop, start + size)
        paragraph = _BREAKS[0].search(text, start + min(_SHORT_CHARS, size // 2), limit)
        end = paragraph.end() if paragraph else limit
        if not paragraph and limit < stop:
            # Two even halves rather than a full passage and a scrap.
            limit = min(limit, start + (stop - start) * 2 // 3)
            ends = (
                [found.end() for found in kind.finditer(text, start + size // 3, limit)]
                for kind in _BREAKS[1:]
            )
            end = next((found[-1] for found in ends if found), limit)
        yield start, end
        start = end


def _choose(job: FindPassages, places: Places, ranked: list[tuple[int, int]]) -> list[Passage]:
    chars, size = job.max_chars, job.max_bytes
    chosen: list[Passage] = []
    for start, stop in ranked:
        passage = Passage(start, stop, places.describe(start))
        shown = passage.label + job.text[start:stop] + "\n\n"
        weight = wire_bytes(shown)
        if len(shown) <= chars and weight <= size and len(chosen) < _MAX_PASSAGES:
            chosen.append(passage)
            chars, size = chars - len(shown), size - weight
    if ranked and not chosen:
        # The budget is smaller than one labelled passage, which is still better than none.
        start, stop = ranked[0]
        return [Passage(start, min(stop, start + max(1, min(chars, size // 5) - 30)), "")]
    joined: list[Passage] = []
    for passage in sorted(chosen, key=lambda passage: passage.start):
        if joined and (joined[-1].stop, joined[-1].place) == (passage.start, passage.place):
            joined[-1].stop = passage.stop
        else:
            joined.append(passage)
    return joined
