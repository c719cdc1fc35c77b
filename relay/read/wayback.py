"""The Wayback Machine: the newest good capture of a page, marked as such."""

import math
import re
from collections import deque
from urllib.parse import urlencode

import msgspec
import trio

from relay.caller import Caller
from relay.document import SourceName
from relay.errors import BadArgument, HttpStatusError, Refused, UpstreamError
from relay.net.body import Limit
from relay.policy.urls import Url, parse_url
from relay.read.gate import Gate
from relay.read.page import FetchedPage, ReadOptions
from relay.read.parser import Parser, version_of
from relay.read.tier import NotAsked
from relay.settings.sources import SourceSettings

_LOOKUPS_A_MINUTE = 29
_INDEX_LIMIT = Limit(100_000, "fixed for the archive's index", cut=False)
_CAPTURE = re.compile(r"/web/([0-9]{14})id_/(.+)")


class Wayback:
    name: SourceName = "wayback"
    title = "Wayback"

    def __init__(self, settings: SourceSettings, gate: Gate, parser: Parser) -> None:
        self._base = settings.wayback_url
        self._gate = gate
        self._parser = parser
        self._lookups: deque[float] = deque([-math.inf] * _LOOKUPS_A_MINUTE, _LOOKUPS_A_MINUTE)

    async def diagnose(self) -> str:
        await self._newest(parse_url("https://example.com/"), ReadOptions(), Caller())
        return "its index answers"

    async def read(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage:
        if not await self._gate.is_public(url, caller, gone_too=True):
            raise NotAsked
        try:
            where = await self._newest(url, options, caller)
            if where is None:
                raise HttpStatusError(404, "The archive has no copy of the page.")
            page, stamp = await self._capture(url, where, options, caller)
        except Refused as error:
            # That the archive is out of bounds says nothing about the page.
            raise UpstreamError(error.code, error.message) from None
        await self._gate.authorize_landing(parse_url(page.url), options, caller, gone_too=True)
        page.archived = int(stamp[:8])
        if page.document.text:
            page.document.text = f"[Archived snapshot – {stamp} – {page.url}]\n\n{page.document.text}"
            page.version = version_of(page.document.text.encode())
        return page

    async def _newest(self, url: Url, options: ReadOptions, caller: Caller) -> Url | None:
        now = trio.current_time()
        if now - self._lookups[0] < 60:
            raise UpstreamError(
                "rate_limited", "The archive allows no more requests now. Try again in a minute."
            )
        self._lookups.append(now)
        query = {
            # A bare star would ask for every page below the URL.
            "url": str(url).replace("*", "%2A"),
            "output": "json",
            "fl": "timestamp,original",
            "filter": "statuscode:200",
            "limit": "-1",
        }
        try:
            index = parse_url(f"{self._base}/cdx/search/cdx?{urlencode(query)}")
            async with self._gate.download(
                index, options, caller, limit=lambda *_: _INDEX_LIMIT, robots=False
            ) as got:
                rows = msgspec.json.decode(got.body.strip() or b"[]", type=list[tuple[str, str]])[1:]
            return parse_url(f"{self._base}/web/{rows[-1][0]}id_/{rows[-1][1]}") if rows else None
        except HttpStatusError as error:
            raise self._fault(error) from None
        except (ValueError, BadArgument):
            raise _nonsense() from None

    async def _capture(
        self, url: Url, where: Url, options: ReadOptions, caller: Caller
    ) -> tuple[FetchedPage, str]:
        try:
            async with self._gate.download(
                where, options, caller, limit=self._parser.limit, robots=False
            ) as got:
                found = _CAPTURE.search(got.url.target)
                if not found or got.url.origin != where.origin or "memento-datetime" not in got.headers:
                    raise _nonsense()
                try:
                    original = parse_url(found[2])
                except BadArgument:
                    raise _nonsense() from None
                chain = list(dict.fromkeys([str(url), str(original)]))
                page = await self._parser.page(
                    chain, got.body, got.content_type, options, caller, cut=got.cut, source=self.name
                )
                return page, found[1]
        except HttpStatusError as error:
            raise self._fault(error) from None

    def _fault(self, error: HttpStatusError) -> UpstreamError:
        if error.status == 429:
            self._lookups.extend([trio.current_time()] * _LOOKUPS_A_MINUTE)
        return UpstreamError("service", f"The archive answered HTTP {error.status}. Try again in a minute.")


def _nonsense() -> UpstreamError:
    return UpstreamError(
        "protocol", "The archive's answer was not a capture. The operator can check WAYBACK_URL."
    )
