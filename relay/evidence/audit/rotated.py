"""Finds records in a log and its rotated files by their numbers, and overwrites their contents.

A plain file is changed in place. That needs no free space, cannot collide with a rename by logrotate, and
does not make a shipper send the file again. A compressed one is written anew.
"""

import fcntl
import gzip
import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from relay.evidence.audit.disk import opened, sync_folder
from relay.evidence.audit.file import without_contents
from relay.evidence.audit.numbers import Numbers
from relay.evidence.audit.record import MAX_LINE_BYTES, SealedLine, could_be_torn, unseal

_START = re.compile(rb'\{"v":[12],"seq":([0-9]{1,18}),"time":"([^"]*)"(?:,"chain":"(\w+)")?')
_LINES_PER_SYNC = 20_000


class FoundLine(NamedTuple):
    seq: int
    time: str
    chain: str
    offset: int
    line: bytes


def reaching(paths: list[Path], chain: str, seq: int) -> list[Path]:
    """Those that may hold records of the chain from `seq` on, oldest first."""
    firsts = []
    for path in dict.fromkeys(paths):
        with suppress(FileNotFoundError):
            if (first := next(scan(path, 0), None)) and first.chain in (chain, ""):
                firsts.append((first.seq, first.chain, path))
    start = max((number for number, name, _ in firsts if name and number <= seq), default=0)
    return [path for number, _, path in sorted(firsts) if number >= start]


def scan(path: Path, seq: int) -> Iterator[FoundLine]:
    """The lines from about number `seq` on, with nothing checked."""
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        yield from _scan(file, seq)


def blank(path: Path, chain: str, calls: Numbers) -> Numbers:
    """Overwrite the contents of these records, and return those that the file has. Waits for its readers."""
    with path.open("rb") if path.suffix == ".gz" else path.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if path.suffix == ".gz":
            return _rewrite(path, file, chain, calls)
        seen, last = Numbers(), calls.highest
        spans: list[tuple[int, bytes, int]] = []
        for found in _scan(file, calls.lowest):
            if found.seq > last:
                break
            if (whole := _chosen(found, chain, calls, seen)) and whole.has_contents:
                spans.append((found.offset, whole.line[: whole.start], whole.stop - whole.start))
            if len(spans) == _LINES_PER_SYNC:
                _overwrite(file.fileno(), spans)
                spans = []
        _overwrite(file.fileno(), spans)
        return seen


def _overwrite(file: int, spans: list[tuple[int, bytes, int]]) -> None:
    """First one byte of each, which marks it as erased however little of the rest reaches the disk."""
    for everything in (False, True) if spans else ():
        for offset, seal, size in spans:
            # copytruncate may have emptied the file since it was read.
            if os.pread(file, len(seal), offset) == seal:
                spaces = b" " * (size if everything else 1)
                if os.pwrite(file, spaces, offset + len(seal)) < len(spaces):
                    raise OSError(0, "a line could not be overwritten whole")
        os.fsync(file)


def _rewrite(path: Path, file: io.BufferedIOBase, chain: str, calls: Numbers) -> Numbers:
    seen = Numbers()

    def erased() -> Iterator[tuple[bytes, bool]]:
        file.seek(0)
        with gzip.GzipFile(fileobj=file) as old:
            for raw in iter(lambda: old.readline(MAX_LINE_BYTES), b""):
                new, found = raw, _found(raw, 0)
                if found and (whole := _chosen(found, chain, calls, seen)) and whole.has_contents:
                    new = raw.replace(whole.line, whole.bare)
                elif not raw.endswith(b"\n") and could_be_torn(raw):
                    new = without_contents(raw)
                yield new, new != raw

    if not any(changed for _, changed in erased()):
        return seen
    # One name for every file, so that the next erasure replaces what a crash left.
    unfinished, status = path.with_name(f".{chain}.rewriting"), os.fstat(file.fileno())
    try:
        with opened(unfinished, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as new:
            with open(new, "wb", closefd=False) as plain, gzip.GzipFile("", "wb", 6, plain) as packed:
                packed.writelines(line for line, _ in erased())
            with suppress(PermissionError):
                os.fchown(new, status.st_uid, status.st_gid)
            os.fsync(new)
        shutil.copystat(path, unfinished)
        if not os.path.samestat(status, path.stat()):
            raise FileNotFoundError(path)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    sync_folder(path.parent)
    return seen


def _chosen(found: FoundLine, chain: str, calls: Numbers, seen: Numbers) -> SealedLine | None:
    if found.chain != chain or found.seq not in calls or not (whole := unseal(found.line)):
        return None
    seen.add(found.seq)
    return whole


def _found(raw: bytes, offset: int) -> FoundLine | None:
    skipped = 3 if raw.startswith(b"\xef\xbb\xbf") else 0
    if not (start := _START.match(raw, skipped)):
        return None
    time, chain = start[2].decode(errors="replace"), (start[3] or b"").decode()
    return FoundLine(int(start[1]), time, chain, offset + skipped, raw[skipped:].rstrip())


def _scan(file: io.BufferedIOBase, seq: int) -> Iterator[FoundLine]:
    offset = 0 if isinstance(file, gzip.GzipFile) or not seq else _bisect(file, seq)
    file.seek(offset)
    for raw in iter(lambda: file.readline(MAX_LINE_BYTES), b""):
        if found := _found(raw, offset):
            yield found
        offset += len(raw)


def _bisect(file: io.BufferedIOBase, seq: int) -> int:
    """The start of a line shortly before record `seq`, so that retention never reads the whole log again."""
    low, high = 0, file.seek(0, os.SEEK_END)
    while high - low > 65_536:
        middle = file.seek((low + high) // 2)
        start = middle + len(file.readline(MAX_LINE_BYTES))
        if start < high and (found := _found(file.readline(MAX_LINE_BYTES), 0)) and found.seq < seq:
            low = start
        else:
            high = middle
    return low
