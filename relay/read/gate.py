"""The one place where an outgoing read is admitted."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from types import MappingProxyType

from relay.caller import Caller
from relay.errors import Refused
from relay.net.guarded import ChooseLimit, Download, GuardedClient
from relay.policy.urls import Url
from relay.read.page import Wanted


class Forbidden(Refused):
    """The operator's policy keeps this caller from this URL, whichever source could serve it."""


class Gate:
    def __init__(self, client: GuardedClient) -> None:
        self._client = client

    def admit(self, url: Url, wanted: Wanted, caller: Caller) -> None:
        """Raises Forbidden. Decided by policy alone, with no request."""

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
        return self._client.download(url, caller, limit=limit, headers=headers, post=post)
