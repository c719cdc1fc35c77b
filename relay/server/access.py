"""Who may send a request, from where, and how often. Each check raises Rejected."""

import hmac
import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal

from relay.caller import LOCAL_IDENTITY, Caller
from relay.events.serving import RateLimited, RequestRefused, Unauthorized
from relay.server.backend import Backend
from relay.server.messages import Id
from relay.server.ratelimit import Buckets
from relay.server.web import Rejected, Request
from relay.settings import tokens
from relay.settings.http import is_loopback

SESSIONS_PER_CALL = 10
"""How much higher the limit on opening sessions is than the limit on calls."""

_AUTHORITY = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::\d+)?")


class Access:
    def __init__(self, backend: Backend) -> None:
        self._settings = settings = backend.settings.http
        self._emit = backend.emit
        rate, burst = settings.rate, settings.burst
        self._failures = Buckets(backend.limits, "auth", rate, burst)
        self._buckets = {
            "tools/call": Buckets(backend.limits, "call", rate, burst),
            "initialize": Buckets(
                backend.limits, "open", rate * SESSIONS_PER_CALL, burst * SESSIONS_PER_CALL
            ),
        }

    def check_host(self, request: Request) -> None:
        """Without tokens, only these headers tell a local client from a web page that rebinds its name."""
        if self._settings.identity_by_digest:
            return
        origin = request.headers.get("origin")
        if not _is_local(request.headers.get("host", "")) or (origin and not _is_local(_authority(origin))):
            self.refused(request, "not_loopback")
            raise Rejected(403, "Without a token, Host and Origin must be loopback. Set MCP_AUTH_TOKEN.")

    def check_origin(self, request: Request) -> None:
        headers = request.headers
        if site := headers.get("sec-fetch-site"):
            allowed = site in ("same-origin", "none")
        elif (origin := headers.get("origin")) and self._settings.identity_by_digest:
            host = headers.get("host", "")
            if self._is_proxy(_address(request.peer)):
                host = headers.get("x-forwarded-host", host).partition(",")[0]
            allowed = bool(host) and _authority(origin).lower() == host.strip().lower()
        else:
            allowed = True
        if not allowed:
            self.refused(request, "cross_origin")
            raise Rejected(403, "Cross-origin requests are refused.")

    async def identify(self, request: Request) -> str:
        known = self._settings.identity_by_digest
        # The time that a look-up takes can reveal only digests, which lead back to no token.
        identity = known.get(_bearer(request)) if known else LOCAL_IDENTITY
        if identity is not None:
            return identity
        remote = self._remote(request)
        # One IPv6 subscriber has a whole /64.
        source = ip_network((remote, 64), strict=False) if remote.version == 6 else remote
        if wait := await self._failures.take(str(source)):
            raise self.limited(request, None, wait)
        raise self._unauthorized(request, "mcp")

    def check_token(
        self, request: Request, endpoint: Literal["health", "metrics"], digest: bytes | None
    ) -> None:
        if digest is None or not hmac.compare_digest(_bearer(request), digest):
            raise self._unauthorized(request, endpoint)

    async def charge(self, request: Request, caller: Caller, method: str, request_id: Id | None) -> None:
        buckets = self._buckets.get(method)
        exempt = caller.identity in self._settings.rate_exempt
        if buckets and not exempt and (wait := await buckets.take(caller.identity)):
            raise self.limited(request, caller, wait, request_id)

    def limited(
        self, request: Request, caller: Caller | None, wait: int, request_id: Id | None = None
    ) -> Rejected:
        self._emit(RateLimited(*self._describe(request), wait), caller)
        text = f"Rate limit exceeded; try again in {wait} s."
        return Rejected(429, text, {"retry-after": str(wait)}, request_id)

    def refused(self, request: Request, reason: str, caller: Caller | None = None) -> None:
        self._emit(RequestRefused(reason, *self._describe(request)), caller)

    def _unauthorized(self, request: Request, endpoint: Literal["mcp", "health", "metrics"]) -> Rejected:
        self._emit(Unauthorized(endpoint, *self._describe(request)), None)
        text = "Unauthorized: send this endpoint's token as `Authorization: Bearer TOKEN`."
        return Rejected(401, text, {"www-authenticate": "Bearer"})

    def _describe(self, request: Request) -> tuple[str, str, str]:
        return str(self._remote(request)), request.method[:16], request.path

    def _remote(self, request: Request) -> IPv4Address | IPv6Address:
        """The nearest address that is no trusted proxy. Anything further left is the client's own claim."""
        remote = _address(request.peer)
        hops = request.headers.get("x-forwarded-for", "").split(",")
        while hops and self._is_proxy(remote):
            hop = hops.pop().strip()
            try:
                remote = _address(_host(hop) or hop)
            except ValueError:
                break
        return remote

    def _is_proxy(self, address: IPv4Address | IPv6Address) -> bool:
        return any(address in network for network in self._settings.trusted_proxies)


def _bearer(request: Request) -> bytes:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return tokens.digest(token.strip() if scheme.lower() == "bearer" else "")


def _address(text: str) -> IPv4Address | IPv6Address:
    address = ip_address(text.partition("%")[0])
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _authority(origin: str) -> str:
    return origin.partition("://")[2]


def _host(authority: str) -> str:
    match = _AUTHORITY.fullmatch(authority)
    return (match[1] or match[2]) if match else ""


def _is_local(authority: str) -> bool:
    return is_loopback(_host(authority))
