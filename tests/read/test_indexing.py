from relay.caller import Caller
from relay.policy.urls import parse_url
from relay.read.request import ReadOptions, ReadRequest
from tests.support.app import running
from tests.support.renderers import Firecrawl
from tests.support.web import article


async def test_indexing_asks_the_site_first_and_leaves_the_cache_alone(web):
    site, browser = web.site(), web.serve(Firecrawl())
    url = site.page("/a", article("Tides"), headers={"ETag": '"1"'})
    options = ReadOptions(crawling=True, refresh=True, indexing=True)
    async with running(FIRECRAWL_URL=browser.url, FETCH_TIERS="firecrawl,direct") as relay:
        reader = relay.app.reader
        page = await reader.load(ReadRequest(parse_url(url), options, Caller()), 60)
        assert (page.source, page.conditions) == ("direct", {"If-None-Match": '"1"'})
        assert await reader.cached(ReadRequest(parse_url(url), ReadOptions(), Caller())) is None
    assert not browser.requests
