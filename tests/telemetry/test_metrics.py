from prometheus_client.parser import text_string_to_metric_families

from relay.events.reading import FetchFailed
from relay.events.steps import ServiceDegraded
from relay.events.telemetry import EventsDropped
from relay.telemetry.metrics import MAX_DOMAINS, Metrics
from tests.support.app import running
from tests.support.searxng import Searxng


def samples(metrics):
    families = text_string_to_metric_families(metrics.render().decode())
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


async def test_calls_move_their_series(origin):
    url = origin.page("/a", "<p>Words.</p>")
    with Searxng() as searxng:
        searxng.unresponsive = [["beta", "timeout"]]
        async with running(origin, SEARXNG_URL=searxng.url, MCP_HISTORY_ENTRIES=1) as relay:
            await relay.search("tides")
            await relay.search("")
            await relay.read(url)
            await relay.read(url, force_refresh=True)
            await relay.call("searxng_url_metadata", url=url)
            await relay.read(searxng.url)
            await relay.sources()
    metrics = Metrics()
    for event, caller in relay.events:
        metrics(event, caller)
    expected = {
        ("mcp_searches_total",): 2,
        ("mcp_search_errors_total",): 1,
        ("mcp_searches_degraded_total",): 1,
        ("mcp_searxng_engine_errors_total", "beta"): 1,
        ("mcp_search_duration_seconds_count",): 1,
        ("mcp_fetches_total",): 3,
        ("mcp_fetch_errors_total",): 1,
        ("mcp_fetch_duration_seconds_count",): 4,
        ("mcp_metadata_total",): 1,
        ("mcp_metadata_errors_total",): 0,
        ("mcp_fetches_by_type_total", "html"): 2,
        ("mcp_fetches_by_domain_total", "127.0.0.1", "success"): 2,
        ("mcp_fetches_by_domain_total", "127.0.0.1", "error"): 1,
        ("mcp_cache_hits_total",): 1,
        ("mcp_cache_misses_total",): 3,
        ("mcp_cache_force_refresh_total",): 1,
        ("mcp_ssrf_blocked_total", "loopback"): 1,
        ("mcp_session_sources_total",): 1,
        ("mcp_session_sources_elided_total",): 1,
        ("mcp_history_evictions_total",): 1,
        ("mcp_history_callers_evicted_total",): 0,
    }
    found = samples(metrics)
    assert {key: found.get(key) for key in expected} == expected


def test_domains_past_the_cap_share_one_label():
    metrics = Metrics()
    for number in range(MAX_DOMAINS + 5):
        metrics(FetchFailed("", f"host{number}.example", "dns", 0.1), None)
    assert samples(metrics)["mcp_fetches_by_domain_total", "__overflow__", "error"] == 5


def test_degraded_services_and_lost_telemetry_are_counted():
    metrics = Metrics()
    for event in (*[ServiceDegraded("NATS", "connect", "down")] * 3, EventsDropped("nats", 40)):
        metrics(event, None)
    text = metrics.render().decode()
    assert 'mcp_service_degraded_total{code="connect",service="nats"} 3.0' in text
    assert 'mcp_telemetry_dropped_total{sink="nats"} 40.0' in text
