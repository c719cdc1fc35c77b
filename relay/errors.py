"""Failures that a caller is told about.

A message names the cause and the next step, and holds no internal address or secret. It may quote
outside text, so the call path fences it. Any other exception is our own fault: it is logged, and
the caller learns only that it happened.

Code tells failures apart by class, never by `code` or by wording. To handle one failure on its own, give
it a subclass: beside the code that raises it, or here if a lower layer must know it too.
"""


class RelayError(Exception):
    """`code` is a short fixed word for logs and metrics, such as `dns` or `http_status`.

    `message` is what an agent reads, and `for_person` what the command line prints; they are the same unless
    given apart. A step that only the operator can take goes in `operator_must` or `operator_can`, as in
    "set SEARXNG_URL": an agent is told about the operator, while the person at the terminal is the operator.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        for_person: str = "",
        operator_must: str = "",
        operator_can: str = "",
    ) -> None:
        self.code = code
        self.message = message
        self.for_person = for_person or message
        if operator_must:
            self.message += f" The operator must {operator_must}."
            self.for_person += f" {operator_must[0].upper()}{operator_must[1:]}."
        if operator_can:
            self.message += f" The operator can {operator_can}."
            self.for_person += f" You can {operator_can}."
        super().__init__(code, self.message)

    def __str__(self) -> str:
        return self.message


def option(argument: str) -> str:
    """A tool's argument as the command line spells it."""
    return "--" + argument.replace("_", "-")


class BadArgument(RelayError):
    """The caller asked for something that makes no sense."""


class MalformedCall(BadArgument):
    """That was plain before anything was searched or fetched, so the call leaves only a brief record."""


class BadValue(MalformedCall):
    """One argument is wrong. `problem` goes on from its name, as in "must be a whole number"."""

    def __init__(self, argument: str, problem: str) -> None:
        super().__init__("arguments", f"`{argument}` {problem}.", for_person=f"{option(argument)} {problem}.")
        self.argument = argument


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


class CallCancelled(Unavailable):
    """The caller cancelled or hung up, so no reply can reach it."""

    def __init__(self, message: str = "The caller cancelled the call.") -> None:
        super().__init__("cancelled", message)


class AuditUnavailable(Unavailable):
    """The audit log cannot take a call's record, so the call gets no answer but this."""

    def __init__(self, message: str) -> None:
        super().__init__("audit", message)


class ServiceFailed(UpstreamError):
    """A service that the operator named could not be reached. `cause` is the message without its advice."""

    def __init__(self, code: str, cause: str) -> None:
        super().__init__(
            code,
            f"{cause}. If this lasts, the operator should check that it is up.",
            for_person=f"{cause}. Check its address, and that it is up.",
        )
        self.cause = cause


class ServiceTlsFailed(ServiceFailed):
    """Often for want of a private CA's root, whose setting only the service's own module knows."""


class NoThread(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "no_thread",
            "The relay is at its limit of processes and threads. "
            "Try again; if this lasts, the operator should raise the pids limit.",
        )


def first_of(error: BaseException) -> BaseException:
    """The error itself, or the first one in a nursery's group of them."""
    return first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
