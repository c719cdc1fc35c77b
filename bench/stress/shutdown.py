"""Every way of stopping the relay while it is at work."""

import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count

import trio

from bench.processes import alive, tree
from bench.stress.client import Agent, Dropped, Pipes, Response
from bench.stress.rig import IDENTITIES, WAIT_SECONDS, Relay, Report, relay, sha256, until
from bench.stress.sites import Site, mark, sentence

READ = "searxng_read_url"
HELD = 5
"""Calls that are sure to be in flight when the relay is told to stop."""


class _Load:
    """Reads pages until the relay has gone, and keeps every reply."""

    def __init__(self, target: Relay, site: Site, clients: int) -> None:
        self.replies: list[Response] = []
        self._target, self._site, self._clients = target, site, clients
        self._held = [f"{site.url}/held/{mark('alice', 0, page)}" for page in range(HELD)]
        self._urls = (f"{site.url}/{mark('alice', 1 + n // 1000, n % 1000)}" for n in count())
        self.sending = trio.CancelScope()
        """Cancelling this closes a stdio relay's input."""

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            if self._target.served.port:
                for number in range(HELD + self._clients):
                    nursery.start_soon(self._over_http, number)
            else:
                await self._over_stdio(nursery)

    async def _over_http(self, number: int) -> None:
        with (
            Agent(self._target.served.port, IDENTITIES[number % len(IDENTITIES)]) as agent,
            suppress(Dropped),
        ):
            if number % 2:
                await agent.open_session()
            for url in self._held[number : number + 1] or self._urls:
                self.replies.append(response := await agent.call(READ, url=url))
                if response.turned_away:
                    await trio.sleep(0.2)

    async def _over_stdio(self, nursery: trio.Nursery) -> None:
        pipes, room = Pipes(self._target), trio.Semaphore(self._clients)

        async def send() -> None:
            async with pipes.input:
                with self.sending, suppress(trio.BrokenResourceError):
                    for url in self._held:
                        await pipes.send(READ, url=url)
                    for url in self._urls:
                        await room.acquire()
                        await pipes.send(READ, url=url)

        nursery.start_soon(send)
        async with pipes.output:
            async for response in pipes.replies():
                self.replies.append(response)
                room.release()
        self.sending.cancel()


Stop = Callable[[Relay, Site, _Load], Awaitable[None]]


async def _under_load(
    stop: Stop, http: bool, clients: int, warm_up: int
) -> tuple[Report, int | None, list[Response], set[str]]:
    """Also gives the exit status, the replies, and the hashes of recorded replies that no client got."""
    report = Report()
    with (
        Site() as site,
        relay(
            http=http,
            FETCH_ALLOWED_HOSTS=site.address,
            MCP_RATE_LIMIT_RPS=0,
            TOOL_TIMEOUT_SECONDS=2 * WAIT_SECONDS,
        ) as target,
    ):
        load = _Load(target, site, clients)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(load.run)
            busy = await until(lambda: len(site.held) == HELD and len(load.replies) >= warm_up)
            family, started = tree(target.pid), trio.current_time()
            report.expect(busy and len(family) > 2, "the relay never got to work")
            await stop(target, site, load)
            status = await target.exit_status()
            seconds = trio.current_time() - started
            nursery.cancel_scope.relative_deadline = WAIT_SECONDS
        report.expect(await until(lambda: not any(map(alive, family)), 30), "a worker was left behind")
        accepted = (record for record in target.review(report) if record.outcome not in ("refused", "note"))
        recorded = {record.reply_sha256 for record in accepted}
    received = {sha256(response.text) for response in load.replies if response.text}
    report.expect(received <= recorded, "an answered call is not in the audit log")
    report.figures = {
        "answered": len(received),
        "turned away": sum(response.turned_away for response in load.replies),
        "exit status": status,
        "seconds to exit": round(seconds, 1),
    }
    return report, status, load.replies, recorded - received


async def _draining(target: Relay) -> None:
    target.served.process.terminate()
    await until(lambda: '"draining"' in target.served.log)


async def graceful(
    *, http: bool, close_input: bool = False, clients: int = 200, warm_up: int = 600
) -> Report:
    """By SIGTERM, or by closing standard input. Every accepted call must run its course."""

    async def stop(target: Relay, site: Site, load: _Load) -> None:
        if close_input:
            load.sending.cancel()
        else:
            await _draining(target)
        site.release.set()

    report, status, replies, lost = await _under_load(stop, http, clients, warm_up)
    texts = "".join(response.text or "" for response in replies)
    report.expect(status == 0, f"the relay exited with {status}")
    report.expect(not lost, "an accepted call's reply never arrived")
    report.expect(all(each.succeeded or each.turned_away for each in replies), "an accepted call failed")
    report.expect(all(sentence(mark("alice", 0, n)) in texts for n in range(HELD)), "a slow call was lost")
    return report


async def killed(*, http: bool, clients: int = 200, warm_up: int = 600) -> Report:
    """The workers are frozen first, so that none can leave by noticing that its socket has closed."""

    async def stop(target: Relay, site: Site, load: _Load) -> None:
        for worker in tree(target.pid)[2:]:
            target.signal_descendant(worker, signal.SIGSTOP)
        target.served.process.kill()

    return (await _under_load(stop, http, clients, warm_up))[0]


async def expired(*, http: bool, clients: int = 20, warm_up: int = 60) -> Report:
    """Some calls outlast the drain's 30 seconds. They must be told so, and the exit must be a failure."""
    report, status, replies, lost = await _under_load(
        lambda target, *_: _draining(target), http, clients, warm_up
    )
    report.expect(status == 1, f"the relay exited with {status}")
    report.expect(not lost, "an accepted call's reply never arrived")
    failed = [each.text for each in replies if each.text and not each.succeeded]
    report.expect(
        len(failed) == HELD and all("shutting down" in text for text in failed), f"said: {failed[:1]}"
    )
    return report
