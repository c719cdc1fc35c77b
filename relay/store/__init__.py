"""Keyed bytes that expire: the one interface to whatever the relay remembers between calls."""

from collections.abc import Callable
from typing import Protocol

Change = Callable[[bytes | None], bytes]


class Store(Protocol):
    async def get(self, key: str) -> bytes | None: ...

    async def put(self, key: str, value: bytes, ttl: float) -> None:
        """A `ttl` of zero drops the entry."""

    async def touch(self, key: str, ttl: float) -> bool:
        """Give an entry a new lifetime, and say whether it exists."""

    async def update(self, key: str, change: Change, ttl: float) -> bytes:
        """Replace an entry atomically and return the new value.

        `change` may run more than once, and again after this has returned.
        """

    async def delete(self, prefix: str) -> int:
        """Drop every entry whose key starts with `prefix`, and count them."""

    async def values(self, prefix: str) -> list[bytes]:
        """Of every entry whose key starts with `prefix`."""

    async def gap(self, key: str) -> float:
        """When writes to `key` may last have been lost: Unix time, 0 for never, infinity for now."""
