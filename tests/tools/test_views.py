import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.passages import measure
from relay.caller import Caller
from relay.document import Document
from relay.evidence.notices import Say
from relay.extract.jobs import FindPassages
from relay.extract.passages import find_passages
from relay.extract.terms import terms
from relay.tools.excerpts import render
from relay.tools.toolbox import UnknownTool
from tests.extract.support import pdf
from tests.support.app import running

FILLER = "Ordinary words fill this paragraph so that the manual grows long. " * 6 + "\n\n"
MANUAL = (
    f"# Manual\n\n{FILLER * 20}## Install\n\n{FILLER}### Linux\n\nUnpack the tarball.\n\n"
    f"```sh\n# not a heading\n```\n\n## Use\n\n{FILLER * 20}"
    "### Linux\n\nThe lighthouse keepers retired in 1987.\n\n"
    f"## [Limits](https://example.org/limits)\n\n{FILLER * 5}End."
)


@pytest.fixture
def manual(origin):
    return origin.page("/manual.md", MANUAL, "text/markdown")


async def ranges(relay):
    return (await relay.rows())[-1].versions[-1].ranges


async def test_a_query_returns_labelled_passages_and_the_ledger_their_ranges(origin, manual):
    async with running(origin) as relay:
        answer = await relay.read(manual, query="When did the lighthouse keeper retire?", max_chars=1000)
        shown = await ranges(relay)
    assert len(answer.content) <= 1000
    assert f"[offset {MANUAL.rindex('### Linux')}, Manual > Use > Linux]" in answer.content
    assert "retired in 1987" in answer.content
    assert re.sub(r"\[offset .*\]\n", "", answer.content) == "".join(MANUAL[slice(*span)] for span in shown)


@pytest.mark.parametrize(
    ("filler", "fact", "query"),
    [
        ("今天天气很好，我们一起去公园散步。", "灯塔看守人于一九八七年退休。", "灯塔看守人什么时候退休"),
        (
            "今日は天気が良いので公園を散歩しました。",
            "灯台守は一九八七年に引退した。",
            "灯台守はいつ引退しましたか",
        ),
        ("Сегодня хорошая погода для прогулки. ", "Смотритель маяка ушёл на пенсию. ", "маяки смотрители"),
        ("Il fait beau pour une promenade. ", "Le gardien a quitté l'île. ", "ILE"),
    ],
)
async def test_a_query_in_other_scripts(origin, filler, fact, query):
    url = origin.page("/t", filler * 2000 + fact + filler * 500, "text/plain; charset=utf-8")
    async with running(origin) as relay:
        assert fact.strip() in (await relay.read(url, query=query, max_chars=2000)).content


async def test_a_query_that_matches_nothing_says_so(origin, manual):
    async with running(origin) as relay:
        answer = await relay.read(manual, query="zebra", max_chars=50)
    assert answer.content == MANUAL[:50] and answer.says(Say.QUERY_UNMATCHED)


async def test_outline_then_section(origin, manual):
    async with running(origin) as relay:
        outline = (await relay.read(manual, outline=True)).content
        assert (await relay.sources())["sources"][0]["read"] == "metadata"
        install = await relay.read(manual, section="install")
        assert await ranges(relay) == [(MANUAL.index("## Install"), MANUAL.index("## Use"))]
        twice = await relay.read(manual, section="Linux")
        nested = await relay.read(manual, section="Use > Linux")
        missing = await relay.read(manual, section="Instal guide")
    headings = re.findall(r"^(#+ \w+) \[offset (\d+)", outline, re.MULTILINE)
    assert [title.split()[1] for title, _ in headings] == [
        "Manual",
        "Install",
        "Linux",
        "Use",
        "Linux",
        "Limits",
    ]
    assert all(MANUAL[int(offset) :].replace("[", "").startswith(title) for title, offset in headings)
    assert install.content == MANUAL[MANUAL.index("## Install") : MANUAL.index("## Use")]
    assert "tarball" in twice.content and twice.says(Say.LATER_HEADINGS, n=1)
    assert "1987" in nested.content
    assert missing.is_error and "Install" in missing.content


async def test_a_long_outline_goes_on(origin):
    url = origin.page("/h.md", "".join(f"## Heading {n}\n\ntext\n\n" for n in range(2000)), "text/markdown")
    async with running(origin) as relay:
        parts = [await relay.read(url, outline=True)]
        while more := re.search(r"start_index=(\d+)", parts[-1].preamble):
            parts.append(await relay.read(url, outline=True, start_index=more[1]))
    assert max(len(part.text.encode()) for part in parts) <= 40_000
    assert re.findall(r"Heading (\d+)", "".join(part.content for part in parts)) == [*map(str, range(2000))]


async def test_pdf_pages(origin):
    url = origin.page("/r", pdf(*(f"Words of leaf{n}." for n in range(1, 10))), "application/pdf")
    async with running(origin) as relay:
        whole = await relay.read(url, pages="2, 8-,4-5")
        parts = [await relay.read(url, pages="2, 8-,4-5", max_chars=25)]
        while more := re.search(r"start_index=(\d+)", parts[-1].preamble):
            parts.append(await relay.read(url, pages="2, 8-,4-5", max_chars=25, start_index=more[1]))
        assert len(await ranges(relay)) == 3
        asked = await relay.read(url, query="leaf7", max_chars=200)
        errors = [await relay.read(url, pages=pages) for pages in (10, "5-2", "two")]
    assert re.findall(r"leaf(\d)", whole.content) == list("24589")
    assert "".join(part.content for part in parts) == whole.content
    assert re.match(r"\[offset \d+, page 7\]", asked.content)
    assert [error.is_error for error in errors] == [True] * 3


@given(
    st.lists(st.sampled_from(["tide ", "潮", "\n", "\n\n", "\n# tide\n", "&" * 40, ". ", "x" * 300])),
    st.integers(100, 2000),
)
def test_passages_keep_to_their_budget_and_order(pieces, budget):
    text = "".join(pieces * 3) + " tide"
    documents = [Document(kind="plain", text=text)]
    job = FindPassages(documents=documents, query="tide", max_chars=budget, max_bytes=budget * 2)
    [found] = find_passages(job).passages
    shown = render(text, found)
    assert 0 < len(shown) <= budget and len(shown.replace("&", "&amp;").encode()) <= budget * 2
    offsets = [offset for passage in found for offset in (passage.start, passage.stop)]
    assert offsets == sorted(offsets)


def test_terms_keep_indic_words_whole():
    assert len(terms("किताबें पढ़ना")) == 2


def test_answers_are_found_in_real_articles(corpus):
    assert measure(corpus)[0] >= 0.9


async def test_fetch_url_is_offered_only_when_asked_for(origin, manual):
    async with running(origin) as relay:
        with pytest.raises(UnknownTool):
            await relay.call("fetch_url", url=manual)
    async with running(origin, MCP_TOOLS="Fetch_URL, searxng_session_sources") as relay:
        assert len(relay.app.toolbox.listing(Caller())) == 2
        assert len((await relay.call("fetch_url", url=manual)).content) == 8000
        assert (await relay.call("fetch_url", url=manual, max_tokens=10)).content == MANUAL[:40]


def test_stemming_only_what_can_match_loses_no_match():
    text = "The dying keeper's skies were lying; he tried running a ferry, I said, in 1987."
    for word in text.split():
        like = terms(word)
        assert [terms(text, like).count(term) for term in like] == [terms(text).count(term) for term in like]


async def test_a_question_word_is_not_what_a_query_is_about(origin):
    early = "This is the part which tells how to read on. " * 6
    url = origin.page("/t", f"{early}\n\n{FILLER * 20}{'Keys matter. ' * 3}{FILLER * 2}", "text/plain")
    async with running(origin) as relay:
        answer = await relay.read(url, query="which key, and how to", max_chars=600)
    assert "Keys matter" in answer.content and "tells how" not in answer.content
