import re

import pytest
import trio

from relay.caller import Caller
from relay.events.calls import CallFailed
from relay.evidence.notices import Say
from tests.support.app import running

ARTICLE = """<html lang="en"><title>Tide tables</title><meta name="author" content="Harbour office">
<body><main><h1>Tide tables</h1><p>High water is at <a href="/t?a=1&amp;b=2">noon</a> on most days.</p>"""
GIF = b"GIF89a\x01\x00\x01\x00\x00\x00\x00;"
TEXT = "text/plain; charset=utf-8"


def next_index(answer):
    found = re.search(r"start_index=(\d+)", answer.preamble)
    return found and int(found[1])


async def test_metadata_and_text_share_one_request(origin):
    url = origin.page("/a", ARTICLE)
    async with running(origin) as relay:
        metadata = (await relay.call("searxng_url_metadata", url=url)).json
        assert (await relay.sources())["sources"][0]["read"] == "metadata"
        answer = await relay.read(url)
        (source,) = (await relay.sources())["sources"]
    assert metadata == {"url": url, "title": "Tide tables", "author": "Harbour office", "language": "en"}
    assert f"[noon]({origin.url}/t?a=1&b=2)" in answer.text
    assert answer.attributes["source"] == url
    assert origin.hits("/a") == 1
    assert source == {"url": url, "title": "Tide tables", "read": "full", "seq": 2}


@pytest.mark.parametrize("unit", ["plain words\n", "汉字文本", "&", "&]]><", "😀"])
async def test_windows_fit_and_join_exactly(origin, unit):
    text = "start " + unit * (140_000 // len(unit)) + " end"
    url = origin.page("/long", text, TEXT)
    async with running(origin) as relay:
        windows = [await relay.read(url)]
        while index := next_index(windows[-1]):
            assert (await relay.sources())["sources"][0]["read"] == "partial"
            windows.append(await relay.read(url, start_index=str(index)))
        assert (await relay.sources())["sources"][0]["read"] == "full"
    assert max(len(window.text.encode()) for window in windows) <= 40_000
    assert "".join(window.content for window in windows) == text
    assert origin.hits("/long") == 1


async def test_max_chars_is_exact_up_to_its_ceiling(origin):
    url = origin.page("/long", "字" * 140_000, TEXT)
    async with running(origin) as relay:
        assert len((await relay.read(url, max_chars=7)).content) == 7
        assert len((await relay.read(url, max_chars=10**6)).content) == 100_000
        past = await relay.read(url, start_index=140_000)
    assert past.is_error and "140000 characters" in past.content


async def test_the_last_window_alone_is_partial_and_a_change_is_said(origin):
    url = origin.page("/p", "a" * 100, TEXT)
    async with running(origin) as relay:
        assert not (await relay.read(url, start_index=50)).says(Say.CHANGED)
        origin.page("/p", "b" * 100, TEXT)
        answer = await relay.read(url, max_chars=50, force_refresh="true")
        (source,) = (await relay.sources())["sources"]
    assert answer.content == "b" * 50 and answer.says(Say.CHANGED)
    assert (source["read"], source["chars_read"]) == ("partial", 50)


@pytest.mark.parametrize("limit", ["MAX_BODY_BYTES", "MAX_EXTRACTED_CHARS"])
async def test_a_cut_text_says_so_and_is_never_full(origin, limit):
    url = origin.page("/p", "word " * 2000, TEXT)
    async with running(origin, **{limit: 5000}) as relay:
        answer = await relay.read(url)
        assert (await relay.sources())["sources"][0]["read"] == "partial"
    assert answer.says(Say.TEXT_CUT) and 4000 < len(answer.content) <= 5000


async def test_redirects_failures_and_images_in_the_source_list(origin):
    final = origin.page("/new", ARTICLE)
    moved = origin.page("/old", status=301, headers={"Location": "/new"})
    async with running(origin) as relay:
        await relay.read(moved)
        missing = await relay.read(origin.url + "/gone")
        image = await relay.app.toolbox.call(
            "searxng_read_url", {"url": origin.page("/i", GIF, None)}, Caller()
        )
        listed = await relay.sources()
        assert len((await relay.sources(since_seq=2))["sources"]) == 1
    assert missing.is_error and "404" in missing.content
    assert image.reply.images == [("image/gif", GIF)]
    picture, failed, page = listed["sources"]
    assert (picture["read"], failed["read"], bool(failed["error"])) == ("image", "none", True)
    assert (page["url"], page["requested_url"]) == (final, moved)
    assert listed["scope"] == "identity"


async def test_a_source_list_of_long_urls_still_fits(origin):
    async with running(origin) as relay:
        for number in range(30):
            await relay.read(f"{origin.url}/{number}?{'q' * 2000}")
        answer = await relay.call("searxng_session_sources")
    assert len(answer.text.encode()) <= 40_000
    assert answer.json["elided"] == 30 - len(answer.json["sources"]) > 0


@pytest.mark.parametrize(("shared", "requests"), [("false", 2), ("true", 1)])
async def test_the_cache_is_per_identity_unless_shared(origin, shared, requests):
    url = origin.page("/a", ARTICLE)
    async with running(origin, CACHE_SHARED=shared) as relay:
        for identity in ("alice", "bob", "alice"):
            assert not (await relay.read(url, Caller(identity=identity))).is_error
    assert origin.hits("/a") == requests


async def test_identical_reads_in_flight_share_a_request(origin):
    url, answers = origin.page("/a", ARTICLE), []

    async def read():
        answers.append(await relay.read(url))

    async with running(origin, CACHE_TTL_SECONDS=0) as relay, trio.open_nursery() as nursery:
        for _ in range(8):
            nursery.start_soon(read)
    assert ["High water" in answer.content for answer in answers] == [True] * 8
    assert origin.hits("/a") == 1


async def test_a_password_is_sent_but_never_shown_or_reused(origin):
    def private(exchange):
        exchange.send(ARTICLE, status=200 if exchange.seen.headers["Authorization"] else 401)

    origin.route("/caf%C3%A9%20menu", private)
    async with running(origin) as relay:
        answers = [
            await relay.read(f"http://me:hunter2@{origin.address}/café menu#top"),
            await relay.read(f"http://{origin.address}/café menu"),
            await relay.read(f"http://me:hunter2@{origin.address}/missing"),
            await relay.read("http://me:hunter2@[broken"),
            await relay.call("searxng_session_sources"),
        ]
    assert [answer.is_error for answer in answers] == [False, True, True, True, False]
    assert len(relay.events.of(CallFailed)) == 3
    assert "hunter2" not in repr(answers) + repr(relay.events)


async def test_loopback_and_files_are_refused_by_default(origin):
    async with running() as relay:
        for url in (origin.page("/a", ARTICLE), "file:///etc/passwd", "/etc/passwd"):
            assert (await relay.read(url)).is_error
    assert origin.requests == []


async def test_images_can_be_turned_off(origin):
    async with running(origin, FETCH_ALLOW_IMAGES="false") as relay:
        assert "FETCH_ALLOW_IMAGES" in (await relay.read(origin.page("/i", GIF, "image/gif"))).content


async def test_an_empty_list_of_sources_does_not_deny_what_other_conversations_fetched(origin):
    async with running(origin) as relay:
        assert "new one for each call" in (await relay.sources())["note"]
        await relay.read(origin.page("/a", ARTICLE))
        assert "note" not in await relay.sources()
