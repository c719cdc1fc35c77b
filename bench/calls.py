"""Wall time of every other tool and command, on small and large inputs: `python -m bench.calls`."""

import asyncio
import base64
import itertools
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from bench.peers.__main__ import relay
from bench.peers.clients import Client, over_http, over_stdio
from bench.peers.upstream import Upstream, page_path, sample_pages
from relay.evidence.fence import Signer
from relay.settings import load
from tests.support.process import COMMAND, environment

RUNS = 5
RECORDS = 10_000
_KEY = {"FENCE_SIGNING_KEY": base64.b64encode(bytes(32)).decode()}


async def _median(call: Callable[[], Awaitable[object]]) -> float:
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        await call()
        times.append((time.perf_counter() - started) * 1000)
    return statistics.median(times)


async def _tools(client: Client, upstream: Upstream) -> dict[str, float]:
    serials = itertools.count()
    page, big, book = (upstream.url + path for path in (page_path(3, 0), "/big.html", "/big.pdf"))

    def fresh() -> str:
        return upstream.url + page_path(serial := next(serials) + 300, serial)

    def read(url: str, **more: object) -> Awaitable[str]:
        return client.call("searxng_read_url", url=url, **more)

    def check(url: str, count: int) -> Awaitable[str]:
        citations = [{"url": url, "quote": f"words that the page lacks {n}"} for n in range(count)]
        return client.call("searxng_verify_citations", citations=citations)

    async def crawl(count: int) -> None:
        await client.call("clear_cache", target="all")
        await client.call("crawl_site", url=f"{upstream.url}/sitemap.xml", max_pages=count, query="price")

    await read(page)
    calls: dict[str, Callable[[], Awaitable[object]]] = {
        "Metadata of a page": lambda: client.call("searxng_url_metadata", url=fresh()),
        "Read a cached page": lambda: read(page),
        "Read a 5 MB page": lambda: read(big, force_refresh=True),
        "Read a 500-page PDF": lambda: read(book, force_refresh=True),
        "`query` on a page": lambda: read(page, query="how much does it cost", max_chars=1000),
        "`query` on that PDF": lambda: read(book, query="how much does it cost"),
        "`outline` of that PDF": lambda: read(book, outline=True),
        "`pages` of that PDF": lambda: read(book, pages="100-102"),
        "Verify a quote in a page": lambda: check(page, 1),
        "Verify a quote in that PDF": lambda: check(book, 1),
        "Verify 100 quotes in that PDF": lambda: check(book, 100),
        "`search_and_fetch`, 1 page": lambda: client.call("search_and_fetch", query=f"cost {next(serials)}"),
        "`search_and_fetch`, 5 pages": lambda: client.call(
            "search_and_fetch", query=f"cost {next(serials)}", fetch_count=5
        ),
        "List the sources": lambda: client.call("searxng_session_sources"),
        "Crawl 20 pages": lambda: crawl(20),
        "Crawl 100 pages": lambda: crawl(100),
        "`domain_stats`": lambda: client.call("domain_stats"),
    }
    return {name: await _median(call) for name, call in calls.items()}


async def _commands(upstream: Upstream, folder: Path) -> dict[str, float]:
    log = folder / "audit.log"
    async with over_stdio(relay(upstream, AUDIT_LOG_FILE=str(log), **_KEY)) as client:
        (folder / "reply").write_text(await client.read(f"{upstream.url}/big.pdf"))
        figures = {
            "A cached search with the audit log on, over stdio": await _median(lambda: client.search("q"))
        }
        for _ in range(RECORDS // 100):
            await asyncio.gather(*(client.search("q") for _ in range(100)))
    key = ("--public-key", Signer(load(_KEY).fence).describe()["publicKey"])
    commands = {
        "`relay search`": ("search", "tides"),
        "`relay read`, a page": ("read", upstream.url + page_path(3, 0)),
        "`relay read`, the PDF": ("read", f"{upstream.url}/big.pdf"),
        "`relay crawl`, 20 pages": ("crawl", f"{upstream.url}/sitemap.xml"),
        "`relay doctor`": ("doctor",),
        "`relay verify`": ("verify", folder / "reply", *key),
        f"`relay audit verify`, {RECORDS:,} records": ("audit", "verify", log, *key),
        "`relay audit report --html`, the same": ("audit", "report", log, "--html"),
    }
    quiet = {"env": environment(**relay(upstream).settings), "capture_output": True, "check": True}
    for name, words in commands.items():
        figures[name] = await _median(
            lambda words=words: asyncio.to_thread(subprocess.run, [*COMMAND, *words], **quiet)
        )
    return figures


async def main(upstream: Upstream) -> None:
    server = relay(upstream, MCP_TOOLS="all")
    async with over_stdio(server) as client:
        stdio = await _tools(client, upstream)
    async with over_http(server, 1) as (client,):
        http = await _tools(client, upstream)
    print("| Call | stdio, ms | HTTP, ms |\n|---|---|---|")
    for name in stdio:
        print(f"| {name} | {stdio[name]:,.1f} | {http[name]:,.1f} |")
    print("\n| Command | ms |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, value in (await _commands(upstream, Path(folder))).items():
            print(f"| {name} | {value:,.1f} |")


if __name__ == "__main__":
    served = Upstream(sample_pages(2))
    served.start()
    asyncio.run(main(served))
