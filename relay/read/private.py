"""Pages read with a credential, kept so that paging through one does not fetch it for every window."""

import msgspec

from relay.caller import Caller
from relay.read.page import FetchedPage
from relay.store.cache import Cache
from relay.store.keys import digest, owner_of
from relay.store.memory import MemoryStore

MAX_PAGES = 500
MAX_BYTES = 32_000_000


class PrivatePages:
    """They stay in this process, under their login's tag, which nobody has once the login is withdrawn.

    The cache holds only a mark for each, so that clearing it forgets these too.
    """

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._pages = MemoryStore(max_entries=MAX_PAGES, max_bytes=MAX_BYTES, owner=owner_of)

    async def get(self, tag: str, key: str, caller: Caller) -> FetchedPage | None:
        slot = _slot(tag, key, caller)
        marked = await self._cache.get("private", slot, caller, bool)
        if marked and (stored := await self._pages.get(slot)):
            return msgspec.msgpack.decode(stored, type=FetchedPage)
        return None

    async def put(self, key: str, caller: Caller, page: FetchedPage, ttl: float) -> None:
        """With no lifetime, drop what was there."""
        slot = _slot(page.login, key, caller)
        await self._pages.put(slot, msgspec.msgpack.encode(page) if ttl else b"", ttl)
        await self._cache.put("private", slot, caller, True, ttl)


def _slot(tag: str, key: str, caller: Caller) -> str:
    return f"{digest(caller.identity)}:{digest(tag, key)}"
