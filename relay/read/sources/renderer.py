"""What all browser services share: their errors, and our own extractor on their HTML."""

from abc import abstractmethod
from typing import TypeVar

import msgspec
import trio
from msgspec import Struct

from relay.errors import BadArgument, HttpStatusError, UpstreamError
from relay.net.services import ServiceReply
from relay.policy.urls import Url, parse_url
from relay.read.page import FetchedPage, Shortfall
from relay.read.sources.contract import Fetcher, ReadRequest, Source

T = TypeVar("T")

_MAX_REPLY_BYTES = 50_000_000
_MAX_BROWSER_SECONDS = 60


class Rendering(Struct, kw_only=True):
    text: str
    media_type: str = "text/html"
    status: int | None = None
    final_url: str | None = None
    shortfalls: list[Shortfall] = []


class Renderer(Source):
    stage, runs_scripts, third_party = "general", True, True
    variables: tuple[str, str]
    """The settings that hold its address and its key."""
    _key: str

    @abstractmethod
    async def _render(self, url: Url, selector: str) -> Rendering: ...

    async def read(self, request: ReadRequest, fetcher: Fetcher) -> FetchedPage:
        return await self._page(await self._render(request.url, request.options.wait_for_selector), fetcher)

    async def _page(self, rendering: Rendering, fetcher: Fetcher) -> FetchedPage:
        try:
            final = parse_url(rendering.final_url or "", fetcher.request.url)
        except BadArgument:
            raise UpstreamError("protocol", f"{self.title} ended up at no http or https URL.") from None
        # First, since even the status of a forbidden URL must not be told.
        chain = await fetcher.landed_at(final)
        if (status := rendering.status or 200) >= 400:
            raise HttpStatusError(status, f"{final.host} answered {self.title} with HTTP {status}.")
        body = rendering.text.encode()
        content_type = f"{rendering.media_type}; charset=utf-8"
        most = fetcher.parser.limit(content_type, b"").bytes
        page = await fetcher.parse(body[:most], content_type, cut=len(body) > most, chain=chain)
        page.shortfalls = rendering.shortfalls
        return page

    async def _ask(self, method: str, url: str, body: object = None) -> ServiceReply:
        headers = {"authorization": f"Bearer {self._key}"} if self._key else {}
        reply = await self.resources.services.request(
            self.title, method, url, json=body, headers=headers, max_bytes=_MAX_REPLY_BYTES
        )
        if reply.status == 401:
            raise UpstreamError(
                "auth", f"{self.title} refused the relay's login. The operator can check {self.variables[1]}."
            )
        return reply

    def _decode(self, reply: ServiceReply, kind: type[T]) -> T:
        """A service's own error text is never passed on: it names internal hosts and files."""
        if reply.status != 200:
            late = reply.status in (408, 504)
            what = "ran out of time on the page" if late else "could not load the page"
            raise UpstreamError(
                "timeout" if late else "service", f"{self.title} {what} (HTTP {reply.status})."
            )
        try:
            return msgspec.json.decode(reply.body, type=kind)
        except (ValueError, RecursionError):
            raise self._not_its_api() from None

    def _not_its_api(self) -> UpstreamError:
        return UpstreamError(
            "protocol",
            f"{self.title} gave an answer that is not its API's. The operator can check {self.variables[0]}.",
        )


def browser_milliseconds(share: float = 0.85) -> int:
    """The service's own timeout ends before ours, so that no browser works on for nobody."""
    left = trio.current_effective_deadline() - trio.current_time()
    return int(max(1, min(left * share, _MAX_BROWSER_SECONDS)) * 1000)
