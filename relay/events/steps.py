"""Events of the steps within a call, and of the optional services that they lean on."""

from typing import Literal

from relay.events import Event


class StepEnded(Event, frozen=True):
    level = "debug"
    msg = "step ended"
    step: Literal["expand_query", "rerank", "post_extract", "summarize_llm"]
    seconds: float
    ok: bool = True


class ServiceDegraded(Event, frozen=True):
    level = "warn"
    msg = "a service failed, and the call went on without it"
    service: str
    code: str
    error: str
