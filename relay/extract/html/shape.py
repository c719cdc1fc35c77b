"""A page as arrays: all that the model looks at, before any learned weight is applied."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import TypeVar

import numpy as np
from msgspec import Struct

from relay.extract.html.blocks import Page
from relay.extract.html.metadata import Declared
from relay.extract.html.words import Array, Words, split_words

T = TypeVar("T")

_MARKUP_CHARS = 160
_OPENING_CHARS = 60

LETTER, WIDE, DIGIT, CAPITAL, COMMA, STOP, CURRENCY, DIVIDER, COLON, QUOTE, ELLIPSIS, RIGHTS = range(12)
_CHARACTERS = {
    DIGIT: "0123456789",
    CAPITAL: "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    COMMA: ",;，、；،",
    STOP: ".!?。！？।؟",
    CURRENCY: "$€£¥₹₩₽",
    DIVIDER: "|·•/›→←>@#",
    COLON: ":：",
    QUOTE: '"“”„«»」)',
    ELLIPSIS: "…]",
    RIGHTS: "©",
}
# A Chinese, Japanese or Korean character says about as much as this many letters.
_WIDE_LETTERS = 3
_TAGS = {"p": 1, "li": 2, "td": 3, "th": 3, "dd": 4, "dt": 4, "pre": 5, "h1": 11, "h2": 10, "h3": 9}
_TAGS |= {"h4": 8, "h5": 7, "h6": 7}
PARAGRAPH, CELL, CODE, FIRST_HEADING, H1 = 1, 3, 5, 7, 11
_TYPES = [re.compile(each) for each in ("article", "[Pp]roduct", "Collection|ItemList", "Discussion|QAPage")]
_ADDRESSES = [
    re.compile(pattern)
    for pattern in (
        r"forum|thread|topic|/t/|question|discuss|communit|/comments/|item\?",
        r"/products?/|/p/|/dp/|/itm/",
        r"collection|categor|/shop|/c/|/tags?/",
        r"docs?\b|manual|reference|wiki|/api\b",
        r"blog|news|article|/20\d\d/|(?:-[^-/]{1,30}){4}",
        r"^[^/]*//[^/]*/?$",
    )
]


def _character_classes() -> Array:
    classes = np.zeros(0x10000, np.uint8)
    classes[0x3040:0xD7A4] = WIDE
    for number, characters in _CHARACTERS.items():
        classes[list(map(ord, characters))] = number
    return classes


_CLASSES = _character_classes()


class Shape(Struct):
    # One value for each block.
    size: Array
    linked: Array
    """The share of its text that is in links."""
    characters: Array
    """A row of counts for each class of character."""
    last: Array
    """The class of its last character."""
    tag: Array
    seen: Array
    marks: Array
    node: Array
    text: Array
    """The first block with the same text."""
    titled: Array
    """How much of the page's title it is."""
    described: Array
    """Whether it opens like the page's description."""
    opening: Words
    # One value for each node that holds blocks. The root is its own parent.
    start: Array
    end: Array
    parent: Array
    style: Array
    """Equal for nodes with the same tag and first class."""
    markup: Array
    """Which of the strings of `names` holds its tag, class, id and role."""
    names: Words
    # For the whole page.
    hints: list[float]


def _column(values: list[int]) -> Array:
    return np.fromiter(values, np.intp, len(values))


def _numbered(values: Sequence[T]) -> tuple[Array, list[T]]:
    """For each value its place among the distinct ones, and those."""
    numbers: defaultdict[T, int] = defaultdict(count().__next__)
    return np.fromiter(map(numbers.__getitem__, values), np.intp, len(values)), list(numbers)


def _characters(texts: list[str], lengths: Array) -> tuple[Array, Array]:
    codes = np.frombuffer(" ".join(("", *texts)).encode("utf-32-le", "replace"), np.uint32)
    classes = _CLASSES.take(codes, mode="clip")
    ends = (lengths + 1).cumsum()
    special = (classes > 0).nonzero()[0]
    counts = special.searchsorted(ends)
    counts[1:] -= counts[:-1].copy()
    owners = np.arange(len(texts)).repeat(counts)
    cells = classes[special].astype(np.intp) * len(texts) + owners
    return np.bincount(cells, minlength=(RIGHTS + 1) * len(texts)).reshape(-1, len(texts)), classes[ends - 1]


def measure(page: Page, said: Declared, url: str) -> Shape:
    blocks, nodes = page.blocks, page.nodes
    texts = [block.text for block in blocks]
    lengths = np.fromiter(map(len, texts), np.intp, len(texts))
    characters, last = _characters(texts, lengths)
    markup, distinct = _numbered([node.markup for node in nodes])
    names = [" ".join(parts)[:_MARKUP_CHARS] for parts in distinct]
    styles = _numbered([parts[0] + parts[1].partition(" ")[0] for parts in distinct])[0]
    title, description = said.metadata.title[:300].lower(), said.metadata.description[:40]
    openings = [text[:_OPENING_CHARS].lower() for text in texts]
    holders = [block.node for block in blocks]
    address = url[:300].lower()
    return Shape(
        size=lengths + (_WIDE_LETTERS - 1) * characters[WIDE],
        linked=_column([block.link_chars for block in blocks]) / np.maximum(lengths, 1),
        characters=characters,
        last=last,
        tag=_column([_TAGS.get(node.tag) or _TAGS.get((node.context or node).tag, 0) for node in holders]),
        seen=_column([block.seen for block in blocks]),
        marks=_column([len(block.marks) for block in blocks]),
        node=_column([node.number for node in holders]),
        text=_numbered(texts)[0],
        titled=np.fromiter(map(title.__contains__, openings), bool) * lengths / (len(title) + 1),
        described=np.fromiter([description in text for text in texts], bool, len(texts))
        & (len(description) > 20),
        opening=split_words(openings),
        start=_column([node.start for node in nodes]),
        end=_column([node.end for node in nodes]),
        parent=_column([(node.parent or node).number for node in nodes]),
        style=styles[markup],
        markup=markup,
        names=split_words(names),
        hints=[
            said.json_ld_article,
            *(bool(each.search(said.types)) for each in _TYPES),
            *(bool(each.search(address)) for each in _ADDRESSES),
        ],
    )
