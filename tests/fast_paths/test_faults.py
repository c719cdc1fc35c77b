"""Whatever is wrong with a fast path, the page is read directly and the reply says so."""

import pytest

from relay.events.sources import SourceTried
from relay.tools.pages import source_name
from tests.fast_paths.support import ADMIN, LIVE
from tests.support.app import running
from tests.support.process import free_port
from tests.support.waiting import skipping_hangs

# The page's host and path, and the host or setting that the fast path depends on.
SOURCES = {
    "github": ("github.com", "/sea/tides/issues/1", "api.github.com"),
    "youtube": ("youtu.be", "/abcDEF123_-", "www.youtube.com"),
    "reddit": ("old.reddit.com", "/comments/abc12", "www.reddit.com"),
    "llms_txt": ("docs.stripe.com", "/a", "cdn.test"),
    "kiwix": ("en.wikipedia.org", "/wiki/Tide", "KIWIX_URL"),
    "hister": ("site.test", "/a", "HISTER_URL"),
}
FAULTS = {
    "down": None,
    "failing": lambda exchange: exchange.send("Oops", status=502),
    "slow": lambda exchange: exchange.hang(),
    "nonsense": lambda exchange: exchange.send(b'[{"a":\x00\x01\x02' * 500, "application/json"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("source", SOURCES)
async def test_a_broken_fast_path(web, origin, mock_clock, source, fault):
    host, path, upstream = SOURCES[source]
    web.live(host).page("/llms-full.txt", status=302, headers={"Location": "https://cdn.test/llms-full.txt"})
    environ = {"YOUTUBE_IGNORE_ROBOTS": True, "REDDIT_IGNORE_ROBOTS": True}
    if upstream.isupper():
        origin.fallback = FAULTS[fault]
        environ[upstream] = origin.url if FAULTS[fault] else f"http://127.0.0.1:{free_port()}"
    else:
        web.site(upstream, FAULTS[fault]).page("/robots.txt", status=404)
        if fault == "down":
            web.unplug(upstream)
    async with skipping_hangs(mock_clock), running(**environ) as relay:
        answer = await relay.read(f"https://{host}{path}", ADMIN)
    assert LIVE in answer.content and source_name(source) in answer.preamble
    tried = [(event.source, event.outcome) for event in relay.events.of(SourceTried)]
    assert tried == [(source, "failed"), ("direct", "ok")]
