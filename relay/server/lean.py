"""Loads only the part of the SDK that a server needs."""

import importlib.util
import sys


def skip_sdk_front_pages() -> None:
    """Have `mcp` and `mcp.server` stand as bare packages; call it before either is imported.

    Their `__init__` files only gather names, but doing so loads the client and the high-level server: a
    fifth of the start-up. Our modules take every name from the submodule that defines it.
    """
    for name in ("mcp", "mcp.server"):
        if name not in sys.modules and (spec := importlib.util.find_spec(name)):
            sys.modules[name] = importlib.util.module_from_spec(spec)
