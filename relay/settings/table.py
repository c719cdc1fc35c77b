"""How a setting is declared. One declaration drives parsing, the banner and the reference page."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    names: tuple[str, ...]
    """The variable, then its other spellings."""
    parse: Callable[[str], Any]
    """Raises ValueError with a reason, which for a secret must not quote the value."""
    default: str
    doc: str
    secret: bool


def setting(names: str, parse: Callable[[str], T], default: str, doc: str, *, secret: bool = False) -> T:
    """Declare a field of a `Group`. An unset or blank variable is parsed as `default`."""
    declared: T = field(
        repr=not secret, metadata={"row": Row(tuple(names.split()), parse, default, doc, secret)}
    )
    return declared


@dataclass(frozen=True)
class Group:
    """Related settings. The docstring's first line heads their part of the reference page."""

    @classmethod
    def rows(cls) -> dict[str, Row]:
        return {item.name: item.metadata["row"] for item in fields(cls)}

    def problems(self) -> Iterator[str]:
        """Combinations that stop the start, each naming its variables."""
        return iter(())

    def warnings(self) -> Iterator[str]:
        """Choices that widen a boundary, which are logged at the start."""
        return iter(())
