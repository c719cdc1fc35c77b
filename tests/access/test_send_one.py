"""`Fetcher.send_one`: the single requests that a page's own scripts cause."""

import pytest

from relay.errors import Refused
from relay.net.body import Limit
from relay.policy.urls import parse_url
from relay.read.access import Forbidden
from relay.read.request import ReadOptions, ReadRequest
from relay.read.robots import Disallowed
from tests.access.conftest import ALICE
from tests.access.test_credentials import SECRET, entry, logins, secret
from tests.support.app import running

__all__ = ["secret"]


async def send(relay, page, url, method="GET", **more):
    fetcher = relay.app.reader.fetcher(ReadRequest(parse_url(page), ReadOptions(), ALICE))
    async with fetcher.send_one(
        method, parse_url(url), lambda *_: Limit(100, "a test", cut=False), **more
    ) as got:
        return got


async def test_any_status_comes_back_and_no_redirect_is_followed(web):
    site, cdn = web.site(), web.site("cdn.example")
    moved = cdn.page("/old", status=302, headers={"Location": "/new", "Set-Cookie": "a=1"})
    async with running() as relay:
        got = await send(relay, site.url, moved)
        assert (got.status, got.headers["location"], got.cookies) == (302, "/new", ("a=1",))
        got = await send(relay, site.url, site.page("/api", "No", status=500), "POST", body=b"{}")
        assert (got.status, got.body) == (500, b"No")
        with pytest.raises(Refused, match="100"):
            await send(relay, site.url, site.page("/big", "x" * 101))
        assert (await send(relay, site.url, f"{site.url}/big", "HEAD")).body == b""
    assert not cdn.hits("/new")


async def test_policy_and_robots_txt_apply(web, policy):
    site, cdn = web.site(), web.site("cdn.example")
    site.page("/robots.txt", "User-agent: *\nDisallow: /api", "text/plain")
    async with running(**policy('allow_domains = ["site.example"]')) as relay:
        with pytest.raises(Forbidden):
            await send(relay, site.url, cdn.url)
        with pytest.raises(Disallowed):
            await send(relay, site.url, f"{site.url}/api")
    assert not cdn.requests and not site.hits("/api")


async def test_internal_and_public_origins_never_reach_each_other(web, origin):
    site = web.site()
    async with running(origin) as relay:
        for page, url in ((site.url, origin.url), (origin.url, site.url)):
            with pytest.raises(Refused, match="public"):
                await send(relay, page, url)
        assert not origin.requests and not site.requests
        assert (await send(relay, origin.url, origin.page("/app.js", "1"))).body == b"1"


async def test_a_login_reads_but_never_writes_or_shows(origin, policy, secret):
    echo = origin.route("/echo", lambda exchange: exchange.send(exchange.seen.headers["Authorization"] or ""))
    async with running(origin, **policy(entry(origin.url))) as relay:
        assert (await send(relay, origin.url, echo)).body == b"Bearer [credential]"
        await send(relay, origin.url, echo, "POST", body=b"{}")
    assert logins(origin) == [("/echo", f"Bearer {SECRET}"), ("/echo", None)]
