"""Chromium's `DOMSnapshot` as a tree. Shadow roots are already in place, as they are drawn."""

import re
from functools import cache
from typing import NamedTuple

from msgspec import Struct, field, json

_ELEMENT, _TEXT, _CDATA = 1, 3, 4
_TEXT_FIELDS = frozenset({"text", "number", "url", "email", "tel", "date", "time"})
_ESCAPES = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)")

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, from the corner of the document."""


class ComputedStyle(NamedTuple):
    display: str
    visibility: str
    content_visibility: str
    opacity: str
    filter: str
    font_size: str
    ink: str
    stroke: str
    shadow: str
    paper: str
    background_image: str
    position: str
    overflow_x: str
    overflow_y: str
    clip: str
    clip_path: str
    transition: str
    white_space: str
    font: str
    decoration: str


class DomNode(Struct, eq=False):
    tag: str
    """Empty for text."""
    parent: "DomNode | None"
    text: str = ""
    attributes: dict[str, str] = {}
    children: "list[DomNode]" = []
    style: ComputedStyle | None = None
    """None if the node is not laid out."""
    box: Box = (0, 0, 0, 0)
    frame: "Frame | None" = None
    shows: bool = False
    """A person can see it, or something in it."""
    has_content: bool = False
    """It is or holds text or an image, seen or not."""


class Frame(Struct):
    nodes: list[DomNode]
    """The document first, and every node after its parent."""
    url: str
    base: str


class _Rare(Struct):
    index: list[int] = []
    value: list[int] = []


class _Nodes(Struct, rename="camel"):
    parent_index: list[int]
    node_type: list[int]
    node_name: list[int]
    node_value: list[int]
    backend_node_id: list[int]
    attributes: list[list[int]]
    content_document_index: _Rare = field(default_factory=_Rare)
    pseudo_type: _Rare = field(default_factory=_Rare)
    input_value: _Rare = field(default_factory=_Rare)
    input_checked: _Rare = field(default_factory=_Rare)
    option_selected: _Rare = field(default_factory=_Rare)


class _Layout(Struct, rename="camel"):
    node_index: list[int]
    styles: list[tuple[int, ...]]
    bounds: list[tuple[float, float, float, float]]
    text: list[int]


class _Document(Struct):
    url: int = field(name="documentURL")
    base: int = field(name="baseURL")
    nodes: _Nodes
    layout: _Layout


class _Result(Struct):
    documents: list[_Document]
    strings: list[str]


class _Reply(Struct):
    result: _Result


def read_frames(reply: bytes) -> tuple[Frame, dict[int, DomNode]]:
    """The outermost frame, and the elements that can hold one, by their `backendNodeId`."""
    # Chromium escapes all but ASCII, so a script's half of a surrogate pair would make the JSON invalid.
    result = json.decode(_whole_pairs(reply), type=_Reply).result
    strings = [*result.strings, ""]  # No string is written as -1.
    style = cache(lambda indexes: ComputedStyle(*[strings[each] for each in indexes]))
    frames: list[Frame] = []
    owners: dict[int, DomNode] = {}
    for document in result.documents:
        nodes = _nodes(document.nodes, strings)
        pseudo, layout = set(document.nodes.pseudo_type.index), document.layout
        for at, styles, (left, top, width, height), text in zip(
            layout.node_index, layout.styles, layout.bounds, layout.text, strict=True
        ):
            node, box = nodes[at], (left, top, left + width, top + height)
            if at in pseudo and text >= 0:
                nodes.append(node := DomNode("", node, strings[text]))
                nodes[at].children.append(node)
            if styles and node.style is None:
                node.style, node.box = style(styles), box
        values = document.nodes.input_value
        for at, value in zip(values.index, values.value, strict=True):
            if _is_output(node := nodes[at]):
                node.tag = "output"
                node.children.append(DomNode("", node, strings[value], style=node.style, box=node.box))
                nodes.append(node.children[-1])
        frames.append(Frame(nodes, strings[document.url], strings[document.base]))
        pairs = zip(document.nodes.backend_node_id, nodes, strict=False)
        owners |= {number: node for number, node in pairs if node.tag in ("iframe", "frame")}
    for document, frame in zip(result.documents, frames, strict=True):
        inner = document.nodes.content_document_index
        for at, index in zip(inner.index, inner.value, strict=True):
            frame.nodes[at].frame = frames[index]
    return frames[0], owners


def _is_output(node: DomNode) -> bool:
    """A field that cannot be typed in is there to show its value, such as a total or a command to copy."""
    is_fixed = "readonly" in node.attributes or "disabled" in node.attributes
    return node.tag == "input" and is_fixed and node.attributes.get("type", "text").lower() in _TEXT_FIELDS


def _whole_pairs(reply: bytes) -> bytes:
    if b"\\ud" not in reply:
        return reply
    return _ESCAPES.sub(lambda found: rb"\ufffd" if found[1] else found[0], reply)


def _nodes(flat: _Nodes, strings: list[str]) -> list[DomNode]:
    nodes: list[DomNode] = []
    after = []
    for above, kind, name, value, pairs in zip(
        flat.parent_index, flat.node_type, flat.node_name, flat.node_value, flat.attributes, strict=True
    ):
        parent = nodes[above] if above >= 0 else None
        if kind in (_TEXT, _CDATA):
            node = DomNode("", parent, strings[value])
        else:
            node = DomNode(strings[name].lower(), parent)
            if pairs:
                texts = [strings[each] for each in pairs]
                node.attributes = dict(zip(texts[::2], texts[1::2], strict=True))
        nodes.append(node)
        if node.tag == "::after":
            after.append(node)
        elif parent and kind in (_TEXT, _CDATA, _ELEMENT):
            parent.children.append(node)
    for node in after:
        if node.parent:
            node.parent.children.append(node)
    for state, chosen in (("checked", flat.input_checked), ("selected", flat.option_selected)):
        for at in chosen.index:
            nodes[at].attributes[state] = ""
    return nodes
