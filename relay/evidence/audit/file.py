"""Appends to the audit file. Every call here blocks, and several processes may share the file."""

import fcntl
import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from relay.evidence.audit.archive import Archive, archive_path
from relay.evidence.audit.disk import opened, require_space, sync_folder, write_all
from relay.evidence.audit.kept import Kept, pack
from relay.evidence.audit.record import (
    MAX_LINE_BYTES,
    AuditRecord,
    NewerFormat,
    could_be_torn,
    line_hash,
    seal,
    seal_length,
    sha256,
    unseal,
)
from relay.evidence.fence import Signer

_HEAD_LINE_BYTES = 96


class Head(NamedTuple):
    """The last record's number and hash, and the name of its chain."""

    seq: int = 0
    hash: str = ""
    chain: str = ""


def head_path(path: Path) -> Path:
    """Hidden, so that neither logrotate's patterns nor a shell's take it for a log."""
    return path.with_name(f".{path.name}.head")


def beside(log: Path) -> list[Path]:
    """The log, and the files that add a number or a date to its name: audit.log.1.gz, audit-20270131.log."""
    stem, suffix = re.escape(log.stem), re.escape(log.suffix)
    stamp = r"[-._][0-9][-._:0-9TZ]*"
    rotated = re.compile(rf"{stem}(?:{suffix}(?:{stamp})?|{stamp}{suffix})(?:\.gz)?")
    return sorted(path for path in log.parent.iterdir() if rotated.fullmatch(path.name) and path.is_file())


def parse_head(data: bytes) -> Head:
    match data.decode(errors="replace").split():
        case [seq, digest, *chain] if seq.isdecimal() and len(chain) < 2 and all(map(str.isalnum, chain)):
            return Head(int(seq), digest, *chain)
    return Head()


class AuditFile:
    """The head file beside the log is the writers' lock, and carries the chain across a rotation."""

    def __init__(self, path: Path, signer: Signer, *, keeps_replies: bool = False) -> None:
        self.path = path
        self.archive = Archive(archive_path(path))
        self._head_path = head_path(path)
        self._signer = signer
        self._keeps_replies = keeps_replies
        self._last = Head()

    @contextmanager
    def locked(self) -> Iterator[int]:
        # Opened afresh each time, like the log, which is all that it takes to follow a rotation.
        with opened(self._head_path) as head:
            fcntl.flock(head, fcntl.LOCK_EX)
            yield head

    def check(self) -> Head:
        """Raises as an append would."""
        head = self.append(())
        with opened(self.path) as log:
            require_space(log)
        if self._keeps_replies:
            self.archive.require_usable()
        return head

    def append(self, records: Sequence[AuditRecord], kept: Sequence[tuple[AuditRecord, Kept]] = ()) -> Head:
        """Number, chain and sign the records, and return the new head once they and `kept` are on disk.

        Raises OSError, or NewerFormat. Even with no records, it tidies up after a writer that crashed.
        """
        files = [(record, each, pack(each, record)) for record, each in kept]
        with self.locked() as head_file, opened(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND) as log:
            size = os.fstat(log).st_size
            unfinished = size and os.pread(log, 1, size - 1) != b"\n"
            if unfinished:
                blank_torn_line(self.path)
            last, torn = _tail(log, size)
            # A log that ends before the head has lost records. Going on from the head keeps that visible.
            noted = parse_head(os.pread(head_file, 2 * _HEAD_LINE_BYTES, 0))
            known = (last, noted, self._last)
            head = max(known, key=lambda each: each.seq)
            head = head._replace(chain=next((each.chain for each in known if each.chain), ""))
            if head.chain and not last.seq:
                head = max([head, *self._rotated_heads(head.chain)], key=lambda each: each.seq)
            if head.chain and not noted.seq:
                # The archive is then the only witness, and a number used again would overwrite its reply.
                head = head._replace(seq=self.archive.last_call(head.chain, head.seq))
            self.archive.settle(head.chain, head.seq)
            if not records:
                return head
            chain = head.chain or secrets.token_hex(8)
            for seq, record in enumerate(records, head.seq + 1):
                record.seq, record.chain, record.kid = seq, chain, self._signer.kid
                record.first, record.torn = False, ""
            records[0].first, records[0].torn = not last.seq, sha256(b"\n".join(torn)) if torn else ""
            try:
                if files:
                    self.archive.stage(files)
                lines = self._seal(records, head.hash)
                _write(log, size, (b"\n" if unfinished else b"") + b"\n".join([*lines, b""]))
                head = self._last = Head(records[-1].seq, line_hash(lines[-1]), chain)
                if not size:
                    sync_folder(self.path.parent)
                # The records are safe, and the log itself holds the head for as long as it is not rotated.
                with suppress(OSError):
                    text = f"{head.seq} {head.hash}".ljust(_HEAD_LINE_BYTES - 1) + f"\n{chain}\n"
                    os.pwrite(head_file, text.encode(), 0)
            finally:
                # If this fails too, the next append does it first.
                with suppress(OSError):
                    if files:
                        self.archive.settle(head.chain, head.seq)
        return head

    def _rotated_heads(self, chain: str) -> Iterator[Head]:
        """A crash just before a rotation can leave the head file behind the records."""
        for path in beside(self.path):
            if path.suffix != ".gz":
                with suppress(OSError, NewerFormat), opened(path, os.O_RDONLY) as file:
                    if (last := _tail(file, os.fstat(file).st_size)[0]).chain == chain:
                        yield last

    def _seal(self, records: Sequence[AuditRecord], prev: str) -> list[bytes]:
        lines: list[bytes] = []
        for record in records:
            record.prev = line_hash(lines[-1]) if lines else prev
            lines.append(seal(record, self._signer.sign))
        return lines


def without_contents(torn: bytes) -> bytes:
    return torn[: seal_length(torn)].ljust(len(torn))


def blank_torn_line(path: Path) -> None:
    """A line that a crash cut short is no record, so no erasure would find the name in it. Needs the lock."""
    with path.open("rb") as file:
        start = file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_LINE_BYTES))
        before, newline, torn = file.read().rpartition(b"\n")
    if could_be_torn(torn) and (blank := without_contents(torn)) != torn:
        with opened(path, os.O_WRONLY) as log:
            os.pwrite(log, blank, start + len(before + newline))
            os.fsync(log)


def _write(log: int, size: int, data: bytes) -> None:
    try:
        write_all(log, data)
        os.fsync(log)
    except OSError:
        # These calls will fail, so the log must not say that they were answered.
        with suppress(OSError):
            os.ftruncate(log, min(size, os.fstat(log).st_size))
        raise


def _tail(log: int, size: int) -> tuple[Head, list[bytes]]:
    """The file's last whole record, and the unfinished lines after it."""
    for window in (8192, 262_144, 2 * MAX_LINE_BYTES):
        start = max(0, size - window)
        lines = os.pread(log, size - start, start).split(b"\n")[1 if start else 0 :]
        torn: list[bytes] = []
        for line in reversed(lines):
            if whole := unseal(line):
                return Head(whole.record.seq, line_hash(line), whole.record.chain), torn
            torn[:0] = [line] if line else []
        if not start:
            return Head(), torn
    raise OSError(0, "it does not end in audit records")
