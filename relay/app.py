"""Builds the relay from its settings, owns the root nursery, and drains."""

import gc
import math
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import trio

from relay.caller import Caller
from relay.errors import Unavailable
from relay.events import Emit, Event
from relay.events.calls import DrainExpired, Draining, SettingWarning
from relay.evidence.fence import Signer
from relay.evidence.ledger import Ledger
from relay.net.guarded import GuardedClient
from relay.net.services import ServiceClient
from relay.policy.domains import Domains
from relay.read.cascade import Cascade
from relay.read.excerpts import Excerpter
from relay.read.fast import fast_paths
from relay.read.gate import Gate
from relay.read.parser import Parser
from relay.read.reader import Reader
from relay.read.robots import RobotsFiles
from relay.read.source import FastPath
from relay.read.tiers import Tiers
from relay.research.answering import Answerer
from relay.research.crawler import Crawler
from relay.research.manifest import Manifests
from relay.research.summary import Summariser
from relay.sandbox import lockdown
from relay.sandbox.pool import Pool
from relay.search.llm import Llm
from relay.search.reranker import Reranker
from relay.search.searcher import Searcher
from relay.search.searxng import Searxng
from relay.server.backend import Backend
from relay.settings import Settings
from relay.settings.general import tool_names
from relay.store.cache import Cache
from relay.store.flights import Flights
from relay.store.stores import Stores, open_stores
from relay.telemetry.exporters import Exporter, exporters
from relay.tools.admin import clear_cache, domain_stats
from relay.tools.crawl import crawl_site
from relay.tools.read import fetch_url, read_url, url_metadata
from relay.tools.research import search_and_fetch, search_and_summarize
from relay.tools.search import search, web_search
from relay.tools.sources import session_sources
from relay.tools.toolbox import Toolbox

DRAIN_SECONDS = 30
_FLUSH_SHARE = 0.05
"""The end of a drain is kept for writing the last replies."""

_HEALTH_SECONDS = 10
_PROBE_SECONDS = 3


@dataclass
class App:
    settings: Settings
    emit: Emit
    signer: Signer
    pool: Pool
    parser: Parser
    reader: Reader
    fast_paths: list[FastPath]
    tiers: Tiers
    crawler: Crawler
    searxng: Searxng | None
    reranker: Reranker | None
    llm: Llm | None
    ledger: Ledger
    toolbox: Toolbox
    stores: Stores
    flights: Flights
    exporters: list[Exporter]
    _health: dict[str, str] = field(default_factory=dict)
    _health_expires: float = -math.inf

    async def health(self) -> dict[str, str]:
        """Remembered for a while, so that a busy prober does not load the services."""
        if trio.current_time() >= self._health_expires:
            await self.flights.join("health", self._probe)
        return self._health | {"cache": self.stores.health()}

    async def _probe(self) -> None:
        searxng = "unreachable" if self.searxng else "not_configured"
        with trio.move_on_after(_PROBE_SECONDS):
            if self.searxng and await self.searxng.reachable():
                searxng = "reachable"
        self._health = {"searxng": searxng}
        self._health_expires = trio.current_time() + _HEALTH_SECONDS


@asynccontextmanager
async def build(settings: Settings, sinks: Sequence[Emit]) -> AsyncIterator[App]:
    def emit(event: Event, caller: Caller | None) -> None:
        for sink in sinks:
            sink(event, caller)

    exporting = exporters(settings.telemetry, emit)
    sinks = [*sinks, *exporting]
    pool = Pool(settings.extract, emit)
    async with (
        GuardedClient(settings, emit) as guarded,
        ServiceClient(settings.fetch.user_agent) as services,
        open_stores(settings, emit) as stores,
        trio.open_nursery() as root,
    ):
        sinks = [*sinks, stores.domains]
        await root.start(pool.serve, name="sandbox")
        for exporter in exporting:
            root.start_soon(exporter.serve, name=exporter.name)
        flights = Flights(root)
        cache = Cache(settings, stores.cache, flights, emit)
        ledger = Ledger(stores.books, stores.texts, stores.seen, settings.calls.history_entries, emit)
        domains = Domains(settings.ranking, emit)
        signer = Signer(settings.fence)
        parser = Parser(settings, pool, emit)
        gate = Gate(settings, guarded, domains, RobotsFiles(settings, guarded, pool, cache, emit))
        tiers = Tiers(settings.sources, services, gate, parser)
        fast = fast_paths(settings, gate, services, parser, cache, domains, emit)
        cascade = Cascade(fast, tiers.in_order, gate, domains, stores.domains, emit)
        reader = Reader(settings, gate, cascade, parser, cache, flights, emit)
        searxng = Searxng(settings.searxng, services, emit) if settings.searxng.url else None
        excerpter = Excerpter(pool)
        reranker = Reranker(settings.ranking, services) if settings.ranking.reranker_url else None
        llm = Llm(settings.llm, services) if settings.llm.enabled else None
        searcher = Searcher(settings, searxng, cache, emit, domains=domains, reranker=reranker, llm=llm)
        answerer = Answerer(reader.read, excerpter)
        crawler = Crawler(settings, reader, gate, tiers.firecrawl, pool, emit)
        tools = (
            web_search(searcher),
            search(searcher),
            search_and_fetch(searcher, answerer),
            search_and_summarize(searcher, answerer, Summariser(llm, answerer, emit) if llm else None),
            read_url(reader.read, excerpter),
            fetch_url(reader.read, excerpter),
            url_metadata(reader.read),
            crawl_site(Manifests(crawler, reader, cache, pool, emit), settings.crawl),
            session_sources(ledger, emit),
            clear_cache(cache, stores),
            domain_stats(stores),
        )
        toolbox = Toolbox(tools, _offered(settings), signer, ledger, settings.calls.timeout, emit)
        yield App(
            settings,
            emit,
            signer,
            pool,
            parser,
            reader,
            fast,
            tiers,
            crawler,
            searxng,
            reranker,
            llm,
            ledger,
            toolbox,
            stores,
            flights,
            exporting,
        )
        root.cancel_scope.cancel()


def _offered(settings: Settings) -> frozenset[str]:
    words = settings.calls.tools
    # Without a model, search_and_summarize is offered only to those who ask for more than the default.
    idle = set() if settings.llm.enabled else {"search_and_summarize"}
    return (tool_names(words) - idle) | tool_names(word for word in words if word != "default")


def sandbox_in_words(protections: Sequence[str]) -> str:
    missing = [name for name in lockdown.FULL if name not in protections]
    return ", ".join(protections) + (f"; this host LACKS {', '.join(missing)}" if missing else "")


async def serve(app: App, backend: Backend, drain_seconds: float = DRAIN_SECONDS) -> bool:
    """Serve until the input ends or a signal comes, and say whether every accepted call ran its course."""
    for group in app.settings.groups():
        for warning in group.warnings():
            app.emit(SettingWarning(warning), None)
    stopping = trio.Event()

    async def drain(signals: AsyncIterator[int], scope: trio.CancelScope) -> None:
        await anext(signals)
        app.emit(Draining(app.toolbox.in_flight), None)
        app.toolbox.drain(drain_seconds * (1 - _FLUSH_SHARE))
        stopping.set()
        # A second signal is somebody who will not wait.
        with trio.move_on_after(drain_seconds):
            await anext(signals)
        app.toolbox.cut_short += app.toolbox.in_flight
        scope.cancel()

    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        if app.settings.extract.sandbox == "required":
            await _require_sandbox(app.pool)
        if app.settings.http.enabled:
            from relay.server.http import serve as transport
        else:
            from relay.server.stdio import serve as transport
        gc.freeze()
        gc.enable()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(drain, signals, nursery.cancel_scope, name="drain")
            await transport(backend, stopping)
            nursery.cancel_scope.cancel()
    if app.toolbox.cut_short:
        app.emit(DrainExpired(app.toolbox.cut_short), None)
    return not app.toolbox.cut_short


async def _require_sandbox(pool: Pool) -> None:
    protections = await pool.protections()
    if set(lockdown.FULL) - set(protections):
        raise Unavailable(
            "sandbox", f"EXTRACT_SANDBOX is `required`, but workers get: {sandbox_in_words(protections)}"
        )
