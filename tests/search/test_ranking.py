"""The order of results: embedded, and from a rerank service."""

import os
from datetime import date, timedelta

import pytest

from bench.ranking import measure
from relay.errors import UpstreamError
from relay.events.steps import ServiceDegraded, StepEnded
from relay.evidence.notices import Say
from tests.search.support import labelled, search
from tests.support.app import running
from tests.support.models import FAULTS, RERANK_PATHS, RerankService, broken
from tests.support.searxng import result
from tests.support.waiting import skipping_hangs


def numbered(count, special, **fields):
    """Results titled by their place, alike but for the one at `special`."""
    return [
        result(f"https://example.com/{n}", str(n), **(fields if n == special else {})) for n in range(count)
    ]


def reranked(searxng, service, url=None, **environ):
    login = {"RERANKER_API_KEY": service.key, "RERANKER_MODEL": "a-model"} if service.key else {}
    return running(SEARXNG_URL=searxng.url, RERANKER_URL=url or service.url, **login | environ)


def test_embedded_ranking_beats_the_given_order(corpus):
    scores = measure(corpus)
    assert scores["ndcg10_embedded"] >= 0.68 > scores["ndcg10_given"]


@pytest.mark.parametrize(("setting", "place"), [("true", 2), ("false", 4)])
async def test_a_result_that_matches_moves_up(searxng, setting, place):
    searxng.results = numbered(8, 4, content="How a widget is repaired.")
    async with running(SEARXNG_URL=searxng.url, SEARCH_RERANK=setting) as relay:
        assert labelled(await relay.search("repairing widgets"), "Title").index("4") == place


@pytest.mark.parametrize(
    ("days_ago", "arguments", "weight", "rises"),
    [
        (0, {}, "", True),
        (900, {}, "", False),
        (-900, {}, "", False),
        (0, {}, "0", False),
        (0, {"time_range": "year"}, "", False),
    ],
)
async def test_a_recent_result_moves_up(searxng, days_ago, arguments, weight, rises):
    searxng.results = numbered(20, 5, publishedDate=str(date.today() - timedelta(days_ago)))
    searxng.results[0]["publishedDate"] = "2026-13-45"
    async with running(SEARXNG_URL=searxng.url, RERANK_RECENCY_WEIGHT=weight) as relay:
        assert (labelled(await relay.search("widgets", **arguments), "Title").index("5") < 5) is rises


async def test_duplicates_are_merged(searxng):
    others = ["https://example.com/a?id=2", "https://example.com/A?id=1", "https://example.com/a?id=1#/route"]
    searxng.results = [
        result("http://example.com/a?id=1", content="Short.", engines=["alpha"]),
        result("https://www.example.com/a/?id=1", content="The longer snippet.", engines=["beta"]),
        result("https://example.com/a?utm_source=x&id=1#top", content="", publishedDate="2020-01-02"),
        *map(result, others),
    ]
    answer = await search(searxng.url)
    assert labelled(answer, "URL") == ["https://www.example.com/a/?id=1", *others]
    assert "Snippet: The longer snippet.\nEngines: alpha, beta\nPublished: 2020-01-02" in answer.content
    assert answer.says(Say.RESULTS_MERGED, n=2)


async def test_search_is_a_second_signature(searxng):
    async with running(SEARXNG_URL=searxng.url, MCP_TOOLS="searxng-mcp") as relay:
        news = await relay.call("search", query="widgets", category="news")
        one = await relay.call("search", query="widgets", num_results="1")
    assert labelled(news, "Engines") == ["newsdesk"]
    assert len(labelled(one, "URL")) == 1


@pytest.mark.parametrize("dialect", RERANK_PATHS)
async def test_each_dialect_ranks(searxng, dialect):
    searxng.results = numbered(45, 40, content="pick me " + "語1," * 250)
    with RerankService(dialect) as service:
        async with reranked(searxng, service) as relay:
            answer = await relay.search("widgets " * 200)
            service.requests.clear()
            await relay.search("widgets")
            await relay.search("widgets")
            assert len(service.requests) == (2 if dialect == "tei" else 1)
            service.favourite = "Paris"
            assert "correctly" in await relay.app.reranker.diagnose()
    assert labelled(answer, "Title")[:3] == ["40", "0", "1"]
    assert [(step.step, step.ok) for step in relay.events.of(StepEnded)] == [("rerank", True)] * 2


@pytest.mark.parametrize("path", ["/v2", "/v2/rerank/"])
async def test_a_path_in_the_setting_is_kept(searxng, path):
    with RerankService("cohere") as service:
        async with reranked(searxng, service, service.url + path) as relay:
            await relay.search("widgets")
    assert [request.path for request in service.requests] == ["/v2/rerank"]


async def test_recency_counts_on_the_scale_of_logits_too(searxng):
    searxng.results = [
        result("https://example.com/old", "old", "pick me " * 10),
        result("https://example.com/new", "new", "pick me " * 9, publishedDate=str(date.today())),
        result("https://example.com/off", "off", publishedDate=str(date.today())),
    ]
    with RerankService("llama.cpp") as service:
        async with reranked(searxng, service) as relay:
            assert labelled(await relay.search("widgets"), "Title") == ["new", "old", "off"]


async def test_the_service_is_not_asked_without_need(searxng):
    with RerankService() as service:
        async with reranked(searxng, service, SEARCH_RERANK="false") as relay:
            assert labelled(await relay.search("widgets"), "URL")
        async with reranked(searxng, service) as relay:
            assert not labelled(await relay.search("widgets", site="nowhere.test"), "URL")
    assert not service.requests


@pytest.mark.parametrize("fault", ["down", *FAULTS])
async def test_a_broken_reranker_leaves_the_embedded_ranking(searxng, mock_clock, fault):
    searxng.results = numbered(8, 4, content="widgets")
    with RerankService() as service:
        async with reranked(searxng, service, broken(service, fault)) as relay, skipping_hangs(mock_clock):
            answer = await relay.search("widgets")
    assert labelled(answer, "Title").index("4") == 2
    assert answer.says(Say.NOT_RERANKED)
    assert labelled(answer, "Not reranked")
    assert service.address not in answer.text
    assert [event.service for event in relay.events.of(ServiceDegraded)] == ["reranker"]


async def test_the_diagnosis_names_what_to_change(searxng):
    with RerankService("jina", favourite="Bread") as service:
        for environ, advice in (
            ({"RERANKER_API_KEY": "wrong"}, "RERANKER_API_KEY"),
            ({}, "unrelated text first"),
        ):
            async with reranked(searxng, service, **environ) as relay:
                with pytest.raises(UpstreamError, match=advice):
                    await relay.app.reranker.diagnose()


@pytest.mark.skipif("TEST_RERANKER_URL" not in os.environ, reason="TEST_RERANKER_URL is not set")
async def test_a_real_reranker(searxng):
    url = os.environ["TEST_RERANKER_URL"]
    searxng.results = numbered(5, 3, content="The tower of the lighthouse rises 20 metres.")
    searxng.results[0]["content"] = "1,2." * 200
    async with running(SEARXNG_URL=searxng.url, RERANKER_URL=url) as relay:
        assert "correctly" in await relay.app.reranker.diagnose()
        assert labelled(await relay.search("How tall is the lighthouse?"), "Title")[0] == "3"
    assert not relay.events.of(ServiceDegraded)
