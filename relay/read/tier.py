"""What the cascade asks of a source that can try any page, and the direct one."""

from typing import Protocol

from relay.caller import Caller
from relay.document import SourceName
from relay.errors import RelayError
from relay.policy.urls import Url
from relay.read.gate import Gate
from relay.read.page import FetchedPage, ReadOptions
from relay.read.parser import Parser

ACCEPT_HTML = "text/html,application/xhtml+xml,application/pdf;q=0.9,*/*;q=0.8"


class Tier(Protocol):
    @property
    def name(self) -> SourceName: ...

    async def read(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage: ...


class NotAsked(RelayError):
    """The URL is not one for this source."""

    def __init__(self) -> None:
        super().__init__("internal_url", "Not asked, since the URL is internal or holds a password.")


class Direct:
    name: SourceName = "direct"

    def __init__(self, gate: Gate, parser: Parser) -> None:
        self._gate = gate
        self._parser = parser

    async def read(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage:
        needs_html = (
            options.target_selector
            or options.crawling
            or self._parser.extract_options(options).prune_selector
        )
        headers = {"Accept": ACCEPT_HTML if needs_html else f"text/markdown,{ACCEPT_HTML}"}
        login = self._gate.login(url, caller)
        async with self._gate.download(
            url, options, caller, limit=self._parser.limit, headers=headers, login=login
        ) as got:
            chain = [str(hop) for hop in got.chain]
            page = await self._parser.page(chain, got.body, got.content_type, options, caller, cut=got.cut)
        if login:
            page.private, page.login = True, login.tag
        return page
