"""The words that OpenTelemetry and NATS share."""

from relay.document import TIERS
from relay.events import Event, calls, reading, steps


def tier(source: str) -> str:
    """`tier1_firecrawl` and the like. A fast path goes by its own name."""
    if source not in TIERS:
        return source
    return f"{TIERS[source]}_{'rawfetch' if source == 'direct' else source}"


def failure(event: Event) -> tuple[str, str] | None:
    """The stage and the type of the error that an event reports, if it reports one."""
    match event:
        case calls.CallFailed():
            return "tool", event.code
        case reading.FetchFailed():
            return "fetch", event.code
        case steps.ServiceDegraded():
            return event.service.lower(), event.code
    return None
