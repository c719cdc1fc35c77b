"""HTTP/1.1 connections: hypercorn's protocol and trio worker, under our own accept loop.

Hypercorn's loop has no cap on connections and no limit on a slow reader, shields its writes from
cancellation, and keeps a closed connection until its keep-alive time is over.
"""

import logging
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, cast

import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.events import Closed, Event, RawData, Updated
from hypercorn.protocol import events as stream_events
from hypercorn.protocol.h11 import H11Protocol
from hypercorn.trio.task_group import TaskGroup
from hypercorn.trio.worker_context import WorkerContext
from hypercorn.typing import ConnectionState

from relay.events import Emit
from relay.server import messages, tls
from relay.server.faults import fault

HEADER_SECONDS = 10.0
IDLE_SECONDS = 120.0
WRITE_SECONDS = 30.0
LINGER_SECONDS = 2.0
MAX_HEADER_BYTES = 32_768

AsgiApp = Callable[[Any, Any, Any], Awaitable[None]]


class _Http11(H11Protocol):
    """Stays on HTTP/1.1, where the limits on a connection are limits on a request."""

    head_only = False
    """Whether the bytes being sent are a response's head, which can share a write with its body."""

    async def _check_protocol(self, event: object) -> None:
        pass

    async def stream_send(self, event: stream_events.Event) -> None:
        self.head_only = isinstance(event, stream_events.Response)
        await super().stream_send(event)


class ClientConnection:
    """One connection. A request finds it in its ASGI state."""

    def __init__(self, stream: trio.SocketStream) -> None:
        self.pins = 0
        """Calls that depend on it. While there are any, it is not closed to make room."""
        self._wanted: list[trio.CancelScope] = []
        self._gone = False
        self.active_at = trio.current_time()
        self.scope = trio.CancelScope(deadline=self.active_at + HEADER_SECONDS)
        self._tcp = stream
        self._stream: trio.SocketStream | tls.TlsStream = stream
        self._writing = trio.Lock()
        self._queued = b""
        self._resting = False
        self._closing = False
        self._received = 0

    def is_gone(self) -> bool:
        return self._gone

    def cancel_when_gone(self, scope: trio.CancelScope) -> None:
        self._wanted.append(scope)
        if self._gone:
            scope.cancel()

    async def secure(self, choose: tls.Choose, emit: Emit) -> bool:
        """Shake hands, and say whether HTTP follows. Meanwhile the connection can be closed to make room."""
        with self.scope, suppress(OSError):
            self.scope.deadline = math.inf
            if stream := await tls.accept(self._tcp, choose, emit):
                self._stream = stream
        if self.scope.cancel_called or self._stream is self._tcp:
            return False
        self.scope = trio.CancelScope(deadline=trio.current_time() + HEADER_SECONDS)
        return True

    async def run(self, app: AsgiApp, config: Config, context: WorkerContext) -> None:
        with self.scope, suppress(OSError):
            client = self._tcp.socket.getpeername()[:2]
            state = ConnectionState({"client": self})
            secure = self._stream is not self._tcp
            async with TaskGroup() as tasks:
                self._http = _Http11(
                    ASGIWrapper(app), config, cast(Any, context), tasks, state, secure, client, None, self._on
                )
                with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
                    await self._read()
                self._lose_client()
                await self._http.handle(Closed())

    async def _read(self) -> None:
        while data := await self._stream.receive_some(65536):
            if self._closing:
                continue
            if self._resting:
                self._resting = False
                self.scope.relative_deadline = HEADER_SECONDS
            self._received += len(data)
            # Hypercorn queues a body that nobody reads. Twice the limit leaves room to answer 413 first.
            if self._received > 2 * messages.MAX_BYTES:
                return
            await self._http.handle(RawData(data))

    async def _on(self, event: Event) -> None:
        if isinstance(event, RawData):
            self._queued += event.data
            if self._queued and not self._http.head_only:
                await self._flush()
        elif isinstance(event, Updated):
            self.active_at = trio.current_time()
            self._resting = event.idle
            self.scope.deadline = self.active_at + IDLE_SECONDS if event.idle else math.inf
            if event.idle:
                self._received = 0
                self._wanted.clear()
            if self._gone:
                self.scope.cancel()
        elif not self._closing:
            # Closing with input unread would reset the connection and lose the reply: RFC 9112, 9.6.
            self._closing = True
            self.scope.relative_deadline = LINGER_SECONDS
            with suppress(trio.BrokenResourceError, trio.ClosedResourceError, trio.BusyResourceError):
                await self._stream.send_eof()

    async def _flush(self) -> None:
        data, self._queued = self._queued, b""
        if self._gone:
            return
        sent = False
        try:
            with trio.move_on_after(WRITE_SECONDS):
                async with self._writing:
                    await self._stream.send_all(data)
                    sent = True
        except (trio.BrokenResourceError, trio.ClosedResourceError):
            pass
        finally:
            if not sent:
                self._lose_client()
                self._tcp.socket.close()

    def _lose_client(self) -> None:
        self._gone = True
        for scope in self._wanted:
            scope.cancel()


class ClientConnections:
    """Every open connection. When they are too many, the one longest without a request makes room."""

    def __init__(self, app: AsgiApp, limit: int, choose: tls.Choose | None, emit: Emit) -> None:
        self._choose = choose
        self._app = app
        self._limit = limit
        self._emit = emit
        self._open: set[ClientConnection] = set()
        self._context = WorkerContext(None)
        self._config = config = Config()
        config.errorlog = logging.getLogger("hypercorn.error")
        config.include_server_header = False
        config.h11_max_incomplete_size = MAX_HEADER_BYTES
        config.keep_alive_max_requests = 2**62
        # On a full queue, hypercorn would block for good once the request had been refused.
        config.max_app_queue_size = 2**62

    async def handle(self, stream: trio.SocketStream) -> None:
        if len(self._open) >= self._limit:
            # Calls may pin only half of the connections, so there always is one.
            oldest = min(
                (client for client in self._open if not client.pins), key=lambda client: client.active_at
            )
            self._open.remove(oldest)
            oldest.scope.cancel()
        client = ClientConnection(stream)
        self._open.add(client)
        try:
            if not self._choose or await client.secure(self._choose, self._emit):
                await client.run(self._app, self._config, self._context)
        except Exception as error:
            self._emit(fault(error), None)
        finally:
            self._open.discard(client)
