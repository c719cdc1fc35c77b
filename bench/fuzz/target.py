"""What a fuzz target is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

PART = "\x1e"
"""Divides an input among a target's arguments."""


@dataclass
class Target:
    check: Callable[[bytes], None]
    """Raises if the input breaks a rule."""
    seeds: Sequence[bytes]
    words: str
    """Pieces of syntax for the fuzzer to insert, divided by white space."""


def texts(data: bytes, count: int) -> list[str]:
    return [*data.decode(errors="replace").split(PART, count - 1), *[""] * count][:count]


def seeds(*inputs: str | tuple[str, ...]) -> list[bytes]:
    return [(each if isinstance(each, str) else PART.join(each)).encode() for each in inputs]
