import pytest

from tests.access.conftest import ALICE, BOB, refused
from tests.support.app import running
from tests.support.renderers import Firecrawl, Wayback
from tests.support.searxng import Searxng
from tests.support.web import SHELL, article


def redirect(site, path, to):
    return site.page(path, status=302, headers={"Location": to})


async def test_searches_are_filtered_after_a_shared_cache(web, policy):
    searxng = web.serve(Searxng())
    searxng.extras = {
        "answers": [{"answer": "Sourced", "url": "https://example.net/a"}, {"answer": "Nameless"}],
        "infoboxes": [
            {"infobox": "Boxed", "content": "x", "urls": [{"title": "t", "url": "https://example.net/b"}]}
        ],
    }
    rules = policy('identities.bob.allow_domains = ["example.com"]')
    marks = ("example.com", "example.net", "example.org", "Sourced", "Nameless", "Boxed")
    async with running(SEARXNG_URL=searxng.url, CACHE_SHARED=True, **rules) as relay:

        async def shown(caller):
            content = (await relay.search("widgets", caller)).content
            return [mark for mark in marks if mark in content]

        assert await shown(BOB) == ["example.com"]
        assert await shown(ALICE) == list(marks)
        policy('deny_domains = ["example.net"]')
        assert await shown(ALICE) == ["example.com", "example.org", "Nameless"]
    assert len(searxng.searches) == 1


@pytest.mark.parametrize("rule", ['deny_domains = ["far.example"]', 'allow_domains = ["site.example"]'])
async def test_reads_redirects_and_cache_hits(web, policy, rule):
    site, far = web.site(), web.site("far.example")
    away = far.page("/a", article("Far"))
    through = redirect(site, "/out", redirect(far, "/via", site.page("/home", article("Home"))))
    async with running(CACHE_SHARED=True, **policy(f"identities.bob.{rule}")) as relay:
        assert refused(await relay.read(away, BOB)) and refused(await relay.read(through, BOB))
        assert not far.requests
        for url in (away, through):
            assert not (await relay.read(url, ALICE)).is_error
            for tool in ("searxng_read_url", "searxng_url_metadata", "fetch_url", "crawl_site"):
                assert refused(await relay.call(tool, BOB, url=url)), tool
        policy(rule)
        assert refused(await relay.read(through, ALICE))
    assert far.hits("/a") == far.hits("/via") == 1


async def test_robots_txt_may_redirect_only_to_its_twin(web, policy):
    site, twin, other, far = map(web.site, ("site.example", "www.site.example", "o.example", "far.example"))
    redirect(site, "/robots.txt", twin.page("/robots.txt", "", "text/plain"))
    redirect(other, "/robots.txt", far.url + "/robots.txt")
    async with running(**policy('allow_domains = ["site.example/docs", "o.example"]')) as relay:
        assert not (await relay.read(site.page("/docs/a", article("Docs")))).is_error
        assert refused(await relay.read(other.page("/a", article("Other"))))
    assert not far.requests


async def test_crawls_and_their_cached_lists(web, policy):
    site = web.site()
    start = site.page("/docs/", article("Start", "/docs/staff", "/shop"))
    for path in ("/docs/staff", "/docs/unlinked", "/shop"):
        site.page(path, article(path))
    site.page("/sitemap.xml", f"<urlset><url><loc>{start}unlinked</loc></url></urlset>", "application/xml")
    rules = (
        '[identities.bob]\nallow_domains = ["site.example/docs"]\ndeny_domains = ["site.example/docs/staff"]'
    )
    async with running(CACHE_SHARED=True, **policy(rules)) as relay:

        async def listed(caller):
            content = (await relay.call("crawl_site", caller, url=start)).content
            return [name for name in ("staff", "unlinked") if start + name in content]

        assert await listed(BOB) == ["unlinked"]
        assert not site.hits("/docs/staff") and not site.hits("/shop")
        assert await listed(ALICE) == ["staff", "unlinked"]
        assert await listed(BOB) == ["unlinked"]
        policy('deny_domains = ["site.example/docs/unlinked"]')
        assert await listed(ALICE) == ["staff"]


async def test_a_renderer_is_not_asked_and_not_believed(web, policy):
    site, far, browser = web.site(), web.site("far.example"), web.serve(Firecrawl())
    browser.shows(url := site.page("/app", SHELL), article("Far"), final=far.url + "/a")
    rules = policy('allow_domains = ["site.example"]')
    async with running(FIRECRAWL_URL=browser.url, FETCH_TIERS="firecrawl,direct", **rules) as relay:
        assert refused(await relay.read(far.url)) and not browser.requests
        assert refused(await relay.read(url)) and browser.requests


async def test_the_archive_serves_allowed_pages_without_being_listed(web, policy):
    site, far, archive = web.site(), web.site("far.example"), web.site("archive.example", Wayback())
    for url in (f"{site.url}/a", f"{site.url}/b", f"{far.url}/a"):
        archive.shows(url, article("Old"))
    archive.shows(f"{site.url}/moved", article("Old"), final=f"{far.url}/a")
    rules = policy('allow_domains = ["site.example"]\nidentities.bob.deny_domains = ["archive.example"]')
    async with running(WAYBACK_ENABLED=True, WAYBACK_URL=archive.url, **rules) as relay:
        assert refused(await relay.read(f"{far.url}/a")) and refused(await relay.read(archive.url))
        assert (await relay.read(f"{site.url}/b", BOB)).is_error and not archive.requests
        assert "Archived snapshot" in (await relay.read(f"{site.url}/a")).content
        assert refused(await relay.read(f"{site.url}/moved"))
