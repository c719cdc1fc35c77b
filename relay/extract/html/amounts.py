"""Prices and ratings that a page draws, and spells out only in a class name or for screen readers.

Labels and screen-reader text are not seen, so they could carry a hidden instruction. Only figures and the
words of `_WORDS` are taken from them.
"""

import re
from itertools import islice

from relay.extract.html.joints import CURRENCY
from relay.extract.html.signs import answer, is_cell
from relay.extract.html.tree import Element, collapse, has_text, text_of

MAX_READING_CHARS = 120

_RATED = (
    r"stars?|rated|ratings?|sterne?n?|bewert(?:et|ung)(?:en)?|étoiles?|noté?e?|estrellas?|valorad[oa]"
    r"|stelle|estrelas?|sterren|gwiazd\w{1,3}|зв[её]зд\w{0,2}|рейтинг|つ星|星"
)
_SCALE = r"out of|of|von|sur|de|su|van|av|z|из|のうち"
_WORDS = (
    rf"{_RATED}|{_SCALE}|score|average|overall|customer|is|with|mit|con"
    r"|based on|from|reviews?|votes?|and|a half"
    r"|prices?|regular|sale|current|original|was|now"
    r"|dollars?|cents?|euros?|pounds?|usd|eur|gbp|cad|aud|per|each"
)
_READING = re.compile(
    rf"(?:(?:(?<![a-z])\d++|[{CURRENCY}%]|(?<![a-z])(?:{_WORDS})(?![a-z]))[\s:,./()-]*+)++", re.IGNORECASE
)
_RATING = re.compile(_RATED, re.IGNORECASE)
_FRACTION = re.compile(rf"\d\s*(?:/|{_SCALE})\s*(?:5|10|100)\b", re.IGNORECASE)
_DECIMAL_FRACTION = re.compile(r"\d[.,]\d+\s*(?:/|out of)\s*(?:5|10)\b|out of 5\b")
_LOOSE_ENDS = re.compile(
    r"^(?:is|of|with|and|now)\s+|(?:\b(?:is|of|with|and|now|from)\b|[\s:,.(/-])+$", re.IGNORECASE
)
_ASKING = re.compile(r"^\W*(?:rate|give|select|filter|show|set)\b|(?:&|and) up", re.IGNORECASE)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_DIGIT = re.compile(r"\d")
_STARS = re.compile(r"star(?!t)|rating", re.IGNORECASE)

_FOR_READERS = re.compile(
    r"(?:^| )(?:\w+-)?(?:sr-only|visually-?hidden|off-?screen|screen-?reader[\w-]*)(?: |$)"
)
_STRUCK = re.compile(
    r"(?:^| )(?:[\w-]*[-_])?(?:line-?through|strike-?(?:through|thru|out)|strike|striked(?:-out)?|struck"
    r"|crossed(?:-?out)?)(?:[-_]+text)?(?: |$)"
)
_BEFORE = "old|was|compare|before|previous|former|strike|crossed|slashed"
_FORMER = re.compile(
    rf"(?<![a-z])(?:{_BEFORE})[\w-]{{0,12}}price"
    rf"|price[\w-]{{0,10}}(?<![a-z])(?:{_BEFORE})|price(?:{_BEFORE})"
)
_USUAL = re.compile(
    r"(?<![a-z])(?:original|regular|list|retail)[\w-]{0,12}price|price[\w-]{0,8}(?:original|regular)"
)
_REDUCED = re.compile("sale|special|current|final|now|new|discounted")
_NEGATED = re.compile(r"(?:^|[ _-])(?:no|not|has|with|without)-")


def may_be_rating(label: str) -> bool:
    return len(label) <= MAX_READING_CHARS and bool(
        _DIGIT.search(label) and (_RATING.search(label) or _FRACTION.search(label))
    )


def rating(element: Element) -> str:
    """The rating that only the label of `element` gives."""
    label = element.get(b"aria-label") or element.get(b"title") or ""
    is_starred = _STARS.search(element.get(b"class", ""))
    if not label and is_starred and _NUMBER.fullmatch(score := element.get(b"data-rating", "")[:6]):
        label = f"Rating: {score}" if score.strip("0.") else ""
    if not may_be_rating(label) or _ASKING.search(label) or element.tag in ("input", "label", "iframe"):
        return ""
    readings = (_LOOSE_ENDS.sub("", each) for each in _READING.findall(collapse(label)))
    reading = next(
        (
            each
            for each in readings
            if _DIGIT.search(each)
            and (
                _RATING.search(each)
                or _DECIMAL_FRACTION.search(each)
                or (is_starred and _FRACTION.search(each))
            )
        ),
        "",
    )
    neighbours = [each for each in (element.getprevious(), element.getnext()) if each is not None]
    # Each star of a widget for voting has a label of its own.
    if not reading or any(_is_next_star(each, element) for each in neighbours):
        return ""
    own = text_of(element) if next(islice(element.iter(), 150, None), None) is None else None
    if own is None or (element.tag != "svg" and sum(map(str.isalpha, own)) > 30):
        return ""
    score = _NUMBER.findall(reading)[0]
    shown = "" if element.tag == "svg" else own
    beside = [(element.tail or ""), *[text_of(each) for each in neighbours if len(each) < 3]]
    is_repeated = any(_FRACTION.search(each) and score in _NUMBER.findall(each[:200]) for each in beside)
    return "" if is_repeated or score in _NUMBER.findall(shown) else reading


def _is_next_star(other: Element, element: Element) -> bool:
    return other.tag == element.tag and may_be_rating(other.get("aria-label") or other.get("title") or "")


def is_for_readers(classes: str) -> bool:
    return bool(_FOR_READERS.search(classes.lower()))


def spoken(element: Element) -> tuple[bool, Element | None]:
    """Whether screen-reader text gives a value that is drawn beside it, and any drawing that repeats it."""
    text = collapse(text_of(element)) if len(element) < 4 else ""
    parent = element.getparent()
    if not 0 < len(text) <= MAX_READING_CHARS or parent is None:
        return False, None
    neighbours = [each for each in (element.getnext(), element.getprevious()) if each is not None]
    if answer(text):
        return is_cell(parent) or not all(map(_has_words, neighbours)) or not (
            neighbours or parent.text
        ), None
    if not (_DIGIT.search(text) and _READING.fullmatch(text)):
        return False, None
    drawings = (each for each in neighbours if each.get(b"aria-hidden") == "true" and len(each) < 12)
    for drawing in drawings:
        drawn = collapse(text_of(drawing))
        if digits := _digits(drawn):
            is_same = digits in _digits(text) and len(drawn) <= len(text) + 10
            return is_same, drawing if is_same else None
        if not has_text(drawing):
            return True, None
    return bool(_RATING.search(text) or _DECIMAL_FRACTION.search(text)), None


def says_more(element: Element, drawing: Element) -> bool:
    return len(_NUMBER.findall(text_of(element))) > len(_NUMBER.findall(text_of(drawing)))


def _has_words(element: Element) -> bool:
    return element.get("aria-hidden") != "true" and has_text(element)


def _digits(text: str) -> str:
    return "".join(_DIGIT.findall(text))


def may_be_struck(classes: str) -> bool:
    classes = classes[:300].lower()
    return bool(_STRUCK.search(classes) or _FORMER.search(classes) or _USUAL.search(classes))


def is_struck(element: Element, classes: str) -> bool:
    """Whether its class says that it is struck out. A wrapper so named may hold the new price too."""
    classes = classes[:300].lower()
    text = text_of(element).strip() if next(islice(element.iter(), 12, None), None) is None else ""
    amounts = set(_NUMBER.findall(text))
    if not text or element.find(".//del") is not None or element.find(".//s") is not None:
        return False
    if match := _STRUCK.search(classes):
        return not _NEGATED.search(match[0]) and (len(amounts) < 2 or "price" not in classes)
    if len(amounts) != 1 or len(collapse(text)) > 40 or _NEGATED.search(classes):
        return False
    if _FORMER.search(classes):
        return True
    # The usual price is struck only when a lower one stands beside it.
    for each in (element.getnext(), element.getprevious()):
        if each is not None and len(each) < 5 and _REDUCED.search(each.get("class", "").lower()):
            other = _NUMBER.findall(text_of(each)[:200])
            if other and _whole_part(other[0]) <= _whole_part(min(amounts)) and other[0] not in amounts:
                return True
    return False


def _whole_part(amount: str) -> int:
    return int(_digits(re.sub(r"[.,]\d\d?$", "", amount))[:18])
