import json

import pytest

from tests.extract.support import pdf
from tests.index.support import NOTES, index, index_meanwhile, names, urls, write
from tests.support.app import running
from tests.support.client import connected
from tests.support.searxng import Searxng
from tests.support.waiting import skipping_hangs

FILLER = "Nothing much happens in this paragraph, which goes on about the weather for a while. " * 4 + "\n\n"
FILES = {
    "title.md": f"# Lighthouse\n\n{FILLER}",
    "heading.md": f"# Coast\n\n## Lighthouse\n\n{FILLER}",
    "body.md": f"# Walks\n\n{FILLER * 5}The lighthouse keeper was repairing widgets.\n\n{FILLER}",
    "zh.txt": "北京大学的图书馆收藏了很多古籍。",
    "ja.txt": "東京タワーから富士山が見えました。",
    "fr.txt": "Le café de l'hôtel ferme à minuit.",
    "de.txt": "Das Kind spielt im Garten.",
    "ru.txt": "Мы читали интересные книги.",
    "tides (2).pdf": pdf("Spring tides follow the moon", "Neap tides are weaker"),
    "dated.html": '<title>Old</title><meta name="date" content="2001-02-03"><p>An ancient almanac.</p>',
    **{f"birds/{number}.txt": f"Puffin number {number}." for number in range(25)},
}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    place = tmp_path_factory.mktemp("served")
    index(place / "index.db", write(place / "notes", FILES), write(place / "more", {"a.txt": "A puffin."}))
    return place / "index.db"


@pytest.fixture
def searxng():
    with Searxng() as server:
        yield server


async def test_titles_outrank_headings_and_the_snippet_is_the_passage(file):
    async with running(LOCAL_INDEX=file) as relay:
        answer = await relay.search("where is the lighthouse")
    assert names(answer) == ["title.md", "heading.md", "body.md"]
    assert "Snippet: The lighthouse keeper" in answer.content
    assert "Title: Lighthouse\n" in answer.content
    assert "Engines: local" in answer.content


async def test_words_are_found_in_any_script_and_form(file):
    wanted = {"图书馆": "zh.txt", "富士山": "ja.txt", "ﾀﾜｰ": "ja.txt", "CAFE": "fr.txt", "hôtels": "fr.txt"}
    wanted |= {"repaired widget": "body.md", "Kindern": "de.txt", "книгами": "ru.txt"}
    async with running(LOCAL_INDEX=file) as relay:
        assert {query: names(await relay.search(query))[0] for query in wanted} == wanted


async def test_a_query_is_only_text(file):
    async with running(LOCAL_INDEX=file) as relay:
        for query in (
            '"keeper',
            "keeper NOT widgets",
            "body:keeper",
            "NEAR(keeper",
            "-keeper*",
            "^keeper\0'",
        ):
            assert "body.md" in names(await relay.search(query)), query
        assert names(await relay.search("*")) == names(await relay.search("keep*zzz lighth*"))[1:] == []
        assert "last 36 terms" in (await relay.search(" ".join(map(str, range(100))))).preamble


async def test_paging_site_and_time_range(file):
    async with running(LOCAL_INDEX=file) as relay:
        pages = [urls(await relay.search("puffin", pageno=page, num_results=12)) for page in (1, 2, 3, 4)]
        assert list(map(len, pages)) == [12, 12, 2, 0]
        assert len({url for page in pages for url in page}) == 26
        assert len(urls(await relay.search("puffin", site="more.local-index.invalid"))) == 1
        assert len(urls(await relay.search("puffin", site=f"{NOTES}birds", pageno=3))) == 5
        assert urls(await relay.search("puffin", site=f"{NOTES}bird")) == []
        assert "Published: 2001-02-03" in (await relay.search("almanac")).content
        assert urls(await relay.search("almanac", time_range="year")) == []
        assert "only engine is `local`" in (await relay.search("puffin", engines="google")).content


async def test_a_read_is_like_any_other(file):
    async with running(LOCAL_INDEX=file) as relay:
        answer = await relay.read(f"{NOTES}tides (2).pdf", pages="2", force_refresh=True)
        assert "Neap" in answer.content
        assert "Spring" not in answer.content
        assert "It was indexed on 20" in answer.preamble
        assert "redirected" not in answer.preamble
        assert "Lighthouse" in (await relay.read(f"{NOTES}heading.md", outline=True)).content
        assert "keeper" in (await relay.read(f"{NOTES}body.md", query="keeper", max_chars=600)).content
        assert "no effect" in (await relay.read(f"{NOTES}dated.html", target_selector="p")).preamble
        assert "Neap tides" in (await relay.call("search_and_fetch", query="neap")).content
        assert f"{NOTES}tides%20%282%29.pdf" in json.dumps(await relay.sources())


async def test_nothing_but_the_indexed_is_reachable(file):
    write(file.parent, {"notes/late.txt": "classified", "outside.txt": "classified"})
    async with running(LOCAL_INDEX=file) as relay:
        for path in ("late.txt", "../outside.txt", "..%2Foutside.txt", str(file.parent / "outside.txt"), ""):
            answer = await relay.read(NOTES + path, force_refresh=True)
            assert answer.is_error
            assert "holds no document" in answer.content
        assert "no site" in (await relay.call("crawl_site", url=NOTES)).content


async def test_policy_applies_to_searches_and_reads(file, tmp_path):
    write(tmp_path, {"domains.json": '{"block": ["notes.local-index.invalid/birds"]}'})
    async with running(LOCAL_INDEX=file, DOMAINS_FILE=tmp_path / "domains.json") as relay:
        assert not any("birds" in url for url in urls(await relay.search("puffin")))
        for path in ("birds/1.txt", "%62irds%2F1.txt"):
            assert "blocks" in (await relay.read(NOTES + path)).content


async def test_results_are_fused_with_the_webs(file, searxng):
    async with running(LOCAL_INDEX=file, SEARXNG_URL=searxng.url) as relay:
        assert names(await relay.search("widgets", engines="Local")) == ["body.md"]
        assert names(await relay.search("widgets", site=NOTES)) == ["body.md"]
        assert not searxng.searches
        assert {"body.md", "https://example.net/shop"} <= set(names(await relay.search("widgets")))
        assert len(names(await relay.search("widgets", engines="local,gamma web"))) == 2
        for other in ({"engines": "alpha"}, {"categories": "news"}):
            assert "body.md" not in names(await relay.search("widgets", **other))
        assert "body.md" not in names(await relay.search("cheap purple widgets"))


@pytest.mark.parametrize(
    "fault", [lambda exchange: exchange.send(status=502), lambda exchange: exchange.hang()]
)
async def test_the_index_answers_when_searxng_does_not(file, searxng, mock_clock, fault):
    searxng.route("/search", fault)
    async with skipping_hangs(mock_clock), running(LOCAL_INDEX=file, SEARXNG_URL=searxng.url) as relay:
        answer = await relay.search("widgets")
    assert names(answer) == ["body.md"]
    assert "offline index alone" in answer.preamble


async def test_an_index_is_picked_up_when_it_appears_and_when_it_changes(tmp_path, searxng):
    file, notes = tmp_path / "index.db", write(tmp_path / "notes", {"a.txt": "An otter."})
    async with running(LOCAL_INDEX=file, SEARXNG_URL=searxng.url) as relay:
        assert "run `relay index" in (await relay.search("otter", engines="local")).content
        assert len(urls(await relay.search("otter"))) == 3
        await index_meanwhile(file, notes)
        assert "a.txt" in names(await relay.search("otter"))
        assert "otter" in (await relay.read(f"{NOTES}a.txt")).content
        await index_meanwhile(file, write(notes, {"a.txt": "A beaver."}))
        assert "a.txt" not in names(await relay.search("otter"))
        assert "beaver" in (await relay.read(f"{NOTES}a.txt")).content


async def test_what_an_agent_reads_is_not_indexed(file, origin):
    async with running(origin, LOCAL_INDEX=file) as relay:
        assert "narwhal" in (await relay.read(origin.page("/", "<p>A narwhal.</p>"))).content
        assert urls(await relay.search("narwhal")) == []


async def test_a_client_searches_reads_and_verifies_a_quote(file):
    async with connected(LOCAL_INDEX=file) as agent:
        [url] = urls(await agent.call("searxng_web_search", query="keeper"))
        assert "repairing" in (await agent.call("searxng_read_url", url=url)).content
        citations = [{"url": url, "quote": f"keeper was {verb} widgets"} for verb in ("repairing", "eating")]
        checked = (await agent.call("searxng_verify_citations", citations=citations)).json
    assert [one["status"] == "verified" for one in checked["citations"]] == [True, False]
