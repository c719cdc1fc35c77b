"""Nothing is lost without a trace: what a read leaves out is announced, and can be searched and cited."""

import pytest

from relay.evidence.notices import Say
from tests.extract.pages import ENGLISH, LEGAL, comments, prose, site
from tests.support.app import running

REMARK = "My barometer fell to 961 hectopascals that night, the lowest that I have ever seen it."
THREAD = comments().replace(ENGLISH.format(903) * 2, REMARK)


@pytest.fixture
def article(origin):
    return origin.page("/story", site(prose(), after=THREAD))


async def verdict(relay, url, quote):
    answer = await relay.call("searxng_verify_citations", citations=[{"url": url, "quote": quote}])
    return answer.json["citations"][0]["status"]


async def test_a_read_says_how_much_was_left_out_and_where_to_read_it(origin, article):
    async with running(origin) as relay:
        first = await relay.read(article)
        before = await verdict(relay, article, REMARK)
        rest = await relay.read(article, start_index=len(first.content))
        after = [await verdict(relay, article, quote) for quote in (REMARK, ENGLISH.format(4))]
    assert REMARK not in first.content
    assert first.says(Say.LEFT_OUT, start=len(first.content))
    assert REMARK in rest.content
    assert LEGAL in rest.content
    assert rest.says(Say.FROM_LEFT_OUT, start=len(first.content))
    assert not rest.says(Say.CHANGED)
    assert (before, after) == ("quote_not_found", ["verified", "verified"])


async def test_even_a_little_is_announced_but_menus_are_not(origin):
    menu = "<nav>" + "<a href=/a>Ports</a>" * 9 + "</nav>"
    bare = origin.page("/bare", f"{menu}<main>{prose()}</main>")
    signed = origin.page("/signed", f"{menu}<main>{prose()}</main><footer><p>Printed in Hull.</footer>")
    async with running(origin) as relay:
        assert not (await relay.read(bare)).says(Say.LEFT_OUT)
        assert (await relay.read(signed)).says(Say.LEFT_OUT, n=len("Printed in Hull."))


@pytest.mark.parametrize("max_chars", [500, 8000])
async def test_a_query_finds_what_was_left_out(origin, article, max_chars):
    async with running(origin) as relay:
        answer = await relay.read(article, query="lowest barometer reading", max_chars=max_chars)
        status = await verdict(relay, article, REMARK)
    assert REMARK in answer.content
    assert "Outside the main content" in answer.content
    assert (ENGLISH.format(4).strip() in answer.content) == (max_chars == 8000)
    assert status == "verified"


async def test_a_query_that_nothing_left_out_answers_gives_the_page_as_it_is(origin, article):
    async with running(origin) as relay:
        plain, asked = await relay.read(article), await relay.read(article, query="spring")
    assert asked.content == plain.content


async def test_a_section_may_be_one_that_was_left_out(origin, article):
    async with running(origin) as relay:
        outside, own = (
            await relay.read(article, section="8 comments"),
            await relay.read(article, section="Spring tides"),
        )
        outline = await relay.read(article, outline=True)
    assert REMARK in outside.content
    assert own.content.endswith(ENGLISH.format(4).strip())
    assert "comments" not in outline.content
