"""What common widgets and small frameworks put on a page reaches the reader."""

import pytest

from relay.extract.jobs import Extract
from relay.extract.walls import extract_and_judge
from tests.browser.support import app

INTRO = f"<h1>Tides</h1><p>{'The office publishes these figures every morning. ' * 6}</p>"


def judged(body):
    html = f"{INTRO}{body}<script src=/a.js></script>"
    return extract_and_judge(Extract(body=html.encode(), content_type="text/html", url="http://a.example/"))


@pytest.mark.parametrize(
    ("body", "unfinished"),
    [
        ("<div hx-get=/more hx-trigger='load delay:1s'></div>", True),
        ("<div data-hx-get=/more data-hx-trigger=revealed><img src=/spin.gif></div>", True),
        ("<turbo-frame src=/more></turbo-frame>", True),
        ("<ul><template x-for='port in ports'><li></li></template></ul>", True),
        ("<ul><li v-for='port in ports'>{{ port }}</li></ul>", True),
        ("<p>High water: <b x-text=time></b></p>", True),
        ("<p>High water: <b x-text=time>06:40</b></p>", False),
        ("<button hx-get=/more hx-trigger=click>More</button>", False),
        ("<nav><span hx-get=/basket hx-trigger=load></span></nav>", False),
    ],
)
def test_a_place_that_a_framework_fills_on_loading_asks_for_the_browser(body, unfinished):
    assert judged(body).unfinished is unfinished


def test_a_link_to_a_route_keeps_its_target():
    text = judged("<p>See <a href=#/a>one</a>, <a href=#!b>two</a> and <a href=#c>three</a>.</p>").text
    assert "[one](http://a.example/#/a), [two](http://a.example/#!b) and three." in text


async def test_grids_boxes_and_read_only_fields(browsing, origin):
    grid = "<div role=complementary><table role=grid width=%d><tr><th>Port<th>At<tr><td>%s<td>6</table></div>"
    body = f"""{grid % (900, "Crail")}{grid % (200, "SIDEBAR")}
        <div style="display:flex;gap:9px"><span>Depth</span><span>12</span><span>Metres</span></div>
        <div style="display:flex;gap:9px">No<span class=count>7</span></div>
        <p>Total <input readonly id=total> boats</p><input readonly type=password value=SECRET>
        <input readonly value=SECRET style="opacity:0"><input readonly value=SECRET hidden>"""
    page = app(f"show(`{INTRO}{body}`); total.value = 31")
    async with browsing(origin) as relay:
        text = (await relay.read(origin.page("/", page))).content
    wanted = ["| Crail | 6 |", "Depth 12 Metres", "No 7", "Total 31 boats"]
    assert [each for each in wanted if each not in text] == []
    assert "SECRET" not in text and "SIDEBAR" not in text


async def test_a_page_that_fills_in_late_says_how_to_wait(browsing, origin):
    url = origin.page("/", app("setTimeout(() => show('<p>High water is at noon.</p>'), 11000)"))
    async with browsing(origin) as relay:
        assert "`wait_for_selector`" in (await relay.read(url)).content
        assert "at noon" in (await relay.read(url, wait_for_selector="main p")).content
