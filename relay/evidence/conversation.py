"""Where a conversation's records are kept, and for how long."""

import hashlib
from collections.abc import Iterable
from typing import Literal

from relay.caller import Caller
from relay.store import Store
from relay.store.keys import digest

IDLE_SECONDS = {"session": 7 * 86400, "identity": 3600}
KEPT_SECONDS = max(IDLE_SECONDS.values())
"""The life of a source's row and text. A conversation that stays busy must not outlive them."""
MAX_MARKS = 8192

_MARK_BYTES = 8
_RECENT = 256


def scope_of(caller: Caller) -> Literal["session", "identity"]:
    return "session" if caller.session else "identity"


def idle_seconds(caller: Caller) -> int:
    return IDLE_SECONDS[scope_of(caller)]


def conversation_of(caller: Caller) -> str:
    return digest(caller.session)


def key(kind: str, caller: Caller) -> str:
    return f"{kind}:1:{digest(caller.identity)}:{conversation_of(caller)}"


class RecentUrls:
    """A conversation's last MAX_MARKS URLs of one kind, as short hashes."""

    def __init__(self, store: Store, kind: str) -> None:
        self._store = store
        self._kind = kind

    async def add(self, caller: Caller, urls: Iterable[str]) -> None:
        marks = [_mark(url) for url in dict.fromkeys(urls)]

        def append(stored: bytes | None) -> bytes:
            known = stored or b""
            # A repeated call must not push the rest out. Looking further back would cost more than it saves.
            recent = known[-_RECENT * _MARK_BYTES :]
            fresh = [mark for mark in marks if mark not in recent]
            return (known + b"".join(fresh))[-MAX_MARKS * _MARK_BYTES :]

        if marks:
            await self._store.update(key(self._kind, caller), append, idle_seconds(caller))

    async def among(self, caller: Caller, urls: Iterable[str]) -> set[str]:
        """Those of `urls` that are known."""
        known = await self._store.get(key(self._kind, caller)) or b""
        return {url for url in urls if _mark(url) in known}


def _mark(url: str) -> bytes:
    return hashlib.blake2b(url.encode(), digest_size=_MARK_BYTES).digest()
