"""How each element looks, by its attributes, its style and the page's own CSS: above all, whether it shows.

Few elements are worth judging, so `Visibility` names the attributes, classes, ids and tags that make one a
suspect. A suspect is judged first by the rules that made it one. Only if those would matter is the whole
cascade worked out for it.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import TypeVar

from msgspec import Struct

from relay.extract.html import images
from relay.extract.html.conditions import ALWAYS, NEVER
from relay.extract.html.declarations import (
    CAUSES,
    CONDITIONS,
    INHERITED,
    SUSPECT,
    Hiding,
    Style,
    awaits_script,
    hiding,
    is_speck,
    resolved,
)
from relay.extract.html.selectors import Matcher, needs_parent, value_needed
from relay.extract.html.styles import Rule, Sheet
from relay.extract.html.tree import Element, Index

# How many times a page's selectors are tried on its elements. Past it, only the last rules of a name are.
MAX_MATCHES = 100_000
_LAST_RULES = 4
_FEW = 50
_DESCENDANTS = 60

_ODD_STYLE = re.compile(r"color:\s*+(?:#fff|white|rgb)|ground|/\*|\\|var\(|-through")
# Rules on these attributes last only until a script has started; `hidden` has its own rule.
_NOT_FOLLOWED = re.compile(r"cloak|\[(?:hidden|slot)")
_STATE = re.compile(r":(?:hover|checked|target)|\[open")
_WHEN_WIDE = re.compile(r"\b(?:sm|md|lg|xl)[:-](?:block|flex|grid|inline|table)")
_RELATIVE = re.compile(r"[\d.]+(?:em|%|ex|ch)|inherit|unset|smaller|larger|currentcolor")
_LINES = ("pre", "pre-wrap", "pre-line", "break-spaces", "preserve", "preserve-breaks")
_TAG = re.compile(r"[a-z][a-z0-9-]*")
_INKS = {"color", "-webkit-text-fill-color"}
_DISPLAY, _EVERYTHING = frozenset({"display"}), CAUSES | CONDITIONS
_WORST_CASE = {"overflow": "hidden"}
_UNSTYLED = ("span", "b", "strong", "i", "em", "u", "font", "br")


T = TypeVar("T")


class Look(Struct, frozen=True, gc=False):
    hiding: Hiding = ""
    is_folded: bool = False
    """Hidden at first, but made to be shown by a script, an animation or a click. `hiding` is then empty."""
    is_struck: bool = False
    keeps_lines: bool = False
    style: Style = {}


PLAIN = Look()
_REMOVED = Look("removed")
_Applied = tuple[int, tuple[int, int, int], int, Rule]
"""A rule's layer, specificity and place, by which the cascade sorts it."""


def _matters(style: Style) -> bool:
    return not CAUSES.isdisjoint(style) and bool(
        hiding(_WORST_CASE | style)
        or "line-through" in style.get("text-decoration", "")
        or style.get("white-space") in _LINES
    )


class Visibility:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._sheet = sheet = Sheet(index)
        self.has_scripts = any("json" not in each.get(b"type", "") for each in index["script"])
        self._matcher = Matcher(self.has_scripts)
        self._keys = self._matcher.keys
        self._hides: dict[str, bool] = {}
        self._matches = MAX_MATCHES
        self._bodies: dict[str, bool] = {}
        self._setting: dict[tuple[str, frozenset[str]], list[tuple[str, Rule]]] = {}
        self._telling: dict[str, list[Rule]] = {}
        self._styles: dict[str, bool] = {}
        self._looks: dict[Element, Look] = {}
        self._inherited: dict[Element, Style] = {}
        self._scoped: dict[Element, list[tuple[str, Rule]]] = {}
        filed = (*sheet.suspects, *sheet.scoped)
        self.classes = {key[1:] for key in filed if key[0] == "."}
        self.ids = {key[1:] for key in filed if key[0] == "#"}
        general = [key for key in sheet.suspects if key[0] not in ".#" and self.telling_rules(key)]
        self.tags = {"dialog", *(key for key in general if key[0] != "[")}
        self._ruled = {
            key[1:]: [
                (value_needed(selector, key[1:]), rule)
                for rule in self.telling_rules(key)
                for selector in rule.place[2].get(key, ())
                if not _NOT_FOLLOWED.search(selector)
            ]
            for key in general
            if key[0] == "["
        }
        self.valued = {
            name: {value for value, _ in rules} if len(rules) < _FEW else {""}
            for name, rules in self._ruled.items()
            if rules
        }
        """For each attribute that rules ask about, the texts of which its value must hold one."""
        self.attributes = {"hidden", "popover", "color"}

    def telling_rules(self, key: str) -> list[Rule]:
        """The rules under `key` that could hide an element, strike it or keep its lines."""
        rules = self._telling.get(key)
        if rules is None:
            rules = self._telling[key] = list(filter(self._is_telling, self._sheet.suspects.get(key, ())))
        return rules

    def _is_telling(self, rule: Rule) -> bool:
        if rule.body not in self._bodies:
            self._bodies[rule.body] = _matters(resolved(rule.style, self._sheet.variable))
        return self._bodies[rule.body] and rule.place[0] == ALWAYS

    def is_suspect_class(self, name: str) -> bool:
        key = "." + name
        return bool(self.telling_rules(key)) or any(
            self._is_telling(rule) for _, _, rule in self._sheet.scoped.get(key, ())
        )

    def is_telling(self, style: str) -> bool:
        """The same question for a style attribute."""
        verdict = self._styles.get(style)
        if verdict is None:
            folded = style.lower()
            verdict = any(map(style.__contains__, self.valued.get("style", ())))
            if SUSPECT.search(folded) or _ODD_STYLE.search(folded):
                normal, important = self._sheet.declarations(style)
                verdict |= _matters(resolved(normal | important, self._sheet.variable))
            self._styles[style] = verdict
        return verdict

    def hiding(self, element: Element) -> Hiding:
        return self.look(element).hiding

    def look(self, element: Element) -> Look:
        look = self._looks.get(element)
        if look is None:
            look = self._looks[element] = self._judge(element)
        return look

    def enter(self, element: Element) -> list[Element]:
        """The descendants of `element` that become suspects by a rule that needs it as their ancestor."""
        scoped = self._sheet.scoped
        found: list[Element] = []
        if not scoped or self._matches <= 0:
            return found
        for name in filter(scoped.__contains__, self._keys(element)):
            for key, selector, rule in scoped[name]:
                self._matches -= 1
                if self._matches <= 0 or not self._matcher.may_hold(element, selector):
                    continue
                for each in self._inner(element, name, key, selector) if self._is_telling(rule) else ():
                    rules = self._scoped.setdefault(each, [])
                    if (key, rule) not in rules[-_FEW:]:
                        rules.append((key, rule))
                        self._looks.pop(each, None)
                        found.append(each)
        return found

    def _inner(self, element: Element, name: str, key: str, selector: str) -> list[Element]:
        """What has `key`, and stands where `selector` wants it within `element`, which has `name`."""
        search = element.iterchildren if needs_parent(selector, name) else element.iterdescendants
        inner = list(search(key if _TAG.fullmatch(key) else "*"))
        self._matches -= len(inner) // 4
        if key[0] != "[":
            return inner
        attribute, part = key[1:], value_needed(selector, key[1:])
        return [
            each
            for each in inner
            if attribute in each.keys() and part in dict(each.items())[attribute]  # noqa: SIM118
        ]

    def _judge(self, element: Element) -> Look:
        tag, names = str(element.tag), element.keys()
        if tag in ("html", "body"):
            return PLAIN
        if "hidden" in names or "popover" in names or (tag == "dialog" and "open" not in names):
            return _REMOVED
        if tag == "img" and images.is_speck(element):
            return Look("blank")
        own = self._keys(element)
        found = list(self._scoped.get(element, ()))
        suspects = self._sheet.suspects
        if suspects:
            for key in filter(suspects.__contains__, (*own, tag, "*")):
                found += [(key, rule) for rule in self._affordable(self.telling_rules(key))]
            for name, value in element.items() if self.valued else ():
                if name in self.valued:
                    rules = self._affordable(self._ruled[name])
                    found += [("[" + name, rule) for part, rule in rules if part in value]
        applied = self._applied(element, found) if found else []
        is_styled = "style" in names and self.is_telling(element.get(b"style", ""))
        if not (applied or is_styled or tag == "font" or element in self._inherited):
            return PLAIN
        first = applied
        style = self._cascade(element, applied)
        if not _matters(style):
            return PLAIN
        if not (len(element) or element.text or tag == "img"):
            # With no text at stake, it is not worth a search.
            return Look(self._hiding(element, style))
        if style.get("display") == "none":
            if not applied and not self._sheet.is_small:
                # Only an important rule could overrule the attribute, which is too rare to search for.
                return _REMOVED
            wanted = _DISPLAY
        else:
            wanted = CONDITIONS | CAUSES.intersection(style)
        if self._sheet.is_small:
            own = [*own, tag, "*", *["[" + name for name in names]]
            wanted = _EVERYTHING
        found += self._find(own, wanted)
        applied, elsewhere, later = self._apply(element, found)
        if applied != first:
            style = self._cascade(element, applied)
        how = self._hiding(element, style)
        is_folded = False
        if (how and elsewhere and not self._hiding(element, self._cascade(element, applied + elsewhere))) or (
            how == "removed" and applied and self._shows_when_wide(element)
        ):
            how = ""
        elif how and self._will_show(element, how, style, applied + elsewhere, later):
            how, is_folded = "", True
        is_struck = "line-through" in style.get("text-decoration", "")
        return Look(how, is_folded, is_struck, style.get("white-space") in _LINES, style)

    def _affordable(self, rules: list[T]) -> list[T]:
        self._matches -= len(rules) // 4
        return rules if self._matches > 0 else rules[-_LAST_RULES:]

    def _is_hiding(self, rule: Rule) -> bool:
        if rule.body not in self._hides:
            self._hides[rule.body] = bool(hiding(rule.style))
        return self._hides[rule.body]

    def _find(self, keys: Iterable[str], wanted: frozenset[str]) -> list[tuple[str, Rule]]:
        """The rules for any of `keys` that set one of the `wanted` properties."""
        found: list[tuple[str, Rule]] = []
        for key in keys:
            setting = self._setting.get((key, wanted))
            if setting is None:
                rules = self._affordable(self._sheet.rules_for(key))
                if len(wanted) == 1:
                    name = min(wanted).removesuffix("-size")
                    setting = [(key, rule) for rule in rules if name in rule.body]
                else:
                    setting = [(key, rule) for rule in rules if not wanted.isdisjoint(rule.style)]
                self._setting[key, wanted] = setting
            if setting:
                found += self._affordable(setting)
        return found

    def _applied(self, element: Element, found: list[tuple[str, Rule]]) -> list[_Applied]:
        """Those of these telling rules that apply."""
        applied = []
        for key, rule in dict.fromkeys(found):
            _, layer, selectors = rule.place
            for selector in selectors.get(key, ()):
                self._matches -= 1
                specificity = self._matcher.match(selector, element)
                if specificity and not _NOT_FOLLOWED.search(selector):
                    applied.append((layer, specificity, rule.start, rule))
        return applied

    def _apply(
        self, element: Element, found: list[tuple[str, Rule]]
    ) -> tuple[list[_Applied], list[_Applied], list[_Applied]]:
        """Those that apply now, those that show it on some screens, and those that do in another state."""
        applied: list[_Applied] = []
        elsewhere: list[_Applied] = []
        later: list[_Applied] = []
        for key, rule in dict.fromkeys(found):
            when, layer, selectors = rule.place
            for selector in selectors.get(key, ()) if when != NEVER else ():
                self._matches -= 1
                specificity = self._matcher.match(selector, element)
                if specificity and when == ALWAYS:
                    if not _NOT_FOLLOWED.search(selector):
                        applied.append((layer, specificity, rule.start, rule))
                elif specificity:
                    if not self._is_hiding(rule):
                        elsewhere.append((layer, specificity, rule.start, rule))
                elif (
                    (
                        _STATE.search(selector)
                        or (self.has_scripts and key[0] in ".#[" and self.telling_rules(key))
                    )
                    # What shows only when tabbed to is a way round the page, not part of it.
                    and ":focus" not in selector
                    and not self._is_hiding(rule)
                ):
                    later.append((layer, (9, 0, 0), rule.start, rule))
        return applied, elsewhere, later

    def _cascade(self, element: Element, applied: list[_Applied]) -> Style:
        normal, important = self._sheet.declarations(element.get(b"style", ""))
        inherited = self._inherited.get(element, {})
        style = dict(inherited)
        if element.tag == "font" and (colour := element.get("color")):
            style["color"] = colour.strip().lower()
        rules = sorted(applied, key=lambda each: each[:3]) if len(applied) > 1 else applied
        for each in rules:
            style |= each[3].declarations[0]
        style |= normal
        # Among important declarations, the earlier layer wins.
        for each in sorted(rules, key=lambda each: -each[0]) if len(rules) > 1 else rules:
            style |= each[3].declarations[1]
        style |= important
        for name, value in inherited.items():
            if _RELATIVE.fullmatch(style[name]):
                style[name] = value
        return resolved(style, self._sheet.variable)

    def _hiding(self, element: Element, style: Style) -> Hiding:
        how = hiding(style)
        if element.tag == "img":
            if is_speck(style) and "min-width" not in style:
                return "blank"
            # The size and colour of text say nothing of a picture.
            return "" if how in ("tiny", "clear", "white") else how
        return "" if how == "white" and not self._is_white else how

    def _shows_when_wide(self, element: Element) -> bool:
        """Whether it has a class like `lg:flex`, whose rule may be in a sheet that we do not have."""
        return not self._sheet.is_whole and bool(_WHEN_WIDE.search(element.get(b"class", "")))

    def _will_show(
        self, element: Element, how: Hiding, style: Style, applied: list[_Applied], later: list[_Applied]
    ) -> bool:
        if later and not self._hiding(element, self._cascade(element, applied + later)):
            return True
        if how not in ("faded", "invisible", "blank"):
            return False
        animation = style.get("animation", "none")
        if (
            how != "blank"
            and not animation.startswith("none")
            and (
                not self._sheet.is_whole
                or self._sheet.animations.intersection(re.split(r"[\s,]+", animation))
            )
        ):
            return True
        return (self.has_scripts or not self._sheet.is_whole) and awaits_script(style, how)

    def display(self, element: Element) -> str:
        """Its `display`, if the page's own CSS gives it one."""
        found = self._find(self._keys(element), _DISPLAY)
        return self._cascade(element, self._apply(element, found)[0]).get("display", "")

    def pass_down(self, element: Element) -> bool:
        """Whether descendants undo what hides `element`. If so, each child is from now on judged with it."""
        look = self.look(element)
        name = INHERITED.get(look.hiding)
        if name is None or not len(element):
            return False
        is_unknown = name != "visibility" and self._may_be_restyled(element)
        inner = islice(element.iterdescendants(), _DESCENDANTS)
        if not (is_unknown or any(self._undoes(each, name) for each in inner)):
            return False
        # It may be hidden in several ways, each of which has to be undone.
        style = look.style
        ways = {"visibility": style.get("visibility", ""), "font-size": style.get("font-size", "")}
        ways = {each: value for each, value in ways.items() if hiding({each: value})}
        ink = self._hiding(
            element, {each: style[each] for each in style.keys() - CAUSES | style.keys() & _INKS}
        )
        if ink:
            ways["color"] = "white" if ink == "white" else "transparent"
        if is_unknown:
            ways.pop(name, None)
        for child in element:
            self._inherited[child] = {each: ways[each] for each in ways if not self._undoes(child, each)}
            self._looks.pop(child, None)
        return True

    def _undoes(self, element: Element, name: str) -> bool:
        if name == "color" and element.tag == "a" and element.get("href") is not None:
            return True
        # Rules for a tag or for everything hardly ever set `visibility`, and are slow to find.
        general = [str(element.tag), "*"] if name != "visibility" or self._sheet.is_small else []
        found = self._find(self._keys(element) + general, frozenset({name}))
        if not (found or element.get(b"style") or element.tag == "font"):
            return False
        applied, elsewhere, _ = self._apply(element, found)
        value = self._cascade(element, applied + elsewhere).get(name, "inherit")
        return not _RELATIVE.fullmatch(value) and not self._hiding(element, {name: value})

    def _may_be_restyled(self, element: Element) -> bool:
        """Whether it looks like a row of boxes, to which a sheet that we do not have gives their own font."""
        if self._sheet.is_whole:
            return False
        inner = list(islice(element.iterdescendants(), _DESCENDANTS))
        classed = [each for each in inner if each.get(b"class")]
        return len(classed) > 1 or any(each.tag not in _UNSTYLED for each in classed)

    @cached_property
    def _is_white(self) -> bool:
        """Whether nothing can give any part of the page a background."""
        return (
            self._sheet.is_whole
            and not any(map(self._sheet.mentions, ("background", "color-scheme")))
            and not self._index.root.xpath(
                "descendant::*[@bgcolor or @background or @src or contains(@style, 'background')][1]"
            )
        )
