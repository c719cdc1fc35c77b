"""Events of a read, from the address check to the parser."""

from typing import Literal

from relay.events import Event


class AddressBlocked(Event, frozen=True):
    level = "warn"
    msg = "fetch refused: not a public address"
    host: str
    reason: str


class AddressBlockedDetail(Event, frozen=True):
    level = "debug"
    msg = "blocked address"
    host: str
    address: str
    network: str


class CacheLookup(Event, frozen=True):
    level = "debug"
    msg = "cache lookup"
    namespace: str
    outcome: Literal["hit", "miss", "refresh"]


class UrlFetched(Event, frozen=True):
    msg = "url fetched"
    url: str
    content_type: str
    extractor: str
    bytes_raw: int
    chars_extracted: int


class FetchCompleted(Event, frozen=True):
    msg = "fetch completed"
    url: str
    domain: str
    kind: Literal["text", "image"]
    from_cache: bool
    seconds: float
    source: str = "direct"


class FetchFailed(Event, frozen=True):
    level = "warn"
    msg = "fetch failed"
    url: str
    domain: str
    code: str
    seconds: float


class WorkerLost(Event, frozen=True):
    level = "warn"
    msg = "parser worker lost"
    reason: str
