"""The relay as a real process. RELAY_COMMAND names an installed one to test instead of the checkout."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

COMMAND = shlex.split(os.environ.get("RELAY_COMMAND", "")) or [sys.executable, "-m", "relay"]
TOKEN = "test-token-" + "0123456789abcdef" * 2

META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
    "io.modelcontextprotocol/clientCapabilities": {},
}
"""What a request of revision 2026-07-28 carries instead of a handshake."""


def environment(**settings):
    """Nothing of the developer's own settings reaches the relay."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "RELAY_UNPACK_DIR") if name in os.environ}
    return kept | {name: str(value) for name, value in {"FETCH_BROWSER": "off", **settings}.items()}


def run(*arguments, stdin="", **settings):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=stdin,
        env=environment(**settings),
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.02)
    return value


@dataclass
class Served:
    process: subprocess.Popen
    log_file: Path
    port: int = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_file.read_text()


@contextmanager
def started(**settings):
    """The relay with pipes on its stdin and stdout."""
    with tempfile.NamedTemporaryFile() as log:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        with subprocess.Popen(COMMAND, env=environment(**settings), **pipes) as process:
            try:
                yield Served(process, Path(log.name))
            finally:
                process.kill()


@contextmanager
def serving_http(**settings):
    """The relay on a loopback port, accepting TOKEN unless the settings say otherwise."""
    port = free_port()
    with started(
        **{"MCP_HOST": "127.0.0.1", "MCP_PORT": port, "MCP_AUTH_TOKEN": TOKEN, **settings}
    ) as served:
        served.port = port

        def listening():
            assert served.process.poll() is None, served.log
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_until(listening)
        yield served
