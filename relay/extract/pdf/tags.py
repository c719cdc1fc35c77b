"""The headings that a tagged PDF declares in its structure tree."""

import ctypes

import pypdfium2
from pypdfium2 import raw

from relay.extract.pdf.batch import Batch, address

MAX_ELEMENTS = 20_000
_LEVELS = {f"H{level}": level for level in range(1, 7)} | {"H": 1, "Title": 1}
# No heading is looked for inside these.
_LEAVES = {"P", "Table", "TOC", "Figure", "Span", "Link"}

_root = Batch(raw.FPDF_StructTree_GetChildAtIndex)

_kind = Batch(raw.FPDF_StructElement_GetType)
_child_count = Batch(raw.FPDF_StructElement_CountChildren)
_child = Batch(raw.FPDF_StructElement_GetChildAtIndex)
_child_content = Batch(raw.FPDF_StructElement_GetChildMarkedContentID)
_content = Batch(raw.FPDFPageObj_GetMarkedContentID)


def heading_levels(page: pypdfium2.PdfPage, objects: list[int]) -> list[int]:
    """The level of each text object, or zero. Empty if the page declares no heading."""
    tree = raw.FPDF_StructTree_GetForPage(page) if raw.FPDFCatalog_IsTagged(page.pdf) else None
    if not tree:
        return []
    levels: dict[int, int] = {}
    name = ctypes.create_string_buffer(64)
    roots = _root.at(address(tree), range(min(raw.FPDF_StructTree_CountChildren(tree), MAX_ELEMENTS)))
    pending = [(element, 0) for element in roots if element]
    budget = MAX_ELEMENTS
    while pending and budget > 0:
        element, level = pending.pop()
        size = _kind.of([element], [name], [ctypes.c_ulong(len(name))])[0]
        kind = name.raw[: max(size - 2, 0)].decode("utf-16-le", "replace") if size <= len(name) else ""
        level = level or _LEVELS.get(kind, 0)
        count = min(_child_count.of([element])[0], budget) if level or kind not in _LEAVES else 0
        budget -= 1 + max(count, 0)
        pending += ((child, level) for child in _child.at(element, range(count)) if child)
        if level:
            levels.update(dict.fromkeys(_child_content.at(element, range(count)), level))
    raw.FPDF_StructTree_Close(tree)
    levels.pop(-1, None)
    return [levels.get(content, 0) for content in _content.of(objects)] if levels else []
