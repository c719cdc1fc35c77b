"""What is measured of one server. CPU and memory are those of its whole process tree."""

import asyncio
import itertools
import re
import statistics
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from bench.peers.clients import Client, Server, over_http, over_stdio
from bench.peers.upstream import PAGES, Upstream, page_path
from bench.processes import cpu_seconds, pss_bytes

CLIENTS = 32
STALL_LIMIT_SECONDS = 40
READ_ROUNDS = 5
READS_IN_A_TURN = 10

Figures = dict[str, float]


async def cpu_ms(client: Client, call: Callable[[int], Awaitable[object]], warm: int, count: int) -> float:
    """For each of `count` calls, after `warm` that let a JIT settle."""
    for number in range(warm):
        await call(number)
    before = cpu_seconds(client.pid)
    for number in range(warm, warm + count):
        await call(number)
    return (cpu_seconds(client.pid) - before) * 1000 / count


async def _searches(client: Client, upstream: Upstream, transport: str) -> Figures:
    def fresh(number: int) -> Awaitable[str]:
        return client.search(f"{upstream.titles[number % PAGES][:40]} {number}")

    return {
        f"search, {transport}": await cpu_ms(client, fresh, 1000, 2000),
        f"cached search, {transport}": await cpu_ms(client, lambda _: fresh(0), 1000, 4000),
    }


async def reads(servers: list[Server], upstream: Upstream) -> list[float]:
    """Each server's CPU for an uncached read, in ms. They take turns, so a busy spell slows them alike."""
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(over_stdio(server)) for server in servers]

        async def in_turns(numbers: range) -> None:
            for first in range(0, len(numbers), READS_IN_A_TURN):
                for client in clients:
                    for number in numbers[first : first + READS_IN_A_TURN]:
                        await client.read(upstream.url + page_path(number, number))

        await in_turns(range(PAGES))
        before = [cpu_seconds(client.pid) for client in clients]
        await in_turns(timed := range(PAGES, (1 + READ_ROUNDS) * PAGES))
        return [
            (cpu_seconds(client.pid) - start) * 1000 / len(timed)
            for client, start in zip(clients, before, strict=True)
        ]


async def on_stdio(server: Server, upstream: Upstream) -> Figures:
    async with over_stdio(server) as client:
        await asyncio.sleep(2)
        figures = {"idle memory": pss_bytes(client.pid) / 1e6}
        figures |= await _searches(client, upstream, "stdio")
        for number in range(6 * PAGES):
            await client.read(upstream.url + page_path(number, number))
        return figures | {"memory, stdio": pss_bytes(client.pid) / 1e6}


async def on_http(server: Server, upstream: Upstream, tasks: int = 160) -> Figures:
    numbers = itertools.count()

    async def research(client: Client, until: int) -> None:
        while (number := next(numbers)) < until:
            found = await client.search(f"question {number}")
            for url in re.findall(r"^URL: (\S+)", found, re.MULTILINE)[:3] or [""]:
                await client.read(url)

    async with over_http(server, CLIENTS) as clients:
        figures = await _searches(clients[0], upstream, "HTTP")
        await asyncio.gather(*(research(client, CLIENTS) for client in clients))
        numbers = itertools.count(1000)
        started = time.perf_counter()
        await asyncio.gather(*(research(client, 1000 + tasks) for client in clients))
        figures["tasks"] = tasks / (time.perf_counter() - started)
        return figures | {"memory, HTTP": pss_bytes(clients[0].pid) / 1e6}


async def stall(server: Server, upstream: Upstream) -> Figures:
    """The slowest of a stream of uncached searches and small reads, up to STALL_LIMIT_SECONDS."""
    async with over_stdio(server) as client:
        calls = itertools.cycle(
            [lambda n: client.search(f"tides {n}"), lambda n: client.read(f"{upstream.url}/small/{n}")]
        )
        for number in range(20):
            await next(calls)(number)
        large = [asyncio.create_task(client.read(f"{upstream.url}/big.{kind}")) for kind in ("html", "pdf")]
        slowest = 0.0
        for number in itertools.count(20):
            started = time.perf_counter()
            done, _ = await asyncio.wait(
                [asyncio.ensure_future(next(calls)(number))], timeout=STALL_LIMIT_SECONDS
            )
            slowest = max(slowest, time.perf_counter() - started)
            if not done:
                break
            done.pop().result()
            if all(task.done() for task in large):
                # A quick refusal of the large ones would prove nothing.
                await asyncio.gather(*large)
                break
            await asyncio.sleep(0.005)
        return {"stall": slowest * 1000}


async def spawn(server: Server) -> float:
    started = time.perf_counter()
    async with over_stdio(server) as client:
        await client.request("tools/list", {})
        return time.perf_counter() - started


async def spawns(servers: list[Server], python: str, runs: int = 9) -> list[float]:
    """Median seconds to `tools/list` for each server, then for a bare import of the SDK's server."""

    async def bare() -> float:
        started = time.perf_counter()
        # Without the interpreter's shutdown, which the servers are not charged for either.
        code = "import mcp.server.lowlevel, os; os._exit(0)"
        await (await asyncio.create_subprocess_exec(python, "-c", code)).wait()
        return time.perf_counter() - started

    rounds = [[*[await spawn(server) for server in servers], await bare()] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]
