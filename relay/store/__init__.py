"""Keyed bytes that expire: the one interface to whatever the relay remembers between calls."""

from collections.abc import Callable
from typing import Protocol


class Store(Protocol):
    async def get(self, key: str) -> bytes | None: ...

    async def put(self, key: str, value: bytes, ttl: float) -> None: ...

    async def touch(self, key: str, ttl: float) -> bool:
        """Give an entry a new lifetime, and say whether it exists."""

    async def update(self, key: str, change: Callable[[bytes | None], bytes], ttl: float) -> bytes:
        """Replace an entry atomically and return the new value. `change` may run more than once."""

    async def delete(self, prefix: str) -> int:
        """Drop every entry whose key starts with `prefix`, and count them."""
