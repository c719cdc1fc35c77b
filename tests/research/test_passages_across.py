"""How search_and_fetch spends its one budget."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from relay.document import Document
from relay.evidence.notices import Say
from relay.extract.entries import entries_of
from relay.extract.sections import Sections
from tests.research.answers import article, parts, web
from tests.support.app import running

HEADER = "| State | Permits | Handguns |\n| --- | --- | --- |\n"
TABLE = f"# Checks in November\n\n{HEADER}" + "".join(f"| Place{n} | {n} | {7 * n} |\n" for n in range(900))


async def test_three_pages_are_read_and_the_best_gets_most_of_the_room(origin):
    facts = "</p><p>".join(
        f"Fact {n}: the lighthouse lamp burns all night. {'It is bright. ' * 20}" for n in range(40)
    )
    thin = [article(name, fact="A lamp is sold here.") for name in ("One", "Three", "Four")]
    pages = [thin[0], article("Two", fact=facts), *thin[1:]]
    async with web(origin, [origin.page(f"/{n}", page) for n, page in enumerate(pages)]) as relay:
        shown = parts(await relay.call("search_and_fetch", query="when does the lighthouse lamp burn"))
    sizes = [len(shown[f"Source [{n}]"]) for n in (1, 2, 3)]
    assert sizes[1] > 5_000 > 2 * (sizes[0] + sizes[2])
    assert sum(sizes) < 8_600
    assert not origin.hits("/3")


async def test_an_exact_key_is_answered_by_its_definition_alone(origin):
    talk = (
        "<p>Raise the pool size before pool_timeout, or the timeout of the pool will hurt. Mind it.</p>" * 90
    )
    definition = "<dl><dt><code>pool_timeout</code></dt><dd>Seconds to wait for a connection.</dd></dl>"
    urls = [
        origin.page("/talk", f"<title>Talk</title><main>{talk}</main>"),
        origin.page("/keys", f"<title>Keys</title><main>{talk}{definition}<h2>More</h2>{talk}</main>"),
    ]
    async with web(origin, urls) as relay:
        answer = await relay.call("search_and_fetch", query="pool_timeout")
        depths = {row.url: row.depth for row in await relay.rows()}
        prose = await relay.call("search_and_fetch", query="will the pool size hurt")
    assert "Seconds to wait" in parts(answer)["Source [2]"]
    assert "Raise the pool" not in answer.content
    assert str(Say.ANSWERED_ELSEWHERE()) in answer.preamble
    assert depths[urls[1]] == "partial" != depths[urls[0]]
    assert len(prose.content) > 5_000


async def test_so_is_an_identifier_or_a_phrase_that_one_passage_holds(origin):
    page = article(
        "Codes", fact="Code E_4711 means boats go under.", filler="E marks where boats go. 4711 do."
    )
    async with web(origin, [origin.page("/", page)]) as relay:
        for query in ("E_4711", '"boats go under"'):
            answer = await relay.call("search_and_fetch", query=query)
            assert "means boats go under" in answer.content
            assert len(answer.content) < 1_000


async def test_a_row_comes_under_its_header(origin):
    url, query = origin.page("/t.md", TABLE, "text/markdown"), "Place612 handguns checks November"
    async with web(origin, [url]) as relay:
        answers = [await relay.call("search_and_fetch", query=query), await relay.read(url, query=query)]
    for answer in answers:
        assert answer.content.index(HEADER) < answer.content.index("| Place612 | 612 | 4284 |")
        assert answer.content.count("| Place") == 1


async def test_a_row_of_a_real_pdf(origin, corpus):
    url = origin.page("/t.pdf", (corpus / "documents/pdf/table-wide.pdf").read_bytes(), "application/pdf")
    async with running(origin) as relay:
        answer = await relay.read(url, query="Texas handgun background checks November 2015")
    assert answer.content.index("| State / Territory |") < answer.content.index("| Texas | 21,550 | 56,941 |")


async def test_an_answer_in_what_was_left_out_is_shown_and_can_be_cited(origin):
    remark = "The keeper's cat was called Admiral Whiskers, as my grandmother told me many times."
    comments = "".join(
        f"<li class=comment><p>{text}</p></li>" for text in (remark, "Lovely. " * 30, "Nice. " * 30)
    )
    url = origin.page(
        "/", f"{article('One', size=40)}<div id=comments><h2>Comments</h2><ol>{comments}</ol></div>"
    )
    async with web(origin, [url]) as relay:
        assert remark not in (await relay.read(url)).content
        answer = await relay.call("search_and_fetch", query="what was the keeper's cat called")
        checked = await relay.call("searxng_verify_citations", citations=[{"url": url, "quote": remark}])
    assert remark in answer.content
    assert "from outside the main content" in answer.preamble
    assert checked.json["citations"][0]["status"] == "verified"


PIECES = ["tide ", "\n", "\n\n", "\n\n# A\n\n", "\n\n## B\n\n", f"\n\n{HEADER}", "| a | b |\n" * 9, "x" * 300]


@given(
    st.lists(st.sampled_from([*PIECES, "\n\n`f` (x)\n\n", "\n\n--all\n\n"])), st.integers(80, 400), st.data()
)
def test_entries_tile_any_text(pieces, size, data):
    text = "".join(pieces) + "end"
    cut = data.draw(st.integers(0, len(text)))
    entries = list(entries_of(text, Sections(Document(kind="html", text=text)).all, [cut], size))
    assert (entries[0].start, entries[-1].stop) == (0, len(text))
    assert all(one.stop == after.start for one, after in pairwise(entries))
    assert all(0 < one.stop - one.start <= size and not one.start < cut < one.stop for one in entries)
