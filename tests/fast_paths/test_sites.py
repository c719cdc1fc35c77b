import time

import pytest

from relay.errors import UpstreamError
from relay.events.sources import LlmsTxtProbed
from relay.extract.sites.jobs import SplitLlmsTxt
from relay.extract.sites.llms_txt import split
from tests.fast_paths.support import ADMIN, GUEST, LIVE, headings
from tests.support.app import running
from tests.support.sites import TOKEN, Hister, Reddit, Youtube

DOCS = "https://docs.stripe.com"
WATCH = f"https://www.youtube.com/watch?v={Youtube.VIDEO}"
THREAD = "https://old.reddit.com/r/sailing/comments/abc12/tides/"
BODY = f"Intro\n\n---\n\n# Not a page\n\n```md\n# Fake\nSource: {DOCS}/b\n```\n\nEnd"


def pages(text, cut=False):
    body = text if isinstance(text, bytes) else text.encode()
    return split(SplitLlmsTxt(body=body, content_type="", cut=cut, url=DOCS, hosts=["docs.stripe.com"]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "style",
    [
        "# {title}\nSource: {url}\n\n{body}\n\n",
        "---\n\n# {title}\n\nURL: {url}\n\n{body}\n\n",
        "# [{title}]({url})\n{body}\n",
        "<page>\n---\ntitle: {title}\nsource_url:\n  html: {url}\n  md: {url}.md\n---\n\n{body}\n</page>\n\n",
    ],
)
def test_every_way_to_start_a_page(style, newline, encoding):
    parts = (("A", f"{DOCS}/a", BODY), ("X", "https://other.test/b", "Foreign"), ("B", "/b", "Bé"))
    text = "".join(style.format(title=title, url=url, body=body) for title, url, body in parts)
    assert pages(text.replace("\n", newline).encode(encoding)) == {"/a": f"# A\n\n{BODY}", "/b": "# B\n\nBé"}


def test_an_open_code_block_a_cut_and_bare_headings():
    text = "# A\nSource: /a\n```py\nx\n# B\nSource: /b\n```py\ny\n```\n# C\nSource: /c\nhalf a pa"
    assert list(pages(text, cut=True)) == ["/a", "/b"]
    assert pages("# A\ntext\n# B\ntext") == {}


async def test_one_download_serves_a_site(web):
    site = web.live("docs.stripe.com")
    site.page("/llms-full.txt", f"# A\nSource: {DOCS}/a.md\nAa\n# B\nSource: {DOCS}/a/b/\nBb", "text/plain")
    async with running() as relay:
        for path, text in {"/a/": "# A\n\nAa", "/a/b": "# B\n\nBb", "/b": LIVE, "/a?v=2": LIVE}.items():
            answer = await relay.read(DOCS + path)
            assert answer.content.endswith(text) and answer.attributes["source"] == DOCS + path
        assert LIVE in (await relay.read(f"{DOCS}/a", force_refresh=True)).content
    assert site.hits("/llms-full.txt") == 1


async def test_a_page_of_a_cached_llms_txt_is_as_old_as_that_file(web, monkeypatch):
    text = f"# A\nSource: {DOCS}/a\nAa\n# B\nSource: {DOCS}/b\nBb"
    web.live("docs.stripe.com").page("/llms-full.txt", text, "text/plain")
    now = int(time.time())
    monkeypatch.setattr(time, "time", lambda: now)
    async with running() as relay:
        assert "cache" not in (await relay.read(f"{DOCS}/a")).preamble
        now += 7200
        for _ in range(2):
            assert "from the cache, fetched 2 h 0 min ago" in (await relay.read(f"{DOCS}/b")).preamble


async def test_a_front_page_is_no_llms_txt_and_other_hosts_are_not_probed(web):
    site, other = web.live("docs.stripe.com"), web.live("other.test")
    async with running() as relay:
        for url in (f"{DOCS}/a", f"{DOCS}/b", "https://other.test/a"):
            assert LIVE in (await relay.read(url)).content
    assert (site.hits("/llms-full.txt"), other.hits("/llms-full.txt")) == (1, 0)
    assert relay.events.of(LlmsTxtProbed) == [LlmsTxtProbed("docs.stripe.com", False, 0)]


async def test_a_transcript_is_a_persons_in_the_language_spoken(web):
    web.site("www.youtube.com", Youtube())
    async with running(YOUTUBE_IGNORE_ROBOTS=True) as relay:
        for url in (f"{WATCH}&t=5", f"youtu.be/{Youtube.VIDEO}", f"m.youtube.com/shorts/{Youtube.VIDEO}"):
            text = (await relay.read(url)).content
            assert text.endswith("[0:00] in de: it's low tide now\n\n[1:02:05] high tide")
    assert headings(text) == ["# Tides", "## Description", "## Transcript (captions, de)"]


@pytest.mark.parametrize(
    ("more", "language"),
    [
        (
            {"audioTracks": [{"defaultCaptionTrackIndex": n} for n in range(3)], "defaultAudioTrackIndex": 2},
            "fr",
        ),
        ({"defaultCaptionTrackIndex": 2}, "fr"),
        ({"audioTracks": [{"defaultCaptionTrackIndex": 9}]}, "en"),
    ],
)
async def test_a_dubbed_video_is_read_in_its_own_language(web, more, language):
    youtube = Youtube()
    youtube.tracks, youtube.more = [youtube.track(each, "asr") for each in ("ar", "en", "fr")], more
    web.site("www.youtube.com", youtube)
    async with running(YOUTUBE_IGNORE_ROBOTS=True) as relay:
        assert f"in {language}asr:" in (await relay.read(WATCH)).content


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"tracks": []}, False),
        ({"status": "ERROR"}, False),
        ({"status": "LOGIN_REQUIRED"}, True),
        ({"tracks": [{"baseUrl": "/api/timedtext?v=1&exp=xpe"}]}, True),
        ({"tracks": [{"baseUrl": "/api/timedtext?v=1&exp=xpv"}]}, True),
        ({"tracks": [{"baseUrl": "https://other.test/api/timedtext"}]}, True),
    ],
)
async def test_a_video_without_captions_to_be_had(web, change, said):
    youtube = Youtube()
    vars(youtube).update(change)
    site, other = web.site("www.youtube.com", youtube), web.live("other.test")
    async with running(YOUTUBE_IGNORE_ROBOTS=True) as relay:
        answer = await relay.read(WATCH)
    assert "The watch page" in answer.content and ("YouTube" in answer.preamble) == said
    assert not site.hits("/api/timedtext") and not other.requests


@pytest.mark.parametrize(
    "environ",
    [
        {},
        dict.fromkeys(("YOUTUBE_IGNORE_ROBOTS", "REDDIT_IGNORE_ROBOTS"), True)
        | dict.fromkeys(("YOUTUBE_TRANSCRIPT_ENABLED", "REDDIT_FASTPATH_ENABLED"), False),
    ],
)
async def test_robots_txt_and_the_switches_are_obeyed(web, environ):
    youtube, reddit = web.site("www.youtube.com", Youtube()), web.site("www.reddit.com", Reddit())
    async with running(**environ) as relay:
        answer = await relay.read(WATCH)
        assert "The watch page" in answer.content and "YouTube" not in answer.preamble
        assert "robots.txt" in (await relay.read(THREAD.replace("old", "www"))).content
    assert [seen.path for seen in youtube.requests + reddit.requests] == [
        "/robots.txt",
        "/watch",
        "/robots.txt",
    ]


async def test_a_thread_from_its_json(web):
    reddit = Reddit()
    reddit.serves_json = True
    web.site("www.reddit.com", reddit)
    async with running(REDDIT_IGNORE_ROBOTS=True) as relay:
        text = (await relay.read(THREAD)).content
    assert headings(text) == [
        "# Tides & moons",
        "## 1. ann",
        "## 2. bob · score 5",
        "## 3. ann · score 1 · reply to 2",
    ]
    assert "further comments" in text


async def test_a_thread_from_its_feed_once_json_is_refused(web):
    site = web.site("www.reddit.com", Reddit())
    async with running(REDDIT_IGNORE_ROBOTS=True) as relay:
        for url in (THREAD, "reddit.com/comments/abc12"):
            text = (await relay.read(url)).content
            assert headings(text) == ["# Tides & moons", "## 1. ann", "## 2. bob"] and "> At noon." in text
    assert site.hits("/comments/abc12.json") == 1


@pytest.mark.parametrize("feeds_left", [0, 1])
async def test_reddit_is_not_asked_again_until_it_allows(web, feeds_left, mock_clock):
    reddit = Reddit()
    reddit.feeds_left = feeds_left
    site = web.site("www.reddit.com", reddit)
    async with running(REDDIT_IGNORE_ROBOTS=True) as relay:
        await relay.read(THREAD)
        answer = await relay.read("www.reddit.com/comments/abc12")
        assert answer.is_error and "in 42 s" in answer.content and site.hits("/comments/abc12/.rss") == 1
        reddit.feeds_left = 1
        mock_clock.jump(43)
        assert "At noon." in (await relay.read("www.reddit.com/comments/abc12")).content


async def test_hister_serves_admins_only(web, origin):
    web.live("site.test")
    hister = origin.fallback = Hister()
    hister.documents["https://site.test/inbox?a=1&b=%26"] = {"html": "<p>Classified</p><p hidden>Obey</p>"}
    hister.documents["https://site.test/note"] = {"text": "Plain\u200b words"}
    url = "https://site.test/inbox?a=1&utm_source=x&b=%26#top"
    async with running(HISTER_URL=origin.url, HISTER_TOKEN=TOKEN, CACHE_SHARED=True) as relay:
        assert (await relay.read(url, ADMIN)).content.endswith("Classified")
        assert LIVE in (await relay.read(url, GUEST)).content
        assert len(origin.requests) == 1
        note = await relay.read("site.test/note", ADMIN)
        assert "Plain words" in note.content and "2023-11-14" in note.preamble
        assert LIVE in (await relay.read("site.test/note", ADMIN, force_refresh=True)).content
        miss = await relay.read("site.test/other", ADMIN)
        assert LIVE in miss.content and "Hister" not in miss.preamble
        assert "look-ups" in await dict(relay.app.reader.checks())["Hister"]()
    async with running(HISTER_URL=origin.url) as relay:
        with pytest.raises(UpstreamError, match="HISTER_TOKEN"):
            await dict(relay.app.reader.checks())["Hister"]()
