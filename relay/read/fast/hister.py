"""Pages that the operator's own browser saw, from Hister. They may be behind the operator's logins."""

import msgspec
from msgspec.structs import replace

from relay.caller import Caller
from relay.document import SourceName
from relay.errors import UpstreamError
from relay.net.services import ServiceClient
from relay.policy.urls import Url
from relay.read.fast.common import usable
from relay.read.page import FetchedPage, ReadOptions
from relay.read.parser import Parser


class _Stored(msgspec.Struct):
    url: str
    text: str = ""
    html: str = ""


class Hister:
    name: SourceName = "hister"
    stored = True

    def __init__(self, base: str, token: str, services: ServiceClient, parser: Parser) -> None:
        self._base = base
        self._headers = {"X-Access-Token": token} if token else {}
        self._services = services
        self._parser = parser

    def claims(self, url: Url, caller: Caller) -> bool:
        return caller.admin and not url.credentials

    async def read(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage | None:
        # Hister stores a URL without its campaign parameters.
        query = "&".join(pair for pair in url.query.split("&") if not pair.startswith("utm_"))
        address = url.origin + url.path + (f"?{query}" if query else "")
        if options.wait_for_selector or not (stored := await self._look_up(address)):
            return None
        if not stored.html and (options.target_selector or not stored.text):
            return None
        body, kind = (stored.html, "text/html") if stored.html else (stored.text, "text/plain")
        page = await self._parser.page([str(url)], body.encode(), f"{kind}; charset=utf-8", options, caller)
        return replace(page, source=self.name, private=True) if usable(page) else None

    async def diagnose(self) -> str:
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
