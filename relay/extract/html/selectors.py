"""Whether one element matches one selector of a style sheet. `cssselect` parses; matching goes upwards.

Its XPath would walk the whole page for each selector, and a page has hundreds.
"""

import re
from functools import cache, lru_cache
from itertools import chain, islice
from typing import Any

from cssselect import SelectorError, parser

from relay.extract.html.tree import Element

# How many ancestors or siblings are tried, and how many steps one match may take.
_REACH = 40
_MAX_STEPS = 400
_MAX_CHARS = 500

_IDENTIFIER = r"(?:[\w-]++|\\[0-9a-fA-F]{1,6} ?|\\.)++"
_BRACKETS = r"\((?:[^()]|\([^()]*+\))*+\)|\[[^\]]*+\]"
_ONE = re.compile(rf"(?:[^,(\[\\]++|\\.|{_BRACKETS})++")
_PART = re.compile(rf"[.#]?{_IDENTIFIER}|::?[\w-]++|{_BRACKETS}|[\s>+~]++")
_BRACKETED = re.compile(_BRACKETS)
_PLAIN = re.compile(r"[.#][\w-]+")
_PAIR = re.compile(r"[.#][\w-]+(?: +([a-z][a-z0-9]*)| *[.#][\w-]+)")
_CHILD = re.compile(r"([.#][\w-]++)\s*+>\s*+[^\s>+~]++$")
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,5}) ?|(.))")
_ATTRIBUTE_NAME = re.compile(r"\[\s*([\w-]*)")
_ATTRIBUTE_VALUE = re.compile(r"""\[([\w-]+)[~|^$*]?=["']?([^"'\]\\]*?)\s*["']?\]""")
_NO_TEXT = re.compile("::|:(?:before|after|first-l|empty$)")
_AT_REST = frozenset({"hover", "focus", "active", "focus-within", "focus-visible", "visited"})

Specificity = tuple[int, int, int]


class _Unknown(Exception):
    """The answer depends on a state, such as `:checked`, or on something that we do not follow."""


def split(selectors: str) -> list[str]:
    """The selectors of a list that select text, and not such parts as `::before`."""
    parts = _ONE.findall(selectors) if "(" in selectors or "[" in selectors else selectors.split(",")
    return [each.strip() for each in parts if ":" not in each or not _NO_TEXT.search(each)]


def key_of(selector: str) -> str:
    """A name that every match has: `.note`, `#top`, `[lang`, `p`, or `*` if there is none."""
    if _PLAIN.fullmatch(last := selector.rpartition(" ")[2]):
        return last
    key = "*"
    parts = _PART.findall(selector)
    for before, part in zip(["", *parts], parts, strict=False):
        if part[0] in " \t\r\n>+~":
            key = "*"
        elif part[0] in ".#":
            key = _ESCAPE.sub(lambda match: match[2] or chr(int(match[1], 16)), part)
        elif key[0] in ".#" or part[0] == ":":
            continue
        elif part[0] == "[":
            key = "[" + _ATTRIBUTE_NAME.findall(part)[0].lower()
        elif part[0] != "(":
            key = part.lower()
        elif before in (":is", ":where") and "," not in part:
            key = key_of(part[1:-1])
    return key


def needs(selector: str) -> tuple[list[str], list[str]]:
    """Classes and ids that a match must have itself, and some that its ancestors must have, nearest last."""
    if "\\" in selector:
        return [], []
    if "(" in selector or "[" in selector:
        selector = _BRACKETED.sub("", selector)
    *outer, own = selector.replace(">", " ").replace("+", " + ").replace("~", " + ").split() or [""]
    # What stands before a sibling's sign is no ancestor.
    ancestors = [each for each, after in zip(outer, [*outer[1:], ""], strict=False) if after != "+"]
    return _PLAIN.findall(own), _PLAIN.findall(" ".join(ancestors))


def needs_parent(selector: str, name: str) -> bool:
    """Whether it ends like `.box > p`, where `name` is `.box`."""
    match = _CHILD.search(_BRACKETED.sub("[]", selector[:_MAX_CHARS]))
    return match is not None and match[1] == name


def value_needed(selector: str, name: str) -> str:
    """Some text that the attribute `name` of every match holds."""
    for part in reversed(_PART.findall(selector)):
        if part[0] in " \t\r\n>+~":
            break
        if (match := _ATTRIBUTE_VALUE.fullmatch(part)) and match[1] == name:
            return match[2].strip()
    return ""


@lru_cache(maxsize=2000)
def _parse(selector: str) -> tuple[Any, Specificity] | None:
    try:
        (parsed,) = parser.parse(selector)
    except (SelectorError, ValueError, RecursionError):
        return None
    return parsed.parsed_tree, parsed.specificity()


class Matcher:
    def __init__(self, has_scripts: bool) -> None:
        self._has_scripts = has_scripts
        self._steps = 0
        self._keys: dict[Element, list[str]] = {}
        self._inside: dict[tuple[object, Element | None], bool] = {}
        self._needs = cache(needs)
        self._around: dict[Element | None, set[str]] = {None: set()}

    def keys(self, element: Element) -> list[str]:
        """Its classes and its id, as a selector writes them."""
        found = self._keys.get(element)
        if found is None:
            found = self._keys[element] = ["." + name for name in element.get(b"class", "").split()]
            if identifier := element.get(b"id"):
                found.append("#" + identifier)
        return found

    def match(self, selector: str, element: Element) -> Specificity | None:
        """Its specificity if `element`, which has its key, matches it while the page is at rest."""
        if _PLAIN.fullmatch(selector):
            return (0, 1, 0) if selector[0] == "." else (1, 0, 0)
        own, outer = self._needs(selector)
        if len(own) > 1 and not all(map(self.keys(element).__contains__, own)):
            return None
        if outer and not self._keys_around(element.getparent()).issuperset(outer):
            return None
        if match := _PAIR.fullmatch(selector):
            # The commonest kind by far, and what was just asked is all that it needs.
            return selector.count("#"), selector.count("."), int(bool(match[1]))
        parsed = _parse(selector) if len(selector) < _MAX_CHARS else None
        self._steps = _MAX_STEPS
        try:
            return parsed[1] if parsed and self._holds(parsed[0], element) else None
        except _Unknown:
            return None

    def may_hold(self, element: Element, selector: str) -> bool:
        """Whether `element`, which is the nearest ancestor that `selector` names, is inside the others."""
        outer = self._needs(selector)[1]
        return len(outer) < 2 or self._keys_around(element).issuperset(outer)

    def _keys_around(self, parent: Element | None) -> set[str]:
        """The classes and ids of `parent` and its ancestors. Most selectors fail on these, unparsed."""
        found = self._around.get(parent)
        if found is None and parent is not None:
            found = set()
            for each in islice(chain([parent], parent.iterancestors()), _REACH):
                if each in self._around and len(self._around[each]) < _MAX_STEPS:
                    found |= self._around[each]
                    break
                names = self.keys(each)
                found.update([name for name in names if name[0] == "#"] if self._is_state(each) else names)
            self._around[parent] = found
        return found or set()

    def _holds(self, part: Any, element: Element) -> bool:
        self._steps -= 1
        if self._steps < 0:
            raise _Unknown
        kind = type(part)
        if kind is parser.Element:
            return part.element is None or part.element.lower() == element.tag
        if kind is parser.CombinedSelector:
            sign = part.combinator
            # The answer about ancestors is often known already, and usually no.
            if sign == " " and self._inside.get((part.selector, element.getparent())) is False:
                return False
            if not self._holds(part.subselector, element):
                return False
            if sign == " ":
                return self._is_inside(part.selector, element)
            others = element.iterancestors() if sign == ">" else element.itersiblings(preceding=True)
            return any(
                self._holds(part.selector, each) for each in islice(others, 1 if sign in ">+" else _REACH)
            )
        if kind is parser.Class:
            if part.class_name not in element.get(b"class", "").split() or self._is_state(element):
                return False
            return self._holds(part.selector, element)
        return self._holds(part.selector, element) and self._passes(part, element)

    def _is_inside(self, part: Any, element: Element) -> bool:
        """Whether an ancestor matches `part`. Neighbours share most of theirs, so the answers are kept."""
        asked = []
        answer: bool | None = None
        for each in islice(element.iterancestors(), _REACH):
            if (answer := self._inside.get((part, each))) is not None:
                break
            asked.append((part, each))
            if answer := self._holds(part, each):
                break
        if answer or len(asked) < _REACH:
            self._inside.update(dict.fromkeys(asked, bool(answer)))
        return bool(answer)

    def _is_state(self, element: Element) -> bool:
        """The classes of these two mark states, such as "no-js" or "loading", that scripts end at once."""
        return self._has_scripts and element.tag in ("html", "body")

    def _passes(self, part: Any, element: Element) -> bool:
        match part:
            case parser.Hash():
                return element.get("id") == part.id
            case parser.Attrib():
                return _has_attribute(element, part)
            case parser.Negation() if not self._is_state(element):
                return not self._holds(part.subselector, element)
            case parser.Matching() | parser.SpecificityAdjustment():
                return any(self._holds(each, element) for each in part.selector_list)
            case parser.Pseudo() if part.ident in _AT_REST:
                return False
            case parser.Pseudo(ident="root"):
                return element.tag == "html"
            case parser.Pseudo(ident="empty"):
                return not (len(element) or element.text)
            case parser.Pseudo() if part.ident.startswith(("first-", "last-")):
                return _place(element, part.ident) == 1
            case parser.Function() if part.name.startswith("nth-"):
                try:
                    step, first = parser.parse_series(part.arguments)
                except ValueError:
                    raise _Unknown from None
                # "All after the third" is how a list waits for its "Show more" button.
                if step == 0:
                    return _place(element, part.name) == first
        raise _Unknown


def _place(element: Element, how: str) -> int:
    siblings = element.itersiblings(str(element.tag) if "type" in how else "*", preceding="last" not in how)
    return 1 + len(list(islice(siblings, _REACH)))


def _has_attribute(element: Element, part: parser.Attrib) -> bool:
    name = part.attrib.lower()
    if name == "open":
        raise _Unknown
    value = element.get(name) if name.replace("-", "").isalnum() else None
    if value is None or part.value is None:
        return value is not None
    wanted = part.value.value or ""
    return wanted in value and {
        "=": value == wanted,
        "~=": wanted in value.split(),
        "|=": f"{value}-".startswith(f"{wanted}-"),
        "^=": value.startswith(wanted),
        "$=": value.endswith(wanted),
        "*=": True,
    }.get(part.operator, False)
