"""The renderers' proxy rules, in a real Squid.

It hands whatever it allows to a parent on loopback, so none of the addresses here is ever dialled.
"""

import os
import socket
import socketserver
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from tests.deploy.support import DEPLOY, program
from tests.support.process import free_port, wait_until

PUBLIC, PUBLIC6 = "11.22.33.44", "2a00:1::1"
HOSTS = f"{PUBLIC} news.test ad.doubleclick.net\n10.0.0.7 valkey.test\n::1 six.test\n"
REFUSED = (
    *("127.0.0.1", "2130706433", "0x7f.1", "0.0.0.0", "10.0.0.7", "172.18.0.2", "192.168.1.1", "100.64.0.1"),
    *("169.254.0.1", "224.0.0.1", "[::1]", "[::]", "[::ffff:10.0.0.7]", "[fd00::1]", "[fe80::1]"),
    *("[64:ff9b::a00:7]", "[2002:a00:7::1]", "valkey.test", "six.test", "ad.doubleclick.net"),
)


class Parent(socketserver.StreamRequestHandler):
    def handle(self):
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")


@pytest.fixture
def ask():
    squid, port = program("squid"), free_port()
    with (
        tempfile.TemporaryDirectory() as name,
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Parent) as parent,
    ):
        threading.Thread(target=parent.serve_forever, daemon=True).start()
        folder = Path(name)
        rules = (DEPLOY / "proxy/squid.conf").read_text()
        (folder / "squid.conf").write_text(
            rules.replace("http_port 3128", f"http_port 127.0.0.1:{port}").replace("/etc/squid", name)
            + f"hosts_file {name}/hosts\ndns_nameservers 127.0.0.1\nnever_direct allow all\n"
            + f"cache_peer 127.0.0.1 parent {parent.server_address[1]} 0"
            + " no-query no-digest no-netdb-exchange\n"
        )
        (folder / "hosts").write_text(HOSTS + "127.0.0.1 localhost\n")
        (folder / "ads.txt").write_text((DEPLOY / "proxy/ads.txt").read_text())
        (folder / "log").touch()
        for path in (folder, *folder.iterdir()):
            path.chmod(0o777)

        def status(method, target):
            with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
                client.sendall(f"{method} {target} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
                return int(client.recv(12)[9:])

        def listening():
            assert process.poll() is None, (folder / "log").read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        command = [squid, "-N", "-n", f"test{port}", "-f", folder / "squid.conf"]
        user = "proxy" if os.geteuid() == 0 else None
        with (
            (folder / "log").open("a") as log,
            subprocess.Popen(command, stdout=log, stderr=log, user=user, cwd=folder) as process,
        ):
            try:
                wait_until(listening)
                yield status
            finally:
                process.terminate()
                parent.shutdown()


def test_only_public_addresses_that_are_not_advertising(ask):
    def both(host, port=443):
        return ask("GET", f"http://{host}:{port}/"), ask("CONNECT", f"{host}:{port}")

    for host in (PUBLIC, f"[{PUBLIC6}]", "news.test"):
        assert both(host) == (200, 200), host
    assert {host: both(host) for host in REFUSED} == dict.fromkeys(REFUSED, (403, 403))
    assert both("news.test", 25) == (403, 403)
