"""The order of results, and which of them are the same page."""

import math
from collections.abc import Sequence
from datetime import date

from msgspec.structs import replace

from relay.extract.terms import bm25, terms
from relay.policy.urls import without_tracking
from relay.search.results import SearchResult

_RRF_K = 60
"""The constant of reciprocal-rank fusion, as published (Cormack, Clarke and Büttcher, 2009)."""
_RECENCY_DAYS = 90


def text_of(result: SearchResult) -> str:
    return f"{result.title}\n{result.snippet}".strip() or result.url


def fused_scores(query: str, texts: Sequence[str]) -> list[float]:
    """The given order and BM25's, fused. Either alone ranks worse: snippets are too short to judge by."""
    wanted = terms(query)
    matches = bm25(wanted, [terms(text, wanted) for text in texts])
    scores = [1 / (_RRF_K + rank) for rank in range(1, len(texts) + 1)]
    for rank, index in enumerate(sorted(range(len(texts)), key=lambda index: -matches[index]), 1):
        scores[index] += 1 / (_RRF_K + rank)
    return scores


def ordered(
    results: Sequence[SearchResult], scores: Sequence[float], recency: float, today: date
) -> tuple[SearchResult, ...]:
    """Best first. Scores are brought to 0..1 first, so that `recency` weighs the same on any scale."""
    low = min(scores)
    spread = max(scores) - low or 1
    totals = [
        (score - low) / spread + recency * _freshness(result.published, today)
        for result, score in zip(results, scores, strict=True)
    ]
    return tuple(results[index] for index in sorted(range(len(results)), key=lambda index: -totals[index]))


def lifted(results: Sequence[SearchResult], url: str) -> tuple[SearchResult, ...]:
    """The result at `url` is first or second. It was ranked by its whole text, and the others by snippets."""
    first = [result for result in results[1:] if url and result.url == url]
    return (*results[:1], *first, *(result for result in results[1:] if result not in first))


def _freshness(published: str, today: date) -> float:
    try:
        age = (today - date.fromisoformat(published)).days if published else math.inf
    except ValueError:
        return 0
    # Tomorrow is today in another time zone. Any later date is a page asking for the bonus.
    return math.exp(-max(age, 0) / _RECENCY_DAYS) if age >= -1 else 0


def merged(*rankings: Sequence[SearchResult]) -> tuple[SearchResult, ...]:
    """One result for each page. Of several rankings, a page that more of them hold comes earlier."""
    pages: dict[tuple[str, ...], SearchResult] = {}
    scores: dict[tuple[str, ...], float] = {}
    for ranking in rankings:
        ranks: dict[tuple[str, ...], int] = {}
        for rank, result in enumerate(ranking, 1):
            key = _page_key(result)
            pages[key] = _joined(pages[key], result) if key in pages else result
            ranks.setdefault(key, rank)
        for key, rank in ranks.items():
            scores[key] = scores.get(key, 0) + 1 / (_RRF_K + rank)
    return tuple(pages[key] for key in sorted(pages, key=lambda key: -scores[key]))


def _page_key(result: SearchResult) -> tuple[str, ...]:
    address, _, fragment = result.url.partition("://")[2].removeprefix("www.").partition("#")
    path, _, query = without_tracking(address).partition("?")
    # In a single-page application, such a fragment is the page.
    route = fragment if fragment.startswith(("/", "!")) else ""
    return path.rstrip("/"), query, route, result.image


def _joined(first: SearchResult, twin: SearchResult) -> SearchResult:
    return replace(
        first,
        url=twin.url if first.url.startswith("http:") and twin.url.startswith("https:") else first.url,
        title=first.title or twin.title,
        snippet=max(first.snippet, twin.snippet, key=len),
        engines=tuple(dict.fromkeys(first.engines + twin.engines)),
        published=first.published or twin.published,
        details=first.details or twin.details,
        links=first.links or twin.links,
    )
