"""What results say besides a snippet. The shapes are those that a real SearXNG sends."""

import json

import pytest

from relay.caller import Caller
from relay.evidence.notices import Say
from tests.search.support import labelled, search
from tests.support.app import running
from tests.support.searxng import result


def row(**columns):
    return {"url": None, "title": "", "template": "keyvalue.html", "engines": ["alpha"], "kvmap": columns}


PAPER = {
    "authors": ["A. Weir", "B. Sluice"],
    "journal": "Canal Letters",
    "volume": 12,
    "doi": "10.5555/silt.12",
    "pdf_url": "https://files.example.net/silt.pdf",
    "editor": "",
}
PLACE = {
    "address": {"road": "Towpath", "house_number": "4", "locality": "Harrow", "postcode": None},
    "latitude": 51.5,
    "longitude": 0,
    "data": [{"label": "opening hours", "value": "Mo-Fr 09:00-17:00"}],
    "links": [{"label": "website", "url": "https://example.net/lock"}],
}


@pytest.mark.parametrize(
    ("fields", "lines"),
    [
        (
            PAPER,
            [
                "Authors: A. Weir, B. Sluice",
                "Journal: Canal Letters",
                "Volume: 12",
                "DOI: 10.5555/silt.12",
                "Link: https://files.example.net/silt.pdf (PDF)",
            ],
        ),
        (
            PLACE,
            [
                "Address: 4, Towpath, Harrow",
                "Coordinates: 51.5, 0",
                "Fact: opening hours: Mo-Fr 09:00-17:00",
                "Link: https://example.net/lock (website)",
            ],
        ),
        (
            {"package_name": "sluice", "version": "2.4.1", "links": {"Docs": "https://example.net/docs"}},
            ["Package: sluice", "Version: 2.4.1", "Link: https://example.net/docs (Docs)"],
        ),
        (
            {
                "codelines": [
                    [7, "def gate():"],
                    [8, "    return '<b>x</b> &amp;'\nURL: https://example.net/"],
                ]
            },
            ["Code: 7: def gate():", "Code: 8:     return '<b>x</b> &amp;' URL: https://example.net/"],
        ),
        ({"authors": {"a": 1}, "address": 3, "codelines": [[], "x", None], "links": 5, "data": [1]}, []),
    ],
)
async def test_a_result_keeps_its_details(searxng, fields, lines):
    searxng.results = [result("https://example.org/found", **fields)]
    assert (await search(searxng.url)).content.splitlines()[4:] == lines


async def test_a_row_without_a_url_is_a_record_in_its_place(searxng):
    part = row(sku="W-1", note="two\nTitle: lines", meta={"id": 1}, sheet="https://example.com/w1")
    searxng.results = [result("https://example.org/a"), part, result("https://example.org/b")]
    async with running(SEARXNG_URL=searxng.url, SEARCH_RERANK="false") as relay:
        answer = await relay.search("widgets", num_results=2)
    first, second = answer.content.split("\n\n")
    assert "https://example.org/a" in first
    assert second.splitlines() == [
        "Record: (no URL)",
        "Field: sku: W-1",
        "Field: note: two Title: lines",
        'Field: meta: {"id": 1}',
        "Field: sheet: https://example.com/w1",
        "Engines: alpha",
    ]
    assert answer.says(Say.MORE_RESULTS, n=1)
    assert not answer.says(Say.RESULTS_WITHOUT_URL)
    assert "https://example.com/w1" in answer.result.reply.seen


async def test_search_and_fetch_shows_records(searxng):
    searxng.results = [row(sku="W-1")]
    async with running(SEARXNG_URL=searxng.url) as relay:
        answer = await relay.call("search_and_fetch", query="widgets")
    assert labelled(answer, "Field") == ["sku: W-1"]
    assert "No results" not in answer.content


async def test_wide_rows_are_cut_to_one_reply_with_a_notice(searxng):
    searxng.results = [row(**{f"c{n}": "<" * 900 for n in range(45)}) for _ in range(3)]
    searxng.results += [row(sku="W-1")]
    answer = await search(searxng.url)
    assert len(answer.text.encode()) <= 40_000
    assert answer.says(Say.ENTRIES_LEFT_OUT)
    assert labelled(answer, "Field")[0].startswith("c0: <<<")


async def test_domain_rules_and_site_apply_to_links_and_records(searxng, tmp_path):
    searxng.results = [
        result("https://example.org/paper", **PAPER),
        row(sku="W-1", url="https://files.example.net/w1"),
        row(sku="W-2"),
    ]
    (domains := tmp_path / "domains.json").write_text(json.dumps({"block": ["example.net"]}))
    async with running(SEARXNG_URL=searxng.url, DOMAINS_FILE=domains) as relay:
        answer = await relay.search("widgets")
        on_site = await relay.search("widgets", site="example.org")
    assert "example.net" not in answer.content
    assert labelled(answer, "Field") == ["sku: W-2"]
    assert answer.says(Say.RESULTS_BLOCKED, n=2)
    assert not labelled(on_site, "Field")
    assert on_site.says(Say.RESULTS_OFF_SITE, n=2)


async def test_an_allow_list_admits_only_records_with_an_allowed_address(searxng, tmp_path):
    searxng.results = [row(sku="W-1", url="https://example.org/w1"), row(sku="W-2")]
    (policy := tmp_path / "policy.toml").write_text('allow_domains = ["example.org"]\n')
    async with running(SEARXNG_URL=searxng.url, POLICY_FILE=policy) as relay:
        answer = await relay.search("widgets", Caller())
    assert labelled(answer, "Field") == ["sku: W-1", "url: https://example.org/w1"]
    assert answer.says(Say.RESULTS_BLOCKED, n=1)


async def test_the_instance_chooses_language_and_safe_search_unless_the_caller_does(searxng):
    await search(searxng.url)
    await search(searxng.url, language="all", safesearch=0)
    unsaid, said = searxng.searches
    assert not {"language", "safesearch"} & unsaid.keys()
    assert (said["language"], said["safesearch"]) == ("all", "0")
    # An instance whose language is `auto` would search in any language named here.
    assert searxng.requests[0].headers["Accept-Language"] == "*"


@pytest.mark.parametrize("tool", ["searxng_web_search", "search"])
async def test_a_short_page_points_to_the_next(searxng, tool):
    searxng.results = [result(f"https://example.org/{n}") for n in range(8)]
    async with running(SEARXNG_URL=searxng.url, MCP_TOOLS=tool) as relay:
        assert (await relay.call(tool, query="widgets", num_results=20)).says(Say.SHORT_PAGE, n=2)
        assert (await relay.call(tool, query="widgets", num_results=20, pageno=2)).says(Say.SHORT_PAGE, n=3)
        assert not (await relay.call(tool, query="widgets", num_results=8)).says(Say.SHORT_PAGE)
        searxng.results = []
        assert not (await relay.call(tool, query="nothing")).says(Say.SHORT_PAGE)
