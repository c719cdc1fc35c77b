"""Run inside new network and mount namespaces: reads an HTTPS page by a name that only our DNS knows."""

import fcntl
import socket
import ssl
import struct
import subprocess
import sys
import threading
from pathlib import Path

from tests.support.origin import Origin
from tests.support.process import run

NAME = "wiki.example.test"
_SET_FLAGS, _UP = 0x8914, 1


def answer_with_loopback(server):
    while True:
        query, client = server.recvfrom(512)
        question = query[12 : query.index(0, 12) + 5]
        wants_ipv4 = question.endswith(b"\0\1\0\1")
        record = b"\xc0\x0c" + struct.pack("!HHIH4B", 1, 1, 60, 4, 127, 0, 0, 1)
        header = query[:2] + struct.pack("!5H", 0x8180, 1, wants_ipv4, 0, 0)
        server.sendto(header + question + record * wants_ipv4, client)


def certify(folder):
    """As an operator would, so the CA has no key usage."""
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for options in (
        "-subj /CN=CA -keyout ca.key -out ca.pem",
        f"-subj /CN={NAME} -addext subjectAltName=DNS:{NAME} -CA ca.pem -CAkey ca.key -keyout key -out cert",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert", folder / "key")
    return context


def main(folder):
    for name, text in {
        "resolv.conf": "nameserver 127.0.0.1\n",
        "nsswitch.conf": "hosts: hostonly [UNAVAIL=return] files dns\n",
    }.items():
        (folder / name).write_text(text)
        subprocess.run(["mount", "--bind", folder / name, f"/etc/{name}"], check=True)
    server = socket.socket(type=socket.SOCK_DGRAM)
    fcntl.ioctl(server, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    server.bind(("127.0.0.1", 53))
    threading.Thread(target=answer_with_loopback, args=(server,), daemon=True).start()
    with Origin(tls=certify(folder)) as origin:
        origin.page("/", "<p>High water at noon.</p>")
        address = f"{NAME}:{origin.port}"
        unknown = run("read", f"https://{address}/", FETCH_ALLOWED_HOSTS=address)
        assert "untrusted certificate" in unknown.stderr, unknown
        known = run(
            "read", f"https://{address}/", FETCH_ALLOWED_HOSTS=address, SSL_CERT_FILE=folder / "ca.pem"
        )
        assert "High water at noon." in known.stdout, known


if __name__ == "__main__":
    main(Path(sys.argv[1]))
