"""A documentation page, taken from its site's llms-full.txt."""

import time

from msgspec import Struct

from relay.errors import HttpStatusError
from relay.events.sources import LlmsTxtProbed
from relay.extract.sites.jobs import Composed, SplitLlmsTxt, page_key
from relay.extract.sniff import sniff
from relay.policy.urls import Url
from relay.read.sources.common import markdown_page
from relay.read.sources.contract import FetchedPage, Fetcher, ReadRequest, Source
from relay.store.cache import seconds_since

PRESENT_SECONDS = 24 * 3600
ABSENT_SECONDS = 7 * 24 * 3600


class _Manual(Struct):
    pages: dict[str, str]
    fetched_at: float


class LlmsTxt(Source):
    name, description, live = "llms_txt", "the site's llms-full.txt", False

    def claims(self, request: ReadRequest) -> bool:
        url = request.url
        is_page = not url.query and not url.credentials and not url.path.endswith(".txt")
        return is_page and self.resources.domains.uses_llms_txt(url)

    async def read(self, request: ReadRequest, fetcher: Fetcher) -> FetchedPage | None:
        url, caller = request.url, request.caller
        file = Url(url.scheme, url.host, url.port, "/llms-full.txt")
        await fetcher.check(file, robots=False)
        # By identity even in a shared cache, since what a download may reach depends on who asks.
        manual, from_cache = await self.resources.cache.fetch(
            "llms", f"{file} {caller.identity}", caller, lambda: self._probe(file, fetcher), _Manual
        )
        if not (text := manual.pages.get(page_key(url.path))):
            return None
        page = await markdown_page(fetcher, Composed(text))
        page.fetched_at = manual.fetched_at
        page.cache_age = seconds_since(manual.fetched_at) if from_cache else None
        return page

    async def _probe(self, file: Url, fetcher: Fetcher) -> tuple[_Manual, float]:
        pages: dict[str, str] = {}
        size = 0
        try:
            async with fetcher.get_related(file) as got:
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
                    pages = await fetcher.run(job)
        except HttpStatusError as error:
            if error.status >= 500 or error.status in (408, 429):
                raise
        self.resources.emit(LlmsTxtProbed(file.host, size > 0, size), fetcher.request.caller)
        return _Manual(pages, time.time()), PRESENT_SECONDS if size else ABSENT_SECONDS
