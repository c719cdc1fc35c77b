"""The way out for every URL that a caller or a page can influence."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial
from types import MappingProxyType
from typing import Self

import trio
from msgspec import Struct
from msgspec.structs import replace

from relay.caller import Caller
from relay.errors import BadArgument, Refused
from relay.events import Emit
from relay.events.reading import AddressBlocked, AddressBlockedDetail
from relay.net.body import Body, Limit
from relay.net.budget import Budget, Hold
from relay.net.dialing import Dial, PeerFailure, Resolve, SharedResolver, look_up, system_dial, system_resolve
from relay.net.messages import HttpErrorResponse, explain
from relay.net.paced_stream import IDLE_SECONDS
from relay.net.proxies import forwards, parse_proxy
from relay.net.transport import HttpResponse, Transport
from relay.policy.addresses import classify
from relay.policy.egress import Egress
from relay.policy.folders import is_folder_host
from relay.policy.urls import Url, parse_url
from relay.settings import Settings

MAX_REDIRECTS = 10
SNIFF_BYTES = 2048
ERROR_BODY_BYTES = 65_536
MAX_COOKIES = 30

_REDIRECTS = (301, 302, 303, 307, 308)
_ERROR_BODY_SECONDS = 1
_REDIRECT_BODY_SECONDS = 0.05
_PRIVATE_HEADERS = ("authorization", "cookie")

ChooseLimit = Callable[[str, bytes], Limit]
BeforeHop = Callable[[Url], Awaitable[Mapping[str, str]]]


class Download(Struct, frozen=True):
    url: Url
    chain: tuple[Url, ...]
    """Every URL asked, the first and the last included."""
    status: int
    headers: dict[str, str]
    content_type: str
    """The whole header, with its charset; empty if there was none."""
    body: bytes
    cut: bool
    cookies: tuple[str, ...] = ()
    """Each Set-Cookie header of the last response."""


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
    ) -> AsyncIterator[Download]:
        """The body counts against MAX_INFLIGHT_BYTES until the block ends, so start no download inside it.

        `limit` is given the content type and the first SNIFF_BYTES. `before_hop` is awaited before each
        request, while nothing is held, and gives extra headers for that request alone. Either may raise.
        """
        with self.budget.hold(caller.identity) as hold:
            yield await self._follow(url, caller, limit, headers, before_hop, post, hold)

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
    ) -> AsyncIterator[Download]:
        """As `download`, but exactly one request: a redirect or an error comes back like any response."""
        with self.budget.hold(caller.identity) as hold:
            try:
                async with self._exchange(method, url, headers, body, self._route(url), caller) as reply:
                    if method == "HEAD" or reply.status == 304:
                        # These announce the length of a body that they do not send.
                        reply.headers.pop("content-length", None)
                    got = await _receive(reply, (url,), limit, hold)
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
    ) -> AbstractAsyncContextManager[HttpResponse]:
        # Under a short deadline, still be the one to say what went wrong.
        idle_seconds = min(IDLE_SECONDS, max(1.0, caller.deadline.remaining * 0.75))
        locate = partial(self._locate, url, caller)
        return self._transport.exchange(
            method, url, headers, body, proxy=proxy, locate=locate, idle_seconds=idle_seconds
        )

    async def _follow(
        self,
        url: Url,
        caller: Caller,
        limit: ChooseLimit,
        headers: Mapping[str, str],
        before_hop: BeforeHop | None,
        post: bytes | None,
        hold: Hold,
    ) -> Download:
        chain = [url]
        cookies: dict[str, dict[str, str]] = {}
        while True:
            proxy = self._route(url)
            jar = cookies.setdefault(url.origin, {})
            fields = {"cookie": "; ".join(jar.values())} if jar else {}
            withheld = () if url.origin == chain[0].origin else _PRIVATE_HEADERS
            fields |= {name: value for name, value in headers.items() if name.lower() not in withheld}
            if before_hop:
                fields |= await before_hop(url)
            method = "GET" if post is None else "POST"
            try:
                async with self._exchange(method, url, fields, post, proxy, caller) as reply:
                    if 200 <= reply.status < 300:
                        return await _receive(reply, tuple(chain), limit, hold)
                    if reply.status not in _REDIRECTS or not reply.headers.get("location"):
                        body = await _glance(reply, _ERROR_BODY_SECONDS)
                        forwarded = proxy is not None and forwards(proxy, url)
                        raise HttpErrorResponse(url, reply.status, reply.headers, body, forwarded=forwarded)
                    # Reading to the end lets the next hop use the same connection.
                    await _glance(reply, _REDIRECT_BODY_SECONDS)
                _remember(jar, reply.cookies)
                url = _next_hop(chain, reply.headers["location"])
            except PeerFailure as failure:
                raise explain(url, failure) from None
            chain.append(url)
            if reply.status not in (307, 308):
                post = None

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


async def _receive(reply: HttpResponse, chain: tuple[Url, ...], choose: ChooseLimit, hold: Hold) -> Download:
    content_type = reply.headers.get("content-type", "")
    body = Body(reply)
    limit = choose(content_type, await body.peek(SNIFF_BYTES))
    at_most = limit.bytes if body.size is None else min(body.size, limit.bytes)

    async def make_room(size: int) -> None:
        times = limit.weight
        await hold.grow(times * size, at_least=times * (body.announced or 0), at_most=times * at_most)

    data, cut = await body.read(limit, make_room)
    return Download(
        chain[-1], chain, reply.status, reply.headers, content_type, data, cut, tuple(reply.cookies)
    )


async def _glance(reply: HttpResponse, seconds: float) -> bytes:
    """As much of an unwanted body as comes quickly. The status matters more than any fault in it."""
    body = Body(reply)
    with trio.move_on_after(seconds), suppress(PeerFailure):
        await body.peek(ERROR_BODY_BYTES)
    return body.peeked[:ERROR_BODY_BYTES]


def _remember(jar: dict[str, str], cookies: list[str]) -> None:
    """Some sites set a cookie and redirect to themselves until it comes back."""
    for cookie in cookies:
        pair = cookie.partition(";")[0].strip()
        name, equals, _ = pair.partition("=")
        if equals and len(pair) <= 4096 and (name in jar or len(jar) < MAX_COOKIES):
            jar[name] = pair


def _next_hop(chain: list[Url], location: str) -> Url:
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
