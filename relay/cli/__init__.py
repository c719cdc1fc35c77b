"""The `relay` command. Each subcommand's module is imported only when it runs."""

import gc
import importlib
import os
import sys
from contextlib import suppress

from relay.cli.options import parser


def main() -> int:
    """Exits with 0 on success, 1 on failure, and 2 for a malformed command line or a wrong setting."""
    options = parser().parse_args()
    if options.healthcheck:
        from relay.cli import healthcheck

        return healthcheck.main(os.environ)
    from relay.errors import RelayError
    from relay.settings import BadSettings

    module, function = options.run.split(":")
    # Imports make many objects and no garbage. `app.serve` turns the collector on again.
    if module == "serve":
        gc.disable()
    try:
        status: int = getattr(importlib.import_module(f"relay.cli.{module}"), function)(options, os.environ)
        sys.stdout.flush()
    except* BadSettings as group:
        problems = "".join(f"\n  {line}" for line in str(_first(group)).splitlines())
        print(f"relay: correct these settings:{problems}", file=sys.stderr)
        status = 2
    except* RelayError as group:
        print(f"relay: {_first(group)}", file=sys.stderr)
        status = 1
    except* KeyboardInterrupt:
        status = 130
    except* BrokenPipeError:
        # The reader, such as `head`, has left before the verdict: the status is that of a SIGPIPE.
        _abandon_output()
        status = 141
    except* OSError as group:
        print(f"relay: {_first(group)}", file=sys.stderr)
        _abandon_output()
        status = 1
    return status


def _abandon_output() -> None:
    """Python's last flush would complain of what could not be written, but it skips a closed stream."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.close()


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
