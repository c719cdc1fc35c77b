"""Every tool's default reply fits, on the longest URLs and the text that grows most in a fence."""

import pytest

from relay.evidence.fence import REPLY_BYTES
from tests.support.app import running
from tests.support.searxng import Searxng


@pytest.mark.parametrize("word", ["&&&&&& ]]> tide", "潮汐表😀 tide", '"\\ &<fence tide'])
async def test_every_default_reply_fits(origin, word):
    text = word.replace("&", "&amp;").replace("<", "&lt;").replace('"', "&quot;") + " "
    urls = [f"{origin.url}/{number}?{'&' * (1900 if number else 16_000)}" for number in range(25)]
    head = f'<title>{text * 40}</title><meta name="description" content="{text * 90}">'
    head += f'<meta property="og:image" content="{urls[0]}">'
    sections = "".join(f"<h2>{number} {text * 9}</h2><p>{text * 20}</p>" for number in range(200))
    links = "".join(f'<a href="{url}">more</a>' for url in urls)
    origin.fallback = lambda exchange: exchange.send(
        f"<html>{head}<nav>{links}</nav><main><p>{exchange.seen.path}</p><p hidden>x</p>{sections}</main>"
    )
    with Searxng() as searxng:
        searxng.results = [{"url": url, "title": word * 40, "content": word * 90} for url in urls]
        settings = {"SEARXNG_URL": searxng.url, "MCP_TOOLS": "all", "FETCH_URL_PROVENANCE": "off"}
        async with running(origin, **settings) as relay:
            quotes = [{"url": url + "\x01" * 99, "quote": f"{word * 9} ebb"} for url in urls[:5] * 20]
            calls = [
                ("searxng_web_search", {"query": "tide"}),
                ("search", {"query": "tide"}),
                ("search_and_fetch", {"query": "tide", "fetch_count": 5}),
                ("search_and_summarize", {"query": "tide"}),
                ("searxng_read_url", {"url": urls[0], "unknown": 1, "pages": "1"}),
                ("searxng_read_url", {"url": urls[0], "query": "tide"}),
                ("searxng_read_url", {"url": urls[0], "outline": True}),
                ("fetch_url", {"url": urls[0]}),
                ("searxng_url_metadata", {"url": urls[0]}),
                ("crawl_site", {"url": urls[0]}),
                ("searxng_session_sources", {}),
                ("searxng_verify_citations", {"citations": quotes}),
                ("searxng_verify_citations", {"citations": [{"url": "]]>" + "\x01" * 99}] * 100}),
            ]
            answers = [(tool, await relay.call(tool, **arguments)) for tool, arguments in calls]
    assert [(tool, answer.content) for tool, answer in answers if answer.is_error] == []
    sizes = [(tool, len(answer.text.encode())) for tool, answer in answers]
    assert [(tool, size) for tool, size in sizes if size > REPLY_BYTES] == []
