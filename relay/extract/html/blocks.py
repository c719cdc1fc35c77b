"""One pass that cuts the visible page into blocks of text. It notes markup but builds no Markdown."""

from collections.abc import Callable, Container
from typing import Literal

from lxml import etree
from msgspec import Struct

from relay.extract.html.formulas import tex
from relay.extract.html.hidden import Visibility
from relay.extract.html.images import describes
from relay.extract.html.tree import Element

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
# These shape the Markdown; other block elements only part their neighbours.
_STRUCTURE = HEADINGS | set("ul ol li blockquote pre table tr td th caption dt".split())  # noqa: SIM905

_BLOCK, _MARK, _PLAIN, _BREAK, _OBJECT, _SKIP = range(1, 7)
_TAGS = {
    _BLOCK: "address article aside body center dd details dialog dir div dl fieldset figcaption figure "
    "footer form header hgroup hr html legend main menu nav p search section summary tbody tfoot thead "
    + " ".join(_STRUCTURE),
    _MARK: "a b strong i em code kbd samp tt s del strike sup sub q",
    _PLAIN: "u font wbr ins mark abbr nobr ruby var bdi",
    _BREAK: "br",
    _OBJECT: "img math input script",
    _SKIP: "style title svg select datalist textarea iframe video audio canvas "
    "noembed noframes rp rt meta link",
}
_ROLES = {tag: role for role, tags in _TAGS.items() for tag in tags.split()}
BLOCK_TAGS = frozenset(_TAGS[_BLOCK].split())
_MAX_OPEN_MARKS = 12
# Elements that hint at what the text near them is for, each with its bit in `Block.seen`.
_TELLING = {"img": 1, "button": 2, "input": 4, "select": 4, "textarea": 4, "label": 4, "time": 8}
_TELLING |= {"svg": 16, "b": 32, "strong": 32, "em": 64, "i": 64, "small": 64, "hr": 128}
_KNOWN = {tag: (_ROLES.get(tag), _TELLING.get(tag, 0)) for tag in (*_ROLES, *_TELLING)}

Treatment = Literal["skip", "empty", "block"]
"""Leave an element out; keep its place but not its content; or give it a node even if it is inline."""

Mark = tuple[int, str, Element | None]
"""Before which piece it stands, a tag (empty to close the innermost open one), and the element."""


class Node(Struct, eq=False, gc=False):
    """A block-level element, holding `Page.blocks[start:end]`."""

    tag: str
    element: Element
    classes: str | None
    parent: "Node | None"
    context: "Node | None"
    """The nearest ancestor that is a heading, a list, a quote, code, a table or a part of one."""
    start: int
    number: int
    """Its place in `Page.nodes`, if it holds any block."""
    end: int = 0


class Block(Struct, eq=False, gc=False):
    """A run of text with no block-level boundary in it. `inline.Inline` makes Markdown of it."""

    node: Node
    text: str
    """Plain, with white space collapsed. Empty for an image alone or a blank line of code."""
    link_chars: int
    pieces: list[str]
    marks: list[Mark]
    seen: int
    """Which telling elements stand in it or since the block before."""


class Page(Struct):
    blocks: list[Block]
    nodes: list[Node]
    """Those that hold blocks, and the root, in document order."""
    members: dict[Node, list[Node]]
    """The items of each list, the rows of each table, the cells of each row, and so on."""
    left_out: list[Element]
    """The outermost elements that a treatment kept out."""
    has_menus: bool = False
    """Whether large menus are among those."""


def _run_together(before: str, after: str) -> bool:
    """Whether the texts of two touching elements are separate words, which CSS presumably parts."""
    last, first = before[-1], after[0]
    if not first.isalnum() or first >= "\u2e80" or len(before) == 1:
        return False
    return last.isalnum() or (last in ".,:;!?)%" and first.isupper())


def cut_blocks(
    root: Element,
    special: Container[Element],
    visibility: Visibility,
    treat: Callable[[Element], Treatment | None],
) -> Page:
    """`treat` is asked about the `special` elements, and about those that `visibility` might hide."""
    # This loop runs twice for every element, so its state is in local variables and it makes few calls.
    node = Node("html", root, None, None, None, 0, 0)
    page = Page([], [node], {}, [])
    blocks, nodes = page.blocks, page.nodes
    context: Node | None = None
    pieces: list[str] = []
    marks: list[Mark] = []
    open_marks: list[Mark] = []
    roles: list[int | None] = []
    link: Element | None = None
    link_from = link_chars = in_pre = in_code = seen = 0
    touching = line_from = -1

    def flush() -> None:
        nonlocal pieces, marks, link_from, link_chars, touching, line_from, seen
        text = "".join(pieces).strip()
        if "  " in text or not text.isprintable():
            text = " ".join(text.split())
        if text or (in_pre and pieces) or (marks and any(mark[1] == "img" for mark in marks)):
            if link is not None:
                link_chars += len("".join(pieces[link_from:]).strip())
            blocks.append(Block(node, text, link_chars and min(link_chars, len(text)), pieces, marks, seen))
            seen = 0
        pieces, marks = [], open_marks[:]
        link_from = link_chars = 0
        touching = line_from = -1

    suspects, has_classes, ids, tags = (
        visibility.classes,
        visibility.has_classes,
        visibility.ids,
        visibility.tags,
    )
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        if event == "start":
            tag: str = element.tag  # type: ignore[assignment]
            role, telling = _KNOWN.get(tag, (None, 0))
            if role == _SKIP:
                walk.skip_subtree()
                seen |= telling
                roles.append(role)
                continue
            classes = element.get(b"class") if role == _BLOCK or has_classes else None
            text = None if role == _OBJECT else element.text
            if (
                (has_classes and suspects[classes])
                or element.get(b"style")
                or element.get(b"hidden") is not None
                or element in special
                or (ids and element.get(b"id") in ids)
                or tag in tags
            ) and (treatment := treat(element)):
                if treatment != "block":
                    page.left_out.append(element)
                    walk.skip_subtree()
                    text = None
                    if treatment == "skip" or role != _BLOCK:
                        roles.append(_SKIP)
                        continue
                elif role != _OBJECT:
                    role = _BLOCK

            if role == _BLOCK:
                if pieces or marks:
                    flush()
                node = Node(tag, element, classes, node, context, len(blocks), len(nodes))
                nodes.append(node)
                if tag in _STRUCTURE:
                    if context is not None:
                        page.members.setdefault(context, []).append(node)
                    context = node
                    in_pre += tag == "pre"
            elif role is None or role == _MARK:
                apart = touching == len(pieces) and (role is None or tag == "a") and not (in_pre or in_code)
                if apart and text and _run_together(pieces[-1], text):
                    pieces.append(" ")
                if role and (len(open_marks) >= _MAX_OPEN_MARKS or in_pre):
                    role = _PLAIN
                elif role:
                    open_marks.append((0, tag, element))
                    marks.append((len(pieces), tag, element))
                    if tag == "a" and link is None and element.get(b"href") is not None:
                        link, link_from = element, len(pieces)
                    in_code += tag == "code"
            elif role == _BREAK:
                if line_from >= 0 and not "".join(pieces[line_from:]).strip():
                    flush()
                else:
                    marks.append((len(pieces), tag, None))
                    pieces.append("\n")
                    line_from = -1 if in_pre else len(pieces)
            elif role != _PLAIN:
                walk.skip_subtree()
                if role == _OBJECT:
                    _add_object(element, tag, pieces, marks)
                text = None
            seen |= telling
            roles.append(role)
        else:
            role = roles.pop()
            text = element.tail
            if role == _BLOCK:
                if pieces or marks:
                    flush()
                node.end = len(blocks)
                if node.end == node.start:
                    nodes.pop()
                if node is context:
                    context = node.context
                    in_pre -= node.tag == "pre"
                node = node.parent or node
            elif role is None:
                if pieces and not text:
                    touching = len(pieces)
            elif role == _MARK:
                in_code -= open_marks.pop()[1] == "code"
                marks.append((len(pieces), "", None))
                if element is link:
                    link_chars += len("".join(pieces[link_from:]).strip())
                    link = None
                    touching = len(pieces) or -1
        if text and (pieces or not text.isspace() or in_pre):
            pieces.append(text)
    flush()
    nodes[0].end = len(blocks)
    return page


def _add_object(element: Element, tag: str, pieces: list[str], marks: list[Mark]) -> None:
    if tag == "img":
        if describes(element):
            marks.append((len(pieces), tag, element))
    elif tag == "input":
        if element.get("type") == "checkbox" and element.get("disabled") is not None:
            pieces.append("[ ] " if element.get("checked") is None else "[x] ")
    elif tag == "math" or element.get("type", "").startswith("math/tex"):
        formula = tex(element) if tag == "math" else element.text
        if formula:
            marks += [(len(pieces), "math", element), (len(pieces) + 1, "", None)]
            pieces.append(formula)
