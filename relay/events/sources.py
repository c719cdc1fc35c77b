"""Events of the sources that a page can come from."""

from typing import Literal

from relay.events import Event


class FetchRequested(Event, frozen=True):
    level = "debug"
    msg = "fetch requested"
    url: str


class PageRequested(Event, frozen=True):
    """By a page in the browser. One that is sent is told of twice: before, and with its outcome."""

    level = "debug"
    msg = "page made a request"
    method: str
    url: str
    outcome: str
    """The HTTP status, an error's code, or `unfinished`."""


class SourceTried(Event, frozen=True):
    level = "debug"
    msg = "source tried"
    url: str
    domain: str
    source: str
    outcome: Literal["ok", "failed", "absent", "refused"]
    """`absent` (the page does not exist) and `refused` (by policy) say nothing against the source."""
    reason: str
    """An error's code."""
    seconds: float


class SourceSkipped(Event, frozen=True):
    msg = "source skipped"
    url: str
    domain: str
    source: str
    reason: Literal["low_success_rate", "operator_override"]


class RobotsChecked(Event, frozen=True):
    level = "debug"
    msg = "robots.txt checked"
    domain: str
    present: bool
    allowed: bool


class RobotsRefused(Event, frozen=True):
    msg = "skipped_robots"
    url: str
    reason: str


class LlmsTxtProbed(Event, frozen=True):
    level = "debug"
    msg = "llms-full.txt probed"
    domain: str
    present: bool
    size_bytes: int


class PageSampled(Event, frozen=True):
    level = "debug"
    msg = "page metadata sampled"
    domain: str
    json_ld_article: bool
    og_title: bool
