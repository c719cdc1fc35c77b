"""Erases calls while relays go on writing, in an order that is safe to interrupt at any point.

1. Note in the erasure file that work has begun. That file is also the lock among erasers.
2. Append the signed records that name the calls. From here on their contents may be missing.
3. Remove their files from the archive, then overwrite their contents in the log.
4. Take the note back. Whoever finds it still there does step 3 again.

Every call here blocks, and raises OSError.
"""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from relay.events import utc_now
from relay.evidence.audit import rotated
from relay.evidence.audit.disk import opened
from relay.evidence.audit.file import AuditFile, Head, beside, blank_torn_line
from relay.evidence.audit.numbers import Numbers
from relay.evidence.audit.record import ERASURE, FORMAT, AuditRecord, unseal
from relay.evidence.fence import Signer
from relay.evidence.verify import signature_holds

_RUNS_IN_RECORD = 400
"""Keeps a line within the 8 KB that many shippers allow."""

_PROGRESS_BYTES = 128


class ErasureProgress(Struct, array_like=True):
    chain: str = ""
    expired: int = 0
    """Retention has dealt with every record up to this one."""
    unfinished: int = 0
    """Erasures from this record on may not have been carried out."""


class Erased(Struct):
    calls: int
    head: Head
    not_found: Numbers
    """Calls whose lines are in no file at hand."""


def erasure_path(log: Path) -> Path:
    return log.with_name(f".{log.name}.erasure")


def read_progress(log: Path) -> ErasureProgress:
    """It makes the file, so that the relay's user owns it before a backup takes it as a lock."""
    with opened(erasure_path(log)) as file, suppress(ValueError):
        return msgspec.json.decode(os.read(file, _PROGRESS_BYTES), type=ErasureProgress)
    return ErasureProgress()


class Eraser:
    def __init__(self, log: Path, signer: Signer, elsewhere: Sequence[Path] = ()) -> None:
        """`elsewhere` are files of the log that may not be found beside it."""
        self._log = log
        self._signer = signer
        self._elsewhere = elsewhere
        self._file = AuditFile(log, signer)
        self._progress = ErasureProgress()

    def erase(self, calls: Numbers, reason: str, again: Numbers) -> Erased:
        """`again` are calls that earlier erasures name, but of which something is left."""
        with self._turn() as head:
            return self._erase(head, calls, reason, again)

    def expire(self, before: datetime | None) -> Erased:
        """Finish any erasure that was interrupted, and erase the calls from before this time."""
        with self._turn() as head:
            files = self._identities()
            calls, expired = self._older(head, before) if before else (Numbers(), self._progress.expired)
            # A rotation during the search may have hidden a file from it.
            complete = files == self._identities()
            erased = self._erase(head, calls, "retention", Numbers())
            if complete and expired != self._progress.expired:
                self._progress.expired = expired
                self._save()
            return erased

    @contextmanager
    def _turn(self) -> Iterator[Head]:
        with opened(erasure_path(self._log)) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            head, progress = self._file.append(()), read_progress(self._log)
            self._progress = progress if progress.chain == head.chain else ErasureProgress(head.chain)
            yield head

    def _erase(self, head: Head, calls: Numbers, reason: str, again: Numbers) -> Erased:
        named = calls | again | self._interrupted()
        if not named and not self._progress.unfinished:
            return Erased(0, head, Numbers())
        self._progress.unfinished = self._progress.unfinished or head.seq + 1
        self._save()
        runs = calls.runs()
        while some := list(islice(runs, _RUNS_IN_RECORD)):
            record = AuditRecord(
                v=FORMAT, time=utc_now(), identity="", session="", tool="", outcome=ERASURE, erased=some
            )
            record.reason = reason
            head = self._file.append([record])
        self._file.archive.forget(head.chain, named, self._file.locked)
        not_found = named
        # Twice, in case the files were rotated during the first round.
        for _ in range(2):
            not_found = self._blank(head.chain, not_found) if not_found else not_found
        self._progress.unfinished = 0
        self._save()
        return Erased(len(named), head, not_found)

    def _blank(self, chain: str, calls: Numbers) -> Numbers:
        left = calls
        for path in self._files(chain, calls.lowest):
            with suppress(FileNotFoundError):
                left -= rotated.blank(path, chain, calls)
                if path.suffix != ".gz":
                    with self._file.locked():
                        blank_torn_line(path)
        return left

    def _interrupted(self) -> Numbers:
        named = Numbers()
        for found in self._lines(self._progress.unfinished) if self._progress.unfinished else ():
            whole = unseal(found.line) if b',"erased":' in found.line else None
            if whole and signature_holds(self._signer.public_key, whole.signed, whole.signature):
                for first, last in whole.record.erased:
                    named.add_run(first, last)
        return named

    def _older(self, head: Head, before: datetime) -> tuple[Numbers, int]:
        """The calls to erase, and the last record that is too old."""
        calls, expired, last = Numbers(), self._progress.expired, head.seq
        limit = before.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        for found in self._lines(expired + 1):
            if found.time >= limit or found.seq > head.seq:
                last = found.seq - 1
                break
            if whole := unseal(found.line):
                expired = max(expired, found.seq)
                if whole.has_contents:
                    calls.add(found.seq)
        # Replies expire even if their rotated file has been moved away or deleted.
        for seq, path in self._file.archive.files(head.chain, 1, last):
            if seq > expired and Path(path).stat().st_mtime >= before.timestamp():
                break
            calls.add(seq)
        return calls, expired

    def _lines(self, seq: int) -> Iterator[rotated.FoundLine]:
        chain = self._progress.chain
        for path in self._files(chain, seq):
            with suppress(FileNotFoundError):
                yield from (
                    each for each in rotated.scan(path, seq) if each.chain == chain and each.seq >= seq
                )

    def _files(self, chain: str, seq: int) -> list[Path]:
        return rotated.reaching([*beside(self._log), *self._elsewhere], chain, seq)

    def _identities(self) -> list[tuple[Path, int]]:
        return [(path, path.stat().st_ino) for path in beside(self._log)]

    def _save(self) -> None:
        with opened(erasure_path(self._log)) as file:
            os.pwrite(file, msgspec.json.encode(self._progress).ljust(_PROGRESS_BYTES), 0)
            os.fsync(file)
