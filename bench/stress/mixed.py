"""Many clients call every default tool, while everything that the relay depends on fails at random."""

import json
import random
import signal
import statistics
from collections import Counter
from dataclasses import dataclass, field

import trio

from bench.processes import cpu_seconds, descriptors, pss_bytes, tree
from bench.stress.client import CANCELLED, Agent, Dropped, Response
from bench.stress.rig import IDENTITIES, MB, WAIT_SECONDS, Relay, Report, relay, sha256, until
from bench.stress.sites import COPY, MARK, Site, mark, sentence
from relay.evidence.verify import BadFence, verify
from tests.support.valkey import Valkey, valkey_server

TOOLS = {
    "searxng_web_search": 30,
    "searxng_read_url": 37,
    "searxng_url_metadata": 10,
    "searxng_session_sources": 10,
    "searxng_verify_citations": 7,
    "search_and_fetch": 4,
    "crawl_site": 2,
}
CANCELLED_SHARE = 0.1
FAILING_SHARE = 0.04
CALLS_TO_FILL = 80_000
"""In a shorter run the stores are still filling in its second half, so memory is not judged."""

_SPARE_DESCRIPTORS = 120
"""Kept-alive connections to the sites and to Valkey, and idle workers."""


@dataclass
class _Run:
    relay: Relay
    origin: Site
    calls: int
    report: Report = field(default_factory=Report)
    sent: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    succeeded: Counter[str] = field(default_factory=Counter)
    answered: set[tuple[str, str, str, str]] = field(default_factory=set)
    copies: dict[str, str] = field(default_factory=dict)
    mishaps: Counter[str] = field(default_factory=Counter)
    samples: list[tuple[int, int, int]] = field(default_factory=list)

    async def client(self, number: int, ends: float) -> None:
        chance = random.Random(number)
        with Agent(self.relay.served.port, IDENTITIES[number % len(IDENTITIES)]) as agent:
            page = 0
            while self.sent < self.calls and trio.current_time() < ends:
                self.sent += 1
                # One call in four returns to the last page, and so to the cache and the ledger.
                page += chance.random() < 0.75
                label = mark(agent.identity, number, page)
                try:
                    with trio.fail_after(WAIT_SECONDS):
                        if number % 2 and (not agent.session or chance.random() < 0.04):
                            await agent.open_session()
                        await self._call(agent, label, chance)
                except (Dropped, trio.TooSlowError) as error:
                    self.report.expect(False, f"no answer: {error!r}")

    async def _call(self, agent: Agent, label: str, chance: random.Random) -> None:
        [tool] = chance.choices(list(TOOLS), list(TOOLS.values()))
        arguments = self._arguments(tool, label, chance)
        cancelling, response = chance.random() < CANCELLED_SHARE, None

        async def cancel() -> None:
            await trio.sleep(10 ** chance.uniform(-3, 0))
            if agent.session:
                await agent.cancel()
            else:
                nursery.cancel_scope.cancel()

        try:
            async with trio.open_nursery() as nursery:
                if cancelling:
                    nursery.start_soon(cancel)
                response = await agent.call(tool, **arguments)
        except* Dropped as errors:
            raise errors.exceptions[0] from None
        if response is None or (cancelling and response.json.get("error", {}).get("code") == CANCELLED):
            self.outcomes["cancelled"] += 1
        elif response.turned_away:
            self.outcomes[str(response.status)] += 1
        elif response.text is None or response.json["id"] != agent.last_id:
            self.report.expect(False, f"not this call's answer: {response.status} {response.json}")
        else:
            self._judge(response, agent, tool, label)

    def _arguments(self, tool: str, label: str, chance: random.Random) -> dict[str, object]:
        url = f"{self.origin.url}/{label}"
        match tool:
            case "searxng_web_search" | "search_and_fetch":
                return {"query": label}
            case "searxng_read_url":
                common = {"url": f"{self.origin.url}/common/{chance.randrange(20)}"}
                return chance.choice(
                    [{"url": url}] * 5
                    + [common, common | {"force_refresh": True}, {"url": f"{url}/letter.docx"}]
                    + [{"url": url, "query": "belongs nobody", "max_chars": 1000}]
                )
            case "searxng_url_metadata":
                return {"url": url}
            case "searxng_verify_citations":
                return {"citations": [{"url": url, "quote": sentence(label)}]}
            case "crawl_site":
                return {"url": url, "max_pages": 3}
        return {}

    def _judge(self, response: Response, agent: Agent, tool: str, label: str) -> None:
        expect = self.report.expect
        try:
            content = verify(response.text, [self.relay.public_key])[-1].content
        except BadFence as error:
            expect(False, f"{tool}: {error}")
            return
        # These two errors stand in for a reply that was withheld, so no record has their hash.
        if not response.succeeded and content.startswith(("The caller left", "The audit log cannot be")):
            self.outcomes["withheld"] += 1
            return
        self.answered.add((sha256(response.text), agent.identity, agent.session, tool))
        self.outcomes["answered" if response.succeeded else "failed cleanly"] += 1
        self.succeeded[tool] += response.succeeded
        marks = {found[0] for found in MARK.finditer(content)}
        # A ledger belongs to a session or, without one, to an identity. Other replies hold one page's mark.
        if tool in ("searxng_session_sources", "searxng_verify_citations"):
            own = label.rsplit("/", 1 if agent.session else 2)[0] + "/"
            expect(all(each.startswith(own) for each in marks), f"{tool} showed another caller's ledger")
        else:
            expect(marks <= {label}, f"{tool} showed another call's page")
            expect(marks or COPY.search(content) or not response.succeeded, f"{tool} gave nothing: {content}")
        for copy in COPY.findall(content):
            expect(
                self.copies.setdefault(copy, agent.identity) == agent.identity, "two identities shared a copy"
            )
        if tool == "searxng_verify_citations" and response.succeeded:
            [citation] = json.loads(content)["citations"]
            self.succeeded["a verified quote"] += citation["status"] == "verified"

    async def sabotage(self, valkey: Valkey, pause: float) -> None:
        """Each round does every kind of harm once, in a new order."""
        chance = random.Random(0)
        ways = ["worker killed"] * 4 + ["parent killed", "Valkey killed", "Valkey frozen", "Valkey emptied"]
        while True:
            for way in chance.sample(ways, len(ways)):
                await trio.sleep(chance.uniform(0, 2 * pause))
                self.mishaps[way] += 1
                if way == "Valkey emptied":
                    await trio.to_thread.run_sync(valkey.send, "FLUSHALL")
                elif way == "Valkey killed":
                    valkey.kill()
                    await trio.sleep(chance.uniform(0, 2 * pause))
                    await trio.to_thread.run_sync(valkey.start)
                elif way == "Valkey frozen":
                    valkey.process.send_signal(signal.SIGSTOP)
                    await trio.sleep(chance.uniform(0, 2 * pause))
                    valkey.process.send_signal(signal.SIGCONT)
                elif victims := tree(self.relay.pid)[
                    slice(1, 2) if way == "parent killed" else slice(2, None)
                ]:
                    self.relay.signal_descendant(chance.choice(victims), signal.SIGKILL)

    async def watch(self) -> None:
        while True:
            self.samples.append((self.sent, pss_bytes(self.relay.pid), descriptors(self.relay.pid)))
            await trio.sleep(1)

    def by_tenth(self, column: int) -> list[float]:
        tenths: dict[int, list[int]] = {}
        for sample in self.samples:
            tenths.setdefault(min(9, 10 * sample[0] // self.sent), []).append(sample[column])
        return [statistics.median(values) for values in tenths.values()]


async def run(calls: int = 100_000, clients: int = 200, seconds: float = 3600, pause: float = 3) -> Report:
    """`pause` is the mean time between two mishaps, and sets the length of outages and stalls."""
    with (
        Site(FAILING_SHARE, 5 * pause, seed=1) as origin,
        Site(FAILING_SHARE, 5 * pause, seed=2) as searxng,
        valkey_server() as valkey,
        relay(
            SEARXNG_URL=searxng.url,
            FETCH_ALLOWED_HOSTS=f"{origin.address},{searxng.address}",
            CACHE_URL=valkey.url,
            MCP_RATE_LIMIT_RPS=1000,
        ) as target,
    ):
        state, started, at_start = _Run(target, origin, calls), trio.current_time(), descriptors(target.pid)
        async with trio.open_nursery() as background:
            background.start_soon(state.sabotage, valkey, pause)
            background.start_soon(state.watch)
            async with trio.open_nursery() as nursery:
                for number in range(clients):
                    nursery.start_soon(state.client, number, started + seconds)
            background.cancel_scope.cancel()
        report, elapsed = state.report, trio.current_time() - started
        await until(lambda: descriptors(target.pid) <= at_start + _SPARE_DESCRIPTORS)
        at_rest, cpu = descriptors(target.pid), cpu_seconds(target.pid)
        target.served.process.terminate()
        status = await target.exit_status()
        records = target.review(report)

    recorded = {(each.reply_sha256, each.identity, each.session, each.tool) for each in records}
    codes = Counter(each.code for each in records if each.code)
    memory, handles = state.by_tenth(1), state.by_tenth(2)
    report.expect(state.sent == calls, f"only {state.sent} calls were made in the time allowed")
    report.expect(state.answered <= recorded, "an answered call is not in the audit log under its caller")
    report.expect("internal" not in codes, "the relay itself failed")
    report.expect(status == 0, f"the relay exited with {status}")
    report.expect(at_rest <= at_start + _SPARE_DESCRIPTORS, f"{at_rest} descriptors stay open")
    for tool in TOOLS:
        report.expect(state.succeeded[tool], f"{tool} never succeeded")
    if state.sent >= CALLS_TO_FILL:
        for name, series in (("memory", memory), ("descriptors", handles)):
            report.expect(max(series[-2:]) <= 1.05 * max(series[5:8]), f"{name} grew to the end")
    report.figures = {
        "calls": state.sent,
        "seconds": round(elapsed),
        "CPU ms a call": round(1000 * cpu / state.sent, 1),
        "outcomes": dict(state.outcomes),
        "successes": dict(state.succeeded),
        "failures by code": dict(codes.most_common()),
        "audit records": len(records),
        "mishaps": dict(state.mishaps)
        | {"origin": origin.failures.total(), "SearXNG": searxng.failures.total()},
        "PSS in MB, by tenth of the run": [round(value / MB) for value in memory],
        "descriptors, by tenth of the run": [round(value) for value in handles],
        "descriptors before and after": [at_start, at_rest],
    }
    return report
