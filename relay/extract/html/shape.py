"""A page as arrays: all that the model looks at, before any learned weight is applied."""

import re

import numpy as np
from msgspec import Struct

from relay.document import Metadata
from relay.extract.html.blocks import Page
from relay.extract.html.words import Array, Words, split_words

_MARKUP_CHARS = 120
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
CODE, FIRST_HEADING, H1 = 5, 7, 11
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
    """Which of the strings of `names` holds its tag and attribute values."""
    names: Words
    # For the whole page.
    hints: list[float]


def _numbered(values: list[str]) -> tuple[Array, list[str]]:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(each, len(numbers)) for each in values]), list(numbers)


def measure(page: Page, metadata: Metadata, is_article: bool, url: str) -> Shape:
    blocks = page.blocks
    nodes = [node for node in page.nodes if node.end > node.start]
    numbers = {node: number for number, node in enumerate(nodes)}
    texts = [block.text for block in blocks]
    lengths = np.array(list(map(len, texts)))
    codes = np.frombuffer(" ".join(("", *texts)).encode("utf-32-le", "replace"), np.uint32)
    classes = _CLASSES.take(codes, mode="clip")
    ends = (lengths + 1).cumsum()
    special = classes.nonzero()[0]
    cells = (
        classes[special].astype(np.intp) * len(blocks) + np.arange(len(blocks)).repeat(lengths + 1)[special]
    )
    characters = np.bincount(cells, minlength=(RIGHTS + 1) * len(blocks)).reshape(-1, len(blocks))
    markup, names = _numbered(
        [f"{node.tag} {' '.join(node.element.values())[:_MARKUP_CHARS]}" for node in nodes]
    )
    title, description = metadata.title[:300].lower(), metadata.description[:40]
    openings = [text[:_OPENING_CHARS].lower() for text in texts]
    return Shape(
        size=lengths + (_WIDE_LETTERS - 1) * characters[WIDE],
        linked=np.array([block.link_chars for block in blocks]) / np.maximum(lengths, 1),
        characters=characters,
        last=classes[ends - 1],
        tag=np.array(
            [
                _TAGS.get((block.node.context or block.node).tag, 0)
                if block.node.tag not in _TAGS
                else _TAGS[block.node.tag]
                for block in blocks
            ]
        ),
        seen=np.array([block.seen for block in blocks]),
        marks=np.array([len(block.marks) for block in blocks]),
        node=np.array([numbers[block.node] for block in blocks]),
        text=_numbered(texts)[0],
        titled=np.array([each in title for each in openings]) * lengths / (len(title) + 1),
        described=np.array([description in text for text in texts]) & (len(description) > 20),
        opening=split_words(openings),
        start=np.array([node.start for node in nodes]),
        end=np.array([node.end for node in nodes]),
        parent=np.array([numbers[node.parent or node] for node in nodes]),
        style=_numbered([node.tag + node.element.get("class", "").partition(" ")[0] for node in nodes])[0],
        markup=markup,
        names=split_words(names),
        hints=[
            is_article,
            bool(metadata.date),
            *(bool(each.search(url[:300].lower())) for each in _ADDRESSES),
        ],
    )
