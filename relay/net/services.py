"""The plain client, for services that the operator named. No caller or page chooses its hosts."""

import os
import ssl
from collections.abc import Mapping, Sequence
from contextlib import suppress
from ipaddress import ip_address, ip_network
from types import MappingProxyType
from typing import Self
from urllib.parse import urlencode

import msgspec
from msgspec.structs import replace

from relay.errors import BadArgument, NoThread, ServiceFailed, ServiceTlsFailed, UpstreamError
from relay.net.body import Body, Limit
from relay.net.dialing import PeerFailure, system_dial, system_resolve
from relay.net.proxies import parse_proxy
from relay.net.transport import Transport
from relay.policy.urls import Url, parse_url

_FAILURES = {"tls": ServiceTlsFailed}


class ServiceReply(msgspec.Struct, frozen=True):
    status: int
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes


class ServiceClient:
    """Honours HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY. Follows no redirect and keeps no cookie."""

    def __init__(self, user_agent: str, trust: ssl.SSLContext | None = None) -> None:
        """`trust` replaces the usual certificate authorities, for this client alone."""
        self._transport = Transport(user_agent, system_resolve, system_dial, trust)
        self._proxies = {
            name: value
            for name in ("http", "https", "all", "no")
            if (value := os.environ.get(f"{name}_proxy", os.environ.get(f"{name.upper()}_PROXY", "")).strip())
        }
        self._routes: dict[tuple[str, str, int], Url | None] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        self._transport.close()

    async def request(
        self,
        service: str,
        method: str,
        url: str,
        *,
        params: Sequence[tuple[str, str]] = (),
        form: Sequence[tuple[str, str]] | None = None,
        json: object = None,
        headers: Mapping[str, str] = MappingProxyType({}),
        auth: tuple[str, str] | None = None,
        max_bytes: int = 10_000_000,
    ) -> ServiceReply:
        """Any status is returned. Raises UpstreamError, which names `service` and never its address."""
        try:
            where = parse_url(url)
        except BadArgument as error:
            raise UpstreamError("bad_url", f"The address set for {service} is unusable. {error}") from None
        if params:
            query = urlencode(params, errors="replace")
            where = replace(where, target=where.target + ("&" if "?" in where.target else "?") + query)
        if auth:
            where = replace(where, credentials=auth)
        content = None
        if form is not None:
            content = urlencode(form, errors="replace").encode()
            headers = {"content-type": "application/x-www-form-urlencoded", **headers}
        elif json is not None:
            content = msgspec.json.encode(json)
            headers = {"content-type": "application/json", **headers}
        elif method in ("POST", "PUT", "PATCH"):
            content = b""
        try:
            proxy = self._proxy_for(where)
            async with self._transport.exchange(method, where, headers, content, proxy=proxy) as reply:
                body, _ = await Body(reply).read(Limit(max_bytes, "fixed for this service", cut=False))
        except PeerFailure as failure:
            kind = _FAILURES.get(failure.code, ServiceFailed)
            raise kind(failure.code, f"{service} {failure.what}") from None
        except NoThread as error:
            raise UpstreamError(error.code, f"{service} was not asked. {error}") from None
        return ServiceReply(reply.status, reply.headers, body)

    def _proxy_for(self, url: Url) -> Url | None:
        key = (url.scheme, url.host, url.port)
        if key not in self._routes:
            named = self._proxies.get(url.scheme) or self._proxies.get("all")
            exempt = self._proxies.get("no", "").lower().replace(",", " ").split()
            try:
                direct = any(_covers(entry, url) for entry in exempt)
                self._routes[key] = parse_proxy(named) if named and not direct else None
            except ValueError:
                raise PeerFailure(
                    "proxy", "was not asked: HTTP_PROXY or HTTPS_PROXY is not a valid URL"
                ) from None
        return self._routes[key]


def _covers(entry: str, url: Url) -> bool:
    """Whether a NO_PROXY entry is `*`, the host, a domain above it or a range around it."""
    name = entry.removesuffix(f":{url.port}").lstrip("*.").strip("[]")
    with suppress(ValueError):
        return ip_address(url.host) in ip_network(name, strict=False)
    return entry == "*" or url.host == name or url.host.endswith(f".{name}")
