"""What the `relay audit` commands share: the files, keys and filters that they are given."""

import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from relay.cli.terminal import show
from relay.cli.verify import public_keys
from relay.errors import BadArgument, RelayError
from relay.evidence.audit.archive import SUFFIX, Altered, Archive, NotKept, find_archive
from relay.evidence.audit.check import BrokenChain, Chain
from relay.evidence.audit.file import head_path, parse_head
from relay.evidence.audit.numbers import Numbers
from relay.evidence.audit.record import NewerFormat, SealedLine

FAULTS = (BrokenChain, NewerFormat, Altered, NotKept)
NO_ARCHIVE = "the log's archive is not beside it; name that folder with --archive"


class Logs:
    def __init__(self, options: Namespace, *, quick: bool = False) -> None:
        # A pattern such as audit.log* matches the archive too.
        paths = [Path(name) for name in options.files]
        self.paths = [path for path in paths if not (path.suffix == SUFFIX and path.is_dir())] or paths
        if missing := [path for path in self.paths if not path.is_file()]:
            raise BadArgument("file", f"cannot read {missing[0]}: it is not a file")
        if options.archive and not Path(options.archive).is_dir():
            raise BadArgument("file", f"--archive: {options.archive} is not a folder")
        self._archives: dict[str, Archive | None] = {"": None}
        self._named = Archive(Path(options.archive)) if options.archive else None
        self.keys = public_keys(options.public_key or [])
        self.anchors = [_anchor(text) for text in getattr(options, "head", None) or ()]
        self.chain = Chain(self.keys, self._own_heads() + self.anchors, quick=quick)

    def read(self) -> Iterator[SealedLine]:
        return self.chain.read(self.paths)

    def archive(self) -> Archive | None:
        """Known once a record of format 2 has been read."""
        if (name := self.chain.name) not in self._archives:
            self._archives[name] = self._named or find_archive(self.paths, name)
        return self._archives[name]

    def required_archive(self) -> Archive:
        if not (archive := self.archive()):
            raise BadArgument("file", NO_ARCHIVE)
        return archive

    def unfinished(self) -> Numbers:
        """Calls that an erasure names, but of which something is left."""
        erased = self.chain.erased
        left = erased & self.chain.with_contents
        if erased and (archive := self.archive()):
            for seq, _ in archive.files(self.chain.name, erased.lowest, erased.highest):
                if seq in erased:
                    left.add(seq)
        return left

    def unproven_end(self) -> str:
        """Why the log may go on past what was read. Empty if a head vouches for it."""
        chain = self.chain
        if chain.anchored:
            return ""
        why = "no head file or --head vouches for it, so later records may have been cut off"
        if (archive := self.archive()) and (last := archive.last_call(chain.name, chain.seq)) > chain.seq:
            why += f"; the archive has replies up to record {last}, so they were, or their file was not given"
        return why

    def warn_of_unproven_end(self) -> None:
        if why := self.unproven_end():
            show(f"warning: the log's end is unproven: {why}", error=True)

    def extent(self) -> str:
        chain = self.chain
        earlier = " (earlier ones are in a file that was not given)" if chain.first > 1 else ""
        return f"records {chain.first} to {chain.seq}{earlier}"

    def _own_heads(self) -> list[tuple[int, str]]:
        """The head beside a live log. Read before the log is, so that a write in between does no harm."""
        heads = []
        for path in self.paths:
            with suppress(OSError):
                # A log that was just rotated is empty, and its head speaks of the file before it.
                if path.stat().st_size or len(self.paths) > 1:
                    heads.append(parse_head(head_path(path).read_bytes())[:2])
        return heads


@contextmanager
def verifying() -> Iterator[None]:
    try:
        yield
    except FAULTS as error:
        raise RelayError("audit", f"NOT verified: {error}") from None


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _anchor(text: str) -> tuple[int, str]:
    if not (found := re.fullmatch(r"([0-9]{1,18})(?::([0-9a-f]{8,64}))?", text.strip().lower())):
        raise BadArgument("head", "--head takes a record's number and hash, as SEQ:HASH")
    return int(found[1]), found[2] or ""
