import subprocess
import sys

import pytest
import trio

from relay.errors import UpstreamError
from relay.events.calls import CallCompleted, CallFailed
from relay.events.reading import CacheLookup, FetchCompleted
from relay.events.searching import SearchCompleted, SearxngAnswered
from relay.events.sources import FetchRequested, SourceSkipped, SourceTried
from relay.events.steps import ServiceDegraded, StepEnded
from relay.events.telemetry import EventsDropped
from relay.settings import load
from relay.telemetry.otel import MAX_QUEUED_SPANS, export_gauges
from tests.support.app import running
from tests.support.otlp import Collector, attributes
from tests.support.process import environment, free_port, run
from tests.support.waiting import skipping_hangs
from tests.telemetry.support import CALLER, exporter, exporting


@pytest.fixture
def collector():
    with Collector() as server:
        yield server


async def test_spans_nest_even_when_pages_are_read_at_once(collector, events):
    async def fetch(domain):
        sink(FetchRequested(domain), CALLER)
        await trio.lowlevel.checkpoint()
        sink(SourceTried(domain, domain, "direct", "failed", "dns", 0.1), CALLER)
        await trio.lowlevel.checkpoint()
        sink(SourceTried(domain, domain, "crawl4ai", "ok", "", 0.1), CALLER)
        sink(FetchCompleted(domain, domain, "text", False, 0.5, "crawl4ai"), CALLER)

    async with exporting(events, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url) as sink:
        sink(StepEnded("expand_query", 0.1, ok=False), CALLER)
        sink(SearxngAnswered(0.2), CALLER)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(fetch, "a.test")
            nursery.start_soon(fetch, "b.test")
        sink(StepEnded("summarize_llm", 0.3), CALLER)
        sink(CallCompleted("search_and_summarize", 2), CALLER)
    (root,) = collector.named("tool.search_and_summarize")
    assert not root.parent_span_id and root.end_time_unix_nano - root.start_time_unix_nano == 2e9
    assert {span.trace_id.hex() for span in collector.spans} == {CALLER.request_id}
    children = [span.name for span in collector.spans if span.parent_span_id == root.span_id]
    assert children == ["expand_query", "searxng_request", "fetch", "fetch", "summarize_llm"]
    for parent in collector.named("fetch"):
        below = [span for span in collector.spans if span.parent_span_id == parent.span_id]
        assert [(span.name, span.status.message) for span in below] == [
            ("tier3_rawfetch", "dns"),
            ("tier2_crawl4ai", ""),
        ]
        assert {attributes(span)["domain"] for span in below} == {attributes(parent)["domain"]}
    assert collector.resource["service.name"] == "searxng-mcp"


async def test_a_real_read_is_one_trace(collector, origin):
    async with running(origin, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url) as relay:
        await relay.read(origin.page("/", "<p>Tides</p>"))
    (tool,), (fetch,), (tier,) = map(collector.named, ("tool.searxng_read_url", "fetch", "tier3_rawfetch"))
    assert (tier.parent_span_id, fetch.parent_span_id) == (fetch.span_id, tool.span_id)
    assert [span.parent_span_id for span in collector.named("post_extract")] == [fetch.span_id]


async def test_metrics(collector, events):
    environ = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_EXPORTER_OTLP_HEADERS": "x-key=a%20b"}
    async with exporting(events, **environ) as sink:
        for event in (
            SearchCompleted("q", 1, 3, "", False, "dev", True, 0.25),
            SearchCompleted("q", 1, 3, "", False, "dev", True, 0.5),
            SourceTried("u", "d", "direct", "ok", "", 2),
            SourceSkipped("u", "d", "firecrawl", "operator_override"),
            CacheLookup("search", "hit"),
            CallFailed("search", "", "deadline", "", 1),
        ):
            sink(event, CALLER)
    point = collector.point
    assert point("searxng_search_total", profile="dev", expand=True).as_int == 2
    assert point("searxng_search_duration_seconds", profile="dev").sum == 0.75
    assert point("searxng_fetch_total", tier="tier1_firecrawl", outcome="skipped").as_int == 1
    assert point("searxng_fetch_duration_seconds", tier="tier3_rawfetch", outcome="hit").sum == 2
    assert point("searxng_cache_total", namespace="search", outcome="hit").as_int == 1
    assert point("searxng_errors_total", stage="tool", error_type="deadline").as_int == 1
    assert {request.headers["x-key"] for request in collector.requests} == {"a b"}


async def test_only_the_signal_that_is_named_is_sent(collector, events):
    async with exporting(events, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{collector.url}/v1/traces") as sink:
        sink(CallFailed("search", "", "deadline", "", 1), CALLER)
    assert [request.path for request in collector.requests] == ["/v1/traces"]
    assert not events


@pytest.mark.parametrize(
    ("name", "value", "sent"),
    [
        ("OTEL_TRACES_EXPORTER", "None", {"/v1/metrics"}),
        ("OTEL_METRICS_EXPORTER", "none", {"/v1/traces"}),
        ("OTEL_TRACES_EXPORTER", "console, otlp", {"/v1/metrics", "/v1/traces"}),
    ],
)
async def test_a_signal_can_be_turned_off(collector, events, name, value, sent):
    async with exporting(events, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **{name: value}) as sink:
        sink(CallFailed("search", "", "deadline", "", 1), CALLER)
    assert {request.path for request in collector.requests} == sent


async def test_the_standard_sampler_applies(collector, events, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    async with exporting(events, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url) as sink:
        sink(CallFailed("search", "", "deadline", "", 1), CALLER)
    assert collector.metrics and not collector.spans


def test_gauges(collector):
    export_gauges(load({"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}).telemetry, 12, 3, {"tier3": 0.75})
    assert collector.point("searxng_domains_tracked").as_int == 12
    assert collector.point("searxng_domains_failing").as_int == 3
    assert collector.point("searxng_domain_tier_success_ratio", tier="tier3").as_double == 0.75


@pytest.mark.parametrize("fault", ["down", "slow", "nonsense"])
async def test_a_broken_collector_costs_only_its_spans(collector, origin, events, mock_clock, fault):
    collector.routes = {}
    collector.fallback = lambda exchange: (
        exchange.hang() if fault == "slow" else exchange.wfile.write(b"\x00\x01nonsense\r\n\r\n")
    )
    url = f"http://127.0.0.1:{free_port()}" if fault == "down" else collector.url
    environ = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_TIMEOUT": 200}
    async with running(origin, **environ) as relay:
        assert "Tides" in (await relay.read(origin.page("/", "<p>Tides</p>"))).content
    assert relay.events.of(EventsDropped)
    assert {event.service for event in relay.events.of(ServiceDegraded)} == {"OTLP"}
    with pytest.raises(UpstreamError, match="OTEL_EXPORTER_OTLP_ENDPOINT"):
        await exporter(events, **environ).diagnose()


async def test_the_queue_and_the_flush_are_bounded(collector, events, mock_clock):
    collector.routes, collector.fallback = {}, lambda exchange: exchange.hang()
    environ = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_EXPORTER_OTLP_TIMEOUT": 3_600_000}
    async with skipping_hangs(mock_clock), exporting(events, **environ) as sink:
        for _ in range(MAX_QUEUED_SPANS + 5):
            sink(SearxngAnswered(0.1), CALLER)
        assert events.of(EventsDropped) == [EventsDropped("otlp", 1)]
    assert sum(event.count for event in events.of(EventsDropped)) == MAX_QUEUED_SPANS + 5


def test_doctor(collector):
    done = run(
        "doctor", OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, NATS_URL=f"nats://127.0.0.1:{free_port()}"
    )
    assert "took a span and metrics" in done.stdout and "NATS could not be reached" in done.stdout
    assert collector.named("doctor") and collector.metrics and done.returncode == 1


def test_nothing_is_imported_unless_configured():
    script = (
        "import sys, relay.app; from relay.settings import load;"
        "from relay.telemetry.exporters import exporters;"
        "assert exporters(load({}).telemetry, print) == []; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], env=environment(), text=True).split()
    assert "relay.app" in loaded
    assert not [name for name in loaded if name.startswith(("opentelemetry.sdk", "relay.telemetry.nats"))]
