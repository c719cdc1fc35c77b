"""The folder beside the log that holds replies and downloads.

    pending/CHAIN.NAME                 NAME, until its record is on disk
    CHAIN/12/12345.gz                  what is kept of call 12345
    CHAIN/12/12345.HASH                empty: that call used this download
    originals/ab/HASH.gz               a download's body
    originals/ab/HASH/CHAIN.12345      empty: the same fact, seen from the download

A file must be on disk before its record is, yet no file may outlast a crash without a record, since nobody
could then find it to erase it. So a call's files start in `pending`, and `settle` moves or removes them, as
the log decides. A body goes when the last call that used it does. Every call here blocks.
"""

import errno
import gzip
import hashlib
import os
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from relay.evidence.audit.disk import (
    make_folder,
    names_in,
    opened,
    require_space,
    sync_folder,
    write_file,
    write_files,
)
from relay.evidence.audit.kept import Kept, from_parts, unpack
from relay.evidence.audit.numbers import Numbers
from relay.evidence.audit.record import AuditRecord, sha256

SUFFIX = ".archive"
_CALLS_IN_FOLDER = 1000


class NotKept(Exception):
    """The archive lacks a file that a record names. An erasure may account for that."""


class Altered(Exception):
    pass


def archive_path(log: Path) -> Path:
    return log.with_name(log.name + SUFFIX)


class Archive:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._pending = folder / "pending"

    # Writing. The caller holds the log's lock.

    def require_usable(self) -> None:
        make_folder(self._pending)
        if not os.access(self._pending, os.W_OK):
            raise OSError(errno.EACCES, f"{self._pending} is not writable")
        with opened(self._pending, os.O_RDONLY) as folder:
            require_space(folder)

    def stage(self, calls: Sequence[tuple[AuditRecord, Kept, bytes]]) -> None:
        """Put each numbered record's file on disk with its downloads, and enter those in the record."""
        make_folder(self._pending)
        write_files({f"{self._pending}/{record.chain}.{record.seq}.gz": file for record, _, file in calls})
        for record, kept, _ in calls:
            # A body that the cache relied on may have been erased since.
            hashes = dict.fromkeys(download.sha256 for download in kept.downloads)
            record.originals = [each for each in hashes if each in kept.bodies or self.has_body(each)]
            for digest in record.originals:
                (self._pending / f"{record.chain}.{record.seq}.{digest}").touch(0o600)
        sync_folder(self._pending)
        for record, kept, _ in calls:
            for digest in record.originals:
                self._store_body(digest, kept, f"{record.chain}.{record.seq}")

    def settle(self, chain: str, last: int) -> None:
        """Keep what is pending for records up to `last`. The others never reached the log."""
        for pending in names_in(self._pending):
            owner, _, name = pending.partition(".")
            if (seq := _number(name)) is None:
                continue
            if owner == chain and seq <= last:
                # Every call comes this way, and pathlib would cost more than the rename.
                folder = f"{self.folder}/{chain}/{seq // _CALLS_IN_FOLDER}"
                if not os.access(folder, os.F_OK):
                    make_folder(Path(folder))
                os.rename(f"{self._pending}/{pending}", f"{folder}/{name}")  # noqa: PTH104
            else:
                self._release_body(owner, name)
                (self._pending / pending).unlink()

    def _store_body(self, digest: str, kept: Kept, call: str) -> None:
        users = self._users_of(digest)
        make_folder(users)
        (users / call).touch(0o600)
        sync_folder(users)
        if not self.has_body(digest):
            write_file(unfinished := users.with_suffix(".new"), kept.bodies[digest].pieces())
            unfinished.rename(users.with_suffix(".gz"))
            sync_folder(users.parent)

    def _release_body(self, chain: str, name: str) -> None:
        seq, _, digest = name.partition(".")
        if digest == "gz":
            return
        users = self._users_of(digest)
        (users / f"{chain}.{seq}").unlink(missing_ok=True)
        try:
            users.rmdir()
        except OSError as error:
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
                return
            if error.errno != errno.ENOENT:
                raise
        for suffix in (".gz", ".new"):
            users.with_suffix(suffix).unlink(missing_ok=True)
        # Even two digits of a hash would let someone test a guess.
        with suppress(OSError):
            users.parent.rmdir()
        sync_folder(users.parent if users.parent.exists() else users.parent.parent)

    # Erasing.

    def forget(self, chain: str, calls: Numbers, lock: Callable[[], AbstractContextManager[object]]) -> None:
        """`lock` keeps writers out. It is held only for moments, so that calls go on."""
        for folder in self._folders(chain, calls.lowest, calls.highest):
            names = [name for name in names_in(folder) if (_number(name) or 0) in calls]
            for name in names:
                if not name.endswith(".gz"):
                    with lock():
                        self._release_body(chain, name)
                (folder / name).unlink(missing_ok=True)
            if names:
                sync_folder(folder)
                with lock(), suppress(OSError):
                    folder.rmdir()

    def files(self, chain: str, first: int, last: int) -> Iterator[tuple[int, str]]:
        """The number and path of each file that is kept for a call from `first` to `last`, in order."""
        for folder in self._folders(chain, first, last):
            numbered = sorted((_number(name) or 0, name) for name in names_in(folder))
            yield from ((seq, f"{folder}/{name}") for seq, name in numbered if seq and first <= seq <= last)

    def last_call(self, chain: str, at_least: int) -> int:
        """The highest number that has a file here, unless `at_least` is higher."""
        return max((seq for seq, _ in self.files(chain, at_least + 1, sys.maxsize)), default=at_least)

    # Reading. Each raises NotKept or Altered.

    def has_body(self, digest: str) -> bool:
        return self._users_of(digest).with_suffix(".gz").exists()

    def file(self, record: AuditRecord) -> bytes:
        name = f"{record.seq}.gz"
        settled = self._folder_of(record.chain, record.seq) / name
        # A writer may move it between two looks.
        for path in (settled, self._pending / f"{record.chain}.{name}", settled):
            with suppress(FileNotFoundError):
                if sha256(file := path.read_bytes()) != record.kept:
                    raise Altered(f"the reply of record {record.seq} was altered ({path})")
                return file
        raise NotKept(f"the reply of record {record.seq} is missing ({settled})")

    def load(self, record: AuditRecord) -> Kept:
        return from_parts(record, list(unpack(self.file(record))))

    def body(self, digest: str) -> bytes:
        path = self._users_of(digest).with_suffix(".gz")
        try:
            with gzip.open(path) as file:
                # Hashed before it is held, so that an altered file cannot inflate into memory.
                if hashlib.file_digest(file, "sha256").hexdigest() == digest:
                    file.seek(0)
                    return file.read()
        except FileNotFoundError:
            raise NotKept(f"a download is missing ({path})") from None
        except (gzip.BadGzipFile, EOFError, zlib.error):
            pass
        raise Altered(f"a download was altered ({path})")

    def _folder_of(self, chain: str, seq: int) -> Path:
        return self.folder / f"{chain}/{seq // _CALLS_IN_FOLDER}"

    def _folders(self, chain: str, first: int, last: int) -> Iterator[Path]:
        for number in sorted(int(name) for name in names_in(self.folder / chain) if name.isdecimal()):
            if first // _CALLS_IN_FOLDER <= number <= last // _CALLS_IN_FOLDER:
                yield self.folder / f"{chain}/{number}"

    def _users_of(self, digest: str) -> Path:
        return self.folder / f"originals/{digest[:2]}/{digest}"


def find_archive(logs: Sequence[Path], chain: str) -> Archive | None:
    """The archive of a chain, beside any of its files. Rotation renames those, but not the archive."""
    beside = (folder for parent in {log.parent for log in logs} for folder in parent.glob(f"*{SUFFIX}"))
    holding = [folder for folder in beside if os.access(folder / chain, os.F_OK)]
    named = [archive_path(log) for log in logs if archive_path(log).is_dir()]
    # The log's own comes before any copy of it.
    best = max([*holding, *named], key=lambda folder: (folder in holding, folder in named), default=None)
    return Archive(best) if best else None


def _number(name: str) -> int | None:
    """None for a file that is not ours, such as a file manager leaves."""
    seq, _, rest = name.partition(".")
    return int(seq) if seq.isdecimal() and (rest == "gz" or len(rest) == 64) else None
