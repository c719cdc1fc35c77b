"""The relay's line to one worker. Nothing that arrives after the greeting is trusted."""

import math
import signal
import socket
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any

import trio
from msgspec import DecodeError, msgpack

from relay.sandbox import wire
from relay.sandbox.fork_client import ForkServerClient
from relay.sandbox.limits import MIB
from relay.sandbox.wire import MessageKind, Order

_FIRST_READ = 65536
_DEATH_SECONDS = 1
_DEATHS = {wire.EXIT_MEMORY: "memory", -signal.SIGXCPU: "cpu", -signal.SIGKILL: "killed"}

Alarm = tuple[float, Callable[[], None]]


class ChannelLost(Exception):
    """The worker is of no further use. `reason` is a fixed word."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class ParentDied(ChannelLost):
    """Every worker went with the process that forked them, so the document is not to blame."""

    def __init__(self) -> None:
        super().__init__("parent_died")


class WorkerChannel:
    def __init__(
        self,
        fork_client: ForkServerClient,
        identity: str | None,
        max_reply: int,
        program: wire.Program | None = None,
    ) -> None:
        self.identity = identity
        self.spent = False
        self._fork_client = fork_client
        self._max_reply = max_reply
        self._alarms: deque[Alarm] = deque()
        self._program = program
        self._child = fork_client.fork(Order.RUN if program else Order.FORK)
        self._socket = self._child.near
        self._socket.setblocking(False)
        # An ordinary page then goes out in one call.
        with suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MIB)

    async def greet(self) -> wire.WorkerGreeting:
        if self._program:
            request = msgpack.encode(self._program)
            await self._send([wire.REQUEST.pack(len(request)), request])
        greeting: wire.WorkerGreeting = await self._receive({MessageKind.GREETING: wire.WorkerGreeting})
        self._child.far.close()
        self._child.pid = greeting.pid
        return greeting

    async def ask(self, request: list[bytes], result: Any, alarms: Iterable[Alarm]) -> Any:
        """Returns a `result`, a `JobRefusal` or a `JobCrash`. Each alarm rings at its time while we wait."""
        self._alarms = deque(alarms)
        await self._send(request)
        return await self._receive(
            {
                MessageKind.RESULT: result,
                MessageKind.FAILURE: wire.JobRefusal,
                MessageKind.FAULT: wire.JobCrash,
            }
        )

    async def pipe(self, data: bytes) -> bytes:
        """Start the program, give it `data`, and return all that it writes."""
        # A program that does not read all of its input may still succeed.
        with suppress(ChannelLost, OSError):
            await self._send([wire.READY, data])
            self._socket.shutdown(socket.SHUT_WR)
        output = bytearray()
        with suppress(ConnectionError):
            while len(output) <= self._max_reply:
                await trio.lowlevel.wait_readable(self._socket)
                with suppress(BlockingIOError):
                    if not (chunk := self._socket.recv(_FIRST_READ)):
                        break
                    output += chunk
        if len(output) > self._max_reply:
            raise ChannelLost("large_reply")
        await self._child.ended.wait()
        if self._child.exit_code != 0:
            raise await self._death()
        return bytes(output)

    def is_sound(self) -> bool:
        """An idle worker must be alive and have nothing to say."""
        try:
            self._socket.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError) and not self._child.ended.is_set()
        return False

    def demote(self) -> None:
        self.spent = True
        self._fork_client.order(Order.DEMOTE, self._child)

    def kill(self) -> None:
        self._fork_client.order(Order.KILL, self._child)
        self._socket.close()

    async def _send(self, pieces: list[bytes]) -> None:
        views = deque(memoryview(piece) for piece in pieces if piece)
        while True:
            try:
                sent = self._socket.sendmsg(views)
            except BlockingIOError:
                sent = 0
            except OSError:
                raise await self._death() from None
            while views and sent >= len(views[0]):
                sent -= len(views.popleft())
            if not views:
                return
            views[0] = views[0][sent:]
            await self._wait(trio.lowlevel.wait_writable)

    async def _receive(self, expected: dict[MessageKind, Any]) -> Any:
        first = memoryview(bytearray(_FIRST_READ))
        have = await self._fill(first, 0, wire.REPLY.size)
        kind, spent, length = wire.REPLY.unpack_from(first)
        self.spent |= spent
        total = wire.REPLY.size + length
        if kind not in expected or have > total:
            raise ChannelLost("bad_reply")
        if length > self._max_reply:
            raise ChannelLost("large_reply")
        whole = first[:total]
        if total > len(first):
            whole = memoryview(bytearray(total))
            whole[:have] = first[:have]
        await self._fill(whole, have, total)
        try:
            return msgpack.decode(whole[wire.REPLY.size :], type=expected[kind])
        except (DecodeError, ValueError, RecursionError):
            raise ChannelLost("bad_reply") from None

    async def _fill(self, buffer: memoryview, have: int, need: int) -> int:
        while have < need:
            await self._wait(trio.lowlevel.wait_readable)
            try:
                count = self._socket.recv_into(buffer[have:])
            except BlockingIOError:
                continue
            except OSError:
                count = 0
            if not count:
                raise await self._death()
            have += count
        return have

    async def _wait(self, until_ready: Callable[[socket.socket], Awaitable[None]]) -> None:
        # Cheaper than a timer task for each job, and a worker that dribbles its reply cannot dodge it.
        while True:
            with trio.move_on_at(self._alarms[0][0] if self._alarms else math.inf):
                return await until_ready(self._socket)
            self._alarms.popleft()[1]()

    async def _death(self) -> ChannelLost:
        with trio.move_on_after(_DEATH_SECONDS):
            await self._child.ended.wait()
            code = self._child.exit_code
            return ParentDied() if code is None else ChannelLost(_DEATHS.get(code, "crashed"))
        # It hung up and lives on.
        return ChannelLost("bad_reply")
