"""Gets, remembers and obeys each origin's robots.txt (RFC 9309)."""

from collections.abc import Callable, Mapping
from functools import partial

from msgspec import Struct

from relay.caller import Caller
from relay.errors import HttpStatusError, Refused, Unreadable, UpstreamError
from relay.events import Emit
from relay.events.sources import RobotsChecked, RobotsRefused
from relay.extract.jobs import AskRobots, ReadRobots, Robots
from relay.net.body import Limit
from relay.net.guarded import GuardedClient
from relay.net.messages import BadRedirect
from relay.policy.egress import Egress
from relay.policy.urls import Url
from relay.sandbox.pool import Pool
from relay.settings import Settings
from relay.store.cache import Cache

AuthorizeRedirect = Callable[[Url], None]
"""Raises for a URL to which robots.txt may not redirect."""

_LIMIT = Limit(512 * 1024, "fixed for robots.txt", cut=True)  # Section 2.5
_KEEP_SECONDS = 86_400  # Section 2.4
_RETRY_SECONDS = 30


class RobotsRefusal(Refused):
    """The site's robots.txt cannot be had for now or, as a `Disallowed`, forbids the page."""


class Disallowed(RobotsRefusal):
    pass


class _Answer(Struct, frozen=True, omit_defaults=True):
    robots: Robots | None = None
    unusable: str = ""
    """Why the site's wishes are unknown, which forbids everything (section 2.3.1.4)."""
    failure: tuple[str, str] | None = None
    """The code and message of a failure to reach the site at all."""


class RobotsFiles:
    def __init__(
        self, settings: Settings, client: GuardedClient, pool: Pool, cache: Cache, emit: Emit
    ) -> None:
        self._respect = settings.sources.respect_robots
        self._user_agent = settings.fetch.user_agent
        self._egress = Egress(settings.egress)
        self._client = client
        self._pool = pool
        self._cache = cache
        self._emit = emit

    def _binds(self, url: Url) -> bool:
        return self._respect and not self._egress.names_host(url)

    async def of(self, url: Url, authorize: AuthorizeRedirect, caller: Caller) -> Robots:
        """What the origin's file says; only its sitemaps, if we need not obey it."""
        robots = (await self._answer(url, authorize, caller, retry=False)).robots or Robots()
        return robots if self._binds(url) else Robots(sitemaps=robots.sitemaps)

    async def obey(self, url: Url, authorize: AuthorizeRedirect, caller: Caller, *, retry: bool) -> None:
        """`retry` asks again for a file that could not be had a moment ago."""
        if not self._binds(url):
            return
        answer = await self._answer(url, authorize, caller, retry=retry)
        if answer.failure:
            raise UpstreamError(*answer.failure)
        if answer.unusable:
            self._emit(RobotsRefused(str(url), "unavailable"), caller)
            raise RobotsRefusal(
                "robots",
                f"The robots.txt of {url.host} {answer.unusable}, which by RFC 9309 forbids reading the site "
                "for now. Try again in a minute, or use another source.",
            )
        rules = answer.robots.rules if answer.robots else ""
        allowed = not rules or await self._pool.run(
            AskRobots(rules=rules, url=url.origin + url.target), caller
        )
        self._emit(RobotsChecked(url.host, answer.robots is not None, allowed), caller)
        if not allowed:
            self._emit(RobotsRefused(str(url), "disallowed"), caller)
            raise Disallowed(
                "robots",
                f"The robots.txt of {url.host} forbids automated readers this page, and the relay obeys it "
                "(FETCH_RESPECT_ROBOTS). Use another source.",
            )

    async def _answer(
        self, url: Url, authorize: AuthorizeRedirect, caller: Caller, *, retry: bool
    ) -> _Answer:
        answer = await self._cache.get("robots", url.origin, caller, _Answer)
        if answer is None or (retry and (answer.failure or answer.unusable)):
            get = partial(self._get, url, authorize, caller)
            try:
                answer, _ = await self._cache.fetch("robots", url.origin, caller, get, _Answer, refresh=True)
            except Refused:
                # With a shared cache, the download may have been another caller's, under other rules.
                if not self._cache.shared:
                    raise
                answer, _ = await get()
        return answer

    async def _get(self, url: Url, authorize: AuthorizeRedirect, caller: Caller) -> tuple[_Answer, float]:
        async def before_hop(hop: Url) -> Mapping[str, str]:
            authorize(hop)
            return {}

        where = Url(url.scheme, url.host, url.port, "/robots.txt")
        try:
            async with self._client.download(
                where, caller, limit=lambda *_: _LIMIT, before_hop=before_hop, authorize_issuer=authorize
            ) as got:
                job = ReadRobots(body=got.body, cut=got.cut, user_agent=self._user_agent)
                return _Answer(await self._pool.run(job, caller)), _KEEP_SECONDS
        except HttpStatusError as error:
            # "Too many requests" says nothing of what the site allows.
            if error.status < 500 and error.status != 429:
                return _Answer(), _KEEP_SECONDS
            return _Answer(unusable=f"answered HTTP {error.status}"), _RETRY_SECONDS
        except BadRedirect:  # Section 2.3.1.2
            return _Answer(), _KEEP_SECONDS
        except UpstreamError as error:
            return _Answer(failure=(error.code, error.message)), _RETRY_SECONDS
        except Unreadable:
            return _Answer(unusable="could not be parsed"), _RETRY_SECONDS
