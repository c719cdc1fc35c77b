"""Requests to GitHub's REST API, and the rule for when they carry the operator's token."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from relay.errors import UpstreamError
from relay.extract.sites.jobs import GithubIsPublic
from relay.net.freshness import retry_after
from relay.net.guarded import ChooseLimit, Download
from relay.net.messages import HttpErrorResponse
from relay.policy.urls import Url
from relay.read.sources.common import whole
from relay.read.sources.contract import Fetcher, or_miss

HOST = "api.github.com"
JSON = "application/vnd.github+json"
RAW = "application/vnd.github.raw+json"
_LONGEST_WAIT = 3600


class GithubApi:
    """One read's use of the API. It sends no token until `choose_token` or its owner says so."""

    def __init__(self, token: str, limited_until: dict[bool, float], fetcher: Fetcher) -> None:
        """`limited_until` is common to all reads: with the token and without, which GitHub counts apart."""
        self.with_token = False
        self.private = False
        """What was read may be shown only to this caller."""
        self.fetcher = fetcher
        self._token = token
        self._limited_until = limited_until
        self._admin = fetcher.request.caller.admin

    async def choose_token(self, repository: str) -> None:
        """Others than admins have the token only for a repository that has just been shown to be public."""
        # To whoever may not see it, a private repository must look like a missing one.
        with or_miss():
            if self._token:
                async with self._request(f"/repos/{repository}", JSON, whole, with_token=True) as got:
                    public = await self.fetcher.run(GithubIsPublic(body=got.body))
                self.with_token, self.private = public or self._admin, self._admin and not public

    @asynccontextmanager
    async def get(self, target: str, accept: str = JSON) -> AsyncIterator[Download]:
        limit = self.fetcher.parser.limit if accept == RAW else whole
        async with self._request(target, accept, limit, with_token=self.with_token) as got:
            # An issue that has moved may now be in a private repository.
            moved = self.with_token and len(got.chain) > 1
            if self._admin or not moved:
                self.private |= moved
                yield got
                return
        self.with_token = False
        async with self._request(target, accept, limit, with_token=False) as got:
            yield got

    @asynccontextmanager
    async def _request(
        self, target: str, accept: str, limit: ChooseLimit, *, with_token: bool
    ) -> AsyncIterator[Download]:
        if (wait := self._limited_until[with_token] - time.time()) > 0:
            raise self._limited(wait)
        headers = {"Accept": accept, "X-GitHub-Api-Version": "2026-03-10"}
        if with_token:
            headers["Authorization"] = f"Bearer {self._token}"
        url = Url("https", HOST, 443, target)
        try:
            async with self.fetcher.get_related(url, limit, headers=headers, robots=False) as got:
                yield got
        except HttpErrorResponse as reply:
            if reply.status == 401 and with_token:
                raise UpstreamError(
                    "unauthorized", "GitHub rejected GITHUB_TOKEN. The operator can renew or unset it."
                ) from None
            if wait := _wait_asked(reply):
                self._limited_until[with_token] = time.time() + wait
                raise self._limited(wait) from None
            raise

    def _limited(self, wait: float) -> UpstreamError:
        advice = "" if self._token else " The operator can raise it with GITHUB_TOKEN."
        return UpstreamError("rate_limited", f"GitHub's rate limit is spent for {wait:.0f} s more.{advice}")


def _wait_asked(reply: HttpErrorResponse) -> float:
    """Seconds, or 0 if the refusal is not about the rate."""
    if reply.status not in (403, 429):
        return 0
    reset = reply.headers.get("x-ratelimit-reset", "")[:12]
    if (after := retry_after(reply.headers)) is not None:
        wait = float(after)
    elif reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        wait = int(reset) - time.time()
    elif reply.status == 429 or b"rate limit" in reply.body:
        wait = 60
    else:
        return 0
    return min(max(wait, 1), _LONGEST_WAIT)
