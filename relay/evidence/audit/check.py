"""Reads audit files back, and checks their chain."""

import codecs
import gzip
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from relay.evidence.audit.record import (
    MAX_LINE_BYTES,
    AuditRecord,
    SealedLine,
    could_be_torn,
    line_hash,
    unseal,
)
from relay.evidence.fence import key_id
from relay.evidence.verify import signature_holds


class BrokenChain(Exception):
    """Names the first record that is altered, missing or out of order."""


def lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Numbered, with their endings, and without the blank lines or byte-order mark that an editor may add."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            for number, raw in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
                if number == 1 and raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                    raise OSError(0, "it was saved again as UTF-16; use the file as the relay wrote it")
                if raw.strip():
                    yield number, raw.removeprefix(codecs.BOM_UTF8 if number == 1 else b"")
    except (OSError, EOFError, zlib.error) as error:
        raise BrokenChain(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def in_order(paths: Sequence[Path]) -> list[Path]:
    """Rotated files, oldest first, whatever their names."""

    def first_seq(path: Path) -> float:
        found = (unseal(line.rstrip()) for _, line in lines(path))
        return next((whole.record.seq for whole in found if whole), float("inf"))

    return sorted(dict.fromkeys(paths), key=first_seq)


class Chain:
    """For each record, in this order:

    1. Whatever stands between it and the record before is a torn write that it vouches for.
    2. Its `kid` names a trusted key, and its signature holds.
    3. Its number follows the one before; the very first must have opened its file.
    4. It holds the hash of the record before, and matches any anchor with its number.

    Without keys, signatures are not checked, and the chain shows only accidents.
    """

    def __init__(self, public_keys: Sequence[bytes], anchors: Sequence[tuple[int, str]] = ()) -> None:
        self._keys = {key_id(key): key for key in public_keys}
        self._anchors = dict(anchors)
        self.first = 0
        self.seq = 0
        self.hash = ""
        self.torn: list[str] = []
        """Where writes were cut short."""

    def follow(self, paths: Sequence[Path]) -> Iterator[AuditRecord]:
        """Yield each record once it has passed. Raises BrokenChain."""
        for path in in_order(paths):
            fragments: list[tuple[str, bytes]] = []
            rest = lines(path)
            raw = b""
            for number, raw in rest:
                place, line = f"{path}, line {number}", raw.rstrip()
                if whole := unseal(line):
                    self._check(whole, line, place, fragments, rest)
                    self.torn += (where for where, _ in fragments)
                    fragments = []
                    yield whole.record
                elif could_be_torn(line) and len(fragments) < 100:
                    fragments.append((place, raw.rstrip(b"\r\n")))
                else:
                    raise self._altered(place)
            # A write that was cut short never got as far as its line feed.
            if fragments and raw.endswith(b"\n"):
                raise self._altered(fragments[0][0])
            self.torn += (where for where, _ in fragments)
        if (expected := max(self._anchors, default=0)) > self.seq:
            raise BrokenChain(f"the tail is cut off: {_span(self.seq + 1, expected)} missing")

    def _check(
        self,
        whole: SealedLine,
        line: bytes,
        place: str,
        fragments: list[tuple[str, bytes]],
        rest: Iterator[tuple[int, bytes]],
    ) -> None:
        record = whole.record
        if fragments and record.torn != line_hash(b"\n".join(fragment for _, fragment in fragments)):
            raise self._altered(fragments[0][0])
        if self._keys and record.kid not in self._keys:
            raise BrokenChain(
                f"record {record.seq} ({place}) names key {record.kid[:32]!r}, which was not given: it was "
                "altered, or the key was changed and needs a --public-key of its own"
            )
        if self._keys and not signature_holds(self._keys[record.kid], whole.signed, whole.signature):
            raise self._altered(place)
        if record.seq <= self.seq:
            raise BrokenChain(
                f"record {record.seq} ({place}) is reordered or repeated: it follows {self.seq}"
            )
        if not (record.seq == self.seq + 1 if self.seq else record.first):
            wanted = self.seq + 1 if self.seq else record.seq - 1
            for number, later in rest:
                if (found := unseal(later.rstrip())) and found.record.seq == wanted:
                    raise BrokenChain(
                        f"record {wanted} is reordered: it stands at line {number}, after {place}"
                    )
            gap = (
                _span(wanted, record.seq - 1)
                if self.seq
                else f"record {wanted}, and perhaps earlier ones, are"
            )
            raise BrokenChain(f"{gap} missing before {place}")
        if self.seq and record.prev != self.hash:
            raise BrokenChain(f"record {self.seq} was altered or replaced: {place} holds another hash of it")
        self.first, self.seq, self.hash = self.first or record.seq, record.seq, line_hash(line)
        if not self.hash.startswith(self._anchors.get(self.seq, "")):
            raise BrokenChain(
                f"record {self.seq} ({place}) was altered or replaced: its hash is not the head's"
            )

    def _altered(self, place: str) -> BrokenChain:
        return BrokenChain(
            f"{f'record {self.seq + 1}' if self.seq else 'the first record'} was altered ({place})"
        )


def _span(first: int, last: int) -> str:
    return f"record {first} is" if first == last else f"records {first} to {last} are"
