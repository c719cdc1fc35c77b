"""Which of a page's CSS rules apply to an element, and the style that they give it.

`styles.py` finds rules by name, and `selectors.py` matches one. This keeps what all that may cost in bounds.
"""

import re
from collections.abc import Iterable
from typing import TypeVar

from relay.extract.html.conditions import ALWAYS, NEVER
from relay.extract.html.declarations import CAUSES, Style, hiding, resolved
from relay.extract.html.selectors import Matcher, needs_parent, value_needed
from relay.extract.html.styles import Rule, Sheet
from relay.extract.html.tree import Element

# How many times a page's selectors are tried on its elements. Past it, only the last rules of a name are.
MAX_MATCHES = 100_000
_LAST_RULES = 4
_FEW = 50

# Rules on these attributes last only until a script has started; `hidden` has its own rule.
_NOT_FOLLOWED = re.compile(r"cloak|\[(?:hidden|slot)")
_STATE = re.compile(r":(?:hover|checked|target)|\[open")
RELATIVE = re.compile(r"[\d.]+(?:em|%|ex|ch)|inherit|unset|smaller|larger|currentcolor")
LINES = ("pre", "pre-wrap", "pre-line", "break-spaces", "preserve", "preserve-breaks")
_TAG = re.compile(r"[a-z][a-z0-9-]*")
_WORST_CASE = {"overflow": "hidden"}

T = TypeVar("T")

Keyed = tuple[str, Rule]
"""A rule, and the key by which it was found."""
Applied = tuple[int, tuple[int, int, int], int, Rule]
"""A rule's layer, specificity and place, by which the cascade sorts it."""


def matters(style: Style) -> bool:
    """Whether it could hide an element, strike it or keep its lines."""
    return not CAUSES.isdisjoint(style) and bool(
        hiding(_WORST_CASE | style)
        or "line-through" in style.get("text-decoration", "")
        or style.get("white-space") in LINES
    )


class Cascade:
    def __init__(self, sheet: Sheet, has_scripts: bool) -> None:
        self._sheet = sheet
        self._has_scripts = has_scripts
        self._matcher = Matcher(has_scripts)
        self.keys = self._matcher.keys
        self._matches = MAX_MATCHES
        # By a rule's body, which many rules share.
        self._hides: dict[str, bool] = {}
        self._bodies: dict[str, bool] = {}
        self._telling: dict[str, list[Rule]] = {}
        self._setting: dict[tuple[str, frozenset[str]], list[Keyed]] = {}
        self._scoped: dict[Element, list[Keyed]] = {}
        general = [key for key in sheet.suspects if key[0] not in ".#" and self._telling_rules(key)]
        self.tags = {key for key in general if key[0] != "["}
        """Those for which there is a telling rule."""
        self._ruled = {
            key[1:]: [
                (value_needed(selector, key[1:]), rule)
                for rule in self._telling_rules(key)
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

    def _telling_rules(self, key: str) -> list[Rule]:
        """The rules under `key` that could hide an element, strike it or keep its lines."""
        rules = self._telling.get(key)
        if rules is None:
            rules = self._telling[key] = list(filter(self._is_telling, self._sheet.suspects.get(key, ())))
        return rules

    def _is_telling(self, rule: Rule) -> bool:
        if rule.body not in self._bodies:
            self._bodies[rule.body] = matters(resolved(rule.style, self._sheet.variable))
        return self._bodies[rule.body] and rule.place[0] == ALWAYS

    def is_suspect_class(self, name: str) -> bool:
        key = "." + name
        return bool(self._telling_rules(key)) or any(
            self._is_telling(rule) for _, _, rule in self._sheet.scoped.get(key, ())
        )

    def enter(self, element: Element) -> list[Element]:
        """Files the rules that need `element` as an ancestor under its descendants, and lists those."""
        scoped = self._sheet.scoped
        found: list[Element] = []
        if not scoped or self._matches <= 0:
            return found
        for name in filter(scoped.__contains__, self.keys(element)):
            for key, selector, rule in scoped[name]:
                self._matches -= 1
                if self._matches <= 0 or not self._matcher.may_hold(element, selector):
                    continue
                for each in self._inner(element, name, key, selector) if self._is_telling(rule) else ():
                    rules = self._scoped.setdefault(each, [])
                    if (key, rule) not in rules[-_FEW:]:
                        rules.append((key, rule))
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
        values = (dict(each.items()).get(attribute) for each in inner)
        return [
            each for each, value in zip(inner, values, strict=True) if value is not None and part in value
        ]

    def suspicious(self, element: Element) -> list[Keyed]:
        """The telling rules that might apply to it."""
        found = list(self._scoped.get(element, ()))
        suspects = self._sheet.suspects
        if suspects:
            for key in filter(suspects.__contains__, (*self.keys(element), str(element.tag), "*")):
                found += [(key, rule) for rule in self._affordable(self._telling_rules(key))]
            for name, value in element.items() if self.valued else ():
                if name in self.valued:
                    rules = self._affordable(self._ruled[name])
                    found += [("[" + name, rule) for part, rule in rules if part in value]
        return found

    def _affordable(self, rules: list[T]) -> list[T]:
        self._matches -= len(rules) // 4
        return rules if self._matches > 0 else rules[-_LAST_RULES:]

    def _is_hiding(self, rule: Rule) -> bool:
        if rule.body not in self._hides:
            self._hides[rule.body] = bool(hiding(rule.style))
        return self._hides[rule.body]

    def find(self, keys: Iterable[str], wanted: frozenset[str]) -> list[Keyed]:
        """The rules for any of `keys` that set one of the `wanted` properties."""
        found: list[Keyed] = []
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

    def applying(self, element: Element, found: list[Keyed]) -> list[Applied]:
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

    def sort_out(
        self, element: Element, found: list[Keyed]
    ) -> tuple[list[Applied], list[Applied], list[Applied]]:
        """Those that apply now, those that show it on some screens, and those that do in another state."""
        applied: list[Applied] = []
        elsewhere: list[Applied] = []
        later: list[Applied] = []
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
                        or (self._has_scripts and key[0] in ".#[" and self._telling_rules(key))
                    )
                    # What shows only when tabbed to is a way round the page, not part of it.
                    and ":focus" not in selector
                    and not self._is_hiding(rule)
                ):
                    later.append((layer, (9, 0, 0), rule.start, rule))
        return applied, elsewhere, later

    def style(self, element: Element, applied: list[Applied], inherited: Style) -> Style:
        normal, important = self._sheet.declarations(element.get(b"style", ""))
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
            if RELATIVE.fullmatch(style[name]):
                style[name] = value
        return resolved(style, self._sheet.variable)
