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
    reason: str = ""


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


class Handshake(Event, frozen=True):
    level = "debug"
    msg = "tls handshake"
    remote: str
    server_name: str
    protocol: str
    version: str


class HandshakeFailed(Event, frozen=True):
    level = "warn"
    msg = "tls handshake error"
    remote: str
    server_name: str
    error: str


class CertificateLoaded(Event, frozen=True):
    msg = "tls certificate loaded"
    path: str
    expires: str


class AcmeEnabled(Event, frozen=True):
    msg = "acme: enabled"
    directory: str
    hosts: tuple[str, ...]
    cache_dir: str
    ca_trust: str


class CertificateRequested(Event, frozen=True):
    msg = "acme: requesting certificate"
    host: str


class CertificateReady(Event, frozen=True):
    msg = "acme: certificate ready"
    host: str
    expires: str
    from_cache: bool


class CertificateFailed(Event, frozen=True):
    level = "error"
    msg = "acme: certificate request failed"
    host: str
    error: str
    retry_in: float


class CertificateWaiting(Event, frozen=True):
    level = "warn"
    msg = "acme: new certificate is not yet valid; the old one stays in use"
    host: str
    starts: str


class CertificateNotSaved(Event, frozen=True):
    level = "error"
    msg = "acme: certificate is in use but cannot be written to MCP_TLS_ACME_CACHE_DIR"
    host: str
    error: str
    retry_in: float


class TokensDropped(Event, frozen=True):
    level = "error"
    msg = "token file has faults: only its good lines are in force"
    path: str
    error: str
    tokens: int


class IssuerKeysLoaded(Event, frozen=True):
    msg = "oauth keys loaded"
    keys: int


class IssuerKeysFailed(Event, frozen=True):
    level = "error"
    msg = "oauth keys not fetched: the last good ones stay in force"
    error: str
