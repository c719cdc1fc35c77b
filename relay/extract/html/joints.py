"""What belongs between two texts that touch at the edge of an inline element.

CSS that we mostly do not have decides whether `<span>Title</span><span>Summary</span>` is one word or two. So
the texts and the elements are asked: a word or a number must not be split, nor two of them glued.
"""

import re
from collections.abc import Callable

from relay.extract.html.tree import Element, text_of

CURRENCY = "$€£¥₹₽₺₩₪฿₴₫¢"

_APART = frozenset(
    {"button", "label", "select", "input", "textarea", "output", "svg", "img", "iframe", "video", "audio"}
)
_FORMATTING = frozenset(
    {
        "b",
        "strong",
        "i",
        "em",
        "u",
        "font",
        "mark",
        "ins",
        "abbr",
        "var",
        "wbr",
        "nobr",
        "ruby",
        "bdi",
        "code",
    }
)
_SCRIPTS = ("sup", "sub")
_PROSE = frozenset({"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "font", "b", "i", "em", "strong"})
# Spans that mark part of a word: a search hit, an initial, or a word processor's run.
_WITHIN_WORD = re.compile(
    r"highlight(?:ed)?(?: |$)|\bhl\b|\bmatch\b|\bhit\b|\bmark\b|(?:drop|small)?-?caps?(?: |$)"
    r"|\bletter\b|\bchar\b|initial|TextRun|^[a-z]\d+\b|^\S*olor\S*$"
)
_BOX = re.compile(r"(?:^| )(?:d-)?(?:block|flex|grid)(?: |$)")
_NUMBERING = re.compile(r"note|\bfn|\bref|l(?:ine)?-?num")
_OPENING = "“«¿¡#@" + CURRENCY
_CLOSING = '.,:;!?)%…”»"]' + CURRENCY

_WHOLE = re.compile(
    rf"(?:([{CURRENCY}]|\b(?:USD|EUR|GBP|CHF|Rs\.?|kr))\s*)?(?<![\d.,])(\d+(?:[.,]\d{{3}})*)([.,]?)\s*$"
)
_CENTS = re.compile(r"([.,]?)\d\d")
_CENTS_NAME = re.compile(r"cents?\b|decimal|fraction|penn|pence|minor", re.IGNORECASE)
_ONLY_PRICE = re.compile(rf"\s*[A-Z]{{0,3}}[{CURRENCY}]\s*[\d.,\s]+")
_UNIT = re.compile(rf"\s*(?:[{CURRENCY}]|zł|kr\b|Kč|EUR|CHF)")


def decimal_mark(before: str, text: str, left: Element | None, right: Element) -> str | None:
    """What joins `text` to the amount that `before` ends with, if it is that price's cents."""
    cents = _CENTS.fullmatch(text)
    whole = cents and _WHOLE.search(before[-40:])
    parent = right.getparent()
    if not cents or not whole or parent is None or (left is not None and left.tag in ("del", "s", "strike")):
        return None
    following = right.getnext()
    unit = _UNIT.match((right.tail or "").strip() or (following is not None and following.text) or "")
    is_named = _CENTS_NAME.search(right.get("class", "")[:200])
    if not (whole[1] or unit or is_named or "price" in parent.get("class", "").lower()):
        return None
    if cents[1] or whole[3]:
        is_tight = not before[-1].isspace()
        return (
            ""
            if not (cents[1] and whole[3]) and (cents[1] or is_tight or is_named or right.tag == "sup")
            else None
        )
    is_raised = right.tag in ("sup", "small") and right.find("a") is None
    is_alone = len(parent) < 5 and not before[-1].isspace() and _ONLY_PRICE.fullmatch(text_of(parent)[:200])
    if not (is_raised or is_named or is_alone):
        return None
    return "," if "." in whole[2] or (unit and not whole[1] and "," not in whole[2]) else "."


def is_gap(
    before: str, after: str, left: Element | None, right: Element | None, display: Callable[[Element], str]
) -> bool:
    """Whether a space belongs between `before`, which ends `left`, and `after`, which opens `right`."""
    last, first = before[-1], after[0]
    if not (
        first.isalnum() or first == "(" or (first in _OPENING and (first != "“" or after[1:2].isalnum()))
    ):
        return False
    if not (last.isalnum() or last in _CLOSING):
        return False
    edges = [each for each in (left, right) if each is not None]
    tags = {each.tag for each in edges}
    if not tags.isdisjoint(_SCRIPTS):
        return False
    if len(edges) == 2 and tags == {"a"} and edges[0].get("href", "#") == edges[1].get("href") != "#":
        # One link that an editor has broken up.
        return last.islower() and first.isupper()
    if not tags.isdisjoint(_APART) or any(map(_is_box, edges)):
        return not (last in CURRENCY and first.isdigit())
    if first == "(":
        return len(edges) == 2 and after[1:2].isdigit()
    if first.isdigit() and right is not None and after.isdigit() and _is_aside(right, before):
        return True
    if right is not None and right.tag == "a" and after.isdigit() and is_note_link(right):
        return False
    if first >= "\u2e80" or last >= "\u2e80":
        return (len(edges) == 2 and tags == {"a"}) or any(_is_shown_as_box(each, display) for each in edges)
    if first.isdigit() and (last in CURRENCY or (last in ".,:" and not before[-2:-1].isalpha())):
        return False
    if first in CURRENCY and (
        (last.isdigit() and not after[1:2].isdigit()) or (last.isupper() and len(before) < 4)
    ):
        return False
    if last == '"' or (len(before) == 1 and last.isalpha()):
        return False
    named = [each for each in edges if _is_named(each)]
    # A capital, a figure or a sign after a word most likely starts another.
    is_fresh = (
        (first.isupper() and not last.isupper()) or first.isdigit() != last.isdigit() or not first.isalnum()
    )
    is_fresh &= last.isalnum() or not first.islower()
    if len(edges) == 2:
        if last.isdigit() and first.isdigit() and len(named) == 2:
            return True
        if tags <= _FORMATTING:
            return (
                is_fresh and (len(tags) == 2 or bool(named)) and not first.isdigit() and not first.islower()
            )
        if is_fresh and not (last.isdigit() and first.islower() and len(after.strip()) < 3):
            if named or not any(map(_is_run, edges)):
                return True
        elif last.isalnum() and (len(named) == 2 or not (tags & _FORMATTING or any(map(_is_run, edges)))):
            return True
    elif named and is_fresh and not first.islower():
        # Not so in the name of a model or a brand, such as RTX<span>4090</span>.
        is_name = len(before) <= 2 or (last.isupper() and first.isdigit())
        if not is_name and first not in "#@":
            return True
    return any(_is_shown_as_box(each, display) for each in edges)


def is_note_link(link: Element) -> bool:
    return "#" in link.get("href", "") or "note" in " ".join(link.values())


def _is_box(element: Element) -> bool:
    return bool(_BOX.search(element.get(b"class", "")))


def _is_shown_as_box(element: Element, display: Callable[[Element], str]) -> bool:
    return display(element) in ("block", "flex", "grid", "table", "list-item", "-webkit-box")


def _is_named(element: Element) -> bool:
    """Whether it is a thing of its own, and not just a change of style."""
    tag = str(element.tag)
    if tag in ("a", "time", "small", "cite", "data") or "-" in tag:
        return True
    names = element.get(b"class")
    return bool(names and not _WITHIN_WORD.search(names[:200]))


def _is_run(element: Element) -> bool:
    """Whether it is a stretch of running text, which editors begin and end anywhere in a word."""
    parent = element.getparent()
    if _is_named(element):
        return False
    return not {"style", "lang", "class"}.isdisjoint(element.keys()) or (
        parent is not None and parent.tag in _PROSE and " " in (parent.text or "").strip()
    )


def _is_aside(number: Element, before: str) -> bool:
    """Whether a number hard against the text before it is that of a note or a line, which CSS sets apart."""
    if number.tag == "a":
        return False
    if _NUMBERING.search(number.get("class", "")[:100]):
        return True
    return before[-1] in ",.;:!?" and before[-2:-1].isalpha()
