"""A SearXNG stand-in and a site of real pages, cheap enough to leave the cores to the servers under test."""

import asyncio
import json
import multiprocessing
import random
import socket
import zlib
from urllib.parse import parse_qs, urlsplit

from bench import corpus
from bench.corpus import Sample
from tests.extract.support import pdf

PAGES = 40
RESULTS = 20
_HTML = b"text/html; charset=utf-8"


def sample_pages(seed: int) -> list[Sample]:
    return random.Random(seed).sample(corpus.wcxb(), PAGES)


def sample_articles(seed: int) -> list[Sample]:
    return random.Random(seed).sample(corpus.pages("news"), PAGES)


def page_path(page: int, serial: int) -> str:
    """A new URL for each serial, so that no cache can answer."""
    return f"/page/{page % PAGES}/{serial // 10_000}/{serial % 10_000}"


class Upstream:
    def __init__(self, pages: list[Sample]) -> None:
        self.socket = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.address = f"127.0.0.1:{self.socket.getsockname()[1]}"
        self.url = f"http://{self.address}"
        self.titles = [page.title or "" for page in pages]
        self._pages = [_reply(page.body, _HTML) for page in pages]
        self._results = [
            {
                "url": f"{self.url}/page/{number}/SERIAL",
                "title": page.title,
                "content": " ".join(page.text.split())[:250],
                "engine": "alpha",
                "engines": ["alpha", "beta"],
                "positions": [number + 1],
                "score": 1 / (number + 1),
                "category": "general",
                "template": "default.html",
                "publishedDate": None,
            }
            for number, page in enumerate(pages)
        ]
        self._searches = [self._search(first) for first in range(PAGES)]
        lines = [line for page in pages for line in page.text.splitlines() if line.isascii() and line]
        plain = [" ".join(filter(str.isalnum, line.split()))[:90] for line in lines]
        article = "".join(
            f"<div><p><a href='/x'>{line[:20]}</a> <b>{line}</b> {line}</p></div>" for line in plain
        )
        big = f"<html><title>Big</title><body><main>{(article * (5_000_000 // len(article) + 1))[:5_000_000]}"
        sheets = [") Tj 0 -14 Td (".join(random.Random(n).choices(plain, k=45)) for n in range(500)]
        engines = [{"name": name, "categories": ["general"], "enabled": True} for name in ("alpha", "beta")]
        listed = "".join(f"<url><loc>{self.url}{page_path(n, n)}</loc></url>" for n in range(200))
        self._fixed = {
            "big.html": _reply(big.encode(), _HTML),
            "big.pdf": _reply(pdf(*sheets), b"application/pdf"),
            "small": _reply(b"<html><title>Small</title><body><p>High water is at noon.</p>", _HTML),
            "sitemap.xml": _reply(f"<urlset>{listed}</urlset>".encode(), b"application/xml"),
            "healthz": _reply(b"OK", b"text/plain"),
            "config": _reply(json.dumps({"engines": engines, "categories": ["general"]}).encode()),
        }

    def _search(self, first: int) -> bytes:
        results = [self._results[(first + rank) % PAGES] for rank in range(RESULTS)]
        empty = {name: [] for name in ("answers", "infoboxes", "suggestions", "corrections")}
        return json.dumps({"query": "", "results": results, "unresponsive_engines": [], **empty}).encode()

    def answer(self, target: str, body: bytes) -> bytes:
        parts = urlsplit(target)
        match parts.path.split("/")[1:]:
            case ["search"]:
                number = zlib.crc32(parse_qs(body.decode() or parts.query).get("q", [""])[0].encode())
                serial = b"%d/%d" % (number >> 8 & 8191, number >> 21)
                return _reply(self._searches[number % PAGES].replace(b"SERIAL", serial))
            case ["page", page, *_]:
                return self._pages[int(page)]
            case [name, *_] if name in self._fixed:
                return self._fixed[name]
        return _reply(b"Not found", b"text/plain", b"404 Not Found")

    def start(self) -> None:
        """Serve from a process that ends with this one."""
        multiprocessing.get_context("fork").Process(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        async def connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            try:
                while head := (await reader.readuntil(b"\r\n\r\n")).decode():
                    method, target, _ = head.split(" ", 2)
                    length = head.lower().partition("content-length:")[2].partition("\r")[0]
                    reply = self.answer(target, await reader.readexactly(int(length or 0)))
                    writer.write(reply[: reply.index(b"\r\n\r\n") + 4] if method == "HEAD" else reply)
                    await writer.drain()
            except (OSError, asyncio.IncompleteReadError):
                writer.close()

        async def main() -> None:
            await (await asyncio.start_server(connection, sock=self.socket)).serve_forever()

        asyncio.run(main())


def _reply(body: bytes, kind: bytes = b"application/json", status: bytes = b"200 OK") -> bytes:
    return b"HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s" % (
        status,
        kind,
        len(body),
        body,
    )
