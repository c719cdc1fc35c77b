"""Every request of a page is the relay's own."""

import json
from contextlib import suppress

from relay.errors import Refused
from relay.evidence.notices import Say
from relay.read.access import Forbidden
from tests.access.conftest import ALICE
from tests.browser.support import app
from tests.support.origin import Origin
from tests.support.process import wait_until

OPEN = {"Access-Control-Allow-Origin": "*"}


def results(*requests):
    return app(f"show(`<p>Got: ${{await Promise.all([{', '.join(requests)}])}}.</p>`)")


async def test_a_public_page_reaches_no_internal_host_even_an_allowed_one(browsing, web, origin):
    site, cdn = web.site(), web.site("cdn.example")
    inside, public = origin.page("/", "inside", headers=OPEN), cdn.page("/", "public", headers=OPEN)
    by_redirect = cdn.page("/on", status=302, headers={"Location": inside, **OPEN})
    urls = (public, inside, by_redirect, "http://inside.example.org/", "file:///etc/hostname")
    page = results(*(f"tried('{url}')" for url in urls)) + f"<iframe src={inside}></iframe>"
    async with browsing(origin) as relay:
        answer = await relay.read(site.page("/", page), render=True)
        moved = await relay.read(site.page("/moves", app(f"location = '{inside}'")))
    assert "Got: public,refused,refused,refused,refused." in answer.content
    assert answer.says(Say.REQUESTS_REFUSED)
    assert isinstance(moved.error, Refused)
    assert origin.requests == []


async def test_an_internal_page_or_one_with_a_password_reaches_only_its_origin(browsing, web, origin):
    site, cdn, neighbour = web.site(), web.site("cdn.example"), web.serve(Origin())
    page = results("tried(origin + '/own')", f"tried('{cdn.url}/')", f"tried('{neighbour.url}/')")
    async with browsing(origin, neighbour) as relay:
        for server, login in ((origin, ""), (site, "me:secret@")):
            server.page("/own", "own")
            answer = await relay.read(server.page("/", page).replace("//", f"//{login}"))
            assert "Got: own,refused,refused." in answer.content
    assert cdn.requests == neighbour.requests == []
    assert all(each.headers["Authorization"] for each in site.requests if each.path != "/robots.txt")


async def test_post_goes_only_to_the_pages_own_site(browsing, web):
    site, api, other = web.site("www.site.example"), web.site("api.site.example"), web.site("other.example")
    for server in (site, api, other):
        server.page("/q", "ok", headers=OPEN)
    post = "{method: 'POST', body: '{}', headers: {'content-type': 'application/json'}}"
    page = results(
        *(f"tried('{server.url}/q', {post})" for server in (site, api, other)),
        "tried('/q', {method: 'DELETE'})",
        "tried('/q', {method: 'POST', body: 'x'.repeat(2e6)})",
        f"navigator.sendBeacon('{other.url}/q')",
    )
    async with browsing() as relay:
        assert "Got: ok,ok,refused,refused,refused" in (await relay.read(site.page("/", page))).content
    for server in (site, api):
        assert [(each.method, each.body) for each in server.requests if each.path == "/q"] == [
            ("POST", b"{}")
        ]
    assert other.requests == []
    assert len({each.headers["User-Agent"] for each in site.requests}) == 1


async def test_a_page_cannot_post_to_the_site_that_it_is_leaving_for(browsing, web):
    site, other = web.site(), web.site("other.example")

    def answer_after_the_try(exchange):
        # Chromium may freeze the old page before it tries, so this cannot wait for ever.
        with suppress(AssertionError):
            wait_until(lambda: site.hits("/tried"), seconds=1)
        exchange.send("<p>High water is at noon.</p>")

    other.route("/", answer_after_the_try)
    script = f"""location = '{other.url}/';
        await tried('/pause'); await tried('{other.url}/q', {{method: 'POST', body: 'x'}}); tried('/tried')"""
    site.route("/pause", lambda exchange: wait_until(lambda: other.hits("/")) and exchange.send(""))
    async with browsing() as relay:
        assert "noon" in (await relay.read(site.page("/", app(script)))).content
    assert not other.hits("/q")


async def test_odd_headers_fail_at_most_their_own_request(browsing, origin):
    origin.page("/q", "ok", headers={"X-Odd": "caf\xe9 \x01"})
    page = results(*(f"tried('/q', {{headers: {{a: '{value}'}}}})" for value in ("\\xe9", "a\\x0bb")))
    async with browsing(origin) as relay:
        assert "Got: ok," in (await relay.read(origin.page("/", page))).content


async def test_policy_applies_to_every_request_and_robots_txt_to_pages(browsing, web, policy):
    site, denied = web.site(), web.site("denied.example")
    site.page("/robots.txt", "User-agent: *\nDisallow: /private\nDisallow: /api", "text/plain")
    site.page("/api", "data")
    page = results("tried('/api')", f"tried('{denied.url}/')") + "<iframe src=/private></iframe>"
    async with browsing(**policy('deny_domains = ["denied.example"]')) as relay:
        assert "Got: data,refused." in (await relay.read(site.page("/", page), ALICE, render=True)).content
        moved = await relay.read(site.page("/moves", app(f"location = '{denied.url}/'")), ALICE)
        assert isinstance(moved.error, Forbidden)
        assert isinstance((await relay.read(f"{site.url}/private#/a", ALICE)).error, Refused)
    assert denied.requests == []
    assert not site.hits("/private")


async def test_the_audit_record_lists_them(browsing, web, origin, tmp_path, monkeypatch):
    site, log = web.site(), tmp_path / "audit.jsonl"
    site.page("/api", "data")
    page = results("tried('/api', {method: 'POST'})", f"tried('{origin.url}/')")
    async with browsing(AUDIT_LOG_FILE=log, FENCE_SIGNING_KEY="A" * 43 + "=") as relay:
        await relay.read(site.page("/", page))
        monkeypatch.setattr("relay.evidence.audit.log.MAX_PAGE_REQUESTS", 2)
        await relay.read(site.page("/many", results(*(f"tried('/{n}')" for n in range(5)))))
    first, second = map(json.loads, log.read_text().splitlines())
    assert sorted(first["page_requests"]) == [
        ["GET", f"{origin.url}/", "blocked_address"],
        ["GET", f"{site.url}/", "200"],
        ["POST", f"{site.url}/api", "200"],
    ]
    assert (len(second["page_requests"]), second["page_requests_unlisted"]) == (2, 4)


async def test_caps_on_requests_and_bytes_are_kept_and_told(browsing, origin, monkeypatch):
    monkeypatch.setattr("relay.browser.traffic.MAX_REQUESTS", 20)
    monkeypatch.setattr("relay.browser.traffic.MAX_BYTES", 100_000)
    origin.page("/small", "x")
    origin.page("/large", "x" * 30_000)
    async with browsing(origin) as relay:
        for path, at_once in (("/small", 60), ("/large", 15)):
            flood = f"""const numbers = [...Array({at_once}).keys()];
                const got = await Promise.all(numbers.map(n => tried(`{path}?${{n}}`)));
                show(`<p>Came: ${{got.filter(each => each != 'refused').length}}.</p>`)"""
            answer = await relay.read(origin.page(f"{path}/flood", app(flood)))
            assert answer.says(Say.PAGE_CAPPED)
            assert f"Came: {19 if path == '/small' else 3}." in answer.content
    assert origin.hits("/small") == 19


async def test_a_request_that_is_held_open_does_not_hold_up_the_page(browsing, origin, monkeypatch):
    monkeypatch.setattr("relay.browser.traffic.DATA_SECONDS", 0.2)
    origin.route("/news", lambda exchange: exchange.hang())
    url = origin.page(
        "/", app("tried('/news'); setTimeout(() => show('<p>High water is at noon.</p>'), 100)")
    )
    async with browsing(origin) as relay:
        answer = await relay.read(url)
    assert "noon" in answer.content
    assert answer.says(Say.REQUESTS_FAILED)


async def test_data_in_a_route_is_weighed_like_the_rest_of_the_url(web, browsing):
    site = web.site()
    url = site.page("/", "<main><p>High water is at noon.</p></main>")
    async with browsing(FETCH_URL_PROVENANCE="enforce") as relay:
        assert not (await relay.read(url)).is_error
        assert isinstance((await relay.read(f"{url}#/ghp_{'a1B2c3D4e5F6' * 3}")).error, Refused)
    assert site.hits("/") == 1
