"""Events of the sinks themselves."""

from relay.events import Event


class EventsDropped(Event, frozen=True):
    level = "warn"
    msg = "telemetry events were dropped"
    sink: str
    count: int
