"""A documentation page, taken from its site's llms-full.txt."""

import time

from msgspec import Struct

from relay.caller import Caller
from relay.document import SourceName
from relay.errors import HttpStatusError
from relay.events import Emit
from relay.events.sources import LlmsTxtProbed
from relay.extract.sites.jobs import Composed, SplitLlmsTxt, page_key
from relay.extract.sniff import sniff
from relay.policy.domains import Domains
from relay.policy.urls import Url
from relay.read.fast.common import markdown_page, or_miss, selects
from relay.read.gate import Gate
from relay.read.page import FetchedPage, ReadOptions
from relay.read.parser import Parser
from relay.store.cache import Cache, seconds_since

PRESENT_SECONDS = 24 * 3600
ABSENT_SECONDS = 7 * 24 * 3600


class _Manual(Struct):
    pages: dict[str, str]
    fetched_at: float


class LlmsTxt:
    name: SourceName = "llms_txt"
    stored = True

    def __init__(self, gate: Gate, parser: Parser, cache: Cache, domains: Domains, emit: Emit) -> None:
        self._gate = gate
        self._parser = parser
        self._cache = cache
        self._domains = domains
        self._emit = emit

    def claims(self, url: Url, caller: Caller) -> bool:
        is_page = not url.query and not url.credentials and not url.path.endswith(".txt")
        return is_page and self._domains.uses_llms_txt(url)

    async def read(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage | None:
        if selects(options):
            return None
        file = Url(url.scheme, url.host, url.port, "/llms-full.txt")
        with or_miss():
            self._gate.authorize(file, options, caller)
            # Even in a shared cache, since what a download may reach depends on who asks.
            key = f"{file} {caller.identity}"
            manual, from_cache = await self._cache.fetch(
                "llms", key, caller, lambda: self._probe(file, options, caller), _Manual
            )
            if text := manual.pages.get(page_key(url.path)):
                page = await markdown_page(self._parser, self.name, url, Composed(text), options, caller)
                page.fetched_at = manual.fetched_at
                page.cache_age = seconds_since(manual.fetched_at) if from_cache else None
                return page
        return None

    async def _probe(self, file: Url, options: ReadOptions, caller: Caller) -> tuple[_Manual, float]:
        pages: dict[str, str] = {}
        size = 0
        try:
            async with self._gate.download(file, options, caller, limit=self._parser.limit) as got:
                # Many sites answer every path with their front page.
                if sniff(got.content_type, got.body) == "plain":
                    size = len(got.body)
                    job = SplitLlmsTxt(
                        body=got.body,
                        content_type=got.content_type,
                        cut=got.cut,
                        url=str(got.url),
                        hosts=[file.host, got.url.host],
                    )
                    pages = await self._parser.run(job, caller)
        except HttpStatusError as error:
            if error.status >= 500 or error.status in (408, 429):
                raise
        self._emit(LlmsTxtProbed(file.host, size > 0, size), caller)
        return _Manual(pages, time.time()), PRESENT_SECONDS if size else ABSENT_SECONDS
