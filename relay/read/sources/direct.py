"""The site itself."""

from msgspec.structs import replace

from relay.net.messages import HttpErrorResponse
from relay.read.sources.contract import DIRECT, FetchedPage, Fetcher, ReadRequest, Source

_ACCEPT_HTML = "text/html,application/xhtml+xml,application/pdf;q=0.9,*/*;q=0.8"
_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class Direct(Source):
    name, description, stage = DIRECT, "the site itself", "general"

    async def read(self, request: ReadRequest, fetcher: Fetcher) -> FetchedPage:
        options, earlier = request.options, request.earlier
        needs_html = options.target_selector or options.crawling or fetcher.extract_options.prune_selector
        headers = {"Accept": _ACCEPT_HTML if needs_html else f"text/markdown,{_ACCEPT_HTML}"}
        conditions = earlier.conditions if earlier and earlier.url == str(request.url) else {}
        try:
            async with fetcher.get(headers=headers | conditions) as got:
                chain = [str(hop) for hop in got.chain]
                fingerprint = fetcher.parser.digest(got.body, got.content_type) if options.indexing else ""
                if earlier and fingerprint and (earlier.url, earlier.body_digest) == (chain[-1], fingerprint):
                    page = replace(earlier, chain=chain)
                else:
                    page = await fetcher.parse(got.body, got.content_type, cut=got.cut, chain=chain)
        except HttpErrorResponse as error:
            if not (error.status == 304 and earlier and conditions):
                raise
            # If the URL now redirects, our conditions were about another page than the one that answered.
            moved = error.url != request.url
            return await self.read(replace(request, earlier=None), fetcher) if moved else earlier
        if options.indexing:
            page.conditions = {
                ask: got.headers[said] for said, ask in _CONDITIONS.items() if said in got.headers
            }
            page.body_digest, page.private = fingerprint, any(hop.credentials for hop in got.chain)
        return page
