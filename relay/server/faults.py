"""Our own failures, reported without their text: the SDK's and hypercorn's messages quote requests."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from relay.errors import first_of
from relay.events import Emit
from relay.events.serving import ServerFault


def fault(error: BaseException) -> ServerFault:
    error = first_of(error)
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    where = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return ServerFault(type(error).__name__, where)


@contextmanager
def library_logs(emit: Emit) -> Iterator[None]:
    """Turn the exceptions that the libraries log into events, and drop whatever else they say."""

    def divert(record: logging.LogRecord) -> bool:
        if record.exc_info and record.exc_info[1]:
            emit(fault(record.exc_info[1]), None)
        return False

    handler = logging.Handler(logging.ERROR)
    handler.addFilter(divert)
    loggers = [logging.getLogger(name) for name in ("mcp", "hypercorn", "trio")]
    for logger in loggers:
        logger.addHandler(handler)
        logger.propagate = False
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.propagate = True
