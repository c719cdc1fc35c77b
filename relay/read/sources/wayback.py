"""The Wayback Machine: the newest good capture of a page, marked as such."""

import math
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlencode

import msgspec
import trio

from relay.errors import BadArgument, HttpStatusError, Refused, UpstreamError
from relay.net.body import Limit
from relay.policy.urls import Url, parse_url
from relay.read.page import FetchedPage, version_of
from relay.read.sources.contract import Fetcher, ReadRequest, Resources, Source

_LOOKUPS_A_MINUTE = 29
_INDEX_LIMIT = Limit(100_000, "fixed for the archive's index", cut=False)
_CAPTURE = re.compile(r"/web/([0-9]{14})id_/(.+)")


class Wayback(Source):
    name, description, title = "wayback", "the Wayback Machine", "Wayback"
    stage, live, third_party = "general", False, True

    def __init__(self, resources: Resources) -> None:
        self._base = resources.settings.sources.wayback_url
        self._lookups: deque[float] = deque([-math.inf] * _LOOKUPS_A_MINUTE, _LOOKUPS_A_MINUTE)

    async def diagnose(self, fetcher: Fetcher) -> str:
        with self._as_archive_faults():
            await self._newest(fetcher.request.url, fetcher)
        return "its index answers"

    async def read(self, request: ReadRequest, fetcher: Fetcher) -> FetchedPage:
        with self._as_archive_faults():
            where = await self._newest(request.url, fetcher)
            found = await _capture(where, fetcher) if where else None
        if found is None:
            raise HttpStatusError(404, "The archive has no copy of the page.")
        page, stamp = found
        await fetcher.landed_at(parse_url(page.url), archive=True)
        page.archived = int(stamp[:8])
        if page.document.text:
            page.document.open_with(f"[Archived snapshot – {stamp} – {page.url}]\n\n")
            page.version = version_of(page.document.text.encode())
        return page

    async def _newest(self, url: Url, fetcher: Fetcher) -> Url | None:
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
            async with fetcher.get_related(index, lambda *_: _INDEX_LIMIT, robots=False, slow=True) as got:
                rows = msgspec.json.decode(got.body.strip() or b"[]", type=list[tuple[str, str]])[1:]
            return parse_url(f"{self._base}/web/{rows[-1][0]}id_/{rows[-1][1]}") if rows else None
        except (ValueError, BadArgument):
            raise _not_a_capture() from None

    @contextmanager
    def _as_archive_faults(self) -> Iterator[None]:
        """A refusal or an error status of the archive's must not pass for one of the page's."""
        try:
            yield
        except Refused as error:
            raise UpstreamError(error.code, error.message) from None
        except HttpStatusError as error:
            if error.status == 429:
                self._lookups.extend([trio.current_time()] * _LOOKUPS_A_MINUTE)
            message = f"The archive answered HTTP {error.status}. Try again in a minute."
            raise UpstreamError("service", message) from None


async def _capture(where: Url, fetcher: Fetcher) -> tuple[FetchedPage, str]:
    """The page, and the time of its capture."""
    async with fetcher.get_related(where, robots=False, slow=True) as got:
        found = _CAPTURE.search(got.url.target)
        if not found or got.url.origin != where.origin or "memento-datetime" not in got.headers:
            raise _not_a_capture()
        try:
            chain = list(dict.fromkeys([str(fetcher.request.url), str(parse_url(found[2]))]))
        except BadArgument:
            raise _not_a_capture() from None
        return await fetcher.parse(got.body, got.content_type, cut=got.cut, chain=chain), found[1]


def _not_a_capture() -> UpstreamError:
    message = "The archive's answer was not a capture. The operator can check WAYBACK_URL."
    return UpstreamError("protocol", message)
