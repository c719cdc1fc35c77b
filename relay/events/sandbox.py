"""Faults of the parsers themselves, as opposed to documents that cannot be read."""

from relay.events import Event


class JobFailed(Event, frozen=True):
    level = "error"
    msg = "parser failed"
    job: str
    error: str
    """The exception's type. Its text may quote the document, so it stays in the worker."""
    place: str


class ParentLost(Event, frozen=True):
    level = "error"
    msg = "parent of the parser workers lost"
    detail: str
