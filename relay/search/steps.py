"""A step that leans on an optional service, and that a call can do without."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import trio

from relay.caller import Caller
from relay.errors import UpstreamError
from relay.events import Emit
from relay.events.steps import ServiceDegraded, StepEnded

Step = Literal["expand_query", "rerank", "summarize_llm"]


@contextmanager
def optional_step(step: Step, caller: Caller, emit: Emit, *, share: float, at_most: float) -> Iterator[None]:
    """Run a block in its share of the deadline. Raises UpstreamError, already reported, if it fails."""
    service, name = ("reranker", "The reranker") if step == "rerank" else ("llm", "The language model")
    started = trio.current_time()
    try:
        with caller.deadline.share(share, at_most=at_most) as scope:
            yield
        if scope.cancelled_caught:
            raise UpstreamError("timeout", f"{name} gave no answer in {trio.current_time() - started:.1f} s.")
    except UpstreamError as error:
        emit(StepEnded(step, trio.current_time() - started, ok=False), caller)
        emit(ServiceDegraded(service, error.code, error.message), caller)
        raise
    emit(StepEnded(step, trio.current_time() - started), caller)
