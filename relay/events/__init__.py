"""Typed events. Code emits each once; the log, the metrics and every other sink subscribe."""

from collections.abc import Callable
from typing import ClassVar, Literal

from msgspec import Struct

from relay.caller import Caller

Level = Literal["debug", "info", "warn", "error"]


class Event(Struct, frozen=True):
    """Its fields become the fields of a log line, so none may hold a secret."""

    level: ClassVar[Level] = "info"
    msg: ClassVar[str]


Emit = Callable[[Event, Caller | None], None]
"""Takes an event and the call it belongs to, if any. Never blocks or raises. A sink has this shape too."""
