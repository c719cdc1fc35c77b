import json

import pytest
import trio

from relay.caller import Caller
from relay.document import Document
from relay.errors import UpstreamError
from relay.events.sources import FetchRequested, SourceSkipped, SourceTried
from relay.read.page import FetchedPage
from relay.read.sources import SOURCES
from relay.read.sources.contract import Source
from relay.settings import BadSettings, load
from tests.support.app import running
from tests.support.origin import Exchange
from tests.support.renderers import Crawl4ai, Firecrawl, Wayback
from tests.support.waiting import skipping_hangs, until
from tests.support.web import CHALLENGE, SHELL, article


class Everything:
    def __init__(self, web):
        self.site = web.site()
        self.firecrawl, self.crawl4ai = web.serve(Firecrawl()), web.serve(Crawl4ai())
        self.archive = web.site("archive.example", Wayback())
        self.settings = {
            "FIRECRAWL_URL": self.firecrawl.url,
            "CRAWL4AI_URL": self.crawl4ai.url,
            "WAYBACK_ENABLED": "true",
            "WAYBACK_URL": self.archive.url,
        }

    @property
    def asked(self):
        return [name for name in ("firecrawl", "crawl4ai", "archive") if getattr(self, name).requests]


@pytest.fixture
def world(web):
    return Everything(web)


@pytest.mark.parametrize(
    ("reply", "asked"),
    [
        ((article("Tides"),), []),
        ((b"\x00\x01\x02" * 500, "application/octet-stream"), []),
        ((CHALLENGE,), ["firecrawl", "crawl4ai", "archive"]),
        (("<html></html>",), ["firecrawl", "crawl4ai", "archive"]),
        (("No", "text/html", 403), ["firecrawl", "crawl4ai", "archive"]),
        (("No", "text/html", 404), ["archive"]),
        (("No", "text/html", 500), ["archive"]),
    ],
)
async def test_which_sources_an_answer_leads_to(world, reply, asked):
    async with running(**world.settings) as relay:
        await relay.read(world.site.page("/a", *reply))
    assert world.asked == asked


async def test_a_read_is_not_failed_by_the_hurry_of_one_that_it_joined(world, mock_clock):
    def answer(exchange):
        exchange.send(article("Tides")) if world.site.hits("/a") > 1 else exchange.hang()

    async def hurried():
        with trio.move_on_after(2):
            await relay.read(url)

    url = world.site.route("/a", answer)
    async with (
        running(**world.settings) as relay,
        skipping_hangs(mock_clock, once=lambda: len(relay.events.of(FetchRequested)) == 2),
        trio.open_nursery() as nursery,
    ):
        nursery.start_soon(hurried)
        await until(lambda: world.site.hits("/a"))
        assert "harbour" in (await relay.read(url)).content


async def test_when_all_fail_each_gives_its_reason(world):
    url = world.site.page("/a", "No", status=403)
    world.firecrawl.shows(url, CHALLENGE)
    async with running(**world.settings) as relay:
        answer = await relay.read(url)
    direct, firecrawl, crawl4ai, wayback = answer.content.splitlines()[1:]
    assert answer.is_error and "playwright.internal" not in answer.content
    assert "403" in direct and "bot check" in firecrawl and "HTTP 500" in crawl4ai and "no copy" in wayback
    assert [event.outcome for event in relay.events.of(SourceTried)] == ["failed"] * 3 + ["absent"]


async def test_a_hanging_site_leaves_time_for_the_archive(world, mock_clock):
    url = world.site.route("/a", Exchange.hang)
    world.archive.shows(url, article("Tides"))
    async with skipping_hangs(mock_clock), running(**world.settings) as relay:
        assert "harbour" in (await relay.read(url)).content


@pytest.mark.parametrize("tiers", ["direct,firecrawl,crawl4ai,wayback", "wayback,tier1,tier2,tier3"])
async def test_internal_urls_and_passwords_go_to_no_service(world, origin, tiers):
    world.site.page("/a", SHELL)
    urls = [
        origin.page("/a", SHELL),
        "http://me:hunter2@site.example/a",
        "http://inside.example.org/",
        "http://wiki/",
        "http://typo.corp/",
        "http://typo.ops.example.com/",
    ]
    allowed = f"{origin.address},wiki.ops.example.com:443"
    async with running(FETCH_TIERS=tiers, FETCH_ALLOWED_HOSTS=allowed, **world.settings) as relay:
        assert all([(await relay.read(url)).is_error for url in urls])
    assert world.asked == []


async def test_tiers_can_be_reordered_and_files_still_come_directly(world):
    url = world.site.page("/a", article("Direct"))
    world.crawl4ai.shows(url, article("Rendered"))
    async with running(FETCH_TIERS="Crawl4AI, direct", **world.settings) as relay:
        assert "Rendered" in (await relay.read(url)).content
        assert (
            '"a": 1' in (await relay.read(world.site.page("/d.json", '{"a":1}', "application/json"))).content
        )
    assert (world.site.hits("/a"), len(world.crawl4ai.requests)) == (0, 1)


@pytest.mark.parametrize("tiers", ["firecrawl", "direct,chrome"])
def test_an_order_with_no_usable_source_stops_the_start(tiers):
    with pytest.raises(BadSettings, match="FETCH_TIERS"):
        load({"FETCH_TIERS": tiers})


def test_a_renderer_brings_a_warning():
    assert list(load({}).sources.warnings()) == []
    assert "address check" in next(load({"CRAWL4AI_URL": "http://browser:11235"}).sources.warnings())


async def test_the_operator_skips_tiers_but_never_the_last(world, tmp_path):
    url = world.site.page("/a", article("Direct"))
    world.crawl4ai.shows(url, article("Rendered"))
    file = tmp_path / "domains.json"
    file.write_text(json.dumps({"tier_skip": {"site.example": ["tier3", "tier1"]}}))
    async with running(DOMAINS_FILE=file, **world.settings) as relay:
        assert "Rendered" in (await relay.read(url)).content
    assert {(each.source, each.reason) for each in relay.events.of(SourceSkipped)} == {
        ("direct", "operator_override"),
        ("firecrawl", "operator_override"),
    }
    async with running(DOMAINS_FILE=file) as relay:
        assert "Direct" in (await relay.read(url)).content


async def test_a_tier_that_keeps_failing_is_skipped_until_it_is_needed(world):
    async with running(FIRECRAWL_URL=world.firecrawl.url) as relay:
        for number in range(12):
            world.firecrawl.shows(url := world.site.page(f"/{number}", SHELL), article("Rendered"))
            assert "Rendered" in (await relay.read(url)).content
        assert (world.site.hits("/9"), world.site.hits("/11")) == (1, 0)
        assert "Direct" in (await relay.read(world.site.page("/plain", article("Direct")))).content
    assert {each.reason for each in relay.events.of(SourceSkipped)} == {"low_success_rate"}


async def test_markdown_is_asked_for_unless_a_selector_needs_html(origin):
    def negotiate(exchange):
        markdown = "text/markdown" in exchange.seen.headers["Accept"]
        exchange.send(*(("# From <b>Markdown</b>", "text/markdown") if markdown else (article("From HTML"),)))

    url = origin.route("/a", negotiate)
    async with running(origin) as relay:
        assert (await relay.read(url)).content == "# From <b>Markdown</b>"
        assert "From HTML" in (await relay.read(url, target_selector="h1")).content


def add_shortcut(monkeypatch, answer):
    class Shortcut(Source):
        name, description, live = "history", "the operator's history", False

        def claims(self, request):
            return request.caller.admin

        async def read(self, request, fetcher):
            return await answer(request.url)

    monkeypatch.setattr("relay.read.sources.SOURCES", [Shortcut, *SOURCES])


async def test_a_private_page_reaches_nobody_else(origin, monkeypatch):
    entered, leave, answers = trio.Event(), trio.Event(), {}

    async def private(url):
        entered.set()
        await leave.wait()
        document = Document(kind="plain", text="Mine")
        return FetchedPage(chain=[str(url)], document=document, version="1", private=True)

    async def read(name, **arguments):
        caller = Caller(identity=name, admin=name == "root")
        answers[name] = (await relay.read(url, caller, **arguments)).content

    add_shortcut(monkeypatch, private)
    url = origin.page("/a", "Public", "text/plain")
    async with running(origin, CACHE_SHARED="true") as relay:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(read, "root")
            await entered.wait()
            await read("during")
            leave.set()
        await read("after")
        assert answers == {"root": "Mine", "during": "Public", "after": "Public"}
        await read("root", force_refresh=True)
        assert answers["root"] == "Public"


async def test_a_failing_fast_path_falls_through_and_is_said(origin, monkeypatch):
    async def broken(url):
        raise UpstreamError("connect", "Down.")

    add_shortcut(monkeypatch, broken)
    async with running(origin) as relay:
        answer = await relay.read(origin.page("/a", article("Tides")), Caller(admin=True))
    assert "harbour" in answer.content and "without success: the operator's history" in answer.preamble
