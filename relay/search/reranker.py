"""The client of a rerank service: Jina, Cohere, vLLM, llama.cpp, Infinity or TEI."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec import Struct

from relay.errors import UpstreamError
from relay.net.services import ServiceClient
from relay.settings.ranking import RankingSettings

_NAME = "The reranker"
_MAX_REPLY_BYTES = 1_000_000
_TEI_BATCH = 32
# Together they fit the 512 tokens past which several servers fail a whole request.
_QUERY_PIECES = 60
_TEXT_PIECES = 380
_PIECE = re.compile(r"[A-Za-z]{1,4}|\S")
"""Seldom more than one token: a digit or a Han character is one, and so is most of an English word."""


class _Dialect(NamedTuple):
    url: str
    tei: bool


class _Scored(Struct):
    index: int
    relevance_score: float | None = None
    score: float | None = None


class _Ranked(Struct):
    results: list[_Scored]


class _NotSpoken(UpstreamError):
    """The server has no such path, or wants another shape of request."""


class Reranker:
    def __init__(self, settings: RankingSettings, client: ServiceClient) -> None:
        self._client = client
        self._model = {"model": settings.reranker_model} if settings.reranker_model else {}
        self._headers = {"Authorization": f"Bearer {settings.reranker_key}"} if settings.reranker_key else {}
        base = settings.reranker_url
        if re.search(r"//[^/]+/(.*/)?rerank(ing)?(\?|$)", base):
            urls = [base]
        elif re.search(r"//[^/]+/(.*/)?v\d$", base):
            urls = [base + "/rerank"]
        else:
            urls = [base + "/v1/rerank", base + "/rerank"]
        self._dialects = [*(_Dialect(url, tei=False) for url in urls), _Dialect(urls[-1], tei=True)]
        """In the order in which they are tried: the last one that worked comes first."""

    async def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """One for each text, on the service's own scale. Raises UpstreamError."""
        query, texts = _clipped(query, _QUERY_PIECES), [_clipped(text, _TEXT_PIECES) for text in texts]
        refusals = []
        for dialect in self._dialects:
            size = _TEI_BATCH if dialect.tei else len(texts)
            scores: list[float] = []
            try:
                for start in range(0, len(texts), size):
                    scores += await self._ask(dialect, query, texts[start : start + size])
            except _NotSpoken as refusal:
                refusals.append(refusal)
                continue
            self._dialects = [dialect, *(other for other in self._dialects if other != dialect)]
            return scores
        raise refusals[0]

    async def diagnose(self) -> str:
        """One line about a working service; otherwise an error that says what to change."""
        texts = ["Bread is baked from flour and water.", "Paris is the capital of France."]
        unrelated, related = await self.scores("What is the capital of France?", texts)
        if related <= unrelated:
            raise UpstreamError(
                "reranker_reply", f"{_NAME} ranks an unrelated text first. Check that it has a rerank model."
            )
        return f"ranked a test pair correctly, in {'TEI' if self._dialects[0].tei else 'Jina'}'s format"

    async def _ask(self, dialect: _Dialect, query: str, texts: Sequence[str]) -> list[float]:
        body: dict[str, object] = (
            {"query": query, "texts": texts, "truncate": True}
            if dialect.tei
            else {**self._model, "query": query, "documents": texts, "top_n": len(texts)}
        )
        reply = await self._client.request(
            _NAME, "POST", dialect.url, json=body, headers=self._headers, max_bytes=_MAX_REPLY_BYTES
        )
        answered = f"{_NAME} answered HTTP {reply.status}."
        if reply.status in (400, 404, 405, 422):
            raise _NotSpoken("reranker_url", answered, operator_must="check RERANKER_URL and RERANKER_MODEL")
        if reply.status in (401, 403):
            raise UpstreamError("reranker_auth", answered, operator_must="check RERANKER_API_KEY")
        if reply.status != 200:
            raise UpstreamError("reranker_status", answered, operator_must="look at its log if it lasts")
        return _scores(reply.body, len(texts))


def _clipped(text: str, pieces: int) -> str:
    beyond = next(islice(_PIECE.finditer(text), pieces, None), None) if len(text) > pieces else None
    return text[: beyond.start()] if beyond else text


def _scores(body: bytes, count: int) -> list[float]:
    try:
        decoded = msgspec.json.decode(body, type=_Ranked | list[_Scored])
    except (ValueError, RecursionError):
        decoded = []
    items: list[_Scored] = decoded.results if isinstance(decoded, _Ranked) else decoded
    given = {
        item.index: score
        for item in items
        if (score := item.score if item.relevance_score is None else item.relevance_score) is not None
        and 0 <= item.index < count
        and abs(score) < 1e30
    }
    if not given or len(given) < len(items):
        raise UpstreamError(
            "reranker_reply", f"{_NAME}'s answer was not a ranking.", operator_must="check RERANKER_URL"
        )
    # A service may cap top_n. What it leaves out, it ranked below the rest.
    below = min(given.values()) - (max(given.values()) - min(given.values()) or 1)
    return [given.get(index, below) for index in range(count)]
