"""One read in the browser, within the time that it has."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress

import trio
from msgspec import Struct

from relay.browser.cdp import BrowserLost
from relay.browser.chromium import CannotStart, Chromium
from relay.browser.tab import open_tab
from relay.browser.traffic import PageRequest, Traffic
from relay.errors import UpstreamError
from relay.extract.rendered.jobs import FrameSnapshot
from relay.net.cookies import Cookies
from relay.net.guarded import Download, Trail
from relay.policy.urls import Url

PAGE_SECONDS = 20
"""For loading and running. After that the page is taken as it is."""
SELECTOR_SECONDS = 10
CAPTURE_SECONDS = 15

_RUNNING_SHARE = 0.65
"""Of the time that is left. The rest is for taking the page and reading it."""
_TEST_PAGE = b"<p><script>document.write('sum ' + 6 * 7)</script>"


class Rendered(Struct):
    traffic: Traffic
    frames: list[FrameSnapshot] = []
    screenshot: bytes = b""
    """Chromium's reply, for a worker to read."""
    goes_on: bool = False
    """The page is longer than its screenshot."""
    out_of_time: bool = False
    never_matched: bool = False


async def render(
    chromium: Chromium, new_traffic: Callable[[], Traffic], selector: str, identity: str
) -> Rendered:
    # Another page may have brought the browser down.
    with suppress(BrowserLost):
        return await _render(chromium, new_traffic(), selector, identity)
    return await _render(chromium, new_traffic(), selector, identity)


async def _render(chromium: Chromium, traffic: Traffic, selector: str, identity: str) -> Rendered:
    rendered = Rendered(traffic)
    async with chromium.connection(identity) as connection, open_tab(connection, traffic) as tab:
        left = trio.current_effective_deadline() - trio.current_time()
        loaded = False
        with trio.move_on_after(min(PAGE_SECONDS, max(0, left) * _RUNNING_SHARE)) as running:
            await tab.load()
            loaded = True
            await tab.settle()
            if selector:
                rendered.never_matched = True
                with trio.move_on_after(SELECTOR_SECONDS):
                    await tab.wait_for(selector)
                    rendered.never_matched = False
                await tab.settle()
        if not loaded:
            raise UpstreamError("timeout", "The site did not send the page in time. Try again later.")
        if running.cancelled_caught:
            rendered.out_of_time = not rendered.never_matched
            tab.interrupt()
        with trio.move_on_after(CAPTURE_SECONDS):
            if traffic.pictures:
                rendered.screenshot, rendered.goes_on = await tab.screenshot()
            else:
                rendered.frames = await tab.snapshot()
            return rendered
        raise UpstreamError("timeout", "The page keeps the browser too busy to be read. Try another source.")


async def check(chromium: Chromium) -> str:
    """For `relay doctor`. The page is our own, and no request leaves."""
    url = Url("http", "relay.invalid", 80, "/")

    def send(request: PageRequest) -> AbstractAsyncContextManager[Download]:
        headers = {"content-type": "text/html"}
        return nullcontext(Download(Trail((url,), Cookies()), 200, headers, "text/html", _TEST_PAGE, False))

    rendered = await render(chromium, lambda: Traffic(url, send, lambda *_: None, pictures=False), "", "")
    if b'"sum 42"' not in rendered.frames[0].reply:
        raise CannotStart(
            "it ran no script in a test page. Reinstall it, with a font such as fonts-dejavu-core"
        )
    return f"{chromium.version} ran a test page, with its own sandbox and no network"
