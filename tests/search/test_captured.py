"""Replies captured from a real SearXNG."""

import pytest

from relay.events.searching import SearchDegraded
from relay.evidence.notices import Say
from tests.search.support import labelled, search
from tests.support.app import running


async def test_results_carry_engines_and_dates(replay):
    answer = await search(replay("results"))
    assert answer.content.split("\n\n")[:2] == [
        "Title: Widgets: a guide\nURL: https://example.com/widgets\n"
        "Snippet: A longer made-up snippet about widgets.\n"
        "Engines: alpha, gamma web, beta\nPublished: 2026-03-01",
        "Title: Widget shop\nURL: https://example.net/shop\nSnippet: Made-up text.\nEngines: beta, gamma web",
    ]
    assert "2026-02-03" in labelled(answer, "Published")


async def test_answers_infoboxes_corrections_and_suggestions(replay):
    answer = await search(replay("extras"))
    assert labelled(answer, "Answer") == [
        "A widget is a made-up part.",
        "An answer with no link.",
        "An old-style answer.",
        "Dingsbums (definitions: a thing) (synonyms: Ding)",
    ]
    assert labelled(answer, "Infobox") == ["Widget", "Bare box"]
    assert labelled(answer, "Fact") == ["Invented: 1901"]
    assert "https://example.com/ (Official site)" in labelled(answer, "Link")
    assert labelled(answer, "Did you mean") == ["extra widgets"]
    assert labelled(answer, "Related searches") == ["widget history; widget sizes"]
    assert labelled(answer, "URL") == ["https://example.com/extras"]


async def test_other_templates_and_odd_fields(replay):
    answer = await search(replay("templates"), num_results=20)
    assert {"A bold & raw title", "(untitled)"} <= set(labelled(answer, "Title"))
    assert labelled(answer, "Image") == ["https://img.example.com/a.jpg", "https://img.example.com/b.png"]
    assert "https://xn--bcher-kva.example/page" in labelled(answer, "URL")
    assert "None" not in answer.content
    assert "ftp:" not in answer.content
    assert answer.says(Say.RESULTS_WITHOUT_URL, n=1)
    assert labelled(answer, "Record") == ["(no URL)"]


async def test_a_plugin_answers_beside_the_results(replay, origin):
    answer = await search(replay("plugin_answer"), "md5 collision")
    assert labelled(answer, "Answer")[0].startswith("md5 hash digest")
    assert origin.hits("/search") == 1


@pytest.mark.parametrize("name", ["zero_results", "page_past_end"])
async def test_nothing_found_is_no_error(replay, name):
    answer = await search(replay(name))
    assert (answer.is_error, answer.content) == (False, "No results found.")


async def test_all_engines_failing_is_an_error_and_not_cached(replay, origin):
    async with running(SEARXNG_URL=replay("unresponsive_all")) as relay:
        answer = await relay.search("widgets")
        await relay.search("widgets")
    assert answer.is_error
    assert "slow: timeout; throttled: Suspended: too many requests" in answer.content
    assert origin.hits("/search") == 2
    assert len(relay.events.of(SearchDegraded)) == 2


async def test_some_engines_failing_is_told_to_agent_and_operator(replay):
    async with running(SEARXNG_URL=replay("unresponsive_partial")) as relay:
        answer = await relay.search("widgets")
    assert labelled(answer, "URL")
    assert "slow: timeout" in labelled(answer, "Unresponsive engines")[0]
    assert answer.says(Say.ENGINES_FAILED, n=5)
    assert "slow" not in answer.preamble
    [event] = relay.events.of(SearchDegraded)
    assert event.unresponsive_engines == ("broken", "denied", "garbled", "slow", "throttled")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("json_disabled", "search.formats"),
        ("limiter_plain_client", "botdetection.ip_lists.pass_ip"),
        ("limiter_fifth_request", "server.limiter"),
        ("bad_time_range", "Invalid value hour for parameter time_range"),
        ("format_unknown", "SEARXNG_URL"),
        ("external_bang", "follows no redirect"),
    ],
)
async def test_a_refusal_says_what_to_change(replay, origin, name, advice):
    answer = await search(replay(name))
    assert answer.is_error
    assert advice in answer.content
    assert origin.address not in answer.text
    assert [request.path for request in origin.requests] == ["/search"]


async def test_engines_skipped_for_a_time_range_are_named(replay):
    answer = await search(replay("time_range"), time_range="week")
    assert labelled(answer, "Skipped engines") == ["alpha, gamma web"]
    assert answer.says(Say.ENGINES_SKIPPED, n=2)


async def test_a_shortcut_names_its_engine(replay, origin):
    await search(replay("engines_only"), engines="be")
    assert origin.requests[-1].body.endswith(b"engines=beta")


async def test_an_instance_that_ignores_engines_adds_no_other_results(replay):
    answer = await search(replay("results"), engines="beta")
    assert labelled(answer, "Engines")
    assert all("beta" in line for line in labelled(answer, "Engines"))
    assert answer.says(Say.RESULTS_OF_OTHER_ENGINES)
