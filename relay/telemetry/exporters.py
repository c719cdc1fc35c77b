"""The sinks that send events elsewhere. Each is imported only if it is configured."""

from typing import Protocol

from relay.caller import Caller
from relay.events import Emit, Event
from relay.settings.telemetry import TelemetrySettings


class Exporter(Protocol):
    name: str

    def __call__(self, event: Event, caller: Caller | None) -> None: ...

    async def serve(self) -> None:
        """Send until cancelled, then flush for a bounded time."""

    async def diagnose(self) -> str: ...


def exporters(settings: TelemetrySettings, emit: Emit) -> list[Exporter]:
    found: list[Exporter] = []
    if settings.traces_url or settings.metrics_url:
        from relay.telemetry.otel import Otel

        found.append(Otel(settings, emit))
    if settings.nats_urls:
        from relay.telemetry.nats import Nats

        found.append(Nats(settings, emit))
    return found
