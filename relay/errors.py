"""Failures that a caller is told about.

A message names the cause and the next step, and holds no internal address or secret. It may quote
outside text, so the call path fences it. Any other exception is our own fault: it is logged, and
the caller learns only that it happened.
"""


class RelayError(Exception):
    """`code` is a short fixed word for logs and metrics, such as `dns` or `http_status`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class BadArgument(RelayError):
    """The caller asked for something that makes no sense."""


class Refused(RelayError):
    """Policy forbids it. This is final: no other source is tried."""


class ConsentPending(Refused):
    """The call ends with a question for the user in place of a reply, and may come again with the answer."""

    def __init__(self) -> None:
        super().__init__("consent_pending", "Not fetched yet: the user is being asked for consent.")


class UpstreamError(RelayError):
    """A site or a configured service failed."""


class HttpStatusError(UpstreamError):
    """A site answered with something other than success."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__("http_status", message)
        self.status = status


class Unreadable(RelayError):
    """The bytes arrived, but no text can be had from them."""


class Unavailable(RelayError):
    """The relay cannot do it now: out of time, overloaded, draining or not set up for it."""


class NoThread(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "no_thread",
            "The relay is at its limit of processes and threads. "
            "Try again; if this lasts, the operator should raise the pids limit.",
        )
