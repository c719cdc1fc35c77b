"""One request's way back to its client, on both transports."""

import secrets
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import trio
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from relay.caller import Caller
from relay.server.messages import Id, Json, Message, as_id
from relay.server.sdk import Connection, DispatchContext, NoBackChannelError

Send = Callable[[Json], Awaitable[None]]


@dataclass(eq=False)
class Exchange(DispatchContext):
    message: Message
    caller: Caller
    connection: Connection
    """The SDK's record of what the client and the relay agreed on."""
    send: Send | None
    """Carries messages ahead of the reply; None if the client takes only the reply."""
    hung_up: Callable[[], bool]
    delay: float = 0
    """Seconds until its turn under the rate limit. It can be cancelled meanwhile."""
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    questions: dict[object, trio.MemorySendChannel[Json]] = field(default_factory=dict)
    dispatched: bool = False
    """Whether it passed the SDK's checks and reached the tools."""
    recorded: bool = False
    """Whether the toolbox has taken it, and so puts it in the audit log."""

    @property
    def modern(self) -> bool:
        """Whether the request is of a revision without handshake or sessions."""
        return self.connection.protocol_version in MODERN_PROTOCOL_VERSIONS

    @property
    def request_id(self) -> Id | None:
        return self.message.request_id

    @property
    def progress_token(self) -> Id | None:
        return as_id(self.message.meta.get("progressToken"))

    @property
    def can_send_request(self) -> bool:
        return self.send is not None and not self.modern

    def has_left(self) -> bool:
        return self.scope.cancel_called or self.hung_up()

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: object = None) -> None:
        if self.send:
            await self.send({"jsonrpc": "2.0", "method": method, "params": params or {}})

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        params = {
            "progressToken": self.progress_token,
            "progress": progress,
            "total": total,
            "message": message,
        }
        await self.notify("notifications/progress", {k: v for k, v in params.items() if v is not None})

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: object = None
    ) -> Json:
        """The client's result; empty if it answers with an error or can no longer answer."""
        if self.send is None:
            raise NoBackChannelError(method)
        question = secrets.token_hex(8)
        self.questions[question], answers = trio.open_memory_channel[Json](1)
        try:
            await self.send({"jsonrpc": "2.0", "id": question, "method": method, "params": params})
            return await answers.receive()
        except trio.EndOfChannel:
            return {}
        finally:
            self.questions.pop(question, None)

    def stop_asking(self) -> None:
        """The client can send no more, so its questions stay unanswered."""
        self.send = None
        for channel in self.questions.values():
            channel.close()
