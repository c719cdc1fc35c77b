from hypothesis import given, settings
from hypothesis import strategies as st

from relay.extract.html import read_html
from relay.extract.jobs import Extract, Options
from tests.extract.pages import ENGLISH, LEGAL, prose, site
from tests.support.app import running

FRAGMENTS = [
    *(
        f"<{tag}>"
        for tag in ("p", "div", "nav", "h1", "h2", "ul", "li", "table", "tr", "td", "th", "pre", "br", "b")
    ),
    *(
        "</div>",
        "</table>",
        "</nav>",
        "</body>",
        "<a href=/a>",
        "</a>",
        "<p><img alt='A map'>",
        "<i class='\0 é'>",
    ),
    *("$5", "Share:", "潮が満ちる。", "😀", "\0", " ", ENGLISH * 3),
]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12), st.sampled_from([1, 120]))
def test_a_page_with_visible_text_is_never_empty(fragments, copies):
    body = "".join(fragments).encode() * copies
    chosen, whole = (
        read_html(Extract(body=body, options=Options(target_selector=each))) for each in ("", "body")
    )
    assert bool(chosen.text) == bool(whole.text)


async def test_the_model_runs_in_a_locked_down_worker(origin):
    # Long enough for numpy to take its large-matrix path.
    url = origin.page("/long", site(prose() * 600))
    async with running(origin) as relay:
        answer = await relay.read(url)
    assert ENGLISH.format(4).strip() in answer.text
    assert "Log in" not in answer.text
    assert LEGAL not in answer.text
