"""What passes between the relay, the fork server and the workers."""

import struct
from enum import IntEnum
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, msgpack, structs

from relay.errors import BadArgument, Unreadable
from relay.extract.jobs import Job
from relay.sandbox.limits import Limits

ORDER = struct.Struct("!BQ")
"""To the parent: an `Order` and the worker's serial number. FORK and RUN carry the worker's socket."""
READY = b"\x01"
"""From the parent, once, when its imports are done. To a worker, when it may start its program."""
EXIT = struct.Struct("!Qi")
"""From the parent: a serial number and the exit code, negative for a signal."""
REQUEST = struct.Struct("!I")
"""To a worker: the length of the encoded job, which is followed by its bytes fields."""
REPLY = struct.Struct("!B?I")
"""From a worker: a `MessageKind`, whether the worker is spent, and the length of the payload."""

EXIT_MEMORY = 86
MAX_MESSAGE = 1000
MAX_NAME = 200
ERRORS = {"Unreadable": Unreadable, "BadArgument": BadArgument}
"""All that a worker may raise in its caller."""


class Order(IntEnum):
    FORK = 1
    DEMOTE = 2
    KILL = 3
    RUN = 4
    """Like FORK, but the worker reads a `Program` as its one request, and becomes that."""


class MessageKind(IntEnum):
    GREETING = 1
    RESULT = 2
    FAILURE = 3
    FAULT = 4


class Setup(Struct, frozen=True):
    """The fork server's only argument."""

    handlers: str
    required: bool
    limits: Limits


class Program(Struct, frozen=True):
    """An installed program that reads standard input and writes standard output."""

    command: tuple[str, ...]
    environment: dict[str, str]
    files: tuple[str, ...]
    """All the files and folders that it may read or run."""


class WorkerGreeting(Struct, frozen=True):
    """Sent before the worker has seen any job, so it can be believed."""

    pid: int
    protections: tuple[str, ...]
    willing: bool


class JobRefusal(Struct, frozen=True):
    kind: Literal["Unreadable", "BadArgument"]
    code: Annotated[str, Meta(pattern=r"\A[a-z0-9_]{1,40}\Z")]
    message: Annotated[str, Meta(max_length=MAX_MESSAGE)]


class JobCrash(Struct, frozen=True):
    error: Annotated[str, Meta(max_length=MAX_NAME)]
    place: Annotated[str, Meta(max_length=MAX_NAME)]


def pack(job: Job[Any]) -> list[bytes]:
    """The pieces of a request. Bodies travel beside the encoded job, so that the relay never copies them."""
    bodies = {name: value for name, value in structs.asdict(job).items() if isinstance(value, bytes)}
    rest = structs.replace(job, **dict.fromkeys(bodies, b""))
    head = msgpack.encode((rest, {name: len(body) for name, body in bodies.items()}))
    return [REQUEST.pack(len(head)), head, *bodies.values()]
