"""Events as NATS messages."""

import json

from relay.caller import Caller
from relay.events import Event, calls, reading, searching, sources, utc_now
from relay.policy.credentials import without_credentials
from relay.telemetry.names import failure, tier


def envelope(event: Event, caller: Caller | None, *, traced: bool) -> tuple[str, bytes] | None:
    """The subject, less its prefix, and the payload; None for an event that is not published."""
    if not (described := _describe(event)):
        return None
    subject, fields = described
    request_id = caller.request_id if caller else ""
    head = {
        "event": subject,
        "ts": utc_now(),
        "request_id": request_id,
        "identity": caller.identity if caller else "",
    }
    if traced and request_id:
        head["trace_id"] = request_id
    return subject, json.dumps(head | without_credentials(fields), separators=(",", ":")).encode()


def _describe(event: Event) -> tuple[str, dict[str, object]] | None:
    match event:
        case reading.CacheLookup():
            return "cache.hit" if event.outcome == "hit" else "cache.miss", {"namespace": event.namespace}
        case searching.SearchRequested():
            return "search.requested", _search(event)
        case searching.SearchCompleted():
            return "search.completed", _search(event) | _ended(event) | {"result_count": event.results}
        case sources.FetchRequested():
            return "fetch.requested", {"url": event.url}
        case sources.SourceTried() if event.outcome != "ok":
            return "fetch.tier.miss", _attempt(event) | {"latency_ms": round(event.seconds * 1000)}
        case sources.SourceSkipped():
            return "fetch.tier.skipped", _attempt(event)
        case sources.RobotsRefused():
            return "fetch.tier.skipped", {"url": event.url, "tier": "all", "reason": "robots_disallowed"}
        case reading.FetchCompleted():
            return "fetch.completed", {"url": event.url, "tier": tier(event.source)} | _ended(event)
    if not (failed := failure(event)):
        return None
    fields: dict[str, object] = {"stage": failed[0], "error_type": failed[1]}
    if isinstance(event, calls.CallFailed):
        fields |= {"tool": event.tool, "message": event.error}
    elif isinstance(event, reading.FetchFailed):
        fields["url"] = event.url
    return "error", fields


def _search(event: searching.SearchRequested | searching.SearchCompleted) -> dict[str, object]:
    return {"query": event.query, "profile": event.profile or "default", "expand": event.expand}


def _attempt(event: sources.SourceTried | sources.SourceSkipped) -> dict[str, object]:
    return {"url": event.url, "tier": tier(event.source), "reason": event.reason}


def _ended(event: searching.SearchCompleted | reading.FetchCompleted) -> dict[str, object]:
    return {"from_cache": event.from_cache, "latency_ms": round(event.seconds * 1000)}
