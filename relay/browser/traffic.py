"""Decides on each request that a page makes, has the relay send it, and gives Chromium the answer.

In order, a request must be of a kind that the read needs, have a method that is allowed, and fit the page's
caps. `send` then applies the caller's policy and the address check, as to any other URL.
"""

import base64
import math
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Literal, NamedTuple

import trio
from msgspec import Struct
from msgspec.structs import replace

from relay.browser.cdp import BrowserLost, Connection
from relay.errors import BadArgument, Refused, RelayError, UpstreamError
from relay.net.body import Limit
from relay.net.guarded import ChooseLimit, Download
from relay.net.messages import TooLarge
from relay.policy.sites import same_site
from relay.policy.urls import Url, parse_url

MAX_REQUESTS = 500
MAX_BYTES = 50_000_000
MAX_REQUEST_BYTES = 20_000_000
MAX_FRAMES = 20
MAX_NAVIGATIONS = 12
AT_ONCE = 12
DATA_SECONDS = 8
"""The page's clock stands still while a request is open, and some stay open for news that never comes."""

_FOR_TEXT = frozenset({"Document", "Script", "Stylesheet", "XHR", "Fetch"})
_FOR_PICTURES = _FOR_TEXT | {"Image", "Font", "Media"}
# The relay's client writes these itself.
_NOT_SENT = frozenset(
    {"host", "connection", "content-length", "transfer-encoding", "accept-encoding", "user-agent", "upgrade"}
)
_NOT_PASSED_ON = frozenset(
    {"content-encoding", "content-length", "transfer-encoding", "link", "content-disposition"}
)

Role = Literal["page", "frame", "part"]


class PageRequest(NamedTuple):
    role: Role
    method: str
    url: Url
    headers: Mapping[str, str]
    body: bytes | None
    limit: ChooseLimit


Send = Callable[[PageRequest], AbstractAsyncContextManager[Download]]
Record = Callable[[str, Url, str], None]
"""Takes a method, a URL, and the status that came back or why none did."""


class _OverCap(Refused):
    def __init__(self, cap: str) -> None:
        super().__init__("page_cap", f"The page loads more than the limit of {cap}. Try another source.")


class _Entry(Struct):
    bytes: str = ""


class _Request(Struct, frozen=True, rename="camel"):
    url: str = ""
    url_fragment: str = ""
    method: str = ""
    headers: dict[str, str] = {}
    post_data_entries: list[_Entry] = []


class Paused(Struct, rename="camel"):
    request_id: str
    request: _Request = _Request()
    frame_id: str = ""
    resource_type: str = ""


class Traffic:
    def __init__(self, url: Url, send: Send, record: Record, *, pictures: bool) -> None:
        self.url = url
        self.pictures = pictures
        self.shown: dict[Url, None] = {}
        """The frames and the data that came, whose text the page may show."""
        self.requests = 0
        self.capped = False
        self.refused = 0
        self.failed = 0
        self._send = send
        self._record = record
        self._page_hosts: set[str] = set()
        self._navigations = self._frames = self._bytes = 0
        self._at_once = trio.Semaphore(AT_ONCE)

    def wants(self, paused: Paused) -> bool:
        """Decided at once, so that a flood of requests starts no task."""
        if paused.resource_type not in (_FOR_PICTURES if self.pictures else _FOR_TEXT):
            return False
        self.requests += 1
        self.capped |= self.requests > MAX_REQUESTS
        return self.requests <= MAX_REQUESTS

    async def answer(self, connection: Connection, session: str, paused: Paused, *, is_page: bool) -> None:
        """Raises only for the page itself, without which the read is over."""
        role: Role = "page" if is_page else "frame" if paused.resource_type == "Document" else "part"
        method, url, outcome = paused.request.method[:20], None, "unfinished"
        try:
            url = self._url(paused.request)
            if method == "OPTIONS" and (allowing := _preflight(paused.request)):
                url = None
                await _fulfil(connection, session, paused, 204, allowing, b"")
                return
            request = self._admit(role, url, paused.request)
            is_data = paused.resource_type in ("XHR", "Fetch", "Media")
            async with self._at_once:
                # Now, since the call may end before the answer comes.
                self._record(method, url, outcome)
                with trio.move_on_after(DATA_SECONDS if is_data else math.inf):
                    async with self._send(request) as got:
                        outcome = str(got.status)
                        self._count(request, got, is_data)
                        await _fulfil(connection, session, paused, got.status, _headers(got), got.body)
                    return
            raise UpstreamError("timeout", "No answer came in time.")
        except RelayError as error:
            outcome = error.code
            if is_page:
                raise
            if isinstance(error, _OverCap | TooLarge):
                self.capped = True
            elif isinstance(error, Refused | BadArgument):
                self.refused += 1
            else:
                self.failed += not isinstance(error, BrowserLost)
            fail(connection, session, paused)
        finally:
            if url and outcome != "unfinished":
                self._record(method, url, outcome)

    def account(self) -> str:
        """Why a page may have stayed empty."""
        causes = {
            f"Policy or the browser's rules refused {self.refused} of its requests.": self.refused,
            f"{self.failed} of its requests failed.": self.failed,
            "It loads more than the browser's limits allow.": self.capped,
        }
        return " ".join([*(cause for cause, applies in causes.items() if applies), "Try another source."])

    def _url(self, request: _Request) -> Url:
        """The caller's password goes to the origin that it was given for, and a page's own to none."""
        url = parse_url(request.url + request.url_fragment)
        return replace(url, credentials=self.url.credentials if url.origin == self.url.origin else None)

    def _admit(self, role: Role, url: Url, request: _Request) -> PageRequest:
        method = request.method
        # A page goes on running for a while after it has sent the tab elsewhere, so every one counts.
        may_post = method == "POST" and all(same_site(url.host, host) for host in self._page_hosts)
        if not (may_post or method in ("GET", "HEAD")):
            raise Refused("method", "The page tried to send data to another site, so it was not read.")
        if role == "page":
            self._navigations += 1
            if self._navigations > MAX_NAVIGATIONS:
                raise UpstreamError("redirects", f"The page moved on over {MAX_NAVIGATIONS} times.")
        elif role == "frame":
            self._frames += 1
            if self._frames > MAX_FRAMES:
                raise _OverCap(f"{MAX_FRAMES} frames")
        if self._bytes >= MAX_BYTES:
            raise _OverCap(f"{MAX_BYTES:,} bytes")
        headers = {name.lower(): value for name, value in request.headers.items()}
        headers = {name: value for name, value in headers.items() if not _is_ours(name)}
        try:
            body = b"".join(base64.b64decode(entry.bytes) for entry in request.post_data_entries)
        except ValueError:
            raise BadArgument("protocol", "The browser sent a broken request.") from None
        return PageRequest(role, method, url, headers, body if method == "POST" else None, self._limit)

    def _count(self, request: PageRequest, got: Download, is_data: bool) -> None:
        self._bytes += len(got.body)
        if self._bytes > MAX_BYTES:
            raise _OverCap(f"{MAX_BYTES:,} bytes")
        # Apps probe for optional files, so a 404 is no loss.
        self.failed += got.status >= 400 and got.status != 404
        if request.role == "page" and got.status < 300:
            self._page_hosts.add(request.url.host)
        if request.role == "frame" or is_data:
            self.shown[request.url] = None

    def _limit(self, content_type: str, head: bytes) -> Limit:
        room = max(0, min(MAX_REQUEST_BYTES, MAX_BYTES - self._bytes))
        return Limit(room, "fixed for a page in the browser", cut=False)


def fail(connection: Connection, session: str, paused: Paused) -> None:
    connection.post(session, "Fetch.failRequest", requestId=paused.request_id, errorReason="BlockedByClient")


def _is_ours(header: str) -> bool:
    return header in _NOT_SENT or header.startswith("proxy-") or header.endswith("method-override")


def _preflight(request: _Request) -> list[tuple[str, str]]:
    """We answer it ourselves: the request that follows is checked, and its own reply must still allow it."""
    asked = {name.lower(): value for name, value in request.headers.items()}
    if "access-control-request-method" not in asked:
        return []
    return [
        ("access-control-allow-origin", asked.get("origin", "null")),
        ("access-control-allow-methods", asked["access-control-request-method"]),
        ("access-control-allow-headers", asked.get("access-control-request-headers", "accept")),
        ("access-control-allow-credentials", "true"),
    ]


def _headers(got: Download) -> list[tuple[str, str]]:
    kept = [each for each in got.headers.items() if each[0] not in (*_NOT_PASSED_ON, "set-cookie")]
    return kept + [("set-cookie", cookie) for cookie in got.cookies]


async def _fulfil(
    connection: Connection,
    session: str,
    paused: Paused,
    status: int,
    headers: list[tuple[str, str]],
    body: bytes,
) -> None:
    # In this form Chromium takes any bytes, as it would from a server.
    lines = "\0".join(f"{name}: {value}".replace("\0", "") for name, value in headers)
    await connection.call_with_body(
        session,
        "Fetch.fulfillRequest",
        body,
        requestId=paused.request_id,
        responseCode=status,
        responsePhrase="-",
        binaryResponseHeaders=base64.b64encode(lines.encode("latin-1", "replace")).decode(),
    )
