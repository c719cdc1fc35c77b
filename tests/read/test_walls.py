import pytest

from relay.extract.jobs import Extract
from relay.extract.walls import extract_and_judge
from tests.support.app import running
from tests.support.web import CHALLENGE, CONSENT, SHELL, article

PROSE = "The tide turns twice a day, and the harbour office measures it at the old pier. " * 30
SCRIPT = "<script src='/a.js'></script>"
FRAME = """<title>Tides</title><header><h1>The harbour office</h1><nav><a href="/a">Tide tables</a>
<a href="/b">Berths and moorings</a></nav></header>{}<footer><p>The harbour office is a public body, built in
1887, that keeps the channel dredged and the lights burning. Visit us at the old pier on any working day from
eight until four, or write to the harbour master at the same address. All rights reserved.</p></footer>"""
BANNER = "<div class='cookie-banner'><p>We use cookies for advertising.</p><button>Accept</button></div>"


@pytest.mark.parametrize(
    ("html", "wall"),
    [
        (CHALLENGE, "challenge"),
        ("<title>shop</title><p>Please verify that you are a human to continue.</p>", "challenge"),
        ("<title>Access Denied</title><h1>Access Denied</h1>Reference #18.2f", "challenge"),
        ("<p>Please enable JS</p><script src='https://ct.captcha-delivery.com/c.js'></script>", "challenge"),
        (CONSENT, "consent"),
        (SHELL, "script"),
        (f"<title>App</title><app-root>Loading...</app-root>{SCRIPT}", "script"),
        (f"<title>App</title>{SCRIPT}", "script"),
        (FRAME.format('<div id="root"></div>') + SCRIPT, "script"),
        (FRAME.format("<main><p>Loading…</p></main>") + SCRIPT, "script"),
        (FRAME.format("<noscript>Please enable JavaScript.</noscript><main></main>") + SCRIPT, "script"),
        (FRAME.format("<main><p>Closed today.</p></main>") + SCRIPT, ""),
        (FRAME.format("") + SCRIPT, ""),
        (article("Just a moment...", words=f"It says: verify you are human. _cf_chl_opt {PROSE}"), ""),
        (article("Access denied errors in MySQL", words="Grant the user its rights.") + SCRIPT, ""),
        (
            article("Tides") + "<noscript>Please enable JavaScript to view the comments.</noscript>" + SCRIPT,
            "",
        ),
        (article("Tides") + BANNER + SCRIPT, ""),
        (article("Cookies", words="Bake the cookies for ten minutes.") + BANNER, ""),
        (CONSENT.replace("Before you continue", "Cookie policy"), ""),
        (f"<div id='root'><p>Status: all good.</p></div>{SCRIPT}", ""),
        (article("Loading docks", words="Open at six.") + SCRIPT, ""),
    ],
)
def test_walls_and_their_lookalikes(html, wall):
    assert extract_and_judge(Extract(body=html.encode(), content_type="text/html")).wall == wall


@pytest.mark.parametrize(
    ("html", "words"), [(CHALLENGE, "bot check"), (CONSENT, "consent form"), (SHELL, "JavaScript")]
)
async def test_a_wall_is_an_error_and_is_not_cached(origin, html, words):
    url = origin.page("/a", html)
    async with running(origin) as relay:
        answer = await relay.read(url)
        assert answer.is_error and words in answer.content
        assert (await relay.sources())["sources"][0]["read"] == "none"
        origin.page("/a", article("Tides"))
        assert "harbour" in (await relay.read(url)).content


async def test_a_selector_shows_it_with_a_warning(origin):
    async with running(origin) as relay:
        answer = await relay.read(origin.page("/a", CONSENT), target_selector="body")
    assert "partners" in answer.content and "not the page" in answer.preamble
