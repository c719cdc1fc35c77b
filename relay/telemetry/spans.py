"""Events as spans. An event says how long its step took, so a span is made when it ends."""

import random
import time
from contextvars import ContextVar

from msgspec import Struct

from relay.caller import Caller
from relay.events import Event, calls, reading, searching, sources, steps
from relay.telemetry.names import tier


class TraceSpan(Struct, frozen=True):
    name: str
    trace_id: int
    span_id: int
    parent_id: int | None
    start_ns: int
    end_ns: int
    attributes: dict[str, str | bool]
    error: str
    """An error's code, if the step failed."""


class SpanBuilder:
    """The trace's id is the call's `request_id`, and the id of the call's own span follows from it."""

    def __init__(self) -> None:
        # A call can read several pages at once, each in its own task, and what a task starts inherits this.
        self._fetch: ContextVar[tuple[int, int] | None] = ContextVar("fetch span", default=None)

    def of(self, event: Event, caller: Caller | None) -> TraceSpan | None:
        if not caller or not caller.request_id:
            return None
        trace = int(caller.request_id, 16)
        call = trace >> 64 | 1
        opened = self._fetch.get()
        fetch = opened[1] if opened and opened[0] == trace else None
        parent: int | None = call
        own = None
        attributes: dict[str, str | bool] = {}
        error = ""
        match event:
            case sources.FetchRequested():
                self._fetch.set((trace, _new_id()))
                return None
            case calls.CallCompleted() | calls.CallFailed():
                name, own, parent = f"tool.{event.tool}", call, None
                attributes = {"identity": caller.identity, "session_id": caller.session}
                error = event.code if isinstance(event, calls.CallFailed) else ""
            case searching.SearxngAnswered():
                name = "searxng_request"
            case steps.StepEnded():
                name, parent, error = event.step, fetch or call, "" if event.ok else "failed"
            case sources.SourceTried():
                name, parent = tier(event.source), fetch or call
                attributes = {"domain": event.domain, "outcome": event.outcome}
                error = (event.reason or "failed") if event.outcome == "failed" else ""
            case reading.FetchCompleted():
                name, own = "fetch", fetch
                attributes = {"domain": event.domain, "tier": tier(event.source), "cached": event.from_cache}
                self._fetch.set(None)
            case reading.FetchFailed():
                name, own, error = "fetch", fetch, event.code
                attributes = {"domain": event.domain}
                self._fetch.set(None)
            case _:
                return None
        end = time.time_ns()
        return TraceSpan(
            name, trace, own or _new_id(), parent, end - int(event.seconds * 1e9), end, attributes, error
        )


def _new_id() -> int:
    return random.getrandbits(64) or 1
