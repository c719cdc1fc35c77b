"""Parts of a store's keys."""

import hashlib

import msgspec


def digest(*parts: object) -> str:
    """Stands for `parts` in a key, so that no value can run into the next or show in a key listing."""
    return hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest()[:32]


def owner_of(key: str) -> str:
    """Whose share of a store a key of the form `kind:version:identity:name` counts against."""
    return key.rpartition(":")[0]


def kind_of(key: str) -> str:
    return key.partition(":")[0]
