"""Appends to the audit file. Every call here blocks, and several processes may share the file."""

import errno
import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from relay.evidence.audit.record import MAX_LINE_BYTES, AuditRecord, line_hash, seal, unseal
from relay.evidence.fence import Signer

_HEAD_BYTES = 96


def head_path(path: Path) -> Path:
    """Hidden, so that neither logrotate's patterns nor a shell's take it for a log."""
    return path.with_name(f".{path.name}.head")


def parse_head(data: bytes) -> tuple[int, str]:
    """The last record's number and hash; (0, "") before the first."""
    match data.decode(errors="replace").split():
        case [seq, digest] if seq.isdecimal():
            return int(seq), digest
    return 0, ""


class AuditFile:
    """The head file beside the log is the writers' lock, and carries the chain across a rotation."""

    def __init__(self, path: Path, signer: Signer) -> None:
        self._path = path
        self._signer = signer
        self._last = (0, "")

    def append(self, records: Sequence[AuditRecord]) -> tuple[int, str]:
        """Number, chain and sign the records, and return the new head once they are on disk.

        Raises OSError, or NewerFormat. With no records it only checks that the files can be used.
        """
        # Opened afresh each time, which is all that it takes to follow a rotation.
        with _opened(head_path(self._path), 0) as head:
            fcntl.flock(head, fcntl.LOCK_EX)
            with _opened(self._path, os.O_APPEND) as log:
                size = os.fstat(log).st_size
                last, torn = _tail(log, size)
                # A log that ends before the head has lost records. Going on from the head keeps that visible.
                seq, prev = max(
                    last, parse_head(os.pread(head, _HEAD_BYTES, 0)), self._last, key=lambda at: at[0]
                )
                if not records:
                    _require_space(log)
                    return seq, prev
                lines = [b""] if size and os.pread(log, 1, size - 1) != b"\n" else []
                for index, record in enumerate(records):
                    record.seq, record.prev, record.kid = seq + 1, prev, self._signer.kid
                    record.first = not index and not last[0]
                    record.torn = line_hash(b"\n".join(torn)) if torn and not index else ""
                    lines.append(seal(record, self._signer.sign))
                    seq, prev = record.seq, line_hash(lines[-1])
                _write(log, size, b"\n".join([*lines, b""]))
            if not size:
                _sync_folder(self._path.parent)
            self._last = (seq, prev)
            # The records are safe, and the log itself holds the head for as long as it is not rotated.
            with suppress(OSError):
                os.pwrite(head, f"{seq} {prev}".ljust(_HEAD_BYTES - 1).encode() + b"\n", 0)
        return seq, prev


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _require_space(log: int) -> None:
    disk = os.fstatvfs(log)
    # Some file systems report no size at all. Root may also use the blocks that are held in reserve.
    if disk.f_blocks and not (disk.f_bavail if os.geteuid() else disk.f_bfree):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _write(log: int, size: int, data: bytes) -> None:
    try:
        while data:
            data = data[os.write(log, data) :]
        os.fsync(log)
    except OSError:
        # These calls will fail, so the log must not say that they were answered.
        with suppress(OSError):
            os.ftruncate(log, min(size, os.fstat(log).st_size))
        raise


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _tail(log: int, size: int) -> tuple[tuple[int, str], list[bytes]]:
    """The number and hash of the file's last whole record, and the unfinished lines after it."""
    for window in (8192, 262_144, 2 * MAX_LINE_BYTES):
        start = max(0, size - window)
        lines = os.pread(log, size - start, start).split(b"\n")[1 if start else 0 :]
        torn: list[bytes] = []
        for line in reversed(lines):
            if whole := unseal(line):
                return (whole.record.seq, line_hash(line)), torn
            torn[:0] = [line] if line else []
        if not start:
            return (0, ""), torn
    raise OSError(0, "it does not end in audit records")
