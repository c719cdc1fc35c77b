"""Lines on standard input and output, which may be pipes, sockets, files or a terminal.

No thread is involved: one blocked in `read` could not be cancelled.
"""

import os
import select
import stat
from collections.abc import Iterator
from contextlib import contextmanager

import trio


class LineReader:
    def __init__(self, fd: int, limit: int) -> None:
        self._fd = fd
        self._limit = limit
        self._waits = _is_stream(fd) or os.isatty(fd)
        self._partial = bytearray()
        self.ended = False

    async def read(self) -> list[bytes]:
        """The lines completed by the next input. One over the limit is cut, to a length still over it."""
        if self._waits:
            await trio.lowlevel.wait_readable(self._fd)
        else:
            await trio.lowlevel.checkpoint()
        try:
            data = os.read(self._fd, 65536)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        self.ended = not data
        *lines, rest = (data or b"\n").split(b"\n")
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        if len(self._partial) <= self._limit:
            self._partial += rest
        return lines


class LineWriter:
    """Output is queued whole, so a task that is cancelled as it writes cannot leave half a line."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._queued = bytearray()
        self._waiting = trio.Lock()

    def is_unread(self) -> bool:
        """Whether the other end has been closed."""
        watch = select.poll()
        watch.register(self._fd, select.POLLOUT)
        return any(events & (select.POLLERR | select.POLLHUP) for _, events in watch.poll(0))

    async def write(self, data: bytes) -> None:
        self._queued += data
        while self._queued:
            try:
                del self._queued[: os.write(self._fd, self._queued)]
            except BlockingIOError:
                async with self._waiting:
                    if self._queued:
                        await trio.lowlevel.wait_writable(self._fd)


@contextmanager
def claim_stdout() -> Iterator[LineWriter]:
    """Keep standard output for the protocol; a stray `print` goes to standard error meanwhile."""
    fd = os.dup(1)
    was_blocking = os.get_blocking(fd)
    # A terminal shares this flag with the shell and with standard error, so it is left alone.
    if _is_stream(fd):
        os.set_blocking(fd, False)
    os.dup2(2, 1)
    try:
        yield LineWriter(fd)
    finally:
        os.set_blocking(fd, was_blocking)
        os.dup2(fd, 1)
        os.close(fd)


def _is_stream(fd: int) -> bool:
    mode = os.fstat(fd).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
