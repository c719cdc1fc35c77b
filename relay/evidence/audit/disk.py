"""Writing files that are private to their owner and outlast a crash."""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def opened(path: Path | str, flags: int = os.O_RDWR | os.O_CREAT) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def write_file(path: Path | str, pieces: Iterable[bytes]) -> None:
    """Its name is on disk only after `sync_folder`."""
    with opened(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as file:
        for piece in pieces:
            write_all(file, piece)
        os.fsync(file)


def write_files(files: Mapping[str, bytes]) -> None:
    """All are written before any is synced, so that they share the file system's trips to the disk."""
    for path, data in files.items():
        with opened(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as file:
            write_all(file, data)
            # On Linux this starts the write without waiting for it.
            if len(files) > 1 and hasattr(os, "posix_fadvise"):
                os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
    for path in files:
        with opened(path, os.O_WRONLY) as file:
            os.fsync(file)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file that takes this name only if the block succeeds."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w+b") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """Some file systems refuse this, and need none."""
    with suppress(OSError), opened(folder, os.O_RDONLY) as descriptor:
        os.fsync(descriptor)


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except FileNotFoundError:
        return []


def require_space(descriptor: int) -> None:
    disk = os.fstatvfs(descriptor)
    # Some file systems report no size at all. Root may also use the blocks that are held in reserve.
    blocks, inodes = (disk.f_bavail, disk.f_favail) if os.geteuid() else (disk.f_bfree, disk.f_ffree)
    if (disk.f_blocks and not blocks) or (disk.f_files and not inodes):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
