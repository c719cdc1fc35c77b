"""One pass that cuts the visible page into blocks of text. It notes markup but builds no Markdown."""

import re
from collections import defaultdict
from collections.abc import Callable, Container
from typing import Literal

from msgspec import Struct

from relay.extract.html.formulas import tex
from relay.extract.html.hidden import Visibility
from relay.extract.html.images import describes
from relay.extract.html.panels import CONTROL_ATTRIBUTES
from relay.extract.html.tree import Element

# Longer pages are books, logs and listings, unlike anything that the model has seen.
MAX_JUDGED_BLOCKS = 20_000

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
_TABLE_PARTS = {"table": "table", "row": "tr", "cell": "td", "columnheader": "th", "rowheader": "th"}
_MAX_OPEN_MARKS = 12
# Elements that hint at what the text near them is for, each with its bit in `Block.seen`.
_TELLING = {"img": 1, "button": 2, "input": 4, "select": 4, "textarea": 4, "label": 4, "time": 8}
_TELLING |= {"svg": 16, "b": 32, "strong": 32, "em": 64, "i": 64, "small": 64, "hr": 128}
_KNOWN = {tag: (_ROLES.get(tag), _TELLING.get(tag, 0)) for tag in (*_ROLES, *_TELLING)}
_NUMBERING = re.compile(r"note|\bfn|\bref|l(?:ine)?-?num")
_UNKNOWN = (None, 0)

Treatment = Literal["skip", "empty", "block", "struck", "struck block"]
"""Leave an element out; keep its place but not its content; give it a node even if inline; strike it out."""

Mark = tuple[int, str, Element | None]
"""Before which piece it stands, a tag (empty to close the innermost open one), and the element."""


class Node(Struct, eq=False, gc=False):
    """A block-level element, holding `Page.blocks[start:end]`."""

    tag: str
    element: Element
    markup: tuple[str, str, str, str]
    """Its tag, class, id and role."""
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
    is_cut: bool = False
    """Whether the rest was left unread, since the blocks already hold more than can be shown."""


def collapse(text: str) -> str:
    """`text` with single spaces between its words. Most text has those already, and looking is cheaper."""
    text = text.strip()
    return text if "  " not in text and text.isprintable() else " ".join(text.split())


def _run_together(before: str, after: str) -> bool:
    """Whether the texts of two touching elements are separate words, which CSS presumably parts."""
    last, first = before[-1], after[0]
    if not first.isalnum() or first >= "\u2e80" or len(before) == 1:
        return False
    return last.isalnum() or (last in ".,:;!?)%" and first.isupper())


def _is_aside(number: Element, before: str) -> bool:
    """Whether a number hard against the text before it is that of a note or a line, which CSS sets apart."""
    if not before[-1].isspace() and _NUMBERING.search(number.get("class", "")[:100]):
        return True
    return before[-1] in ",.;:!?" and before[-2:-1].isalpha()


def cut_blocks(
    root: Element,
    special: Container[Element],
    visibility: Visibility,
    treat: Callable[[Element], Treatment | None],
    room: float,
) -> Page:
    """`treat` is asked about the `special` elements, controls, and those that `visibility` might hide.

    A page too long to judge ends once it has `room` characters.
    """
    # This loop runs for every element, so its state is in local variables and it makes few calls.
    node = Node("html", root, ("html", "", root.get("id", ""), root.get("role", "")), None, None, 0, 0)
    page = Page([], [node], defaultdict(list), [])
    blocks, nodes, members = page.blocks, page.nodes, page.members
    context: Node | None = None
    pieces: list[str] = []
    marks: list[Mark] = []
    open_marks: list[Mark] = []
    outer: list[tuple[Element, int | None]] = []
    link: Element | None = None
    struck: Element | None = None
    link_from = link_chars = in_pre = in_code = seen = 0
    touching = line_from = -1

    def flush() -> None:
        nonlocal pieces, marks, link_from, link_chars, touching, line_from, seen, room
        text = collapse("".join(pieces)) if pieces else ""
        if text or (in_pre and pieces) or (marks and any(mark[1] == "img" for mark in marks)):
            if link is not None:
                link_chars += len("".join(pieces[link_from:]).strip())
            blocks.append(Block(node, text, link_chars and min(link_chars, len(text)), pieces, marks, seen))
            seen = 0
            room -= len(text) + 2
        pieces, marks = [], open_marks[:]
        link_from = link_chars = 0
        touching = line_from = -1

    suspects, has_classes, harmless = visibility.classes, visibility.has_classes, visibility.harmless
    attributes, ids, tags = visibility.attributes | CONTROL_ATTRIBUTES, visibility.ids, visibility.tags
    known = _KNOWN.get
    element = root
    while True:
        tag: str = element.tag  # type: ignore[assignment]
        role, telling = known(tag, _UNKNOWN)
        text = classes = None
        identifier = purpose = ""
        is_entered = role != _SKIP
        if tag == "script" and "math/tex" not in element.get(b"type", ""):
            role, is_entered = _SKIP, False
        if is_entered:
            is_suspect = element in special or tag in tags
            # Listing the attributes costs no more than asking for one of them.
            for name in element.keys():  # noqa: SIM118
                if name == "class":
                    if role == _BLOCK or has_classes:
                        classes = element.get(b"class")
                        if has_classes and suspects[classes]:
                            is_suspect = True
                elif name == "id":
                    identifier = element.get(b"id", "")
                    is_suspect |= identifier in ids
                elif name == "role":
                    purpose = element.get(b"role", "")
                    if purpose in _TABLE_PARTS and tag in ("div", "span"):
                        tag, role = _TABLE_PARTS[purpose], _BLOCK
                elif name in attributes and (name != "style" or element.get(b"style") not in harmless):
                    is_suspect = True
            if is_suspect and (treatment := treat(element)):
                if treatment in ("skip", "empty"):
                    page.left_out.append(element)
                    is_entered = False
                    if treatment == "skip" or role != _BLOCK:
                        role, telling = _SKIP, 0
                elif role != _OBJECT:
                    if treatment != "struck":
                        role = _BLOCK
                    if treatment != "block" and struck is None and not in_pre and role != _BREAK:
                        struck = element
            if is_entered and role != _OBJECT:
                text = element.text

        if role == _BLOCK:
            if pieces or marks:
                flush()
            if room < 0 and len(blocks) > MAX_JUDGED_BLOCKS:
                return _cut_short(page, node)
            markup = (tag, classes or "", identifier, purpose)
            node = Node(tag, element, markup, node, context, len(blocks), len(nodes))
            nodes.append(node)
            if tag in _STRUCTURE:
                if context is not None:
                    members[context].append(node)
                context = node
                in_pre += tag == "pre"
        elif role is None or role == _MARK:
            if text and pieces and (role is None or tag == "a") and not (in_pre or in_code):
                is_touching = touching == len(pieces) and _run_together(pieces[-1], text)
                if is_touching or (role is None and text.isdigit() and _is_aside(element, pieces[-1])):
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
        elif role == _OBJECT:
            is_entered = False
            _add_object(element, tag, pieces, marks)
        if element is struck:
            open_marks.append((0, "s", element))
            marks.append((len(pieces), "s", element))
        if telling:
            seen |= telling
        if text and (pieces or not text.isspace() or in_pre):
            pieces.append(text)
        if is_entered and len(element):
            outer.append((element, role))
            element = element[0]
            continue

        # Leave this element, and each one that ends with it. `iterwalk` would take a tenth longer.
        while True:
            if element is struck:
                open_marks.pop()
                marks.append((len(pieces), "", None))
                struck = None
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
            elif role == _MARK:
                in_code -= open_marks.pop()[1] == "code"
                marks.append((len(pieces), "", None))
                if element is link:
                    link_chars += len("".join(pieces[link_from:]).strip())
                    link = None
                    touching = len(pieces) or -1
            text = element.tail
            if not text:
                if role is None and pieces:
                    touching = len(pieces)
            elif pieces or not text.isspace() or in_pre:
                pieces.append(text)
            if not outer:
                flush()
                nodes[0].end = len(blocks)
                return page
            following = element.getnext()
            if following is not None:
                element = following
                break
            element, role = outer.pop()


def _cut_short(page: Page, innermost: Node | None) -> Page:
    while innermost is not None:
        innermost.end = len(page.blocks)
        innermost = innermost.parent
    page.is_cut = True
    return page


def _add_object(element: Element, tag: str, pieces: list[str], marks: list[Mark]) -> None:
    if tag == "img":
        if describes(element):
            marks.append((len(pieces), tag, element))
    elif tag == "input":
        if element.get("type") == "checkbox" and element.get("disabled") is not None:
            pieces.append("[ ] " if element.get("checked") is None else "[x] ")
    else:
        formula = tex(element) if tag == "math" else element.text
        if formula:
            marks += [(len(pieces), "math", element), (len(pieces) + 1, "", None)]
            pieces.append(formula)
