"""How a setting is declared. One declaration drives parsing, the banner and the reference page."""

from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Declaration:
    names: tuple[str, ...]
    """The variable, then its other spellings."""
    parse: Callable[[str], Any]
    """Raises ValueError with a reason, which for a secret must not quote the value."""
    default: str
    doc: str
    secret: bool

    def name_in(self, environ: Mapping[str, str]) -> str:
        """The spelling that counts: the first one that has a value."""
        return next((name for name in self.names if environ.get(name, "").strip()), self.names[0])


def setting(names: str, parse: Callable[[str], T], default: str, doc: str, *, secret: bool = False) -> T:
    """Declare a field of a `Group`. An unset or blank variable is parsed as `default`."""
    declared: T = field(
        repr=not secret, metadata={"row": Declaration(tuple(names.split()), parse, default, doc, secret)}
    )
    return declared


@dataclass(frozen=True)
class Group:
    """Related settings. The docstring's first line heads their part of the reference page."""

    @classmethod
    def rows(cls) -> dict[str, Declaration]:
        return {item.name: item.metadata["row"] for item in fields(cls)}

    def fingerprint(self) -> list[str]:
        """Every value, secrets included, spelled the same way in every process. For hashing only."""
        values = (getattr(self, item.name) for item in fields(self))
        return [repr(sorted(map(repr, value)) if isinstance(value, Set) else value) for value in values]

    def summary(self) -> list[tuple[str, str]]:
        """Banner rows for what follows from the values."""
        return []

    def problems(self) -> Iterator[str]:
        """Combinations that stop the start, each naming its variables."""
        return iter(())

    def warnings(self) -> Iterator[str]:
        """Choices that widen a boundary, which are logged at the start."""
        return iter(())
