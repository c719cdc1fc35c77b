"""The relay's side of the fork server: starts it, gives it orders and replaces it when it dies."""

import itertools
import os
import signal
import socket
import subprocess
import sys
from collections import deque
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import trio
from msgspec import json

from relay.errors import NoThread, Unavailable
from relay.events import Emit
from relay.events.sandbox import ParentLost
from relay.sandbox import wire
from relay.sandbox.wire import Order
from relay.threads import needing_thread

_BOOT = (
    "import sys; sys.path[:] = sys.argv[2:]; from relay.sandbox.fork_server import main; main(sys.argv[1])"
)
_EXIT_SECONDS = 2


def command(setup: wire.Setup) -> list[str]:
    """The fork server's command line."""
    return [sys.executable, "-I", "-X", "utf8", "-c", _BOOT, json.encode(setup).decode(), *import_path()]


def import_path() -> list[str]:
    """To pass on to another Python, since `-I` ignores PYTHONPATH."""
    return [str(Path(entry).absolute()) for entry in sys.path]


def _environment() -> dict[str, str]:
    # Apple's runtime aborts a forked child that is the first to use one of its classes.
    return {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES"} if sys.platform == "darwin" else {}


def _sink() -> BinaryIO:
    """Where the fork server's output goes: nowhere."""
    try:
        return os.fdopen(os.open(os.devnull, os.O_RDWR), "rb")
    except OSError:
        # A bare chroot has no /dev. The reading end of a closed pipe is as empty, and takes no writes.
        reading, writing = os.pipe()
        os.close(writing)
        return os.fdopen(reading, "rb")


class Child:
    """A worker process, from the order to fork it until it has been reaped."""

    def __init__(self, serial: int) -> None:
        self.serial = serial
        # We keep the far end until the worker speaks: macOS can lose a descriptor closed in transit.
        self.near, self.far = socket.socketpair()
        self.pid = 0
        self.killed = False
        self.ended = trio.Event()
        self.exit_code: int | None = None
        """None once it has ended means that the fork server died."""


class ForkServerClient:
    def __init__(self, setup: wire.Setup, emit: Emit) -> None:
        self._setup = setup
        self._emit = emit
        self._serials = itertools.count()
        self._orders: deque[tuple[Order, Child]] = deque()
        self._ordered = trio.lowlevel.ParkingLot()
        self._closed = False
        self.children: dict[int, Child] = {}
        self.pid: int | None = None

    def fork(self, order: Order) -> Child:
        if self._closed:
            raise Unavailable("draining", "The relay is shutting down. Try again shortly.")
        child = Child(next(self._serials))
        self.children[child.serial] = child
        self.order(order, child)
        return child

    def order(self, order: Order, child: Child) -> None:
        """Never waits, so that a cancelled call can use it."""
        if not child.ended.is_set():
            child.killed |= order == Order.KILL
            self._orders.append((order, child))
            self._ordered.unpark_all()

    async def await_killed(self) -> None:
        """Until it is reaped, a worker still counts against the host's limit on processes."""
        with trio.move_on_after(_EXIT_SECONDS):
            for child in [child for child in self.children.values() if child.killed]:
                await child.ended.wait()

    async def serve(self) -> None:
        try:
            while True:
                try:
                    detail = await self._keep_one()
                except (OSError, NoThread) as error:
                    detail = str(error)
                self._emit(ParentLost(detail), None)
                self._forget_all()
                # Restarting only on demand keeps a broken installation from spinning.
                await self._ordered.park()
        finally:
            self._closed = True
            self._forget_all()

    async def _keep_one(self) -> str:
        """Run one fork server until it dies, and say what is known of why."""
        near, far = trio.socket.socketpair()
        with near, far, _sink() as sink:
            start = partial(
                trio.lowlevel.open_process,
                command(self._setup),
                stdin=far.fileno(),
                stdout=sink,
                stderr=subprocess.PIPE,
                env=_environment(),
                cwd="/",
                # Out of reach of Ctrl-C. A new session would also be a new scheduling group on Linux,
                # in which a worker's niceness would no longer favour the relay.
                process_group=0,
            )
            process = await needing_thread(start)
            far.close()
            self.pid = process.pid
            ready, said = False, b""
            try:
                assert process.stderr is not None
                async with process.stderr:
                    async for chunk in process.stderr:
                        said = (said + chunk)[-wire.MAX_MESSAGE :]
                if ready := await near.recv(1) == wire.READY:
                    async with trio.open_nursery() as nursery:
                        nursery.start_soon(self._send_orders, near)
                        await self._receive_exits(near)
                        nursery.cancel_scope.cancel()
            finally:
                near.close()
                await self._stop(process, patient=ready)
        last_line = "" if ready else said.decode(errors="replace").strip().rpartition("\n")[2]
        return last_line or f"exit code {process.returncode}"

    async def _stop(self, process: trio.Process, *, patient: bool) -> None:
        """A fork server that is serving kills and reaps its workers when its socket closes."""
        self.pid = None
        with trio.CancelScope(shield=True):
            with trio.move_on_after(_EXIT_SECONDS if patient else 0):
                await process.wait()
            if process.returncode == 0:
                return
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
            # As a container's first process, the relay inherits the orphans.
            with suppress(ChildProcessError), trio.move_on_after(_EXIT_SECONDS):
                while True:
                    os.waitpid(-process.pid, os.WNOHANG)  # noqa: ASYNC222
                    await trio.sleep(0.005)

    async def _send_orders(self, line: trio.socket.SocketType) -> None:
        with suppress(OSError):
            while True:
                while not self._orders:
                    await self._ordered.park()
                order, child = self._orders.popleft()
                passed = []
                if order in (Order.FORK, Order.RUN):
                    descriptor = child.far.fileno().to_bytes(4, sys.byteorder)
                    passed.append((socket.SOL_SOCKET, socket.SCM_RIGHTS, descriptor))
                await line.sendmsg([wire.ORDER.pack(order, child.serial)], passed)
        # A fork server that has missed an order cannot be relied on; this makes it leave.
        with suppress(OSError):
            line.shutdown(socket.SHUT_WR)

    async def _receive_exits(self, line: trio.socket.SocketType) -> None:
        pending = b""
        with suppress(OSError):
            while chunk := await line.recv(wire.EXIT.size - len(pending)):
                pending += chunk
                if len(pending) == wire.EXIT.size:
                    self._forget(*wire.EXIT.unpack(pending))
                    pending = b""

    def _forget(self, serial: int, exit_code: int | None) -> None:
        child = self.children.pop(serial)
        child.exit_code = exit_code
        child.far.close()
        child.ended.set()

    def _forget_all(self) -> None:
        self._orders.clear()
        for serial in list(self.children):
            self._forget(serial, None)
