"""The function behind each job, and everything that they need loaded before a worker is locked down."""

import encodings
import importlib
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from relay.extract.jobs import Extract, FindPassages, Job, MatchQuotes, Outline
from relay.extract.outline import outline
from relay.extract.passages import find_passages
from relay.extract.quotes import match_quotes
from relay.extract.read import extract

HANDLERS: dict[type[Job[Any]], Callable[[Any], Any]] = {
    Extract: extract,
    FindPassages: find_passages,
    MatchQuotes: match_quotes,
    Outline: outline,
}

# What our libraries import only on first use.
_LAZY = ("_strptime", "unicodedata", "lxml._elementpath", "charset_normalizer.md", "charset_normalizer.cd")


def preload() -> None:
    """Import all that a job could need, since a locked-down worker cannot open a file."""
    for name in _LAZY:
        importlib.import_module(name)
    for codec in pkgutil.iter_modules(encodings.__path__, "encodings."):
        # A few codecs exist only on Windows.
        with suppress(ImportError):
            importlib.import_module(codec.name)
