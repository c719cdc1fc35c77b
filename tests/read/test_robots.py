import json

import pytest

from relay.caller import Caller
from relay.events.sources import RobotsRefused
from relay.extract.jobs import AskRobots, ReadRobots
from relay.extract.robots import ask_robots, read_robots
from tests.support.app import running
from tests.support.renderers import Firecrawl, Wayback
from tests.support.web import article

TEXT = "text/plain"
NO_SECRETS = "User-agent: *\nDisallow: /secret\n"


def allows(text, path, agent="mcp-searxng-relay/1.0", cut=False):
    body = text.encode() if isinstance(text, str) else text
    robots = read_robots(ReadRobots(body=body, cut=cut, user_agent=agent))
    return ask_robots(AskRobots(rules=robots.rules, url=f"https://site.example{path}"))


@pytest.mark.parametrize(
    ("text", "path", "expected"),
    [
        ("User-agent: *\nDisallow: /a\nAllow: /a/b", "/a/b/c", True),
        ("User-agent: *\nAllow: /a\nDisallow: /a/b", "/a/b/c", False),
        ("User-agent: *\nDisallow: /a\nAllow: /a", "/a", True),
        ("User-agent: *\nDisallow: /*.pdf$", "/x/y.pdf", False),
        ("User-agent: *\nDisallow: /*.pdf$", "/x/y.pdf?v=1", True),
        ("User-agent: *\nDisallow: /*?q=", "/find?q=1", False),
        ("User-agent: *\nDisallow: /café", "/caf%C3%A9", False),
        ("User-agent: *\nDisallow: /go?to=https://a.example", "/go?to=https%3A%2F%2Fa.example", False),
        ("User-agent: *\nDisallow: /*?to=%2fa", "/go?to=/a", False),
        ("User-agent: *\nDisallow: /a/b", "/a%2Fb", True),
        ("User-agent: *\nDisallow:", "/a", True),
        ("Disallow: /", "/a", True),
        ("User-agent: *\nDisallow: /\n\nUser-agent: MCP-SearXNG-Relay\nDisallow:", "/a", True),
        ("User-agent: mcp\nDisallow: /", "/a", True),
        ("User-agent: mcp-searxng-relay/2\nUser-agent: other\nDisallow: /", "/a", False),
        ("User-agent: *\nDisallow: /a\nUser-agent: x\nDisallow: /\nUser-agent: *\nDisallow: /b", "/b", False),
        ("User-agent: *\nDisallow: /a\nUser-agent: x\nDisallow: /\nUser-agent: *\nDisallow: /b", "/c", True),
        ("User-agent: *\nCrawl-delay: 1\n\nUser-agent: BadBot\nDisallow: /", "/a", True),
        ("\ufeffUSER-AGENT : * # all\r\n\r\n  disallow:/a # private\r\n", "/a", False),
        (NO_SECRETS.encode("utf-16"), "/secret", False),
    ],
)
def test_rules(text, path, expected):
    assert allows(text, path) is expected


def test_our_name_is_the_operators_and_half_a_rule_is_none():
    assert not allows("User-agent: acmebot\nDisallow: /", "/a", "Mozilla/5.0 (compatible; AcmeBot/2.1)")
    assert allows(NO_SECRETS + "Disallow: /", "/a", cut=True)


async def test_a_refusal_is_final_on_every_hop(web):
    site, other = web.site(), web.site("other.example")
    firecrawl, archive = web.serve(Firecrawl()), web.site("archive.example", Wayback())
    site.page("/robots.txt", NO_SECRETS, TEXT)
    secret = site.page("/secret", article("Secret"))
    moved = other.page("/moved", status=302, headers={"Location": secret})
    async with running(FIRECRAWL_URL=firecrawl.url, WAYBACK_ENABLED=1, WAYBACK_URL=archive.url) as relay:
        answers = [await relay.read(url) for url in (secret, moved)]
        assert not (await relay.read(site.page("/open", article("Open")))).is_error
    assert all(answer.is_error and "robots.txt" in answer.content for answer in answers)
    assert (site.hits("/secret"), site.hits("/robots.txt")) == (0, 1)
    assert firecrawl.requests == archive.requests == []
    assert [event.url for event in relay.events.of(RobotsRefused)] == [secret, secret]


@pytest.mark.parametrize("first", ["firecrawl", "wayback"])
async def test_it_binds_whichever_source_is_first(web, first):
    site, firecrawl, archive = web.site(), web.serve(Firecrawl()), web.site("archive.example", Wayback())
    site.page("/robots.txt", NO_SECRETS, TEXT)
    settings = {"FIRECRAWL_URL": firecrawl.url, "WAYBACK_ENABLED": 1, "WAYBACK_URL": archive.url}
    async with running(FETCH_TIERS=f"{first},direct", **settings) as relay:
        assert "robots.txt" in (await relay.read(site.url + "/secret")).content
    assert firecrawl.requests == archive.requests == []


@pytest.mark.parametrize(("status", "allowed"), [(404, True), (403, True), (503, False), (500, False)])
async def test_a_missing_file_allows_and_a_failing_one_forbids(web, status, allowed):
    site = web.site()
    site.page("/robots.txt", NO_SECRETS, TEXT, status)
    url = site.page("/secret", article("Page"))
    async with running() as relay:
        answer = await relay.read(url)
        assert answer.is_error != allowed
        assert allowed or f"robots.txt of site.example answered HTTP {status}" in answer.content
        site.page("/robots.txt", "", TEXT)
        assert not (await relay.read(url, force_refresh=True)).is_error


async def test_an_unreachable_site_is_reported_as_that(web):
    url = web.site().url
    web.unplug("site.example")
    async with running() as relay:
        answer = await relay.read(url)
    assert "refused the connection" in answer.content and "robots" not in answer.content


async def test_it_is_kept_for_each_identity(web):
    site = web.site()
    async with running() as relay:
        for number, identity in enumerate(("alice", "alice", "bob")):
            await relay.read(site.page(f"/{number}", article("Page")), Caller(identity=identity))
    assert site.hits("/robots.txt") == 2


async def test_named_hosts_and_the_switch(web, origin):
    site = web.site()
    for server in (site, origin):
        server.page("/robots.txt", NO_SECRETS, TEXT)
        server.page("/secret", article("Page"))
    async with running(origin) as relay:
        assert not (await relay.read(origin.url + "/secret")).is_error
    async with running(FETCH_RESPECT_ROBOTS="false") as relay:
        assert not (await relay.read(site.url + "/secret")).is_error
    assert site.hits("/robots.txt") == origin.hits("/robots.txt") == 0


async def test_a_huge_file_of_many_agents_and_wildcards_is_still_obeyed(web):
    site = web.site()
    agents = "".join(f"User-agent: b{number}\n" for number in range(12_000))
    rules = "".join(f"Disallow: /{'*a' * 10}*{number}x\n" for number in range(100_000))
    site.page("/robots.txt", agents + NO_SECRETS + rules, TEXT)
    # The exfiltration guard would ask about a path this long.
    async with running(FETCH_URL_PROVENANCE="off") as relay:
        assert "harbour" in (await relay.read(site.page("/" + "a" * 2000, article("Page")))).content
        assert "forbids" in (await relay.read(site.url + "/secret")).content


async def test_blocks_hold_on_every_hop_and_on_cached_chains(web, tmp_path):
    site, other = web.site(), web.site("other.example")
    moved = site.page("/moved", status=302, headers={"Location": other.page("/a", article("Page"))})
    file = tmp_path / "domains.json"
    file.write_text(json.dumps({"profiles": {"strict": {"block": ["other.example"]}}}))
    async with running(DOMAINS_FILE=file, MCP_TOOLS="all") as relay:
        fresh = await relay.call("fetch_url", url=moved, domain_profile="strict")
        assert other.requests == []
        assert not (await relay.call("fetch_url", url=moved)).is_error
        cached = await relay.call("fetch_url", url=moved, domain_profile="strict")
    assert all(answer.is_error and "DOMAINS_FILE" in answer.content for answer in (fresh, cached))
    assert site.hits("/moved") == 2
