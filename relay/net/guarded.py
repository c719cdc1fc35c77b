"""The way out for every URL that a caller or a page can influence."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from functools import partial
from types import MappingProxyType
from typing import Self

import trio
from msgspec import Struct
from msgspec.structs import replace

from relay.caller import Caller
from relay.errors import BadArgument, Refused, RelayError
from relay.events import Emit
from relay.events.reading import AddressBlocked, AddressBlockedDetail
from relay.net.body import Body, Limit
from relay.net.budget import Budget, Hold
from relay.net.cookies import Cookies
from relay.net.dialing import Dial, PeerFailure, Resolve, SharedResolver, look_up, system_dial, system_resolve
from relay.net.freshness import CONDITIONS
from relay.net.messages import HttpErrorResponse, explain
from relay.net.paced_stream import IDLE_SECONDS
from relay.net.proxies import forwards, parse_proxy
from relay.net.slots import Slots
from relay.net.transport import HttpResponse, Transport
from relay.policy.addresses import classify
from relay.policy.egress import Egress
from relay.policy.folders import is_folder_host
from relay.policy.urls import Url, parse_url
from relay.settings import Settings

MAX_REDIRECTS = 10
SNIFF_BYTES = 2048
ERROR_BODY_BYTES = 65_536
NOT_MODIFIED = 304
MAX_BROTLI_REPLIES = 8
"""At once. A few bytes can make a Brotli decoder fill 16 MB of its own, which the budget does not see."""

_REDIRECTS = (301, 302, 303, 307, 308)
_ERROR_BODY_SECONDS = 1
_REDIRECT_BODY_SECONDS = 0.05
_ISSUER_LIMIT = Limit(65_536, "fixed for a certificate", cut=False)
_PRIVATE_HEADERS = ("authorization", "cookie")

ChooseLimit = Callable[[str, bytes], Limit]
BeforeHop = Callable[[Url], Awaitable[Mapping[str, str]]]
Authorize = Callable[[Url], object]
"""Raises for a URL that may not be asked."""


class Trail(Struct, frozen=True):
    """The way by which a download came. A later download of the same read can go on from it."""

    chain: tuple[Url, ...]
    """Every URL asked, the first and the last included."""
    cookies: Cookies

    def next_hop(self, location: str) -> Url:
        """Where a redirect to `location` leads. Raises if that is no URL, or one redirect too many."""
        try:
            return _next_hop(self.chain, location)
        except PeerFailure as failure:
            raise explain(self.chain[-1], failure) from None


class Download(Struct, frozen=True):
    trail: Trail
    status: int
    headers: dict[str, str]
    content_type: str
    """The whole header, with its charset; empty if there was none."""
    body: bytes
    cut: bool
    cookies: tuple[str, ...] = ()
    """Each Set-Cookie header of the last response."""

    @property
    def chain(self) -> tuple[Url, ...]:
        return self.trail.chain

    @property
    def url(self) -> Url:
        return self.trail.chain[-1]


class GuardedClient:
    def __init__(
        self, settings: Settings, emit: Emit, *, resolve: Resolve | None = None, dial: Dial = system_dial
    ) -> None:
        self._egress = Egress(settings.egress)
        self._proxy = parse_proxy(settings.egress.proxy) if settings.egress.proxy else None
        self._emit = emit
        self._resolve = resolve
        self._resolver = SharedResolver()
        self._transport = Transport(settings.fetch.user_agent, resolve or system_resolve, dial)
        self._brotli = Slots(MAX_BROTLI_REPLIES, each=MAX_BROTLI_REPLIES - 2)
        self.budget = Budget(settings.fetch.max_inflight_bytes)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        self._transport.close()

    async def check(self, url: Url, caller: Caller) -> bool:
        """Raise as a download would, without dialling. False if only an allow-list admits the host."""
        if self._route(url):
            # The proxy resolves names, so only the URL itself can tell.
            with suppress(ValueError):
                return classify(url.host) is None
            return not self._egress.names_host(url)
        try:
            return not any(map(classify, await self._locate(url, caller)))
        except PeerFailure as failure:
            raise explain(url, failure) from None

    @asynccontextmanager
    async def download(
        self,
        url: Url,
        caller: Caller,
        *,
        limit: ChooseLimit,
        headers: Mapping[str, str] = MappingProxyType({}),
        before_hop: BeforeHop | None = None,
        post: bytes | None = None,
        after: Trail | None = None,
        authorize_issuer: Authorize | None = None,
        slow: bool = False,
    ) -> AsyncIterator[Download]:
        """The body counts against MAX_INFLIGHT_BYTES until the block ends, so start no download inside it.

        `limit` is given the content type and the first SNIFF_BYTES. `before_hop` is awaited before each
        request, while nothing is held, and gives extra headers for that request alone. Either may raise.
        If those headers were conditions, the result may have the status NOT_MODIFIED.

        With `after`, the download goes on as if that one had redirected to `url`. `authorize_issuer` judges
        the URL of a certificate that a site left out; without it none is fetched. A `slow` server may be
        silent until the deadline.
        """
        trail = Trail((*after.chain, url), after.cookies) if after else Trail((url,), Cookies())
        with self.budget.hold(caller.identity) as hold:
            while True:
                proxy = self._route(url)
                fields = _headers_for(trail, headers)
                fields |= await before_hop(url) if before_hop else {}
                method = "GET" if post is None else "POST"
                try:
                    exchange = self._exchange(
                        method, url, fields, post, proxy, caller, authorize_issuer, slow
                    )
                    async with exchange as reply:
                        trail.cookies.remember(url, reply.cookies)
                        if 200 <= reply.status < 300 or _is_unchanged(reply, fields):
                            got = await self._receive(reply, trail, limit, hold, caller)
                            break
                        location = await _redirect_of(reply, url, proxy)
                except PeerFailure as failure:
                    raise explain(url, failure) from None
                url = trail.next_hop(location)
                trail = Trail((*trail.chain, url), trail.cookies)
                post = post if reply.status in (307, 308) else None
            yield got

    @asynccontextmanager
    async def send_one(
        self,
        method: str,
        url: Url,
        caller: Caller,
        *,
        limit: ChooseLimit,
        headers: Mapping[str, str],
        body: bytes | None = None,
        authorize_issuer: Authorize | None = None,
    ) -> AsyncIterator[Download]:
        """As `download`, but exactly one request: a redirect or an error comes back like any response."""
        with self.budget.hold(caller.identity) as hold:
            try:
                async with self._exchange(
                    method, url, headers, body, self._route(url), caller, authorize_issuer
                ) as reply:
                    if method == "HEAD":
                        # It announces the length of a body that it does not send.
                        reply.headers.pop("content-length", None)
                    got = await self._receive(reply, Trail((url,), Cookies()), limit, hold, caller)
            except PeerFailure as failure:
                raise explain(url, failure) from None
            yield got

    def _exchange(
        self,
        method: str,
        url: Url,
        headers: Mapping[str, str],
        body: bytes | None,
        proxy: Url | None,
        caller: Caller,
        authorize_issuer: Authorize | None,
        slow: bool = False,
    ) -> AbstractAsyncContextManager[HttpResponse]:
        # Under a short deadline, still be the one to say what went wrong.
        idle_seconds = None if slow else min(IDLE_SECONDS, max(1.0, caller.deadline.remaining * 0.75))
        locate = partial(self._locate, url, caller)
        get_issuer = partial(self._issuer, authorize_issuer, caller) if authorize_issuer else None
        return self._transport.exchange(
            method,
            url,
            headers,
            body,
            proxy=proxy,
            locate=locate,
            idle_seconds=idle_seconds,
            get_issuer=get_issuer,
        )

    async def _issuer(self, authorize: Authorize, caller: Caller, url: Url) -> bytes:
        async def before_hop(hop: Url) -> Mapping[str, str]:
            authorize(hop)
            return {}

        with suppress(RelayError):
            async with self.download(
                url, caller, limit=lambda *_: _ISSUER_LIMIT, before_hop=before_hop
            ) as got:
                return got.body
        return b""

    async def _receive(
        self, reply: HttpResponse, trail: Trail, choose: ChooseLimit, hold: Hold, caller: Caller
    ) -> Download:
        if reply.status == NOT_MODIFIED:
            # It may announce the length of a body that it does not send.
            reply.headers.pop("content-length", None)
        content_type = reply.headers.get("content-type", "")
        body = Body(reply)
        async with self._brotli.hold(caller.identity) if "br" in body.codings else nullcontext():
            limit = choose(content_type, await body.peek(SNIFF_BYTES))
            times, at_most = limit.weight, limit.bytes if body.size is None else min(body.size, limit.bytes)

            async def make_room(size: int) -> None:
                await hold.grow(times * size, at_least=times * (body.announced or 0), at_most=times * at_most)

            data, cut = await body.read(limit, make_room)
        return Download(trail, reply.status, reply.headers, content_type, data, cut, tuple(reply.cookies))

    def _route(self, url: Url) -> Url | None:
        if is_folder_host(url.host):
            raise Refused(
                "not_indexed", "That host is no site, but a folder of the offline index. Search it."
            )
        if self._egress.names_proxy(url):
            raise Refused("blocked_address", "That URL names the relay's own proxy, which cannot be read.")
        return self._proxy if self._egress.uses_proxy(url) else None

    async def _locate(self, url: Url, caller: Caller) -> Sequence[str]:
        resolve = self._resolve or partial(self._resolver.resolve, caller.identity)
        addresses = await look_up(resolve, url.host, url.port)
        if block := self._egress.block(url, addresses):
            self._emit(AddressBlocked(url.host, block.reason), caller)
            self._emit(AddressBlockedDetail(url.host, block.address, block.network), caller)
            raise Refused(
                "blocked_address",
                f"{url.host} is not a public address, so it was not contacted.",
                operator_can=f"allow an internal site by adding its host and port ({url.port}) "
                "to FETCH_ALLOWED_HOSTS",
            )
        return addresses


def _headers_for(trail: Trail, given: Mapping[str, str]) -> dict[str, str]:
    """For the trail's last URL. A secret among the `given` goes only to the origin of its first."""
    url = trail.chain[-1]
    withheld = () if url.origin == trail.chain[0].origin else _PRIVATE_HEADERS
    fields = {name.lower(): value for name, value in given.items() if name.lower() not in withheld}
    if cookies := trail.cookies.header_for(url):
        fields["cookie"] = "; ".join(filter(None, (fields.get("cookie"), cookies)))
    return fields


def _is_unchanged(reply: HttpResponse, asked: Mapping[str, str]) -> bool:
    return reply.status == NOT_MODIFIED and not asked.keys().isdisjoint(CONDITIONS.values())


async def _redirect_of(reply: HttpResponse, url: Url, proxy: Url | None) -> str:
    """Where it leads. Raises HttpErrorResponse if it is no redirect."""
    if reply.status not in _REDIRECTS or not reply.headers.get("location"):
        body = await _glance(reply, _ERROR_BODY_SECONDS)
        forwarded = proxy is not None and forwards(proxy, url)
        raise HttpErrorResponse(url, reply.status, reply.headers, body, forwarded=forwarded)
    # Reading to the end lets the next hop use the same connection.
    await _glance(reply, _REDIRECT_BODY_SECONDS)
    return reply.headers["location"]


async def _glance(reply: HttpResponse, seconds: float) -> bytes:
    """As much of an unwanted body as comes quickly. The status matters more than any fault in it."""
    body = Body(reply)
    with trio.move_on_after(seconds), suppress(PeerFailure):
        await body.peek(ERROR_BODY_BYTES)
    return body.peeked[:ERROR_BODY_BYTES]


def _next_hop(chain: Sequence[Url], location: str) -> Url:
    try:
        url = parse_url(location, chain[-1])
    except BadArgument:
        raise PeerFailure(
            "redirects", "redirected to something that is not a valid http or https URL"
        ) from None
    if len(chain) > MAX_REDIRECTS:
        looped = len(set(map(str, chain))) < len(chain)
        raise PeerFailure(
            "redirects", "redirects in a loop" if looped else f"redirected over {MAX_REDIRECTS} times"
        )
    first = chain[0]
    upgraded = (first.port, url.scheme, url.host, url.port) == (80, "https", first.host, 443)
    if not url.credentials and (upgraded or url.origin == first.origin):
        return replace(url, credentials=first.credentials)
    return url
