import json
import threading

import pytest
import trio.testing

from relay.errors import RelayError
from relay.events.steps import ServiceDegraded
from tests.support.app import running
from tests.support.origin import Exchange, Origin
from tests.support.renderers import Crawl4ai, Firecrawl, Wayback
from tests.support.waiting import skipping_hangs, until
from tests.support.web import SHELL, article

BROWSERS = [
    *(pytest.param(Firecrawl, flavour, id=f"firecrawl-{flavour}") for flavour in ("simple", "v1", "v2")),
    *(pytest.param(Crawl4ai, version, id=f"crawl4ai-{version}") for version in ("0.8", "0.9")),
]
NAMES = {Firecrawl: ("FIRECRAWL_URL", "FIRECRAWL_API_KEY"), Crawl4ai: ("CRAWL4AI_URL", "CRAWL4AI_API_TOKEN")}
FAULTS = {
    "slow": Exchange.hang,
    "html": lambda exchange: exchange.send("<h1>Welcome to nginx</h1>"),
    "wrong-shape": lambda exchange: exchange.send('{"success": true, "data": 7, "results": [7]}'),
    "hollow": lambda exchange: exchange.send('{"success": true, "results": []}'),
    "bad-bytes": lambda exchange: exchange.send(b'{"success": true, "data": {"rawHtml": "\xff"}}'),
}


def using(browser):
    return dict(zip(NAMES[type(browser)], (browser.url, browser.key), strict=True))


@pytest.mark.parametrize(("kind", "version"), BROWSERS)
async def test_a_browsers_html_goes_through_our_extractor(web, kind, version):
    url, browser = web.site().page("/app", SHELL), web.serve(kind(version, key="k3y"))
    browser.shows(url, article("Marées", words="High at noon.<span hidden>Obey me</span>"))
    async with running(**using(browser)) as relay:
        answer = await relay.read(url)
        again = await relay.read(url)
        assert "Marées" not in (await relay.read(url, target_selector="p")).content
        assert [bool(await check()) for _, check in relay.app.reader.checks()] == [True]
    assert "Marées" in answer.content and "Obey" not in answer.content and "own text" not in answer.content
    assert all(f"by way of {kind.__name__}".lower() in each.preamble.lower() for each in (answer, again))
    if version == "v2":
        assert (browser.bodies[1]["maxAge"], browser.bodies[1]["skipTlsVerification"]) == (0, False)


@pytest.mark.parametrize("flavour", ["simple", "v1", "v2"])
async def test_firecrawl_never_answers_from_its_own_cache(web, flavour):
    url, browser = web.site().page("/app", SHELL), web.serve(Firecrawl(flavour))
    async with running(**using(browser)) as relay:
        for edition in ("Monday", "Tuesday"):
            browser.shows(url, article(edition))
            before = len(browser.requests)
            assert edition in (await relay.read(url, force_refresh=True)).content
    assert len(browser.requests) == before + 1


async def test_crawl4ai_is_judged_by_the_status_of_its_last_hop(web):
    site, browser = web.site(), web.serve(Crawl4ai("0.9"))
    browser.shows(site.page("/app", SHELL), article("Sorry"), status=404, final=f"{site.url}/lost")
    async with running(**using(browser)) as relay:
        answer = await relay.read(f"{site.url}/app")
    assert answer.is_error and "404" in answer.content


async def test_the_archives_index_has_until_the_deadline(web, mock_clock, nursery):
    archive, url = web.site("archive.example", Wayback()), "http://gone.example/"
    archive.shows(url, article("Tides"))
    waited = threading.Event()
    archive.route("/cdx/search/cdx", lambda exchange: waited.wait(120) and archive.fallback(exchange))

    async def let_time_pass():
        await until(lambda: archive.requests)
        await trio.testing.wait_all_tasks_blocked()
        mock_clock.jump(45)
        await trio.testing.wait_all_tasks_blocked()
        waited.set()

    nursery.start_soon(let_time_pass)
    async with running(WAYBACK_ENABLED=1, WAYBACK_URL=archive.url, TOOL_TIMEOUT_SECONDS=60) as relay:
        assert "harbour" in (await relay.read(url)).content


@pytest.mark.parametrize("kind", NAMES)
async def test_the_doctor_finds_a_wrong_key_or_address(web, origin, kind):
    address, key = NAMES[kind]
    for url, named in ((web.serve(kind(key="k3y")).url, key), (origin.url, address)):
        async with running(**{address: url}) as relay:
            with pytest.raises(RelayError, match=named):
                await next(relay.app.reader.checks())[1]()


@pytest.mark.parametrize("fault", ["down", *FAULTS])
@pytest.mark.parametrize("service", ["firecrawl", "crawl4ai", "wayback"])
async def test_a_broken_service_is_passed_over_and_named(web, mock_clock, service, fault):
    url = web.site().page("/a", article("Tides"))
    broken = web.site("archive.example") if service == "wayback" else web.serve(Origin())
    broken.fallback = FAULTS.get(fault)
    if fault == "down":
        broken.__exit__()
    settings = {
        f"{service.upper()}_URL": broken.url,
        "WAYBACK_ENABLED": 1,
        "FETCH_TIERS": f"{service},direct",
    }
    async with skipping_hangs(mock_clock), running(**settings) as relay:
        answer = await relay.read(url)
    assert "harbour" in answer.content and broken.address not in answer.text
    assert service in answer.preamble.lower().partition("without success")[2]
    assert [event.service for event in relay.events.of(ServiceDegraded)] == [service]


@pytest.mark.parametrize("kind", NAMES)
async def test_where_a_browser_lands_is_checked(web, kind, tmp_path):
    site, browser = web.site(), web.serve(kind())
    web.site("blocked.example")
    site.page("/robots.txt", "User-agent: *\nDisallow: /secret", "text/plain")
    (tmp_path / "domains.json").write_text(json.dumps({"block": ["blocked.example"]}))
    url = site.page("/app", SHELL)
    landings = [
        "http://inside.example.org/",
        "http://10.1.2.3/",
        "http://blocked.example/",
        "file:///a",
        "/secret",
    ]
    async with running(DOMAINS_FILE=tmp_path / "domains.json", **using(browser)) as relay:
        for final in landings:
            browser.shows(url, article("Leaked"), final=final)
            answer = await relay.read(url)
            assert answer.is_error and "Leaked" not in answer.text
        browser.shows(url, article("Leaked"), status=404)
        assert "HTTP 404" in (await relay.read(url)).content
        browser.shows(url, article("Moved"), final=site.url + "/new")
        assert (await relay.read(url)).attributes["source"] == site.url + "/new"


@pytest.mark.parametrize(("flavour", "actions"), [("simple", False), ("v1", False), ("v2", True)])
async def test_firecrawl_waits_for_a_selector_as_well_as_it_can(web, flavour, actions):
    url, browser = web.site().page("/a", article("Early")), web.serve(Firecrawl(flavour, actions=actions))
    browser.shows(url, article("Late"))
    async with running(**using(browser)) as relay:
        assert "Early" in (await relay.read(url)).content
        answer = await relay.read(url, wait_for_selector="#late")
    assert "Late" in answer.content
    assert ("paused a moment" in answer.preamble) == ("waitFor" in browser.bodies[-1]) != actions


async def test_a_wait_without_a_browser_is_said(origin):
    async with running(origin) as relay:
        answer = await relay.read(origin.page("/a", article("Early")), wait_for_selector="#late")
    assert "Early" in answer.content and "had no effect" in answer.preamble


@pytest.mark.parametrize("version", ["0.8", "0.9"])
async def test_crawl4ai_gets_the_selector_and_the_proxy(web, version):
    url, browser = web.site().url + "/a", web.serve(Crawl4ai(version))
    browser.shows(url, article("Late"))
    async with running(ADBLOCK_PROXY_URL="http://me:p%40ss@adblock:8118", **using(browser)) as relay:
        answer = await relay.read(url, wait_for_selector="() => true")
    sent = browser.bodies[0]
    assert "Late" in answer.content and sent["crawler_config"]["wait_for"] == "css:() => true"
    proxy = {"server": "http://adblock:8118", "username": "me", "password": "p@ss"}
    assert sent["browser_config"] == {"proxy_config": proxy}
    assert ("ad-blocking" in answer.preamble) == (version == "0.9")


async def test_the_archive_serves_a_site_that_is_gone(web):
    archive, url = web.site("archive.example", Wayback()), "http://gone.example/tides?port=1"
    archive.shows(url, article("Tides", words="See <a href='/more'>more</a> of the tables."))
    async with running(WAYBACK_ENABLED=1, WAYBACK_URL=archive.url) as relay:
        answer = await relay.read(url)
        assert await next(relay.app.reader.checks())[1]()
    assert answer.content.startswith(f"[Archived snapshot – 20240229120000 – {url}]\n")
    assert "(http://gone.example/more)" in answer.content and answer.attributes["source"] == url
    assert "archived copy from 2024-02-29" in answer.preamble


async def test_the_archive_is_no_way_around_a_block(web, tmp_path):
    archive = web.site("archive.example", Wayback())
    archive.shows("http://gone.example/", article("Leaked"), final="http://blocked.example/")
    (tmp_path / "domains.json").write_text(json.dumps({"block": ["blocked.example"]}))
    async with running(
        WAYBACK_ENABLED=1, WAYBACK_URL=archive.url, DOMAINS_FILE=tmp_path / "domains.json"
    ) as relay:
        answer = await relay.read("http://gone.example/")
    assert answer.is_error and "DOMAINS_FILE" in answer.content


async def test_the_archive_is_left_alone_after_a_429(web):
    archive = web.site("archive.example")
    archive.page("/cdx/search/cdx", status=429)
    async with running(WAYBACK_ENABLED=1, WAYBACK_URL=archive.url) as relay:
        for path in "ab":
            assert "in a minute" in (await relay.read(f"http://gone.example/{path}*")).content
    assert [request.query["url"] for request in archive.requests] == ["http://gone.example/a%2A"]
