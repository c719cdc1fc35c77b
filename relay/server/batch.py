"""JSON-RPC batches, which revision 2025-03-26 requires and the later ones forbid.

Each member takes the same path as a message that came alone, with its own rate limit and audit record.
Only the replies are gathered, into one array.
"""

import re
from collections.abc import Awaitable, Callable

import msgspec
import trio
from mcp_types import INVALID_REQUEST

from relay.server.messages import Json, Malformed

BATCH_VERSION = "2025-03-26"
MAX_MEMBERS = 64
_ARRAY = re.compile(rb"\s*\[")


def members(data: bytes | bytearray) -> list[bytes]:
    """The messages of a batch. Empty for anything else, which is for `messages.decode` to judge."""
    if not _ARRAY.match(data):
        return []
    try:
        found = msgspec.json.decode(data, type=list[msgspec.Raw])
    except (ValueError, RecursionError):
        return []
    if len(found) > MAX_MEMBERS:
        raise Malformed(INVALID_REQUEST, f"A batch holds at most {MAX_MEMBERS} messages.")
    return list(map(bytes, found))


class Replies:
    """Sends a batch's replies together, once each member has given its own or said that it has none."""

    def __init__(self, size: int, send: Callable[[list[Json]], Awaitable[None]]) -> None:
        self._left = size
        self._send = send
        self._replies: list[Json] = []
        self._sent = trio.Event()

    async def add(self, reply: Json | None) -> None:
        """Returns when the array has been written, since until then a drain must wait for the member."""
        self._replies += [reply] if reply else []
        self._left -= 1
        if not self._left:
            await self._send(self._replies)
            self._sent.set()
        await self._sent.wait()
