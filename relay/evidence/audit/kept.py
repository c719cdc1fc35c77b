"""What is kept of a call beside its record, and the one gzip file that holds it.

The file is the record's `parts`, one after another: the reply's text, its images, and the list of downloads.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO

import msgspec
from msgspec import Struct

from relay.evidence.audit.record import AuditRecord, KeptPart, sha256

TEXT, DOWNLOADS = "text/plain", "application/json"
IMAGE_SUFFIXES = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp"}

GZIP = 31
"""zlib's `wbits` for the gzip format."""


class Original(Struct, frozen=True, omit_defaults=True):
    """One download. Its body is kept apart, under its hash."""

    url: str
    time: str
    status: int
    headers: dict[str, str]
    size: int
    sha256: str
    cut: bool = False
    """The relay stopped reading at a limit."""


@dataclass(eq=False)
class GzippedBody:
    """A download's body, as gzip, on its way to the archive."""

    file: IO[bytes]

    def pieces(self) -> Iterator[bytes]:
        self.file.seek(0)
        return iter(lambda: self.file.read(1 << 20), b"")

    def __del__(self) -> None:
        self.file.close()


@dataclass
class Kept:
    text: str | None = None
    """None if the call had no reply."""
    images: Sequence[tuple[str, bytes]] = ()
    """The media type and the bytes of each."""
    downloads: Sequence[Original] = ()
    bodies: Mapping[str, GzippedBody] = field(default_factory=dict)
    """By hash. A download that has none here was in the archive already."""

    def parts(self) -> Iterator[tuple[str, bytes]]:
        if self.text is not None:
            yield TEXT, self.text.encode()
        yield from self.images
        if self.downloads:
            yield DOWNLOADS, msgspec.json.encode(self.downloads)


def pack(kept: Kept, record: AuditRecord) -> bytes:
    """The call's file, which is also entered in `record`."""
    parts = list(kept.parts())
    # Images are compressed already. Higher levels save a tenth on text, for three times the work.
    file = b"".join(zlib.compress(data, int(kind in (TEXT, DOWNLOADS)), GZIP) for kind, data in parts)
    record.kept = sha256(file)
    record.parts = [KeptPart(kind, len(data), sha256(data)) for kind, data in parts]
    return file


def unpack(file: bytes) -> Iterator[bytes]:
    """The parts of a file whose hash has been checked."""
    while file:
        member = zlib.decompressobj(GZIP)
        yield member.decompress(file)
        file = member.unused_data


def from_parts(record: AuditRecord, parts: Sequence[bytes]) -> Kept:
    kept = Kept()
    for part, data in zip(record.parts, parts, strict=True):
        if part.type == TEXT:
            kept.text = data.decode()
        elif part.type == DOWNLOADS:
            kept.downloads = msgspec.json.decode(data, type=list[Original])
        else:
            kept.images = [*kept.images, (part.type, data)]
    return kept


def part_names(record: AuditRecord) -> Iterator[str]:
    """A file name for each of `record.parts`, when they are handed over."""
    for number, part in enumerate(record.parts):
        ending = {TEXT: ".txt", DOWNLOADS: "-downloads.json"}.get(part.type)
        yield f"{record.seq}{ending or f'-{number}.' + IMAGE_SUFFIXES.get(part.type, 'bin')}"
