"""Files inside a document: a workbook on a slide, a chart's data sheet, an attachment.

Those that are Office files are read. A short one stands in its place; a long one goes to the end, so that it
cannot push the rest of the document past the text limit. All others are named.
"""

import ntpath
import struct
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from relay.errors import Unreadable
from relay.extract.office import ole
from relay.extract.office.archive import DAMAGE
from relay.extract.office.binary import u32, utf16
from relay.extract.office.flow import Flow, FlowBlock, InnerFile, unread

MAX_OBJECTS = 200
MAX_DEPTH = 3
MAX_CHARS_IN_PLACE = 4000
_EQUATION = ("equation", "mathtype")

Loader = Callable[[], InnerFile | None]


def read_object(load: Loader, name: str, flow: Flow) -> list[FlowBlock]:
    """`name` is what the document calls its kind, such as Excel.Sheet.12."""
    flow.shared.objects += 1
    number, text = flow.shared.objects, ""
    if number <= MAX_OBJECTS:
        with suppress(Unreadable, *DAMAGE):
            source = load()
            if isinstance(source, bytes) and source.startswith(ole.MAGIC):
                source = ole.open_compound(source, flow.shared.budget)
            if isinstance(source, ole.Storage):
                name, source = _unwrapped(source, name)
            text = read_inside(source, flow, headings=False) if source else ""
    if not text:
        is_equation = any(word in name.lower() for word in _EQUATION)
        return [unread("an equation") if is_equation else unread("an embedded object", name)]
    blocks = [FlowBlock(text, ready=True)]
    if len(text) <= MAX_CHARS_IN_PLACE:
        return [FlowBlock("[Embedded object:]"), *blocks, FlowBlock("[End of the embedded object]")]
    flow.appendix += FlowBlock(f"Embedded object {number}", 2), *blocks
    return [FlowBlock(f"[Embedded object {number} is at the end of the document]")]


def read_inside(source: InnerFile, flow: Flow, *, headings: bool) -> str:
    """An Office file inside the document, as Markdown. Nothing, once the limits are used up."""
    if not flow.read_file or flow.depth >= MAX_DEPTH or flow.shared.room <= 0:
        return ""
    inner = flow.inner()
    blocks = flow.read_file(source, inner)
    # An object's headings would end the section that it stands in.
    text = inner.write(blocks if headings else (replace(each, level=0) for each in blocks)).text
    flow.absorb(inner)
    flow.shared.room -= len(text)
    return text


def _unwrapped(storage: ole.Storage, name: str) -> tuple[str, bytes | ole.Storage]:
    """The best name for an object, and its file if the storage is only a wrapper."""
    with suppress(struct.error):
        described = storage.read("\x01compobj")
        label = described[32 : 32 + min(u32(described, 28), 200)].partition(b"\0")[0]
        name = label.decode("cp1252", "replace") or name
    if "equation native" in storage:
        name = "Equation"
    for stream in "package", "package_stream":
        if stream in storage:
            return name, storage.read(stream)
    return attachment(storage.read("\x01ole10native")[4:]) or (name, storage)


def attachment(native: bytes) -> tuple[str, bytes] | None:
    """The name and the file in a "package", which has a label and two paths before the file."""
    if native.startswith(b"\x02\0"):
        with suppress(struct.error, ValueError):
            label, path, rest = native[2:].split(b"\0", 2)
            start = 12 + u32(rest, 4)
            end = start + u32(rest, start - 4)
            # Newer ones give the temporary path again after the file, in UTF-16.
            wide = utf16(rest[end + 4 : end + 4 + 2 * int.from_bytes(rest[end : end + 2], "little")])
            return ntpath.basename(wide or (label or path).decode("cp1252", "replace")), rest[start:end]
    return None
