"""When the browser is asked, and how it knows that a page is done."""

import struct

import pytest

from relay.caller import Caller
from relay.errors import BadValue, HttpStatusError
from relay.evidence.notices import Say
from tests.browser.support import app, browser_processes
from tests.support.app import running
from tests.support.web import CHALLENGE, article

LATE = "<h1>Tides</h1><p>High water is at noon.</p>"


async def test_pages_that_need_no_browser_start_none(browsing, origin):
    scripted = article("Tides") + "<script src=/menu.js></script>"
    async with browsing(origin) as relay:
        assert "publishes" in (await relay.read(origin.page("/plain", scripted))).content
        assert (await relay.read(origin.page("/gone", app(""), status=404))).is_error
        assert (await relay.read(origin.page("/denied", app(""), status=403))).is_error
        assert "bot check" in (await relay.read(origin.page("/check", CHALLENGE))).content
        assert browser_processes() == []
    assert [request.path for request in origin.requests] == ["/plain", "/gone", "/denied", "/check"]


async def test_it_waits_for_what_a_page_does_late(browsing, origin):
    origin.page("/late", LATE)
    scripts = {
        "timer": f"setTimeout(() => show(`{LATE}`), 3000)",
        "requests": "await tried('/late'); show(await tried('/late'))",
        "polling": "setInterval(() => tried('/late').then(show), 200)",
        "frame": f"requestAnimationFrame(() => requestAnimationFrame(() => show(`{LATE}`)))",
        "dialog": f"alert('Welcome'); confirm('Sure?'); show(`{LATE}`)",
        "events": "new EventSource('/late'); show(await tried('/late'))",
        "moves": "location.replace('/late')",
        "cookie": "document.cookie = 'seen=1'; show(await tried('/with-cookie'))",
        "worker": """new Worker(URL.createObjectURL(new Blob(
            [`fetch('${origin}/late').then(r => r.text()).then(postMessage)`])))
            .onmessage = e => show(e.data)""",
        "scroll": """show('<div style="height:4000px"></div><div id=end>.</div>');
            new IntersectionObserver(async ([seen]) => seen.isIntersecting && show(await tried('/late')))
                .observe(end)""",
        "half a pair": f"show(`{LATE}<p>\\ud83d</p>`)",
    }
    origin.route("/with-cookie", lambda asked: asked.send(LATE * (asked.seen.headers["Cookie"] == "seen=1")))
    async with browsing(origin) as relay:
        for number, (name, script) in enumerate(scripts.items()):
            answer = await relay.read(origin.page(f"/{number}", app(script)))
            assert "High water is at noon." in answer.content, name
            assert answer.says(Say.READ_BY)
            assert not answer.says(Say.SOURCES_FAILED)


async def test_a_page_with_a_place_kept_for_more_is_rendered(browsing, origin):
    intro = f"<main><h1>Tides</h1><p>{'The office publishes these figures every morning. ' * 6}</p>"
    fill = "<script>document.querySelector('#here').innerHTML = '<tr><td>Crail<td>06:40'</script>"
    async with browsing(origin) as relay:
        places = ["<table id=here><td>Loading…", "<table><tbody id=here>", "<table id=here aria-busy=true>"]
        for at, place in enumerate(f"{each}</table>" for each in places):
            assert (
                "06:40" in (await relay.read(origin.page(f"/{at}", f"{intro}{place}</main>{fill}"))).content
            )
        whole = origin.page("/whole", f"{intro}<table id=here></table></main>{fill}")
        assert "06:40" not in (await relay.read(whole)).content
        assert "06:40" in (await relay.read(whole, render=True)).content


async def test_the_sites_own_text_is_kept_if_the_browser_fails(origin, chromium):
    url = origin.page("/", "<main><h1>Tides</h1><p>Ask the office.</p><div id=more></div><script></script>")
    async with running(origin, FETCH_BROWSER="/usr/bin/false") as relay:
        answer = await relay.read(url)
        assert "Ask the office." in answer.content
        assert answer.says(Say.SOURCES_FAILED)
        assert "relay doctor" in (await relay.read(origin.page("/shell", app("")))).content


async def test_a_browser_that_gets_less_than_the_site_sent_does_not_replace_it(browsing, origin):
    page = "<main><h1>Tides</h1><p>Ask the office.</p><div id=more></div></main><script>%s</script>"
    scripts = [
        "location = 'http://login.example/'",
        "fetch('//cdn.example/'); document.body.innerText = 'Oops'",
    ]
    async with browsing(origin) as relay:
        for at, script in enumerate(scripts):
            answer = await relay.read(origin.page(f"/{at}", page % script))
            assert "Ask the office." in answer.content
            assert answer.says(Say.SOURCES_FAILED)


async def test_each_route_is_a_page_of_its_own(browsing, origin):
    links = "<a href=#/a>A</a> <a href=#!b>B</a> <a href=#top>Top</a>"
    url = origin.page("/", app(f"show(`<p>This is the page for ${{location.hash || 'home'}}.</p>{links}`)"))
    async with browsing(origin, MCP_TOOLS="all") as relay:
        for route in ("#/a", "#!b"):
            answer = await relay.read(url + route)
            assert f"page for {route}." in answer.content.replace("\\", "")
            assert answer.attributes["source"] == url + route
        crawled = await relay.call("crawl_site", url=url)
    assert crawled.says(Say.PAGES_LISTED, n=3)
    assert not any("#" in request.target for request in origin.requests)


async def test_without_a_browser_the_reply_says_so(origin):
    url = origin.page("/", article("Tides"))
    async with running(origin) as relay:
        assert (await relay.read(url, render=True)).says(Say.NOT_RENDERED)
        assert (await relay.read(f"{url}#/guide")).says(Say.NOT_RENDERED)
        tools = relay.app.toolbox.listing(Caller())
    assert not any("render" in tool.signature.schema["properties"] for tool in tools)


async def test_wait_for_selector(browsing, origin, monkeypatch):
    url = origin.page("/", app("show('<p>Soon.</p>'); setTimeout(() => show('<p id=late>Now.</p>'), 9000)"))
    async with browsing(origin) as relay:
        assert "Now." in (await relay.read(url, wait_for_selector="#late")).content
        assert isinstance((await relay.read(url, wait_for_selector="p[")).error, BadValue)
        monkeypatch.setattr("relay.browser.render.SELECTOR_SECONDS", 0.5)
        never = await relay.read(url, wait_for_selector="#never")
    assert never.says(Say.NEVER_MATCHED)
    assert not never.is_error


async def test_a_bot_check_is_never_run_and_a_file_is_read_as_one(browsing, origin):
    check = origin.page("/check", CHALLENGE + "<script>fetch('/solved')</script>")
    async with browsing(origin) as relay:
        assert "bot check" in (await relay.read(check, render=True)).content
        missing = await relay.read(origin.page("/gone", app("show('Hello')"), status=404), render=True)
        assert isinstance(missing.error, HttpStatusError)
        notes = await relay.read(origin.page("/notes", "# Notes\n\n<b>", "text/plain"), render=True)
        assert notes.content == "# Notes\n\n<b>"
    assert not origin.hits("/solved")


async def test_a_page_that_stays_empty_is_an_error_that_says_why(browsing, origin):
    origin.page("/api", "No", status=500)
    async with browsing(origin) as relay:
        answer = await relay.read(origin.page("/", app("show('<p>Loading...</p>'); await tried('/api')")))
    assert answer.is_error
    assert "1 of its requests failed" in answer.content


@pytest.mark.parametrize(("height", "shown"), [(100, 800), (1500, 1500), (9000, 2400)])
async def test_a_screenshot(browsing, origin, height, shown):
    origin.page("/chart.svg", '<svg xmlns="http://www.w3.org/2000/svg"/>', "image/svg+xml")
    url = origin.page(
        "/", f"<!doctype html><body style='margin:0;height:{height}px'>Chart <img src=/chart.svg>"
    )
    async with browsing(origin) as relay:
        await relay.read(url, render=True)
        assert not origin.hits("/chart.svg")
        answer = await relay.read(url, view="image")
        assert "Chart" in (await relay.read(url)).content
    [(kind, image)] = answer.result.reply.images
    assert (kind, struct.unpack(">II", image[16:24])) == ("image/png", (1280, shown))
    assert answer.says(Say.TOP_ONLY) == (height > shown)
    assert origin.hits("/chart.svg") == 1
