"""DOMAINS_FILE, profiles and `site`."""

import json

import pytest

from relay.events.calls import FileRejected
from relay.events.searching import DomainsSeen, SearchCompleted, SearchRequested
from relay.evidence.notices import Say
from relay.policy.domains import Domains
from relay.policy.urls import parse_url
from relay.search.filters import located
from relay.settings import BadSettings, load
from relay.settings.domains import DomainList
from tests.search.support import labelled, search
from tests.support.app import running
from tests.support.searxng import result

WIDGETS, SHOP, HISTORY = (
    "https://example.com/widgets",
    "https://example.net/shop",
    "https://example.org/history",
)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "domains.json"


@pytest.mark.parametrize(
    ("entry", "url", "covered"),
    [
        ("example.com", "https://a.b.EXAMPLE.com./x", True),
        ("example.com", "https://notexample.com/", False),
        ("example.com", "https://example.com.evil.test/example.com", False),
        ("docs.example.com", "https://example.com/", False),
        (" HTTPS://Example.COM./ ", "http://example.com:8080/x", True),
        ("*.example.com", "https://www.example.com/", True),
        ("bücher.example", "https://xn--bcher-kva.example/", True),
        ("xn--bcher-kva.example", "https://BÜCHER.example/", True),
        ("example.com/api/", "https://example.com/api?x=1", True),
        ("example.com/api/*", "https://example.com//%41PI/v1", True),
        ("example.com/api", "https://example.com/apiary", False),
        ("example.com/api", "https://example.com/?/api", False),
        ("example.com/café menu", "https://example.com/caf%C3%A9%20menu/1", True),
        ("example.com:8443", "https://example.com:8443/", True),
        ("example.com:8443", "https://example.com/", False),
        ("192.0.2.1", "http://3221225985/", True),
        ("[2001:DB8::1]/a", "http://[2001:db8:0::1]/a/b", True),
    ],
)
def test_what_an_entry_covers(entry, url, covered):
    domains = DomainList([entry])
    assert domains.covers(parse_url(url)) is domains.surely_covers(parse_url(url)) is covered


@pytest.mark.parametrize(
    "path", ["/api%2Fv1", "/x%2F..%2Fapi", "/api;v=1/x", "/api/..%2Fother", "/api/..;/other"]
)
def test_a_path_that_servers_read_differently_is_denied_and_not_allowed(path):
    domains, url = DomainList(["example.com/api"]), parse_url("https://example.com" + path)
    assert domains.covers(url)
    assert not domains.surely_covers(url)


@pytest.mark.parametrize("url", [WIDGETS + "?a=b/c#d", "http://example.com/", "http://[::1]:81/a#b"])
def test_a_result_is_located_as_it_would_be_parsed(url):
    assert located(url) == parse_url(url)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "empty"),
        ('{"block": ["a.test",]}', "trailing commas"),
        ("[]", "braces"),
        ('{"blocks": []}', "unknown key 'blocks'"),
        ('{"block": [], "Block": []}', "twice"),
        ('{"block": [3]}', "block: expected a list of strings"),
        ('{"profiles": {"x": {"boost": ["a.test, b.test"]}}}', "profiles.x.boost: 'a.test, b.test'"),
        ('{"block": ["ads.*.test"]}', "not a domain"),
        ('{"tier_skip": {"a.test": ["tier5"]}}', "tier1, tier2, tier3, tier4"),
        pytest.param("[" * 100_000, "nested", id="deep"),
    ],
)
def test_a_bad_file_stops_the_start_and_names_the_cause(file, text, said):
    file.write_text(text)
    with pytest.raises(BadSettings, match=f"DOMAINS_FILE.*{said}"):
        load({"DOMAINS_FILE": str(file)})


def test_the_file_adds_to_what_is_built_in(file, events):
    body = {
        "_comment": "ours",
        "llms_txt": ["docs.example.com"],
        "tier_skip": {"example.com": ["tier1"], "example.com/api/": ["Tier2"]},
        "profiles": {"homelab": {"boost": ["example.com"]}},
    }
    file.write_text(json.dumps(body, indent=1).replace("\n", "\r\n"), encoding="utf-16")
    domains = Domains(load({"DOMAINS_FILE": str(file)}).ranking, events)
    hosts = ("docs.example.com", "docs.stripe.com", "example.com")
    assert [domains.uses_llms_txt(parse_url(host)) for host in hosts] == [True, True, False]
    assert domains.skipped_sources(parse_url("www.example.com/api/x")) == {"firecrawl", "crawl4ai"}
    assert domains.skipped_sources(parse_url("example.com")) == {"firecrawl"}
    assert domains.rules("dev").boosted(parse_url("stackoverflow.com"))
    assert not domains.rules("homelab").boosted(parse_url("wiki.archlinux.org"))


async def test_an_edit_counts_at_once_even_for_a_cached_search(searxng, file):
    file.write_text("{}")
    async with running(SEARXNG_URL=searxng.url, DOMAINS_FILE=file, SEARCH_RERANK="false") as relay:
        assert labelled(await relay.search("widgets"), "URL") == [WIDGETS, SHOP, HISTORY]
        file.write_text('{"block": ["example.com"], "boost": ["example.org"]}')
        edited = await relay.search("widgets")
        file.write_text('{"block": [')
        broken = await relay.search("widgets")
    assert labelled(edited, "URL") == labelled(broken, "URL") == [HISTORY, SHOP]
    assert edited.says(Say.RESULTS_BLOCKED, n=1)
    assert len(searxng.searches) == len(relay.events.of(FileRejected)) == 1
    assert relay.events.of(DomainsSeen)[1].domains == ("example.org", "example.net")


async def test_a_block_reaches_answers_infoboxes_and_images(searxng, file):
    file.write_text('{"block": ["blocked.test"]}')
    searxng.results.append(result("https://a.test/", template="images.html", img_src="//blocked.test/a.png"))
    links = [{"url": "https://blocked.test/"}]
    searxng.extras = {
        "answers": [{"answer": "secret", "url": "https://blocked.test/"}, {"answer": "plain"}],
        "infoboxes": [
            {"infobox": "secret", "id": "https://blocked.test/"},
            {"infobox": "kept", "id": "https://a.test/", "urls": links},
        ],
    }
    async with running(SEARXNG_URL=searxng.url, DOMAINS_FILE=file) as relay:
        answer = await relay.search("widgets")
    assert "blocked.test" not in answer.content
    assert (labelled(answer, "Answer"), labelled(answer, "Infobox")) == (["plain"], ["kept"])
    assert answer.says(Say.RESULTS_BLOCKED, n=4)


async def test_a_profile_adds_to_the_files_own_lists(searxng, file):
    profile = {"boost": ["example.org", "example.net"], "block": ["example.com/widgets"]}
    file.write_text(json.dumps({"block": ["example.net"], "profiles": {"Legal": profile}}))
    async with running(SEARXNG_URL=searxng.url, DOMAINS_FILE=file, SEARCH_RERANK="false") as relay:
        assert labelled(await relay.search("widgets", domain_profile="LEGAL"), "URL") == [HISTORY]
        assert labelled(await relay.search("widgets"), "URL") == [WIDGETS, HISTORY]
        unknown = await relay.search("widgets", domain_profile="nosuch")
    assert unknown.is_error
    assert "dev, homelab, legal" in unknown.content
    assert (
        relay.events.of(SearchRequested)[0].profile == relay.events.of(SearchCompleted)[0].profile == "legal"
    )


@pytest.mark.parametrize(
    ("site", "sent", "urls"),
    [
        ("Example.com", "site:example.com", {WIDGETS}),
        ("site:example.com", "site:example.com", {WIDGETS}),
        ("https://example.org/history/", "site:example.org/history", {HISTORY}),
        (["example.com", "example.net"], "(site:example.com OR site:example.net)", {WIDGETS, SHOP}),
        ("example.com/%20!!g", "site:example.com/%20%21%21g", set()),
    ],
)
async def test_site_is_sent_and_enforced(searxng, site, sent, urls):
    answer = await search(searxng.url, site=site)
    assert searxng.ran[0][0] == f"widgets {sent}"
    assert set(labelled(answer, "URL")) == urls
    assert answer.says(Say.RESULTS_OFF_SITE, n=3 - len(urls))


@pytest.mark.parametrize("site", ["example.com !!g", "user@example.com", [f"{n}.test" for n in range(21)]])
async def test_a_bad_site_is_refused(searxng, site):
    answer = await search(searxng.url, site=site)
    assert answer.is_error
    assert "`site`" in answer.content
    assert not searxng.searches
