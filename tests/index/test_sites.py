import pytest

from tests.index.support import index, index_meanwhile, urls
from tests.index.test_folders import held
from tests.support.app import running


def page(text, *links):
    anchors = "".join(f'<a href="{link}">link</a>' for link in links)
    return f"<title>{text}</title><nav>{anchors}</nav><main><p>This page is all about the {text}.</p></main>"


def tagged(exchange):
    if exchange.seen.headers["If-None-Match"] == '"v1"':
        return exchange.send(status=304)
    return exchange.send(page("heron", "deep"), headers={"ETag": '"v1"'})


@pytest.fixture
def site(origin):
    origin.page("/docs/", page("marsh", "a", "b", "old", "tagged", "broken", "/shop"))
    origin.route("/docs/tagged", tagged)
    origin.page("/docs/old", status=301, headers={"Location": "/docs/new"})
    for path, text in {"docs/a": "otter", "docs/b": "beaver", "docs/new": "newt", "docs/deep": "eel"}.items():
        origin.page(f"/{path}", page(text))
    origin.page("/shop", page("shop"))
    return origin


def crawl(file, site, *more, **options):
    return index(file, f"{site.url}/docs/", *more, FETCH_ALLOWED_HOSTS=site.address, **options)


def paths(file):
    return {url.partition("/docs/")[2] for url in held(file)}


async def test_a_site_is_read_from_the_file_unless_refreshed(tmp_path, site):
    file = tmp_path / "index.db"
    said = await index_meanwhile(file, f"{site.url}/docs/", FETCH_ALLOWED_HOSTS=site.address)
    assert f"not read: {site.url}/docs/broken: " in said
    assert not site.hits("/shop")
    site.page("/docs/a", page("mink"))
    site.requests.clear()
    async with running(site, LOCAL_INDEX=file) as relay:
        [url] = urls(await relay.search("otters"))
        assert "otter" in (await relay.read(url)).content
        assert (await relay.read(f"{site.url}/docs/old")).attributes["source"] == f"{site.url}/docs/new"
        assert not site.requests
        live = await relay.read(url, force_refresh=True)
        assert "mink" in live.content
        assert "indexed" not in live.preamble


def test_a_refresh_drops_only_what_the_site_says_is_gone(tmp_path, site):
    file = tmp_path / "index.db"
    crawl(file, site)
    assert paths(file) == {"", "a", "b", "new", "tagged", "deep"}
    assert "0 indexed, 6 unchanged, 0 dropped" in crawl(file, site)
    assert [one.headers["If-None-Match"] for one in site.requests if one.path == "/docs/tagged"] == [
        None,
        '"v1"',
    ]
    assert "0 dropped" in crawl(file, site, "--max-pages", "2")
    site.page("/docs/", page("marsh", "b", "tagged"))
    del site.routes["/docs/a"]
    site.page("/docs/b", status=500)
    site.page("/docs/deep", status=301, headers={"Location": "/docs/tagged"})
    assert "2 dropped, 1 not read" in crawl(file, site)
    assert paths(file) == {"", "b", "new", "tagged"}
    site.page("/docs/new", status=401)
    crawl(file, site)
    assert paths(file) == {"", "b", "tagged"}


@pytest.mark.parametrize(
    ("reply", "status"), [({"status": 404}, 1), ({"status": 502}, 1), ({"body": page("repairs")}, 0)]
)
def test_a_site_that_is_down_loses_nothing(tmp_path, site, reply, status):
    file = tmp_path / "index.db"
    crawl(file, site)
    before = held(file)
    site.routes.clear()
    site.fallback = lambda exchange: exchange.send(**reply)
    crawl(file, site, status=status)
    assert {url for url, text in before.items() if held(file)[url] != text} <= {f"{site.url}/docs/"}


def test_the_guard_and_robots_txt_apply_and_logins_are_refused(tmp_path, site):
    file = tmp_path / "index.db"
    assert "FETCH_ALLOWED_HOSTS" in index(file, f"{site.url}/docs/", status=1)
    said = index(file, f"http://me:hunter2@{site.address}/docs/", status=1, FETCH_ALLOWED_HOSTS=site.address)
    assert "login" in said
    assert "hunter2" not in said
    assert not site.requests
    site.page("/robots.txt", "User-agent: *\nDisallow: /docs/a\n", "text/plain")
    index(file, f"{site.url}/docs/", FETCH_ALLOWED_CIDRS=f"127.0.0.1/32:{site.port}")
    assert not site.hits("/docs/a")
    site.page("/robots.txt", "User-agent: *\nDisallow: /docs/new\n", "text/plain")
    index(file, f"{site.url}/docs/", FETCH_ALLOWED_CIDRS=f"127.0.0.1/32:{site.port}")
    assert paths(file) == {"", "a", "b", "tagged", "deep"}
