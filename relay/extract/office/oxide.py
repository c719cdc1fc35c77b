"""Presentations and Word's binary format, through office-oxide's tree."""

import re
from collections.abc import Iterator
from typing import Literal

import msgspec
import office_oxide
from msgspec import Struct

from relay.document import Metadata
from relay.extract import markdown
from relay.extract.office.flow import (
    PLAIN,
    Block,
    Flow,
    Run,
    Style,
    comment_by,
    flatten,
    image,
    table,
)

_PERCENTAGE = re.compile(r"-?\d+(?:\.\d+)?%")
_SCRIPTS: dict[str | None, str] = {"superscript": "^", "subscript": "_"}


class _Node(Struct):
    """Any element of the tree. Pictures and looks are skipped while it is decoded."""

    type: str = ""
    text: str | None = None
    content: list["_Node"] = []
    bold: bool | None = None
    italic: bool | None = None
    strikethrough: bool | None = None
    vertical_align: str | None = None
    hyperlink: str | None = None
    alt_text: str | None = None
    author: str | None = None
    level: int = 0
    ordered: bool = False
    start_number: int | None = None
    items: list["_Node"] = []
    nested: "_Node | None" = None
    rows: list["_Node"] = []
    cells: list["_Node"] = []
    col_span: int = 1
    row_span: int = 1


class _Section(Struct):
    elements: list[_Node] = []
    speaker_notes: list[_Node] | None = None
    header: _Node | None = None
    footer: _Node | None = None
    hidden: bool = False


class _Properties(Struct):
    title: str | None = None
    author: str | None = None
    subject: str | None = None
    created: str | None = None
    keywords: list[str] = []


class _Tree(Struct):
    metadata: _Properties
    sections: list[_Section]


def read_tree(body: bytes, kind: Literal["doc", "ppt", "pptx"], flow: Flow) -> Iterator[Block]:
    tree = msgspec.json.decode(office_oxide.Document.from_bytes(body, kind).to_ir_json(), type=_Tree)
    found = tree.metadata
    flow.document.metadata = Metadata(
        title=found.title or "",
        author=found.author or "",
        description=found.subject or "",
        date=(found.created or "")[:10],
        tags=found.keywords,
    )
    margins: dict[str, str] = {}
    for number, section in enumerate(tree.sections, 1):
        if kind != "doc":
            yield from _slide(section, number, flow)
            continue
        yield from _blocks(section.elements, flow)
        for name, margin in ("header", section.header), ("footer", section.footer):
            margins[flatten(_blocks(margin.content if margin else [], flow))] = name
    yield from (
        Block(f"Page {name}: {text}") for text, name in margins.items() if any(map(str.isalpha, text))
    )


def shown_percentages(body: bytes) -> list[list[list[float | None]]]:
    """For each sheet and row of an XLS file, the percentage that each of its values is shown as, if any."""
    book = office_oxide.Document.from_bytes(body, "xls")
    if "%" not in book.plain_text():
        return []

    def row(cells: list[_Node]) -> list[float | None]:
        texts = ("".join(run.text or "" for each in cell.content for run in each.content) for cell in cells)
        return [float(text[:-1]) if _PERCENTAGE.fullmatch(text) else None for text in texts if text.strip()]

    return [
        [row(each.cells) for node in section.elements for each in node.rows]
        for section in msgspec.json.decode(book.to_ir_json(), type=_Tree).sections
    ]


def _slide(section: _Section, number: int, flow: Flow) -> Iterator[Block]:
    blocks = list(_blocks(section.elements, flow))
    title = next((block for block in blocks if block.level and block.inline), None)
    name = f"Slide {number}" + (" (hidden slide)" if section.hidden else "")
    yield Block(f"{name}: {title.inline}" if title else name, 2)
    for block in blocks:
        if block is not title:
            block.level = block.level and 3
            yield block
    if notes := flatten(_blocks(section.speaker_notes or [], flow)):
        yield Block(f"Speaker notes: {notes}")


def _blocks(nodes: list[_Node], flow: Flow) -> Iterator[Block]:
    for node in nodes:
        if node.type in ("paragraph", "heading"):
            yield Block(flow.inline(map(_run, node.content), emphasis=not node.level), node.level)
        elif node.type == "list":
            yield from _items(node, 0, flow)
        elif node.type == "table":
            yield table([[_cell(cell, flow) for cell in row.cells] for row in node.rows])
        elif node.type == "image":
            yield Block(flow.inline([image(node.alt_text)]))
        elif node.type in ("footnote", "endnote"):
            lead = comment_by(node.author) if node.author else "Note: "
            text = flatten(_blocks(node.content, flow))
            yield Block(text and lead + text)
        else:
            yield from _blocks(node.content, flow)


def _run(node: _Node) -> Run:
    if node.type == "line_break":
        return "\n", PLAIN
    script = _SCRIPTS.get(node.vertical_align, "")
    style = Style(bool(node.bold), bool(node.italic), bool(node.strikethrough), script, node.hyperlink or "")
    return node.text or "", style


def _cell(node: _Node, flow: Flow) -> markdown.Cell:
    return markdown.Cell(flatten(_blocks(node.content, flow)), False, node.col_span, node.row_span)


def _items(node: _Node, depth: int, flow: Flow) -> Iterator[Block]:
    for number, each in enumerate(node.items, node.start_number or 1):
        yield Block(
            flatten(_blocks(each.content, flow)), marker=f"{number}. " if node.ordered else "- ", depth=depth
        )
        if each.nested:
            yield from _items(each.nested, depth + 1, flow)
