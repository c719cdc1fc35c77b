"""A web server on loopback whose routes a test sets."""

import contextlib
import select
import socket
import sys
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import ClassVar
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))


class Exchange(BaseHTTPRequestHandler):
    """What a route is given: `seen` is the request, `send` answers it, `wfile` takes raw bytes."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def send(self, body=b"", content_type="text/html; charset=utf-8", status=200, headers=None):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {
            "Content-Type": content_type,
            "Content-Length": len(body),
            **(headers or {}),
        }.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def hang(self):
        """Answer nothing until the client leaves."""
        self.close_connection = True
        self.server.hung.append(self.connection)
        with contextlib.suppress(OSError):
            self.connection.recv(1)

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.seen = Request(self.command, self.path, self.headers, body)
        self.server.requests.append(self.seen)
        route = self.server.routes.get(self.seen.path, self.server.fallback)
        route(self)

    do_POST = do_HEAD = do_DELETE = do_GET

    def log_message(self, format, *args):
        pass


def _is_silent(connection):
    """Asks the socket, since its thread may be slow to notice that the client has left."""
    poll = select.poll()
    with contextlib.suppress(ValueError):
        poll.register(connection, select.POLLIN)
        return not poll.poll(0) and connection.fileno() >= 0
    return False


class Origin(ThreadingHTTPServer):
    request_queue_size = 512
    serving: ClassVar[set] = set()

    def __init__(self, tls=None, host="127.0.0.1"):
        super().__init__((host, 0), Exchange)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.port = self.server_address[1]
        self.address = f"{host}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        self.routes = {}
        self.fallback = lambda exchange: exchange.send("Not found", status=404)
        self.requests = []
        self.connections = set()
        self.hung = []

    @property
    def hanging(self):
        """Connections in `Exchange.hang` whose client still waits."""
        return [connection for connection in self.hung if _is_silent(connection)]

    def page(self, path, *args, **kwargs):
        """Serve a fixed reply, given as to `Exchange.send`, and return its URL."""
        return self.route(path, lambda exchange: exchange.send(*args, **kwargs))

    def route(self, path, answer):
        self.routes[path] = answer
        return self.url + path

    def hits(self, path):
        return sum(request.path == path for request in self.requests)

    def process_request_thread(self, request, client_address):
        self.connections.add(request)
        try:
            super().process_request_thread(request, client_address)
        finally:
            self.connections.discard(request)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        self.serving.add(self)
        return self

    def __exit__(self, *error):
        self.serving.discard(self)
        self.shutdown()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()
