"""Reads real apps with the relay, Crawl4AI and @playwright/mcp, all on the same Chromium.

`make bench-browser` installs the peers, and runs this in a network namespace of its own. Each contender is
started afresh for each round, and the rounds alternate, so that a busy machine weighs on all alike. Figures
cover the whole tree of processes. A reading counts only if it holds the page's text.
"""

import argparse
import asyncio
import shutil
import statistics
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path

from bench import processes
from bench.peers.clients import Client, Server, over_stdio
from tests.browser.apps import SAYS, serve_apps
from tests.browser.ways_out import bring_loopback_up
from tests.support.origin import Origin
from tests.support.process import COMMAND

PAGES = ("/docsify/", "/swagger/", "/redoc/", "/react/", "/vue/")

# Crawl4AI as a library, without its server's gunicorn and Redis, behind the least of MCP.
CRAWL4AI = """
import asyncio, json, sys
from crawl4ai import AsyncWebCrawler, BrowserConfig, CacheMode, CrawlerRunConfig
from playwright.async_api import BrowserType

launch = BrowserType.launch
same = {"executable_path": sys.argv[1], "channel": None}
BrowserType.launch = lambda self, **how: launch(self, **how | same)

async def main():
    # Its default, domcontentloaded, comes before these apps have drawn anything.
    config = CrawlerRunConfig(cache_mode=CacheMode.BYPASS, verbose=False, wait_until="networkidle",
                              flatten_shadow_dom=True)
    async with AsyncWebCrawler(config=BrowserConfig(verbose=False)) as crawler:
        while line := await asyncio.to_thread(sys.stdin.readline):
            asked = json.loads(line)
            url = asked.get("params", {}).get("arguments", {}).get("url")
            text = str((await crawler.arun(url, config)).markdown) if url else ""
            print(json.dumps({"id": asked.get("id"), "result": {"content": [{"text": text}]}}), flush=True)

asyncio.run(main())
"""

Read = Callable[[Client, str, str], Awaitable[str]]
"""Takes a URL, and words that the finished page has."""


async def by_relay(client: Client, url: str, words: str) -> str:
    return await client.call("searxng_read_url", url=url, force_refresh=True)


async def by_crawl4ai(client: Client, url: str, words: str) -> str:
    return await client.call("crawl", url=url)


async def by_playwright(client: Client, url: str, words: str) -> str:
    """It has no way to tell that a page is done, so it is told what to wait for, if it must."""
    await client.call("browser_navigate", url=url)
    if words not in (text := await client.call("browser_snapshot")):
        await client.call("browser_wait_for", text=words)
        text = await client.call("browser_snapshot")
    return text


def contenders(peers: Path, chromium: str, origin: Origin) -> list[tuple[Server, Read]]:
    def server(name: str, command: list[object], **settings: str) -> Server:
        return Server(name, list(map(str, command)), settings, "", {}, "")

    playwright = ["node", peers / "node_modules/@playwright/mcp/cli.js", "--headless", "--isolated"]
    playwright += ["--no-sandbox", "--executable-path", chromium, "--output-dir", peers / "output"]
    return [
        (server("relay", [*COMMAND], FETCH_BROWSER=chromium, FETCH_ALLOWED_HOSTS=origin.address), by_relay),
        (server("Crawl4AI", [peers / "bin/python", "-c", CRAWL4AI, chromium], HOME=str(peers)), by_crawl4ai),
        (server("@playwright/mcp", playwright), by_playwright),
    ]


async def one_round(server: Server, read: Read, site: str, *, memory: bool) -> dict[str, float]:
    """Sampling memory costs the kernel time, so a round measures either that or time."""
    started, peak, done = time.monotonic(), [0], threading.Event()

    def sample(pid: int) -> None:
        while not done.wait(0.1):
            peak.append(processes.pss_bytes(pid))

    async def read_all(client: Client) -> None:
        for page in PAGES:
            words = SAYS[page][1].removeprefix("- ")
            if words not in (text := await read(client, site + page, words)):
                raise RuntimeError(f"{server.name} misread {page}: {text[:500]}")

    async with over_stdio(server) as client:
        if memory:
            threading.Thread(target=sample, args=(client.pid,), daemon=True).start()
        await read_all(client)
        cold_cpu, warmed = processes.cpu_seconds(client.pid), time.monotonic()
        await read_all(client)
        cpu, ended = processes.cpu_seconds(client.pid), time.monotonic()
        done.set()
    if memory:
        return {"Peak memory, MB": max(peak) / 1e6}
    return {
        "CPU from spawn, 10 reads, s": cpu,
        "Wall time from spawn, 10 reads, s": ended - started,
        "CPU for a warm read, s": (cpu - cold_cpu) / len(PAGES),
        "Wall time for a warm read, s": (ended - warmed) / len(PAGES),
    }


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "peers", type=Path, help="a venv with Crawl4AI, and the npm prefix of @playwright/mcp"
    )
    parser.add_argument("apps", type=Path, help="the npm prefix of the frameworks")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="a contender's name")
    options = parser.parse_args()
    chromium = shutil.which("chromium-headless-shell") or sys.exit("Install chromium-headless-shell.")
    bring_loopback_up()
    rows: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with Origin() as origin:
        serve_apps(origin, options.apps)
        for number in range(options.rounds + 1):
            for server, read in contenders(options.peers.absolute(), chromium, origin):
                if options.only in ("", server.name):
                    for row, value in (await one_round(server, read, origin.url, memory=not number)).items():
                        rows[row][server.name].append(value)
    names = list(next(iter(rows.values())))
    print("| | " + " | ".join(names) + " |\n|" + "---|" * (len(names) + 1))
    for row, values in rows.items():
        print(f"| {row} | " + " | ".join(f"{statistics.median(values[name]):.3g}" for name in names) + " |")


if __name__ == "__main__":
    asyncio.run(main())
