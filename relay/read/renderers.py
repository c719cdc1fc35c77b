"""What all browser services share: checks before and after, and our own extractor on their HTML."""

from abc import ABC, abstractmethod
from typing import TypeVar

import msgspec
import trio
from msgspec import Struct

from relay.caller import Caller
from relay.document import SourceName
from relay.errors import BadArgument, HttpStatusError, UpstreamError
from relay.net.services import ServiceClient, ServiceReply
from relay.policy.urls import Url, parse_url
from relay.read.gate import Gate
from relay.read.page import FetchedPage, ReadOptions, Shortfall
from relay.read.parser import Parser
from relay.read.tier import NotAsked

T = TypeVar("T")

_MAX_REPLY_BYTES = 50_000_000
_MAX_BROWSER_SECONDS = 60


class Rendering(Struct, kw_only=True):
    text: str
    media_type: str = "text/html"
    status: int | None = None
    final_url: str | None = None
    shortfalls: list[Shortfall] = []


class Renderer(ABC):
    name: SourceName
    title: str
    settings: tuple[str, str]
    """The variables that hold its address and its key."""

    def __init__(self, key: str, services: ServiceClient, gate: Gate, parser: Parser) -> None:
        self._headers = {"authorization": f"Bearer {key}"} if key else {}
        self._services = services
        self._gate = gate
        self._parser = parser

    @abstractmethod
    async def diagnose(self) -> str:
        """Try the address and the key, without having any page loaded."""

    @abstractmethod
    async def _render(self, url: Url, selector: str) -> Rendering: ...

    async def read(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage:
        await self.clear(url, options, caller)
        return await self.page(url, await self._render(url, options.wait_for_selector), options, caller)

    async def clear(self, url: Url, options: ReadOptions, caller: Caller) -> None:
        """Raises unless the service may be sent to this URL."""
        self._gate.authorize(url, options, caller)
        if not await self._gate.is_public(url, caller):
            raise NotAsked
        await self._gate.obey_robots(url, options, caller)

    async def page(self, url: Url, rendering: Rendering, options: ReadOptions, caller: Caller) -> FetchedPage:
        try:
            final = parse_url(rendering.final_url or "", url)
        except BadArgument:
            raise UpstreamError("protocol", f"{self.title} ended up at no http or https URL.") from None
        chain = [str(url)]
        if final != url:
            await self._gate.authorize_landing(final, options, caller)
            await self._gate.obey_robots(final, options, caller)
            chain.append(str(final))
        if (status := rendering.status or 200) >= 400:
            raise HttpStatusError(status, f"{final.host} answered {self.title} with HTTP {status}.")
        body = rendering.text.encode()
        content_type = f"{rendering.media_type}; charset=utf-8"
        most = self._parser.limit(content_type, b"").bytes
        page = await self._parser.page(
            chain, body[:most], content_type, options, caller, cut=len(body) > most, source=self.name
        )
        page.shortfalls = rendering.shortfalls
        return page

    async def _ask(self, method: str, url: str, body: object = None) -> ServiceReply:
        reply = await self._services.request(
            self.title, method, url, json=body, headers=self._headers, max_bytes=_MAX_REPLY_BYTES
        )
        if reply.status == 401:
            raise UpstreamError(
                "auth", f"{self.title} refused the relay's login. The operator can check {self.settings[1]}."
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
            raise self._nonsense() from None

    def _nonsense(self) -> UpstreamError:
        return UpstreamError(
            "protocol",
            f"{self.title} gave an answer that is not its API's. The operator can check {self.settings[0]}.",
        )


def browser_milliseconds(share: float = 0.85) -> int:
    """The service's own timeout ends before ours, so that no browser works on for nobody."""
    left = trio.current_effective_deadline() - trio.current_time()
    return int(max(1, min(left * share, _MAX_BROWSER_SECONDS)) * 1000)
