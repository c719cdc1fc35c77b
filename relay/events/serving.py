"""Events of the transports."""

from typing import Literal

from relay.events import Event


class Listening(Event, frozen=True):
    msg = "listening"
    address: str


class SessionOpened(Event, frozen=True):
    msg = "session initialized"
    sessions: int


class SessionClosed(Event, frozen=True):
    msg = "session closed"
    reason: str
    sessions: int


class Unauthorized(Event, frozen=True):
    level = "warn"
    msg = "unauthorized request"
    endpoint: Literal["mcp", "metrics", "health"]
    remote: str
    method: str
    path: str


class RateLimited(Event, frozen=True):
    level = "warn"
    msg = "rate limit exceeded"
    remote: str
    method: str
    path: str
    retry_after: int
