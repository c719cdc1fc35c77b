"""Dated files that hold every domain record."""

import os
import re
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from relay.errors import Unavailable
from relay.settings.parse import read_file
from relay.store import records
from relay.store.records import DomainRecord, TooNew, opened

FORMAT = "searxng-relay-domains"
VERSION = 1
MAX_BYTES = 100_000_000
_NAME = re.compile(r"domains-\d{8}T\d{12}Z\.json")


class _Snapshot(Struct):
    format: str
    version: int
    created: str
    records: list[Raw]
    """Each names its own version, so that one from a newer relay can be kept as it is."""


def write(folder: Path, stored: list[bytes], retention: int) -> Path:
    """Write a snapshot, whole or not at all, then drop the oldest beyond `retention`."""
    now = datetime.now(UTC)
    data = msgspec.json.encode(_Snapshot(FORMAT, VERSION, now.isoformat(), [Raw(item) for item in stored]))
    path = folder / f"domains-{now:%Y%m%dT%H%M%S%f}Z.json"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as scratch:
            draft = Path(scratch, path.name)
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.write(data + b"\n")
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        for old in [other for other in _listed(folder) if other != path][::-1][retention - 1 :]:
            old.unlink(missing_ok=True)
    except OSError as error:
        raise Unavailable(
            "snapshot", f"Cannot write to {folder}: {error.strerror}. Check DOMAIN_DB_SNAPSHOT_DIR."
        ) from None
    return path


def newest(folder: Path) -> Path:
    if found := _listed(folder):
        return found[-1]
    raise Unavailable("snapshot", f"{folder} holds no snapshot. Name a file, or set DOMAIN_DB_SNAPSHOT_DIR.")


def read(path: Path) -> list[DomainRecord]:
    try:
        snapshot = opened(read_file(path, MAX_BYTES), _Snapshot, FORMAT, VERSION)
        return [opened(bytes(raw), DomainRecord, records.FORMAT, records.VERSION) for raw in snapshot.records]
    except TooNew as error:
        raise TooNew(error.code, f"{path}: {error}") from None
    except ValueError as error:
        raise Unavailable(
            "snapshot", f"{path} cannot be read as a snapshot ({error}). Nothing was restored; name another."
        ) from None


def _listed(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("domains-*") if _NAME.fullmatch(path.name))
