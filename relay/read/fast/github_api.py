"""Requests to GitHub's REST API, and the rule for when they carry the operator's token."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from relay.caller import Caller
from relay.errors import UpstreamError
from relay.extract.sites.jobs import GithubIsPublic
from relay.net.guarded import ChooseLimit, Download
from relay.net.messages import HttpErrorResponse
from relay.policy.urls import Url
from relay.read.fast.common import or_miss, whole
from relay.read.gate import Gate
from relay.read.page import ReadOptions
from relay.read.parser import Parser

HOST = "api.github.com"
JSON = "application/vnd.github+json"
RAW = "application/vnd.github.raw+json"
_LONGEST_WAIT = 3600


@dataclass
class GithubAccess:
    """How one read stands with one repository."""

    options: ReadOptions
    caller: Caller
    token: bool = False
    private: bool = False


class Api:
    def __init__(self, token: str, gate: Gate, parser: Parser) -> None:
        self.token = token
        self._gate = gate
        self._parser = parser
        self._limited_until = {True: 0.0, False: 0.0}
        """With the token and without, which GitHub counts apart."""

    async def access(self, repository: str, options: ReadOptions, caller: Caller) -> GithubAccess:
        """Others than admins have the token only for a repository that has just been shown to be public."""
        if not self.token:
            return GithubAccess(options, caller)
        with or_miss():
            probe = GithubAccess(options, caller, token=True)
            async with self._request(f"/repos/{repository}", probe, JSON, whole) as got:
                public = await self._parser.run(GithubIsPublic(body=got.body), caller)
            return GithubAccess(
                options, caller, token=public or caller.admin, private=caller.admin and not public
            )
        # To whoever may not see it, a private repository and a missing one take the same course.
        return GithubAccess(options, caller)

    @asynccontextmanager
    async def get(
        self, target: str, access: GithubAccess, accept: str = JSON, limit: ChooseLimit = whole
    ) -> AsyncIterator[Download]:
        async with self._request(target, access, accept, limit) as got:
            # An issue that has moved may now be in a private repository.
            moved = access.token and len(got.chain) > 1
            if access.caller.admin or not moved:
                access.private |= moved
                yield got
                return
        access.token = False
        async with self._request(target, access, accept, limit) as got:
            yield got

    @asynccontextmanager
    async def _request(
        self, target: str, access: GithubAccess, accept: str, limit: ChooseLimit
    ) -> AsyncIterator[Download]:
        if (wait := self._limited_until[access.token] - time.time()) > 0:
            raise self._limited(wait)
        headers = {"Accept": accept, "X-GitHub-Api-Version": "2022-11-28"}
        if access.token:
            headers["Authorization"] = f"Bearer {self.token}"
        url = Url("https", HOST, 443, target)
        try:
            async with self._gate.download(
                url, access.options, access.caller, limit=limit, headers=headers, robots=False
            ) as got:
                yield got
        except HttpErrorResponse as reply:
            if reply.status == 401 and access.token:
                raise UpstreamError(
                    "unauthorized", "GitHub rejected GITHUB_TOKEN. The operator can renew or unset it."
                ) from None
            if wait := _wait_asked(reply):
                self._limited_until[access.token] = time.time() + wait
                raise self._limited(wait) from None
            raise

    def _limited(self, wait: float) -> UpstreamError:
        advice = "" if self.token else " The operator can raise it with GITHUB_TOKEN."
        return UpstreamError("rate_limited", f"GitHub's rate limit is spent for {wait:.0f} s more.{advice}")


def _wait_asked(reply: HttpErrorResponse) -> float:
    """Seconds, or 0 if the refusal is not about the rate."""
    if reply.status not in (403, 429):
        return 0
    after, reset = (reply.headers.get(name, "")[:12] for name in ("retry-after", "x-ratelimit-reset"))
    if after.isdecimal():
        wait = float(after)
    elif reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        wait = int(reset) - time.time()
    elif reply.status == 429 or b"rate limit" in reply.body:
        wait = 60
    else:
        return 0
    return min(max(wait, 1), _LONGEST_WAIT)
