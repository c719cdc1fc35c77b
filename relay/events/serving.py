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


class RequestRefused(Event, frozen=True):
    """For its origin, or because the relay is full."""

    level = "warn"
    msg = "request refused"
    reason: str
    remote: str
    method: str
    path: str


class ServerFault(Event, frozen=True):
    """Names the exception and where it arose. Its text is left out, since that may quote a request."""

    level = "error"
    msg = "transport fault"
    error: str
    where: str
