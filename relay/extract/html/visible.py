"""The blocks of a page as a person would see it."""

import math
import re
from collections.abc import Iterable
from itertools import accumulate, chain, compress, islice

from msgspec import Struct

from relay.extract.html.blocks import BLOCK_TAGS, Block, Page, Treatment, cut_blocks
from relay.extract.html.formulas import drawn_twice
from relay.extract.html.furniture import large_menus, unmarked
from relay.extract.html.hidden import Visibility
from relay.extract.html.panels import Panels, is_streamed
from relay.extract.html.tree import Element, Index, has_text, text_of

# A page that shows less than this is only a shell, waiting for its scripts.
SHELL_CHARS = 200
# What it holds back is its content if that is this many times as long.
_SHELL_RATIO = 5
_COUNTED_CHARS = 2000
_GUTTER = re.compile(r"lineno|line-?number|gutter|\blnt?\b")


class Visible(Struct):
    page: Page
    hidden: int
    """How many hidden passages were left out."""
    unseen: list[Element]
    """The outermost elements left out as hidden or inert."""
    unfolded: list[Element]
    """What is in the page although only a click or a script shows it."""


def visible_page(
    index: Index,
    *,
    pruned: Iterable[Element] = (),
    targets: Iterable[Element] = (),
    keep_hidden: bool = False,
    keep_menus: bool = False,
    room: float = math.inf,
) -> Visible:
    """The page, with a node for each of `targets`."""
    visibility = Visibility(index)
    panels = Panels(index, visibility.hiding)
    drawings, wrappers = drawn_twice(index)
    unwanted, wanted, revealed = {*pruned, *drawings, *_line_numbers(index)}, set(targets), set(wrappers)
    inert = {each for each in (*index["noscript"], *index["template"]) if each.get("shadowrootmode") is None}
    menus = set() if keep_menus else large_menus(index) - unwanted
    hidden: set[Element] = set()
    unfolded: dict[Element, None] = {}

    def treat(element: Element) -> Treatment | None:
        if element in unwanted or element in menus:
            return "skip"
        if element not in revealed:
            if element in inert:
                return "skip"
            if not keep_hidden and (how := visibility.hiding(element)):
                if not panels.unfolds(element):
                    hidden.add(element)
                    return "skip" if how == "removed" else "empty"
                unfolded[element] = None
        panels.note_shown(element)
        if visibility.is_struck(element):
            return "struck block" if element in wanted else "struck"
        return "block" if element in wanted else None

    special = unwanted | wanted | inert | menus
    page = cut_blocks(index.root, special, visibility, treat, room)
    waiting = [
        each
        for each in page.left_out
        if each not in unwanted
        and (each.tag == "noscript" or (each in hidden and (is_streamed(each) or _is_titled(each))))
    ]
    sizes = [len(text_of(each).strip()) for each in waiting]
    if any(sizes) and (shown := shown_chars(page)) <= _COUNTED_CHARS:
        content = [
            each
            for each, size in zip(waiting, sizes, strict=True)
            if (shown < SHELL_CHARS and size > _SHELL_RATIO * shown) or (size > shown and is_streamed(each))
        ]
        if content:
            # What hides the page until it has loaded hides its like-named parts too.
            for each in content:
                names = set(each.get("class", "").split())
                alike = (part for part in each.iter() if not names.isdisjoint(part.get("class", "").split()))
                revealed.update([each], alike)
            unfolded |= dict.fromkeys(content)
            page = cut_blocks(index.root, special, visibility, treat, room)
    if menus and sum([len(block.text) for block in page.blocks]) < SHELL_CHARS:
        # The menus may be all there is.
        menus.clear()
        page = cut_blocks(index.root, special, visibility, treat, room)
    page.has_menus = bool(menus)
    unseen = [each for each in page.left_out if each not in menus and each not in unwanted]
    return Visible(page, sum(each in hidden and has_text(each) for each in unseen), unseen, list(unfolded))


def count_unfolded(visible: Visible, chosen: list[Block]) -> int:
    """How many of the passages that only a click or a script shows are in `chosen`, wholly or in part."""
    if not visible.unfolded:
        return 0
    page = visible.page
    before = [0, *accumulate(map(set(chosen).__contains__, page.blocks))]
    nodes = {node.element: node for node in page.nodes}
    count = 0
    for element in visible.unfolded:
        # An inline element is part of a block of the node around it.
        around = () if element.tag in BLOCK_TAGS else islice(element.iterancestors(), 5)
        node = next((nodes[each] for each in (element, *around) if each in nodes), None)
        count += (
            node is not None and before[node.end] > before[node.start] and (not around or has_text(element))
        )
    return count


def shown_chars(page: Page) -> int:
    """How much a page says besides its links and furniture, up to a limit. In bytes, to be fair to CJK."""
    shown = 0
    for block in compress(page.blocks, unmarked(page)):
        shown += len(block.text[block.link_chars :].encode())
        if shown > _COUNTED_CHARS:
            break
    return shown


def _is_titled(element: Element) -> bool:
    sections = islice(element.iter("h2"), 2, None)
    return next(chain(element.iter("main", "article", "h1"), sections), None) is not None


def _line_numbers(index: Index) -> Iterable[Element]:
    """The numbers that highlighters put beside code or into it."""
    inner: set[Element] = set()
    for pre in index["pre"]:
        if pre in inner:
            continue
        parts = list(pre.iter("pre", "span"))
        inner.update(parts)
        for each in (*islice(pre.iterancestors(), 2), *parts):
            if (
                _GUTTER.search(each.get(b"class", "")[:300])
                and not any(map(len, each if each.tag == "span" else ()))
                and next(islice(each.iter("pre"), 1, None), None) is None
                and "".join(text_of(each).split()).isdigit()
            ):
                yield each
