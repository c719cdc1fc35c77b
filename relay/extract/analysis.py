"""A document as the offline index searches it. Loads no parser."""

import hashlib

import Stemmer

from relay.document import Analysis
from relay.extract.jobs import Job
from relay.extract.listing import plain
from relay.extract.outline import headings
from relay.extract.page_markers import MARKER
from relay.extract.passages import spans_of
from relay.extract.terms import terms

SNIPPET_CHARS = 360

_REVISION = 1
"""Raise it with any change to `terms` or `analyse` that the probe does not show."""

_PROBE = "Running ponies' x_2 3.14 Straße Ｃafé 東京タワー 한국어 ภาษา книгами λόγοι الكتاب किताबें שָׁלוֹם"


class Analyse(Job[Analysis], frozen=True, kw_only=True):
    result = Analysis
    text: str
    title: str
    name: str
    """The file's name, or the end of the URL."""

    def size(self) -> int:
        return len(self.text)


def analyser() -> str:
    """Names the way in which text becomes terms. An index made in another way is analysed again."""
    probe = hashlib.sha256(" ".join(terms(_PROBE)).encode()).hexdigest()[:12]
    return f"{_REVISION}/{Stemmer.version()}/{probe}"


def analyse(job: Analyse) -> Analysis:
    found = headings(job.text)
    opening = next((one.title for one in found[:1] if one.level == 1 or not one.start), "")
    title = job.title or opening or job.name
    text = plain(MARKER.sub("", job.text))
    spans = spans_of(text, 0, len(text), SNIPPET_CHARS)
    passages = [passage for start, stop in spans if (passage := " ".join(text[start:stop].split()))]
    return Analysis(
        title=title,
        title_terms=_joined(title),
        heading_terms=_joined(" ".join([job.name, *(one.title for one in found)])),
        passages=passages,
        passage_terms=[_joined(passage) for passage in passages],
    )


def _joined(text: str) -> str:
    return " ".join(terms(text))
