"""A JSON-RPC batch in one HTTP request."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import trio

from relay.server.batch import Replies
from relay.server.messages import Json, Malformed
from relay.server.web import Rejected, Request


class Member(Request):
    """A batch's request as one of its members sees it: it takes no event stream, and its reply is held."""

    def __init__(self, request: Request, replies: Replies) -> None:
        vars(self).update(vars(request))
        self._replies = replies

    def accepts(self, media_type: str) -> bool:
        return media_type == "application/json"

    async def respond(self, status: int, body: bytes = b"", headers: Mapping[str, str] | None = None) -> None:
        await self._replies.add(None)

    async def respond_json(self, status: int, value: Any, headers: Mapping[str, str] | None = None) -> None:
        await self._replies.add(value)


async def answer_batch(
    request: Request, batch: list[bytes], answer: Callable[[Request, bytes], Awaitable[None]]
) -> None:
    async def send(replies: list[Json]) -> None:
        await (request.respond_json(200, replies) if replies else request.respond(202))

    async def answer_member(data: bytes) -> None:
        try:
            await answer(Member(request, replies), data)
        except (Malformed, Rejected) as error:
            await replies.add(error.reply)

    replies = Replies(len(batch), send)
    async with trio.open_nursery() as nursery:
        for data in batch:
            nursery.start_soon(answer_member, data)
