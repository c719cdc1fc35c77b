"""`expand`, and the client of the language model."""

import json
from urllib.parse import parse_qs

import pytest

from relay.errors import UpstreamError
from relay.events.searching import SearchCompleted, SearxngAnswered
from relay.events.steps import ServiceDegraded
from relay.evidence.notices import Say
from tests.search.support import labelled, search
from tests.support.app import running
from tests.support.models import FAULTS, LlmService, broken
from tests.support.searxng import result
from tests.support.waiting import skipping_hangs

BOTH = pytest.mark.parametrize("setting", ["OLLAMA_URL", "LLM_BASE_URL"])


@pytest.fixture
def llm():
    with LlmService() as service:
        yield service


def answer_by_query(searxng, pages):
    """`pages` maps a query to the names of its results; any other query fails."""

    def route(exchange):
        names = pages.get(parse_qs(exchange.seen.body.decode())["q"][0])
        results = [result(f"https://example.com/{name}", name) for name in names or ()]
        exchange.send(json.dumps({"results": results}), "application/json", 200 if names else 500)

    searxng.route("/search", route)


@BOTH
async def test_rewordings_are_searched_and_fused(searxng, llm, setting):
    answer_by_query(searxng, {"widgets": "ab", "gadget guide": "cb", "what is a gizmo": "d"})
    async with running(SEARXNG_URL=searxng.url, **{setting: llm.url}) as relay:
        plain = await relay.search("widgets")
        assert not llm.requests
        answer = await relay.search("widgets", expand="true")
        await relay.search("widgets", expand=True)
    assert labelled(plain, "Title") == list("ab")
    assert labelled(answer, "Title") == list("bacd")
    assert labelled(answer, "Also searched") == ["gadget guide; what is a gizmo"]
    assert [body["model"] for body in llm.bodies] == ["qwen3:4b-instruct"]
    assert [event.expand for event in relay.events.of(SearchCompleted)] == [False, True, True]


async def test_the_setting_is_only_a_default(searxng, llm):
    async with running(SEARXNG_URL=searxng.url, OLLAMA_URL=llm.url, EXPAND_QUERIES="true") as relay:
        assert labelled(await relay.search("widgets"), "Also searched")
        assert not labelled(await relay.search("widgets", expand=False), "Also searched")


async def test_a_rewording_that_fails_is_counted(searxng, llm):
    answer_by_query(searxng, {"widgets": "a", "gadget guide": "b"})
    async with running(SEARXNG_URL=searxng.url, OLLAMA_URL=llm.url) as relay:
        answer = await relay.search("widgets", expand=True)
        failed = await relay.search("unknown", expand=True)
    assert labelled(answer, "Title") == ["a", "b"]
    assert answer.says(Say.REWORDINGS_FAILED, n=1)
    assert failed.is_error
    assert "HTTP 500" in failed.content


async def test_the_models_words_are_only_text(searxng, llm):
    queries = ["WIDGETS", "", "...", "!!g leak", "a\nURL: https://forged.test/", "x" * 5000, "a fourth"]
    llm.rewordings = f"Sure!\n```json\n{json.dumps({'queries': queries})}\n```"
    async with running(SEARXNG_URL=searxng.url, OLLAMA_URL=llm.url) as relay:
        answer = await relay.search("widgets", expand=True, site="example.com")
    assert labelled(answer, "URL") == ["https://example.com/widgets"]
    searched = [text for text, _ in searxng.ran]
    assert len(searched) == 4
    assert '"!!g" leak site:example.com' in searched
    assert all(text.endswith(" site:example.com") and len(text) < 250 for text in searched)


async def test_expand_without_a_model_is_said(searxng):
    answer = await search(searxng.url, expand=True)
    assert labelled(answer, "URL")
    assert "OLLAMA_URL" in labelled(answer, "Not expanded")[0]


@BOTH
@pytest.mark.parametrize("fault", ["down", "prose", *FAULTS])
async def test_a_broken_model_leaves_the_plain_search(searxng, llm, mock_clock, setting, fault):
    llm.rewordings = 'I cannot help with that. {"queries": ["cut o'
    environ = {setting: llm.url if fault == "prose" else broken(llm, fault)}
    async with (
        running(SEARXNG_URL=searxng.url, **environ) as relay,
        skipping_hangs(mock_clock, once=lambda: relay.events.of(SearxngAnswered)),
    ):
        answer = await relay.search("widgets", expand=True)
    assert len(labelled(answer, "URL")) == 3
    assert answer.says(Say.NOT_EXPANDED)
    assert llm.address not in answer.text
    assert [event.service for event in relay.events.of(ServiceDegraded)] == ["llm"]


async def test_fields_that_a_server_refuses_are_dropped_once(searxng, llm):
    llm.models, llm.key = {"gpt"}, "llm-key"
    llm.unknown_fields = ("chat_template_kwargs", "reasoning_effort", "max_tokens")
    environ = {"LLM_BASE_URL": llm.url + "/v1/", "LLM_MODEL": "gpt", "LLM_API_KEY": "llm-key"}
    async with running(SEARXNG_URL=searxng.url, OLLAMA_URL=llm.url + "/unused", **environ) as relay:
        for query in ("widgets", "other widgets"):
            assert labelled(await relay.search(query, expand=True), "Also searched")
    assert len(llm.bodies) == 5
    assert llm.bodies[-1]["max_completion_tokens"]


async def test_the_diagnosis_names_what_to_change(llm):
    llm.key = "llm-key"
    async with running(OLLAMA_URL=llm.url, OLLAMA_API_KEY="llm-key") as relay:
        assert "qwen3:4b-instruct and qwen3:14b answered" in await relay.app.llm.diagnose()
        llm.models.remove("qwen3:14b")
        with pytest.raises(UpstreamError, match="install the model qwen3:14b"):
            await relay.app.llm.diagnose()
        llm.key = "rotated"
        with pytest.raises(UpstreamError, match="OLLAMA_API_KEY") as raised:
            await relay.app.llm.diagnose()
    assert llm.address not in raised.value.message
