"""What the reader asks of a source that knows a better way to some pages."""

from typing import Protocol

from relay.caller import Caller
from relay.document import SourceName
from relay.policy.urls import Url
from relay.read.page import FetchedPage, ReadOptions


class FastPath(Protocol):
    @property
    def name(self) -> SourceName: ...

    @property
    def stored(self) -> bool:
        """It serves a copy made earlier, so `force_refresh` skips it."""

    def claims(self, url: Url, caller: Caller) -> bool: ...

    async def read(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage | None:
        """None is a miss. A RelayError is a failure: the next source is tried, and the reply says so.

        Only `gate.Forbidden` is final.
        """
