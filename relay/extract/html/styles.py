"""What a page's own CSS hides. Only rules that hold on every screen and in every state count."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Literal

from msgspec import Struct

from relay.extract.html.tree import Element, Index

Hiding = Literal["", "removed", "blank", "tiny"]
"""Out of the layout; keeping its place; or in a font too small to read, which descendants may undo."""

MAX_RULES = 20_000
_MAX_RULES_PER_NAME = 8
_MAX_ANCESTORS = 30
_MAX_SHOWN_SEARCHES = 200

# A cheap first look: it starts with a literal, so the scan skips from colon to colon.
_SUSPECT = re.compile(
    r":(?:(?<= :)|(?<=display:)\s*none|(?<=ility:)\s*[hc]|(?<=opacity:)\s*0?\.?0"
    r"|(?<=font-size:)\s*[01.](?!\d)|\s*-\d{3}|(?<=clip:)|(?<=clip-path:)\s*inset"
    r"|(?<=overflow:)\s*hidden|(?<=[^-]color:)\s*transp|\s*scale\(0\))",
)
_COMMENT = re.compile(r"/\*[^*]*+(?:\*(?!/)[^*]*+)*+(?:\*/)?")
_ZERO = re.compile(r"(?:0+|0*\.0\d*)(?:[a-z]+|%)?")
_SPECK = re.compile(r"(?:0+|0*\.0\d*)(?:[a-z]+|%)?|(?:1|0?\.\d+)p[xt]")
_FAR = re.compile(r"-(?:\d{4,}|9\d\d)[a-z]+|-\d{3}r?em")
_CLIPPED = re.compile(r"rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:50|100)%\)")
_COMPOUND = re.compile(r"([a-z][a-z0-9-]*)?((?:[.#][\w-]+)*)", re.IGNORECASE)
_NAME = re.compile("[.#][^.#]+")
_WHEN_WIDE = re.compile(r"(?:sm|md|lg|xl):(?:block|flex|grid|inline|table)")
_WHEN_WIDE_RULE = re.compile(r"\.((?:sm|md|lg|xl)\\:(?:block|flex|grid|inline|table))")
_SHOWS = re.compile(r"display:\s*+(?!none)|visibility:\s*visible|opacity:\s*1|max-height:\s*+(?!0)")
_MOVING = ("transition", "animation", "animation-name", "transition-property", "will-change")


def hiding(declarations: str) -> Hiding:
    """How a style attribute or the body of a rule hides its element."""
    declarations = _normal(declarations).replace(" :", ":").lower()
    if not _SUSPECT.search(declarations) and "background" not in declarations:
        return ""
    pairs = (each.partition(":") for each in declarations.split(";"))
    style = {name.strip(): value.partition("!")[0].strip() for name, _, value in pairs}

    def has(pattern: re.Pattern[str], *names: str) -> bool:
        return any(pattern.fullmatch(style[name]) for name in names if name in style)

    if style.get("display") == "none":
        return "removed"
    # Text that fades or slides in starts out unseen.
    if any(name in style for name in _MOVING) or "translate" in style.get("transform", ""):
        return ""
    colour = style.get("color")
    if (
        style.get("visibility") in ("hidden", "collapse")
        or has(_ZERO, "opacity")
        or has(_FAR, "left", "right", "top", "text-indent", "margin-left")
        or has(_CLIPPED, "clip", "clip-path")
        or style.get("transform") == "scale(0)"
        or (
            style.get("overflow") == "hidden"
            and has(_SPECK, "height", "max-height", "width", "max-width")
            and "padding-" not in declarations
            # A flexible item grows from its declared size.
            and style.get("flex", "0")[:1] in "0n"
        )
    ):
        return "blank"
    if has(_SPECK, "font-size") or (colour == "transparent" and "background" not in declarations):
        return "tiny"
    if colour and colour[0] in "#rwb" and colour in (style.get("background"), style.get("background-color")):
        return "tiny"
    return ""


def _normal(css: str) -> str:
    return _COMMENT.sub("", css) if "*" in css else css


class _Rule(Struct):
    compounds: list[frozenset[str]]
    """For the element and then for each required ancestor: names like `p`, `.note` or `#top`."""
    hiding: Hiding
    end: int


class Sheet:
    """The hiding rules of a page's style elements, filed under one name that their element must have."""

    def __init__(self, index: Index) -> None:
        self._css = _normal(
            "\n".join(
                style.text or ""
                for style in index["style"]
                if style.get("media", "").strip().lower() in ("", "all", "screen")
                and next(style.iterancestors("noscript", "template"), None) is None
            )
        )
        self.rules: dict[str, list[_Rule]] = {}
        self._names: dict[Element, set[str]] = {}
        self._around: dict[Element | None, list[set[str]]] = {}
        self._shown: dict[tuple[str, int], bool] = {}
        for selectors, declarations, end in islice(self._suspects(), MAX_RULES):
            simple = [each for each in map(_compounds, selectors.split(",")) if each]
            if simple and "(" not in selectors and (how := hiding(declarations)):
                for compounds in simple:
                    filed = self.rules.setdefault(compounds[0][-1], [])
                    if len(filed) < _MAX_RULES_PER_NAME:
                        filed.append(_Rule(list(map(frozenset, compounds)), how, end))

    def _suspects(self) -> Iterator[tuple[str, str, int]]:
        css = self._css
        # Lowering keeps every offset only in ASCII.
        folded = css.encode("ascii", "replace").lower().decode()
        done = depth = 0
        while match := _SUSPECT.search(folded, done):
            brace, end = css.rfind("{", done, match.start()), css.find("}", match.start())
            if end < 0:
                return
            depth = max(0, depth + css.count("{", done, end) - css.count("}", done, end + 1))
            if brace >= 0 and depth == 0:
                start = max(done, css.rfind("}", done, brace) + 1)
                yield css[start:brace].rpartition(";")[2], css[brace + 1 : end], end
            done = end + 1

    def hiding(self, element: Element, names: list[str]) -> Hiding:
        """How `element` is hidden by the rules filed under `names`."""
        for name in names:
            for rule in self.rules[name]:
                if self._matches(element, rule) and not self._is_shown(name, rule):
                    return rule.hiding
        return ""

    def shows_when_wide(self, classes: str) -> bool:
        """Whether one of `classes` is like Tailwind's `lg:flex`, which undoes `hidden` on a desktop."""
        match = _WHEN_WIDE.search(classes) if ":" in classes else None
        return match is not None and match[0].replace(":", "\\:") in self._wide

    @cached_property
    def _wide(self) -> set[str]:
        return set(_WHEN_WIDE_RULE.findall(self._css))

    def _matches(self, element: Element, rule: _Rule) -> bool:
        if not rule.compounds[0] <= self._names_of(element):
            return False
        if len(rule.compounds) == 1:
            return True
        if (parent := element.getparent()) not in self._around:
            # The classes of these two mark states, such as "no-js" or "loading", that scripts end at once.
            ancestors = islice(element.iterancestors(), _MAX_ANCESTORS)
            self._around[parent] = [
                self._names_of(each) for each in ancestors if each.tag not in ("html", "body")
            ]
        ancestry = iter(self._around[parent])
        return all(any(map(compound.issubset, ancestry)) for compound in rule.compounds[1:])

    def _names_of(self, element: Element) -> set[str]:
        names = self._names.get(element)
        if names is None:
            classes = [f".{each}" for each in element.get("class", "").split()]
            names = self._names[element] = {str(element.tag), f"#{element.get('id')}", *classes}
        return names

    def _is_shown(self, name: str, rule: _Rule) -> bool:
        """Whether a later rule shows such elements again, on some screen or in some state."""
        key = (name, rule.end)
        if key not in self._shown and len(self._shown) < _MAX_SHOWN_SEARCHES and name[0] in ".#":
            self._shown[key] = any(_SHOWS.search(body) for body in self._later_bodies(name, rule.end))
        return self._shown.get(key, False)

    def _later_bodies(self, name: str, position: int) -> Iterator[str]:
        css = self._css
        for _ in range(_MAX_RULES_PER_NAME * 4):
            position = css.find(name, position)
            if position < 0:
                return
            position += len(name)
            selector, _, rest = css[position : position + 1000].partition("{")
            tail = selector.partition(",")[0].rstrip()
            if tail[:1] in ("", ".", ":", "[") and " " not in tail and "::" not in tail:
                yield rest.partition("}")[0]


def _compounds(selector: str) -> list[list[str]]:
    """The parts of a selector made of tags, classes, ids and spaces, last first. Empty for any other."""
    compounds = []
    for part in reversed(selector.split()):
        match = _COMPOUND.fullmatch(part)
        if not match:
            return []
        compounds.append((match[1] or "").lower().split() + _NAME.findall(match[2]))
    return compounds
