"""Pages that the operator's own browser saw, from Hister. They may be behind the operator's logins."""

import time

import msgspec
from msgspec.structs import replace

from relay.errors import UpstreamError
from relay.read.sources.common import usable
from relay.read.sources.contract import FetchedPage, Fetcher, ReadRequest, Resources, Source

_YEAR_3000 = 32_503_680_000


class _Stored(msgspec.Struct):
    url: str
    text: str = ""
    html: str = ""
    added: int = 0
    updated: int = 0


class Hister(Source):
    name, description, title = "hister", "the operator's Hister history", "Hister"
    live, gives_html = False, True

    def __init__(self, resources: Resources) -> None:
        settings, self._services = resources.settings.fast_paths, resources.services
        self.enabled, self._base = bool(settings.hister_url), settings.hister_url
        self._headers = {"X-Access-Token": settings.hister_token} if settings.hister_token else {}

    def claims(self, request: ReadRequest) -> bool:
        return request.caller.admin and not request.url.credentials

    async def read(self, request: ReadRequest, fetcher: Fetcher) -> FetchedPage | None:
        url = request.url
        # Hister stores a URL without its campaign parameters.
        query = "&".join(pair for pair in url.query.split("&") if not pair.startswith("utm_"))
        address = url.origin + url.path + (f"?{query}" if query else "")
        if not (stored := await self._look_up(address)):
            return None
        if not stored.html and (request.options.target_selector or not stored.text):
            return None
        body, kind = (stored.html, "text/html") if stored.html else (stored.text, "text/plain")
        page = await fetcher.parse(body.encode(), f"{kind}; charset=utf-8")
        if 0 < (seen := max(stored.added, stored.updated)) < _YEAR_3000:
            page.archived = int(time.strftime("%Y%m%d", time.gmtime(seen)))
        return replace(page, private=True) if usable(page) else None

    async def diagnose(self, fetcher: Fetcher) -> str:
        await self._look_up("https://relay.invalid/")
        return "answers look-ups; only admins are served from it"

    async def _look_up(self, address: str) -> _Stored | None:
        reply = await self._services.request(
            "Hister", "GET", f"{self._base}/api/document", params=[("url", address)], headers=self._headers
        )
        if reply.status in (401, 403):
            raise UpstreamError(
                "unauthorized", "Hister refused the relay. The operator can check HISTER_TOKEN."
            )
        # Early versions report a miss as a fault.
        missing = reply.status == 404 or (reply.status == 500 and b"not found" in reply.body[:200].lower())
        if missing and "html" not in reply.headers.get("content-type", ""):
            return None
        try:
            if (
                reply.status == 200
                and (stored := msgspec.json.decode(reply.body, type=_Stored)).url == address
            ):
                return stored
        except (ValueError, RecursionError):
            pass
        raise UpstreamError(
            "bad_reply",
            f"Hister answered HTTP {reply.status} without the document. The operator can check HISTER_URL.",
        )
