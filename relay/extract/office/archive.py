"""The parts of a ZIP package, inflated within bounds and parsed without entities."""

import copy
import io
import posixpath
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import TypeAlias
from urllib.parse import unquote

from lxml import etree

from relay.document import Metadata
from relay.errors import Unreadable

Element: TypeAlias = etree._Element

MIB = 1 << 20
MAX_TREE_BYTES = 32 * MIB
"""Of a part that is held as a tree, which takes some ten times as much."""
MAX_STREAM_BYTES = 128 * MIB
"""Of a part that is read piece by piece. The rest is cut."""
MAX_INFLATED_BYTES = 256 * MIB
MAX_PARTS = 20_000
_CHUNK = 1 << 16
TRUE = ("1", "true")
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, etree.XMLSyntaxError),
    *(LookupError, ValueError, OverflowError, EOFError, NotImplementedError, RecursionError),
)
"""What a broken structure raises, in the libraries or where a part or a value that must be there is not."""
Relations = dict[str, tuple[str, str]]
"""By id: the last word of its type, and a part's name or a URL."""


def name_of(element: Element) -> str:
    """Without its namespace, in which the strict and the transitional formats differ."""
    tag = element.tag
    return tag.rpartition("}")[2] if isinstance(tag, str) else ""


def attributes(element: Element | None) -> dict[str, str]:
    """By their names without namespace."""
    return (
        {} if element is None else {str(key).rpartition("}")[2]: str(value) for key, value in element.items()}
    )


def chosen(alternatives: Element) -> Element:
    """Of an `AlternateContent`, whose children say the same, the one to read: the newest that we know."""
    for choice in alternatives[:-1]:
        if choice.find(".//{*}contentPart") is None and choice.find(".//{*}model3d") is None:
            return choice
    return alternatives[-1] if len(alternatives) else alternatives


def _too_large(what: str) -> Unreadable:
    return Unreadable("too_large", f"The document {what}. Look for a smaller version or a PDF.")


def _refuse_entities(data: bytes) -> bytes:
    if b"<!ENTITY" in (data.replace(b"\x00", b"") if b"\x00" in data[:4] else data):
        raise Unreadable(
            "damaged", "The document declares XML entities, as no real one does. Look for another copy."
        )
    return data


class InflationBudget:
    """The bytes that a document may still inflate to, with all that is embedded in it."""

    def __init__(self) -> None:
        self.room = MAX_INFLATED_BYTES

    def spend(self, size: int) -> None:
        self.room -= size
        if self.room < 0:
            raise _too_large(f"inflates to more than {MAX_INFLATED_BYTES // MIB} MiB")


class ZipArchive:
    def __init__(self, body: bytes, budget: InflationBudget) -> None:
        if body.count(b"PK\x01\x02") > MAX_PARTS:
            raise _too_large(f"is a ZIP archive of more than {MAX_PARTS:,} files")
        self._zip = zipfile.ZipFile(io.BytesIO(body))
        self._parts = {part.filename.replace("\\", "/").lower(): part for part in self._zip.infolist()}
        self._budget = budget
        self.cut = False

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._parts

    def folder(self, name: str) -> "ZipArchive":
        """The parts below `name` as an archive of their own, which is how OpenDocument embeds a document."""
        inner, prefix = copy.copy(self), name.lower() + "/"
        inner._parts = {
            key.removeprefix(prefix): part for key, part in self._parts.items() if key.startswith(prefix)
        }
        return inner

    def _inflate(self, name: str, most: int) -> bytes:
        part = self._parts[name.lower()]
        if part.flag_bits & 1:
            raise password()
        # Python inflates only these two with a bound, and the formats allow no others.
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile(name)
        inflated, wanted = io.BytesIO(), min(most, max(self._budget.room, 0)) + 1
        with self._zip.open(part) as file:
            # In one read, zipfile would hold the part up to three times.
            while piece := file.read(min(MIB, wanted - inflated.tell())):
                inflated.write(piece)
        data = inflated.getvalue()
        self._budget.spend(len(data))
        return data

    def read(self, name: str, most: int = MAX_TREE_BYTES) -> bytes:
        data = self._inflate(name, most)
        if len(data) > most:
            raise _too_large(f"has a part that inflates to more than {most // MIB} MiB")
        return data

    def head(self, name: str) -> bytes:
        """As much of a part as `stream` may be given."""
        data = self._inflate(name, MAX_STREAM_BYTES)
        self.cut = self.cut or len(data) > MAX_STREAM_BYTES
        return data

    def xml(self, name: str, most: int = MAX_TREE_BYTES) -> Element:
        """An empty element if there is no such part."""
        if name not in self:
            return etree.Element("missing")
        return parse(self.read(name, most))

    def relations(self, name: str) -> Relations:
        folder, file = posixpath.split(name)
        found = {}
        for each in self.xml(posixpath.join(folder, "_rels", file + ".rels")):
            target = each.get("Target", "")
            if each.get("TargetMode") != "External":
                target = resolve(name, target)
            found[each.get("Id", "")] = each.get("Type", "").rpartition("/")[2], target
        return found

    def related(self, name: str) -> dict[str, str]:
        """A part of each type that `name` refers to."""
        return dict(self.relations(name).values())


def parse(data: bytes) -> Element:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, collect_ids=False)
    return etree.fromstring(_refuse_entities(data), parser)


def password() -> Unreadable:
    return Unreadable("password", "The document is protected by a password. Look for an unprotected copy.")


def resolve(part: str, reference: str) -> str:
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(part), unquote(reference))).lstrip("/")


def stream(data: bytes, *names: str) -> Iterator[Element]:
    """The outermost elements of these names, each of which is emptied when the next is asked for."""
    tags = [f"{{*}}{name}" for name in names]
    parser = etree.XMLPullParser(("start", "end"), tag=tags, resolve_entities=False, remove_comments=True)
    _refuse_entities(data)
    depth = 0
    for start in range(0, len(data), _CHUNK):
        parser.feed(data[start : start + _CHUNK])
        for event, element in parser.read_events():
            depth += 1 if event == "start" else -1
            if not depth and isinstance(element, etree._Element):
                yield element
                element.clear()
                if (done := element.getprevious()) is not None and (
                    parent := element.getparent()
                ) is not None:
                    parent.remove(done)
    if len(data) <= MAX_STREAM_BYTES:
        parser.close()


def read_properties(root: Element) -> Metadata:
    """Dublin Core, as Office Open XML, OpenDocument and EPUB all use it."""
    values: dict[str, list[str]] = {}
    for element in root.iter():
        if element.text and element.text.strip():
            values.setdefault(name_of(element), []).append(element.text.strip())

    def first(*names: str) -> str:
        return next((values[name][0] for name in names if name in values), "")

    return Metadata(
        title=first("title"),
        author=first("initial-creator") or ", ".join(values.get("creator", ())),
        description=first("description", "subject"),
        date=first("created", "creation-date", "date")[:10],
        language=first("language"),
        tags=values.get("keyword") or first("keywords").replace(";", ",").split(","),
    )
