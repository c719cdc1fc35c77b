"""Events of the shared store."""

from relay.events import Event


class ValkeyLost(Event, frozen=True):
    level = "warn"
    msg = "valkey is unavailable: this replica uses its own memory"
    error: str


class ValkeyRecovered(Event, frozen=True):
    msg = "valkey is back"
    seconds: float
