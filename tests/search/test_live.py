"""Against a real SearXNG; docs/searxng.md says what it needs."""

import os

import pytest

from relay.errors import UpstreamError
from tests.search.support import client, labelled, search
from tests.support.app import running


def setting(name):
    return os.environ.get(f"SEARXNG_TEST_{name}") or pytest.skip(f"SEARXNG_TEST_{name} is not set")


@pytest.fixture
def url():
    return setting("URL")


async def test_health_and_diagnosis(url):
    async with client(url) as instance:
        assert await instance.reachable()
        assert "engines enabled" in await instance.diagnose()


@pytest.mark.parametrize(
    "query", ["how to quit vim :wq", "!general css", "!!g secret", "i <3 it !!", ":french fries"]
)
async def test_commands_reach_the_engines_as_text(url, query):
    assert labelled(await search(url, query), "Title")[0].replace('"', "") == query


@pytest.mark.parametrize("query", ["max 3 5", "random string"])
async def test_an_answerer_leaves_the_results(url, query):
    answer = await search(url, query)
    assert labelled(answer, "Answer")
    assert labelled(answer, "URL")


async def test_the_relays_address_is_not_shown(url):
    assert not labelled(await search(url, "ip"), "Answer")


@pytest.mark.parametrize("language", ["EN", "en_US", "zh-Hans", "es-419"])
async def test_languages(url, language):
    assert labelled(await search(url, language=language), "URL")


async def test_an_engine_named_in_a_result_can_be_asked_alone(url):
    engine = labelled(await search(url), "Engines")[0].split(", ")[0]
    answer = await search(url, engines=engine.upper(), categories="general")
    assert set(labelled(answer, "Engines")) == {engine}
    assert "left out" not in answer.preamble
    unknown = await search(url, engines="no such engine")
    assert unknown.is_error
    assert engine in unknown.content


@pytest.mark.parametrize("arguments", [{"time_range": "week"}, {"pageno": 2}])
async def test_every_engine_either_runs_or_is_named_as_skipped(url, arguments):
    def names(answer, label):
        return {name for line in labelled(answer, label) for name in line.split(", ")}

    narrowed = await search(url, num_results=20, **arguments)
    ran, skipped = names(narrowed, "Engines"), names(narrowed, "Skipped engines")
    assert not ran & skipped
    assert ran | skipped == names(await search(url, num_results=20), "Engines")


async def test_a_private_engine_needs_its_token(url):
    token, engine = setting("TOKEN"), setting("PRIVATE_ENGINE")
    assert (await search(url, engines=engine)).is_error
    async with running(SEARXNG_URL=url, SEARXNG_TOKENS=f'an;other "one", {token}') as relay:
        assert set(labelled(await relay.search("widgets", engines=engine), "Engines")) == {engine}
    async with client(url, SEARXNG_TOKENS="wrong") as instance:
        with pytest.raises(UpstreamError, match="unlocks no engine"):
            await instance.diagnose()


async def test_a_broken_engine(url):
    broken = setting("BROKEN_ENGINE")
    working = labelled(await search(url), "Engines")[0].split(", ")[0]
    alone = await search(url, engines=broken)
    assert alone.is_error
    assert f"{broken}: " in alone.content
    for query, finds in (("widgets", True), ("nothing", False)):
        answer = await search(url, query, engines=[broken, working])
        assert bool(labelled(answer, "URL")) == finds
        assert labelled(answer, "Unresponsive engines")[0].startswith(broken)
