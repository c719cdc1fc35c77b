"""A real nats-server, a subscriber to it, and credentials such as `nsc` would issue."""

import base64
import binascii
import json
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest
from nacl.signing import SigningKey

from tests.support.process import free_port, wait_until


@contextmanager
def nats_server(folder, config="", port=None):
    if not shutil.which("nats-server"):
        pytest.skip("nats-server is not installed")
    port = port or free_port()
    file, log = folder / "nats.conf", folder / "nats.log"
    file.write_text(f"listen: 127.0.0.1:{port}\n{config}\n")
    with log.open("w") as output, subprocess.Popen(["nats-server", "-c", file], stderr=output) as process:
        try:
            wait_until(lambda: "Server is ready" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            process.port, process.url = port, f"nats://127.0.0.1:{port}"
            yield process
        finally:
            process.kill()


@contextmanager
def subscribed(port, login=lambda nonce: {}, tls=None):
    """A list that grows by `(subject, payload)` for everything published."""
    messages = []
    sock = socket.create_connection(("127.0.0.1", port))
    info = json.loads(sock.makefile("rb").readline()[5:])
    if tls:
        sock = tls.wrap_socket(sock, server_hostname="127.0.0.1")
    lines = sock.makefile("rb")
    hello = json.dumps({"verbose": False, **login(info.get("nonce", ""))})
    sock.sendall(f"CONNECT {hello}\r\nSUB > 1\r\nPING\r\n".encode())
    assert lines.readline() == b"PONG\r\n"

    def listen():
        with suppress(OSError, ValueError):
            while line := lines.readline():
                if line.startswith(b"MSG"):
                    words = line.split()
                    messages.append((words[1].decode(), json.loads(lines.read(int(words[-1]) + 2))))
                elif line == b"PING\r\n":
                    sock.sendall(b"PONG\r\n")

    threading.Thread(target=listen, daemon=True).start()
    try:
        yield messages
    finally:
        with suppress(OSError):
            sock.shutdown(socket.SHUT_RDWR)
        sock.close()


def _base32(raw):
    return base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).decode().rstrip("=")


def _base64(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class Nkey:
    def __init__(self, letter):
        prefix = (ord(letter) - ord("A")) << 3
        self.key = SigningKey.generate()
        self.public = _base32(bytes([prefix]) + bytes(self.key.verify_key))
        self.seed = _base32(bytes([18 << 3 | prefix >> 5, (prefix & 31) << 3]) + bytes(self.key))

    def sign(self, text):
        return _base64(self.key.sign(text.encode()).signature)

    def issue(self, subject, kind, **claims):
        head = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {"iss": self.public, "sub": subject.public, "nats": {"type": kind, "version": 2, **claims}}
        signed = ".".join(_base64(json.dumps(part).encode()) for part in (head, body))
        return f"{signed}.{self.sign(signed)}"


class Operator:
    """`config` makes a server trust it; `creds` and `login` are its one user's."""

    def __init__(self):
        operator, account, self.user = Nkey("O"), Nkey("A"), Nkey("U")
        unlimited = {"subs": -1, "data": -1, "payload": -1}
        account_jwt = operator.issue(account, "account", limits={**unlimited, "conn": -1, "wildcards": True})
        self.jwt = account.issue(self.user, "user", **unlimited)
        self.config = (
            f'operator: "{operator.issue(operator, "operator")}"\nresolver: MEMORY\n'
            f'resolver_preload: {{ {account.public}: "{account_jwt}" }}'
        )
        self.creds = (
            f"-----BEGIN NATS USER JWT-----\n{self.jwt}\n------END NATS USER JWT------\n\n"
            f"-----BEGIN USER NKEY SEED-----\n{self.user.seed}\n------END USER NKEY SEED------\n"
        )

    def login(self, nonce):
        return {"jwt": self.jwt, "sig": self.user.sign(nonce)}
