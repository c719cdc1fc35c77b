"""A real Valkey or Redis on loopback, and a proxy that makes it misbehave."""

import shutil
import socket
import subprocess
import tempfile
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

import pytest
import trio

from tests.support.process import free_port, wait_until


@dataclass
class Valkey:
    folder: str
    options: tuple
    port: int = field(default_factory=free_port)
    process: subprocess.Popen | None = None

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    def start(self):
        """It comes up with whatever the last SAVE left, and is otherwise empty."""
        program = shutil.which("valkey-server") or shutil.which("redis-server")
        if not program:
            pytest.skip("neither valkey-server nor redis-server is installed")
        options = ("--bind", "127.0.0.1", "--port", self.port, "--save", "", *self.options)
        self.process = subprocess.Popen(
            [program, *map(str, options)], cwd=self.folder, stdout=subprocess.DEVNULL
        )

        def ready():
            assert self.process.poll() is None, "the server did not start"
            with suppress(OSError):
                return not self.send("PING").startswith(b"-LOADING")

        wait_until(ready)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def send(self, *words):
        """The start of the raw reply to one command."""
        parts = [word if isinstance(word, bytes) else str(word).encode() for word in words]
        with socket.create_connection(("127.0.0.1", self.port), 10) as peer:
            peer.sendall(b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(p), p) for p in parts))
            return peer.recv(1_000_000)

    def keys(self, pattern):
        return self.send("KEYS", pattern).split(b"\r\n")[2::2]


@contextmanager
def valkey_server(*options):
    with tempfile.TemporaryDirectory() as folder:
        server = Valkey(folder, options)
        server.start()
        try:
            yield server
        finally:
            server.kill()


@dataclass
class Proxy:
    url: str = ""
    delay: float = 0
    """Seconds for which each reply is held back."""
    holding: int = 0
    """Replies being held back now."""
    nonsense: bytes = b""
    """Sent in place of each reply."""


@asynccontextmanager
async def proxied(server):
    proxy = Proxy()

    async def pump(source, sink, replies, scope):
        with suppress(trio.BrokenResourceError):
            async for data in source:
                if replies:
                    proxy.holding += 1
                    try:
                        await trio.sleep(proxy.delay)
                    finally:
                        proxy.holding -= 1
                await sink.send_all((replies and proxy.nonsense) or data)
        scope.cancel()

    async def serve(client):
        async with (
            await trio.open_tcp_stream("127.0.0.1", server.port) as upstream,
            trio.open_nursery() as both,
        ):
            both.start_soon(pump, client, upstream, False, both.cancel_scope)
            both.start_soon(pump, upstream, client, True, both.cancel_scope)

    async with trio.open_nursery() as nursery:
        listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
        await nursery.start(trio.serve_listeners, serve, listeners)
        proxy.url = f"redis://127.0.0.1:{listeners[0].socket.getsockname()[1]}"
        yield proxy
        nursery.cancel_scope.cancel()
