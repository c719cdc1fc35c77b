"""Spans and metrics over OTLP/HTTP. The official exporters block, so they run in threads."""

import logging
import secrets
import time
from collections.abc import Callable, Mapping, Sequence

import trio
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from relay import __version__
from relay.caller import Caller
from relay.errors import NoThread, UpstreamError
from relay.events import Emit, Event, calls, reading, searching, sources
from relay.events.steps import ServiceDegraded
from relay.settings.telemetry import TelemetrySettings
from relay.telemetry.names import failure, tier
from relay.telemetry.outbox import Outbox
from relay.telemetry.spans import SpanBuilder, TraceSpan
from relay.threads import in_thread

MAX_QUEUED_SPANS = 8192
_BATCH = 512
_SCOPE = "searxng-mcp"
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_OUTCOMES = {"ok": "hit", "absent": "miss", "failed": "error", "refused": "refused"}
_REFUSED = (
    "The OpenTelemetry collector did not take the {}. Check that OTEL_EXPORTER_OTLP_ENDPOINT is its "
    "HTTP port (usually 4318, not gRPC's 4317), and OTEL_EXPORTER_OTLP_HEADERS."
)


class Otel:
    name = "OTLP"

    def __init__(self, settings: TelemetrySettings, emit: Emit) -> None:
        self._settings = settings
        self._emit = emit
        self._spans = SpanBuilder()
        self._outbox = Outbox[TraceSpan]("otlp", MAX_QUEUED_SPANS, lambda span: 1, emit)
        self._traces = _Traces(settings) if settings.traces_url else None
        self._metrics = _Metrics(settings) if settings.metrics_url else None
        self._instruments = _Instruments(self._metrics) if self._metrics else None

    def __call__(self, event: Event, caller: Caller | None) -> None:
        if self._instruments:
            self._instruments.record(event)
        if self._traces and (span := self._spans.of(event, caller)) and self._traces.samples(span):
            self._outbox.put(span)

    async def serve(self) -> None:
        await self._outbox.serve(self._send_spans, self._send_metrics)

    async def diagnose(self) -> str:
        taken = []
        if self._traces:
            now = time.time_ns()
            span = TraceSpan("doctor", secrets.randbits(128) | 1, 1, None, now, now, {}, "")
            await in_thread(self._traces.export, [span], abandon_on_cancel=True)
            taken.append("a span")
        if self._metrics:
            self._metrics.meter.create_counter("searxng_errors_total").add(0)
            await in_thread(self._metrics.export, abandon_on_cancel=True)
            taken.append("metrics")
        return f"the collector took {' and '.join(taken)}"

    async def _send_spans(self) -> None:
        while self._traces and await self._outbox.wait():
            with trio.move_on_after(self._settings.span_delay):
                await self._outbox.wait(_BATCH)
            batch = self._outbox.take(_BATCH)
            sent = False
            try:
                sent = await self._attempt(self._traces.export, batch)
            finally:
                self._outbox.lost(0 if sent else len(batch))
            if not sent:
                await self._outbox.pause(self._settings.span_delay)

    async def _send_metrics(self) -> None:
        closing = False
        while self._metrics and not closing:
            await self._outbox.pause(self._settings.metric_interval)
            closing = self._outbox.closing
            await self._attempt(self._metrics.export)

    async def _attempt(self, export: Callable[..., None], *arguments: object) -> bool:
        try:
            await in_thread(export, *arguments, abandon_on_cancel=True)
        except (UpstreamError, NoThread) as error:
            self._emit(ServiceDegraded(self.name, error.code, error.message), None)
            return False
        return True


def export_gauges(
    settings: TelemetrySettings, tracked: int, failing: int, ratios: Mapping[str, float]
) -> None:
    """Send the state of the domain records, if a collector is set. Blocks, and raises UpstreamError."""
    if not settings.metrics_url:
        return
    metrics = _Metrics(settings)
    metrics.meter.create_gauge("searxng_domains_tracked").set(tracked)
    metrics.meter.create_gauge("searxng_domains_failing").set(failing)
    success = metrics.meter.create_gauge("searxng_domain_tier_success_ratio")
    for name, ratio in ratios.items():
        success.set(ratio, {"tier": name})
    metrics.export()


def _resource(settings: TelemetrySettings) -> Resource:
    # The library would write its complaints to stderr, in a format of its own and without a limit.
    logger = logging.getLogger("opentelemetry")
    logger.handlers, logger.propagate = [logging.NullHandler()], False
    return Resource.create({"service.name": settings.service_name, "service.version": __version__})


class _Traces:
    def __init__(self, settings: TelemetrySettings) -> None:
        self._resource = _resource(settings)
        self._scope = InstrumentationScope(_SCOPE, __version__)
        self._sampler = TracerProvider(resource=self._resource, shutdown_on_exit=False).sampler
        self._exporter = OTLPSpanExporter(
            settings.traces_url, headers=dict(settings.otlp_headers), timeout=settings.otlp_timeout
        )

    def samples(self, span: TraceSpan) -> bool:
        """Decided by the trace's id, so a trace is kept or left out whole."""
        return self._sampler.should_sample(None, span.trace_id, "").decision is Decision.RECORD_AND_SAMPLE

    def export(self, spans: Sequence[TraceSpan]) -> None:
        if self._exporter.export(list(map(self._readable, spans))) != SpanExportResult.SUCCESS:
            raise UpstreamError("export", _REFUSED.format("spans"))

    def _readable(self, span: TraceSpan) -> ReadableSpan:
        def context(span_id: int) -> SpanContext:
            return SpanContext(span.trace_id, span_id, False, TraceFlags(TraceFlags.SAMPLED))

        return ReadableSpan(
            span.name,
            context(span.span_id),
            context(span.parent_id) if span.parent_id else None,
            self._resource,
            span.attributes,
            kind=SpanKind.INTERNAL if span.parent_id else SpanKind.SERVER,
            status=Status(StatusCode.ERROR, span.error) if span.error else Status(),
            start_time=span.start_ns,
            end_time=span.end_ns,
            instrumentation_scope=self._scope,
        )


class _Metrics:
    def __init__(self, settings: TelemetrySettings) -> None:
        resource = _resource(settings)
        self._reader = InMemoryMetricReader()
        self._provider = MeterProvider([self._reader], resource, shutdown_on_exit=False)
        self.meter = self._provider.get_meter(_SCOPE, __version__)
        self._exporter = OTLPMetricExporter(
            settings.metrics_url, headers=dict(settings.otlp_headers), timeout=settings.otlp_timeout
        )

    def export(self) -> None:
        """Values are cumulative, so the next export makes up for one that fails."""
        data = self._reader.get_metrics_data()
        if data and self._exporter.export(data) != MetricExportResult.SUCCESS:
            raise UpstreamError("export", _REFUSED.format("metrics"))


class _Instruments:
    def __init__(self, metrics: _Metrics) -> None:
        self._searches, self._fetches, self._lookups, self._errors = (
            metrics.meter.create_counter(f"searxng_{name}_total")
            for name in ("search", "fetch", "cache", "errors")
        )
        self._search_seconds, self._fetch_seconds = (
            metrics.meter.create_histogram(
                f"searxng_{name}_duration_seconds", "s", explicit_bucket_boundaries_advisory=_BUCKETS
            )
            for name in ("search", "fetch")
        )

    def record(self, event: Event) -> None:
        match event:
            case reading.CacheLookup():
                outcome = "hit" if event.outcome == "hit" else "miss"
                self._lookups.add(1, {"namespace": event.namespace, "outcome": outcome})
            case searching.SearchCompleted():
                profile = event.profile or "default"
                self._searches.add(1, {"profile": profile, "expand": event.expand})
                self._search_seconds.record(event.seconds, {"profile": profile})
            case sources.SourceTried():
                labels = {"tier": tier(event.source), "outcome": _OUTCOMES[event.outcome]}
                self._fetches.add(1, labels)
                self._fetch_seconds.record(event.seconds, labels)
            case sources.SourceSkipped():
                self._fetches.add(1, {"tier": tier(event.source), "outcome": "skipped"})
            case calls.CallTurnedAway():
                pass
            case _ if failed := failure(event):
                self._errors.add(1, {"stage": failed[0], "error_type": failed[1]})
