"""What the browser cannot do, even if a page took it over."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.browser.support import app, browser_processes, command_line, renderers
from tests.browser.ways_out import ESCAPING

# Stands for code that has taken Chromium over: it runs in the jail, and prints what it could do.
PROBE = """
import json, os, socket, sys
from pathlib import Path
from relay.browser import jail

own, secret, listener, parent = *sys.argv[1:4], os.getppid()
tries = {
    "own folder": lambda: Path(own, "a").write_text("a"),
    "pair": socket.socketpair,
    "read": lambda: Path(secret).read_text(),
    "write": lambda: Path(secret).with_name("new").write_text("a"),
    "environment": lambda: Path(f"/proc/{parent}/environ").read_bytes(),
    "through proc": lambda: Path(f"/proc/{parent}/root/{secret}").read_text(),
    "tcp": socket.socket,
    "udp": lambda: socket.socket(socket.AF_INET6, socket.SOCK_DGRAM),
    "unix": lambda: socket.socket(socket.AF_UNIX).connect(listener),
    "datagram": lambda: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM),
    "datagram pair": lambda: socket.socketpair(type=socket.SOCK_DGRAM),
}
jail.enter("/usr/bin/true", own, 1 << 31)
for name, action in list(tries.items()):
    try:
        action()
    except OSError:
        del tries[name]
os.setsid()
print(json.dumps([list(tries), os.getuid(), os.getpgid(0) == os.getpid()]))
"""


@pytest.mark.parametrize("mode", ["jailed", "control"])
def test_a_page_reaches_no_listener_but_would_without_the_jail(chromium, mode):
    if os.getuid():
        pytest.skip("only root can give the control a network of its own")
    command = ["unshare", "--net", sys.executable, "-m", "tests.browser.ways_out", chromium, mode]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    said = json.loads(done.stdout)
    assert "Tried all." in said["text"]
    assert said["reached"] == [] if mode == "jailed" else set(said["reached"]) >= ESCAPING


def test_the_jail_leaves_no_socket_and_none_of_the_relays_files(chromium, shared_folder):
    (own := shared_folder / "own").mkdir()
    (secret := shared_folder / "key").write_text("secret")
    secret.chmod(0o666)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address := shared_folder / "valkey.sock"))
        address.chmod(0o666)
        listener.listen()
        done = subprocess.run(
            [sys.executable, "-c", PROBE, own, secret, address], capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr
    possible, user, left_its_group = json.loads(done.stdout)
    assert possible == ["own folder", "pair"]
    assert user != 0
    assert not left_its_group


async def test_chromium_keeps_its_own_sandbox_and_has_none_of_our_environment(browsing, origin, monkeypatch):
    if os.getuid():
        pytest.skip("only root can look into these processes")
    monkeypatch.setenv("MCP_AUTH_TOKEN", "must-not-be-inherited")
    seen = {}

    def look(exchange):
        for pid in browser_processes()[1:]:
            place = Path(f"/proc/{pid}")
            status = dict(line.split(":", 1) for line in (place / "status").read_text().splitlines())
            seen[pid] = (
                status,
                (place / "ns/net").readlink(),
                (place / "environ").read_bytes(),
                command_line(pid),
            )
        seen["renderers"] = renderers()
        exchange.send("<p>Looked.</p>")

    origin.route("/look", look)
    async with browsing(origin) as relay:
        await relay.read(origin.page("/", app("show(await tried('/look'))")))
    rendering = seen.pop("renderers")
    assert rendering
    for pid, (status, network, environment, command) in seen.items():
        assert "0" not in status["Uid"].split()
        assert network != Path("/proc/self/ns/net").readlink()
        assert b"must-not" not in environment
        assert "--no-sandbox" not in command
        assert pid not in rendering or (
            int(status["Seccomp_filters"]) > 1 and len(status["NSpid"].split()) > 1
        )
