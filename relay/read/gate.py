"""The one place where an outgoing read is admitted."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from functools import partial
from types import MappingProxyType

from relay.caller import Caller
from relay.errors import Refused, UpstreamError
from relay.extract.jobs import Robots
from relay.net.guarded import ChooseLimit, Download, GuardedClient
from relay.policy.domains import Domains
from relay.policy.permissions import Policy
from relay.policy.urls import Url
from relay.read.page import Wanted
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


class Forbidden(Refused):
    """The operator's policy keeps this caller from this URL, whichever source could serve it."""


class Gate:
    def __init__(
        self, settings: Settings, client: GuardedClient, domains: Domains, policy: Policy, robots: RobotsFiles
    ) -> None:
        self._named = frozenset(host for host, _ in settings.egress.allowed_hosts)
        self._client = client
        self._domains = domains
        self._policy = policy
        self._robots = robots

    def admit(self, url: Url, wanted: Wanted, caller: Caller) -> None:
        """Raises Forbidden. Decided by policy alone, with no request."""
        if self._domains.blocked(url, wanted.profile):
            raise Forbidden(
                "blocked_domain",
                f"The operator blocks this URL on {url.host} (DOMAINS_FILE). Use another source.",
            )

    def download(
        self,
        url: Url,
        wanted: Wanted,
        caller: Caller,
        *,
        limit: ChooseLimit,
        headers: Mapping[str, str] = MappingProxyType({}),
        post: bytes | None = None,
        robots: bool = True,
    ) -> AbstractAsyncContextManager[Download]:
        """As `GuardedClient.download`, with every hop admitted and checked against robots.txt."""

        async def before_hop(hop: Url) -> Mapping[str, str]:
            extra = self._pass(hop, wanted=wanted, caller=caller)
            if robots:
                await self.obey_robots(hop, wanted, caller)
            return extra

        return self._client.download(
            url, caller, limit=limit, headers=headers, before_hop=before_hop, post=post
        )

    async def obey_robots(self, url: Url, wanted: Wanted, caller: Caller) -> None:
        admit = partial(self._pass, wanted=wanted, caller=caller)
        await self._robots.obey(url, admit, caller, retry=wanted.refresh)

    async def robots(self, url: Url, wanted: Wanted, caller: Caller) -> Robots:
        """The sitemaps that the URL's origin names, and the delay that we owe it."""
        self.admit(url, wanted, caller)
        robots = await self._robots.of(url, partial(self._pass, wanted=wanted, caller=caller), caller)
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

    async def admit_landing(
        self, url: Url, wanted: Wanted, caller: Caller, *, gone_too: bool = False
    ) -> None:
        """Raises unless the page may be shown that another service says it found at this URL."""
        self.admit(url, wanted, caller)
        if not await self.is_public(url, caller, gone_too=gone_too):
            raise Refused("blocked_address", "The page led on to an internal address, so it is not shown.")

    def _pass(self, url: Url, *, wanted: Wanted, caller: Caller) -> Mapping[str, str]:
        """Admit one request, and give the headers that policy adds to it."""
        self.admit(url, wanted, caller)
        return {}


def _parent(host: str) -> str:
    """The domain of an internal host, whose mistyped neighbours are internal too."""
    return host[host.find(".") :] if host.count(".") > 1 else f".{host}"
