"""The one place where an outgoing read is admitted."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from types import MappingProxyType
from urllib.parse import unquote

from msgspec.structs import replace

from relay.caller import Caller
from relay.errors import Refused, UpstreamError
from relay.extract.jobs import Robots
from relay.net.guarded import ChooseLimit, Download, GuardedClient
from relay.policy.domains import Domains
from relay.policy.egress import Egress
from relay.policy.permissions import Login, Policy
from relay.policy.urls import Url
from relay.read.page import ReadOptions
from relay.read.robots import RobotsFiles
from relay.settings import Settings

# RFC 6761, 6762 and 8375, and the names that ICANN keeps out of the root because networks use them.
_PRIVATE_SUFFIXES = frozenset(
    {
        "localhost",
        "local",
        "localdomain",
        "internal",
        "intranet",
        "private",
        "corp",
        "home",
        "lan",
        "arpa",
        "svc",
    }
)

_SHORTEST_SECRET = 8
"""Anything shorter turns up in ordinary text, so it is not looked for."""


class Forbidden(Refused):
    """The operator's policy keeps this caller from this URL, whichever source could serve it."""


class Gate:
    def __init__(
        self, settings: Settings, client: GuardedClient, domains: Domains, policy: Policy, robots: RobotsFiles
    ) -> None:
        self._named = frozenset(host for host, _ in settings.egress.allowed_hosts)
        self._egress = Egress(settings.egress)
        self._client = client
        self._domains = domains
        self._policy = policy
        self._robots = robots

    def authorize(self, url: Url, options: ReadOptions, caller: Caller) -> None:
        """Raises Forbidden. Decided by policy alone, with no request.

        An errand answers only to deny lists: allowing github.com need not name the API behind it.
        """
        permit = self._policy.permit(caller.identity)
        if permit.denies(url) if options.errand else permit.forbids(url):
            raise Forbidden(
                "policy",
                f"The operator's policy keeps you from this URL on {url.host} (POLICY_FILE). "
                "Use another source.",
            )
        if self._domains.blocked(url, options.profile):
            raise Forbidden(
                "blocked_domain",
                f"The operator blocks this URL on {url.host} (DOMAINS_FILE). Use another source.",
            )

    def login(self, url: Url, caller: Caller) -> Login | None:
        return self._policy.login(url, caller.identity)

    def policy_digest(self, caller: Caller) -> list[str]:
        """Equal for callers whom policy lets read the same URLs."""
        return [rules.digest for rules in self._policy.permit(caller.identity).rules]

    @asynccontextmanager
    async def download(
        self,
        url: Url,
        options: ReadOptions,
        caller: Caller,
        *,
        limit: ChooseLimit,
        headers: Mapping[str, str] = MappingProxyType({}),
        post: bytes | None = None,
        robots: bool = True,
        login: Login | None = None,
    ) -> AsyncIterator[Download]:
        """As `GuardedClient.download`, with every hop admitted and checked against robots.txt.

        `login` is sent until a redirect leaves its origin, and not again if another leads back.
        """
        hops: list[Url] = []

        async def before_hop(hop: Url) -> Mapping[str, str]:
            self.authorize(
                hop, options if self._on_errand(hop, hops, options, caller) else _own(options), caller
            )
            if login and _shows(login, unquote(str(hop))):
                raise Refused(
                    "credential", f"{url.host} put the relay's credential in a URL, so it is not read."
                )
            hops.append(hop)
            if robots:
                await self.obey_robots(hop, options, caller)
            if login is None or any(each.origin != login.origin for each in hops):
                return {}
            if not self._egress.names_host(hop) and await self._client.check(hop, caller):
                raise Refused(
                    "credential",
                    f"The relay has a credential for {hop.host}, but sends it only once the operator has "
                    f"added that host and port ({hop.port}) to FETCH_ALLOWED_HOSTS.",
                )
            return {login.header: login.prefix + login.secret}

        async with self._client.download(
            url, caller, limit=limit, headers=headers, before_hop=before_hop, post=post
        ) as got:
            # Debug pages print the request's headers.
            if login and len(login.secret) >= _SHORTEST_SECRET:
                got = replace(got, body=got.body.replace(login.secret.encode(), b"[credential]"))
            yield got

    async def obey_robots(self, url: Url, options: ReadOptions, caller: Caller) -> None:
        authorize = partial(self._authorize_robots, url, options, caller)
        await self._robots.obey(url, authorize, caller, retry=options.refresh)

    async def robots(self, url: Url, options: ReadOptions, caller: Caller) -> Robots:
        """The sitemaps that the URL's origin names, and the delay that we owe it."""
        self.authorize(url, options if self._on_errand(url, [], options, caller) else _own(options), caller)
        robots = await self._robots.of(url, partial(self._authorize_robots, url, options, caller), caller)
        return robots if self._robots.binds(url) else Robots(sitemaps=robots.sitemaps)

    async def is_public(self, url: Url, caller: Caller, *, gone_too: bool = False) -> bool:
        """Whether another service may be told of this URL. Raises as a download would for its address.

        `gone_too` includes names that are no longer in DNS.
        """
        try:
            public = await self._client.check(url, caller)
        except UpstreamError:
            if not gone_too:
                raise
            public = not any(url.host.endswith(_parent(host)) for host in self._named)
        local_name = url.host.rpartition(".")[2] in _PRIVATE_SUFFIXES or not {".", ":"} & set(url.host)
        return public and not (url.credentials or local_name or url.host in self._named)

    async def authorize_landing(
        self, url: Url, options: ReadOptions, caller: Caller, *, gone_too: bool = False
    ) -> None:
        """Raises unless the page may be shown that another service says it found at this URL."""
        self.authorize(url, _own(options), caller)
        if not await self.is_public(url, caller, gone_too=gone_too):
            raise Refused("blocked_address", "The page led on to an internal address, so it is not shown.")

    def _on_errand(self, hop: Url, earlier: list[Url], options: ReadOptions, caller: Caller) -> bool:
        """Whether the relay chose this request, and no site can have steered it past an allow list."""
        if options.errand is None:
            return False
        if options.crawling:
            # The site names its own sitemaps.
            return hop.origin == options.errand.origin
        if not earlier:
            return True
        # A moved repository may have left the part of the site that is allowed.
        whole_site = replace(options.errand, target="/")
        return hop.origin == earlier[0].origin and not self._policy.permit(caller.identity).forbids(
            whole_site
        )

    def _authorize_robots(self, site: Url, options: ReadOptions, caller: Caller, hop: Url) -> None:
        """Raises unless the site's robots.txt may redirect to `hop`."""
        twin = hop.host.removeprefix("www.") == site.host.removeprefix("www.") and hop.target == "/robots.txt"
        self.authorize(hop, replace(options, errand=site if twin else None), caller)


def _own(options: ReadOptions) -> ReadOptions:
    return replace(options, errand=None)


def _shows(login: Login, text: str) -> bool:
    return len(login.secret) >= _SHORTEST_SECRET and login.secret in text


def _parent(host: str) -> str:
    """The domain of an internal host, whose mistyped neighbours are internal too."""
    return host[host.find(".") :] if host.count(".") > 1 else f".{host}"
