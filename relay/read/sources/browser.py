"""The relay's own browser. `relay.browser` runs it, and is imported only once a page needs it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from relay.document import Document
from relay.errors import RelayError, UpstreamError
from relay.events.sources import PageRequested
from relay.extract.jobs import Extract
from relay.extract.rendered.jobs import ReadScreenshot, ReadSnapshot
from relay.extract.sniff import sniff
from relay.net.freshness import forbids_storing
from relay.net.guarded import SNIFF_BYTES, Download
from relay.net.messages import HttpErrorResponse
from relay.policy.urls import Url
from relay.read.page import Shortfall, version_of
from relay.read.sources.contract import FetchedPage, Fetcher, ReadRequest, Source

if TYPE_CHECKING:
    from relay.browser.chromium import Chromium
    from relay.browser.render import Rendered
    from relay.browser.traffic import PageRequest

_LARGEST_CHALLENGE_BYTES = 300_000


class _NotForScripts(RelayError):
    """The tab met a file or a bot check. It is handed back as it came, and none of it is run."""

    def __init__(self, page: FetchedPage) -> None:
        super().__init__("not_for_scripts", "")
        self.page = page


class Browser(Source):
    name, description, title, stage = "browser", "the relay's browser", "browser", "general"
    runs_scripts = stands_by = True

    @cached_property
    def _chromium(self) -> "Chromium":
        from relay.browser.chromium import Chromium

        settings = self.resources.settings
        return Chromium(settings.sources.browser_program, settings.fetch.user_agent, self.resources.root)

    async def diagnose(self, fetcher: Fetcher) -> str:
        from relay.browser.render import check

        return await check(self._chromium)

    async def read(self, request: ReadRequest, fetcher: Fetcher) -> FetchedPage:
        from relay.browser.render import render
        from relay.browser.traffic import Traffic

        def record(method: str, url: Url, outcome: str) -> None:
            self.resources.emit(PageRequested(method, str(url), outcome), request.caller)

        options, pages = request.options, list[Download]()
        traffic = partial(
            Traffic, request.url, partial(_send, fetcher, pages), record, pictures=options.pictures
        )
        try:
            rendered = await render(
                self._chromium, traffic, options.wait_for_selector, request.caller.identity
            )
        except _NotForScripts as instead:
            return instead.page
        page = await _page(rendered, fetcher, _chain(request, pages))
        page.document.cut |= pages[-1].cut
        page.no_store = forbids_storing(pages[-1].headers)
        return page


@asynccontextmanager
async def _send(fetcher: Fetcher, pages: list[Download], asked: "PageRequest") -> AsyncIterator[Download]:
    """robots.txt rules over pages and frames, but not over what they are made of."""
    role, method, url, headers, body, limit = asked
    limit = fetcher.parser.limit if role == "page" else limit
    async with fetcher.send_one(method, url, limit, headers=headers, body=body, robots=role != "part") as got:
        if role == "page":
            pages.append(replace(got, body=b""))
            if got.status >= 300 and not (got.status < 400 and "location" in got.headers):
                raise HttpErrorResponse(url, got.status, got.headers, got.body)
            if got.status < 300 and not await _may_run(got, fetcher):
                chain = _chain(fetcher.request, pages)
                raise _NotForScripts(
                    await fetcher.parse(got.body, got.content_type, cut=got.cut, chain=chain)
                )
        yield got


async def _may_run(got: Download, fetcher: Fetcher) -> bool:
    if sniff(got.content_type, got.body[:SNIFF_BYTES]) != "html":
        return False
    job = Extract(body=got.body, content_type=got.content_type, url=str(got.url))
    return len(got.body) > _LARGEST_CHALLENGE_BYTES or (await fetcher.run(job)).wall != "challenge"


def _chain(request: ReadRequest, pages: list[Download]) -> list[str]:
    chain = [str(request.url), *(str(got.url) for got in pages[1:])]
    # A page that only reloads itself has not redirected.
    return chain[:1] if len(set(chain)) == 1 else chain


async def _page(rendered: "Rendered", fetcher: Fetcher, chain: list[str]) -> FetchedPage:
    traffic, image = rendered.traffic, None
    if rendered.screenshot:
        image = await fetcher.run(ReadScreenshot(body=rendered.screenshot))
        document = Document(kind="image", image_type="image/png" if image[1:4] == b"PNG" else "image/jpeg")
    else:
        options, listing = fetcher.extract_options, fetcher.request.options.crawling
        job = ReadSnapshot(frames=rendered.frames, url=chain[-1], options=options, list_links=listing)
        document = await fetcher.run(job)
    lacks: dict[Shortfall, object] = {
        "page_capped": traffic.capped,
        "page_unsettled": rendered.out_of_time,
        "requests_refused": traffic.refused,
        "requests_failed": traffic.failed,
        "never_matched": rendered.never_matched,
        "top_only": rendered.goes_on,
    }
    shortfalls = [name for name, applies in lacks.items() if applies]
    if document.wall == "script":
        raise UpstreamError("empty", _why_empty(rendered, fetcher.request))
    version, framed = version_of(image or document.text.encode()), list(map(str, traffic.shown))
    return FetchedPage(
        chain=chain, document=document, version=version, image=image, shortfalls=shortfalls, framed=framed
    )


def _why_empty(rendered: "Rendered", request: ReadRequest) -> str:
    said = "The page stayed empty in the browser."
    if rendered.out_of_time:
        said += " It was still loading or running when its time ran out."
    elif not request.options.wait_for_selector:
        said += " If it fills in late, `wait_for_selector` waits longer."
    return f"{said} {rendered.traffic.account()}"
