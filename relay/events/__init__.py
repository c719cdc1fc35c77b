"""Typed events. Code emits each once; the log, the metrics and every other sink subscribe."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, ClassVar, Literal

from msgspec import Struct

# Settings and policy emit events, and must not load trio by way of a Caller's deadline.
if TYPE_CHECKING:
    from relay.caller import Caller

Level = Literal["debug", "info", "warn", "error"]


def utc_now() -> str:
    """The time as the log, NATS and the audit log write it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Event(Struct, frozen=True):
    """Its fields become the fields of a log line, so none may hold a secret."""

    level: ClassVar[Level] = "info"
    msg: ClassVar[str]


Emit = Callable[[Event, "Caller | None"], None]
"""Takes an event and the call it belongs to, if any. Never blocks or raises. A sink has this shape too."""
