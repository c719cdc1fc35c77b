"""The blocks of a page as a person would see it."""

import re
from collections.abc import Iterable
from itertools import compress, islice

from relay.extract.html.blocks import Page, Treatment, cut_blocks
from relay.extract.html.formulas import drawn_twice
from relay.extract.html.furniture import unmarked
from relay.extract.html.hidden import Visibility
from relay.extract.html.tree import Element, text_of

# A page that shows less than this is only a shell, waiting for its scripts.
SHELL_CHARS = 200
_GUTTER = re.compile(r"lineno|line-?number|gutter|\blnt?\b")


def visible_page(
    root: Element,
    *,
    pruned: Iterable[Element] = (),
    targets: Iterable[Element] = (),
    keep_hidden: bool = False,
) -> tuple[Page, int]:
    """The page, with a node for each of `targets`, and how many hidden passages were left out of it."""
    drawings, wrappers = drawn_twice(root)
    hidden = {} if keep_hidden else Visibility(root).hidden()
    for wrapper in wrappers:
        hidden.pop(wrapper, None)
    inert = [each for each in root.iter("noscript", "template") if each.get("shadowrootmode") is None]
    unwanted = [*pruned, *drawings, *_line_numbers(root)]

    def cut(revealed: Iterable[Element]) -> Page:
        treatments: dict[Element, Treatment] = dict.fromkeys(targets, "block")
        treatments |= {each: "skip" if how == "removed" else "empty" for each, how in hidden.items()}
        treatments |= dict.fromkeys(inert, "skip")
        for each in revealed:
            del treatments[each]
        return cut_blocks(root, treatments | dict.fromkeys(unwanted, "skip"))

    page = cut(())
    waiting = [
        each
        for each in page.left_out
        if (each in hidden or each.tag == "noscript") and _may_be_the_page(each)
    ]
    if waiting and (shown := shown_chars(page)) < SHELL_CHARS:
        content = [
            each
            for each in waiting
            if len(text_of(each).strip()) > shown * (1 if each.tag == "noscript" else 5)
        ]
        if content:
            page = cut(content)
    return page, sum(each in hidden and _has_text(each) for each in page.left_out)


def shown_chars(page: Page) -> int:
    """How much a page has to say besides its links and its furniture, in bytes, since CJK says it in few letters."""
    blocks = compress(page.blocks, unmarked(page))
    return sum(len(block.text[block.link_chars :].encode()) for block in blocks)


def _may_be_the_page(element: Element) -> bool:
    """Whether a shell might keep its content here: for browsers without scripts, or until its scripts have run."""
    if element.tag == "noscript":
        return bool(text_of(element).strip())
    return next(element.iter("main", "article", "h1"), None) is not None


def _has_text(element: Element) -> bool:
    return any(
        (each.tag not in ("script", "style", "title", "iframe") and (each.text or "").strip())
        or (each is not element and (each.tail or "").strip())
        for each in element.iter()
    )


def _line_numbers(root: Element) -> Iterable[Element]:
    """The numbers that highlighters put beside code or into it."""
    for pre in root.iter("pre"):
        if next(pre.iterancestors("pre"), None) is None:
            for each in (*islice(pre.iterancestors(), 2), *pre.iter("pre", "span")):
                if _GUTTER.search(each.get("class", "")) and "".join(text_of(each).split()).isdigit():
                    yield each
