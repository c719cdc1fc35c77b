"""searxng-mcp's example client configuration, with the services that it names all down."""

from tests.support.client import connected
from tests.support.process import free_port
from tests.support.searxng import Searxng


async def test_its_seven_tools_answer(origin):
    words = "High water is at noon, says the harbour office. " * 10
    url = origin.page("/tides", f"<title>Tides</title><main><p>{words}</p></main>")
    services = ("FIRECRAWL_URL", "RERANKER_URL", "OLLAMA_URL", "CRAWL4AI_URL")
    calls = {
        "search": {"query": "tides", "num_results": 3, "site": ["127.0.0.1"]},
        "search_and_fetch": {"query": "high water", "category": "general"},
        "search_and_summarize": {"query": "high water", "expand": True},
        "fetch_url": {"url": url, "max_tokens": 500},
        "crawl_site": {"url": url, "max_pages": 2},
        "domain_stats": {"hostname": "127.0.0.1"},
        "clear_cache": {"target": "all"},
    }
    with Searxng() as searxng:
        searxng.results = [{"url": url, "title": "Tides", "content": "When the water is high."}]
        async with connected(
            MCP_TOOLS="searxng-mcp",
            SEARXNG_URL=searxng.url,
            CACHE_URL=f"redis://127.0.0.1:{free_port()}",
            CACHE_TTL_SECONDS=3600,
            FETCH_CACHE_TTL_SECONDS=86400,
            EXPAND_QUERIES="false",
            FETCH_ALLOWED_HOSTS=origin.address,
            **{name: f"http://127.0.0.1:{free_port()}" for name in services},
        ) as agent:
            assert {tool.name for tool in (await agent.client.list_tools()).tools} == set(calls)
            answers = {name: await agent.call(name, **arguments) for name, arguments in calls.items()}
    assert {name: answer.content for name, answer in answers.items() if answer.is_error} == {}
    for name in ("search_and_fetch", "search_and_summarize", "fetch_url"):
        assert "High water is at noon" in answers[name].content
    assert "no summary" in answers["search_and_summarize"].preamble
