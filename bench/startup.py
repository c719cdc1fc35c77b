"""The executable's size and start-up beside the installed package's. Run `make dist` first."""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

EXECUTABLE = Path(__file__).resolve().parents[1] / "dist/relay"
INSTALLED = Path(sys.executable).with_name("relay")
RUNS = 11
_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": {"name": "bench", "version": "1"},
    "io.modelcontextprotocol/clientCapabilities": {},
}
_LIST = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": _META}}).encode()


def _to_exit(command: list[str | Path], environment: dict[str, str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def _to_tools(relay: Path, environment: dict[str, str]) -> float:
    started = time.perf_counter()
    with subprocess.Popen(
        [relay], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdin and process.stdout
        process.stdin.write(_LIST + b"\n")
        process.stdin.flush()
        reply = process.stdout.readline()
        elapsed = time.perf_counter() - started
    assert json.loads(reply)["result"]["tools"]
    return elapsed


@contextmanager
def _serving(environment: dict[str, str]):
    with socket.create_server(("127.0.0.1", 0)) as free:
        environment = environment | {"MCP_HOST": "127.0.0.1", "MCP_PORT": str(free.getsockname()[1])}
    environment["MCP_AUTH_TOKEN"] = os.urandom(32).hex()
    with subprocess.Popen([EXECUTABLE], env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            while subprocess.run(
                [EXECUTABLE, "--healthcheck"], env=environment, capture_output=True
            ).returncode:
                assert server.poll() is None, "the relay did not start"
            yield environment
        finally:
            server.terminate()


def measure() -> dict[str, float]:
    """Wall times in milliseconds: medians, with the two relays taking turns."""
    times: dict[str, list[float]] = {}
    relays = {"executable": EXECUTABLE, "installed": INSTALLED}
    with tempfile.TemporaryDirectory() as place:
        plain = {"RELAY_UNPACK_DIR": place}
        times["--version, executable's first start"] = [_to_exit([EXECUTABLE, "--version"], plain)]
        with _serving(plain) as probing:
            trials = {
                "--version": lambda relay: _to_exit([relay, "--version"], plain),
                "--healthcheck": lambda relay: _to_exit([relay, "--healthcheck"], probing),
                "spawn to tools/list": lambda relay: _to_tools(relay, plain),
            }
            for trial, timed in trials.items():
                for _ in range(RUNS):
                    for name, relay in relays.items():
                        times.setdefault(f"{trial}, {name}", []).append(timed(relay))
    return {name: statistics.median(values) * 1000 for name, values in times.items()}


def report() -> None:
    if not EXECUTABLE.exists():
        print("Start-up was not measured: run `make dist` first")
        return
    print(f"{'dist/relay':40} {EXECUTABLE.stat().st_size / 1e6:6.1f} MB")
    for name, milliseconds in measure().items():
        print(f"{name:40} {milliseconds:6.0f} ms")


if __name__ == "__main__":
    report()
