"""What a page's own CSS hides or strikes out. Only rules for every screen and every state count."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice

from msgspec import Struct

from relay.extract.html.declarations import STRIKES, SUSPECT, UNDECORATED, Hiding, hiding, without_comments
from relay.extract.html.tree import Element, Index, within

MAX_RULES = 20_000
_MAX_RULES_PER_NAME = 8
_MAX_ANCESTORS = 30
_MAX_UNDO_SEARCHES = 200

# In a sheet this small that is all of a page's style, every rule is looked at, for colours too.
_SMALL_CHARS = 20_000

_ANY = re.compile(":")
_EVERY_SCREEN = re.compile(r"@media\s+(?:only\s+)?(?:all|screen)(?:\s*,\s*print)?\s*\{")
_ATTRIBUTE = re.compile(r"""\[([\w-]+)(?:=["']?([^\]"']*)["']?)?\]""")
_COMPOUND = re.compile(rf"(?:\*|([a-z][a-z0-9-]*))?((?:[.#][\w-]+|{_ATTRIBUTE.pattern})*)", re.IGNORECASE)
_NAME = re.compile("[.#][^.#]+")
# Rules on these attributes last only until a script has started; `hidden` has its own rule.
_NOT_FOLLOWED = re.compile(r"cloak|\[(?:hidden|slot)")
_WHEN_WIDE = re.compile(r"(?:sm|md|lg|xl):(?:block|flex|grid|inline|table)")
_WHEN_WIDE_RULE = re.compile(r"\.((?:sm|md|lg|xl)\\:(?:block|flex|grid|inline|table))")
# A linked sheet is not fetched, but these names, from Tailwind, Bootstrap and others, say what they do.
_STRIKING_CLASSES = ".line-through,.text-decoration-line-through,.strikethrough,.strike-through"
_SHOWS = re.compile(r"display:\s*+(?!none)|visibility:\s*visible|opacity:\s*1|max-height:\s*+(?!0)")


class _Rule(Struct):
    compounds: list[frozenset[str]]
    """For the element and then for each required ancestor: names like `p`, `.note`, `#top` or `[lang]`."""
    parents: list[bool]
    """For each of those ancestors, whether it must be the parent of the one before."""
    hiding: Hiding
    """Empty for a rule that strikes out."""
    end: int


class Sheet:
    """The hiding and striking rules of a page's styles, filed under one name that their element must have."""

    def __init__(self, index: Index) -> None:
        inert = within(index["noscript"], "style") | within(index["template"], "style")
        self._css = without_comments(
            "\n".join(
                style.text or ""
                for style in index["style"]
                if style.get("media", "").strip().lower() in ("", "all", "screen") and style not in inert
            )
        )
        self.is_whole = not any("stylesheet" in link.get(b"rel", "").lower() for link in index["link"])
        """Whether the page has no other style sheet."""
        self.rules: dict[str, list[_Rule]] = {}
        self.has_strikes = False
        self._names: dict[Element, set[str]] = {}
        self._around: dict[Element | None, list[set[str]]] = {}
        self._attributes: set[str] = set()
        self._undone: dict[tuple[str, int], bool] = {}
        linked = [] if self.is_whole else [(_STRIKING_CLASSES, "text-decoration:line-through", 0)]
        for selectors, declarations, end in chain(linked, islice(self._suspects(), MAX_RULES)):
            parts = [] if "(" in selectors else [each for each in selectors.split(",") if ":" not in each]
            if parts and ((how := hiding(declarations)) or STRIKES.search(declarations)):
                self.has_strikes |= not how
                for compounds, parents in filter(None, map(_compounds, parts)):
                    filed = self.rules.setdefault(compounds[0][-1], [])
                    self._attributes.update(
                        name[1:-1] for names in compounds for name in names if name[0] == "["
                    )
                    if sum(bool(rule.hiding) == bool(how) for rule in filed) < _MAX_RULES_PER_NAME:
                        filed.append(_Rule(list(map(frozenset, compounds)), parents, how, end))

    def _suspects(self) -> Iterator[tuple[str, str, int]]:
        css = self._css
        # Lowering keeps every offset only in ASCII.
        folded = css.encode("ascii", "replace").lower().decode()
        done = depth = 0
        is_everywhere = False
        suspect = _ANY if self.is_whole and len(css) < _SMALL_CHARS else SUSPECT
        while match := suspect.search(folded, done):
            end = css.find("}", match.start())
            if end < 0:
                return
            brace = css.rfind("{", done, end)
            depth = max(0, depth + css.count("{", done, end) - css.count("}", done, end + 1))
            if (at := css.rfind("@", done, end)) >= 0:
                is_everywhere = bool(_EVERY_SCREEN.match(folded, at))
            if brace >= 0 and depth <= (1 if is_everywhere else 0):
                start = max(done, css.rfind("}", done, brace) + 1, css.rfind("{", done, brace) + 1)
                yield css[start:brace].rpartition(";")[2], css[brace + 1 : end], end
            done = end + 1

    def hiding(self, element: Element, names: list[str]) -> Hiding:
        """How `element` is hidden by the rules filed under `names`."""
        for name in names:
            for rule in self.rules[name]:
                if rule.hiding and self._matches(element, rule) and not self._is_undone(name, rule):
                    return rule.hiding
        return ""

    def strikes(self, element: Element, names: list[str]) -> bool:
        return any(
            not rule.hiding and self._matches(element, rule) and not self._is_undone(name, rule)
            for name in names
            for rule in self.rules[name]
        )

    def mentions(self, text: str) -> bool:
        return text in self._css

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
                {each.tag} if each.tag in ("html", "body") else self._names_of(each) for each in ancestors
            ]
        ancestry = iter(self._around[parent])
        return all(
            any(map(compound.issubset, islice(ancestry, 1 if is_parent else None)))
            for compound, is_parent in zip(rule.compounds[1:], rule.parents, strict=True)
        )

    def _names_of(self, element: Element) -> set[str]:
        names = self._names.get(element)
        if names is None:
            classes = [f".{each}" for each in element.get("class", "").split()]
            names = self._names[element] = {str(element.tag), f"#{element.get('id')}", *classes}
            for name in self._attributes and self._attributes.intersection(element.keys()):
                names.update((f"[{name}]", f"[{name}={element.get(name)}]"))
        return names

    def _is_undone(self, name: str, rule: _Rule) -> bool:
        """Whether a later rule undoes it for such elements, on some screen or in some state."""
        key = (name, rule.end)
        if key not in self._undone and len(self._undone) < _MAX_UNDO_SEARCHES and name[0] in ".#[":
            undoes = _SHOWS if rule.hiding else UNDECORATED
            self._undone[key] = any(map(undoes.search, self._later_bodies(name, rule.end)))
        return self._undone.get(key, False)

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


def _compounds(selector: str) -> tuple[list[list[str]], list[bool]] | None:
    """The parts of a selector of tags, attributes, classes and ids, last first, and which `>` joins."""
    if _NOT_FOLLOWED.search(selector):
        return None
    compounds: list[list[str]] = []
    parents: list[bool] = []
    for part in reversed(selector.replace(">", " > ").split()):
        if part == ">" and parents:
            parents[-1] = True
            continue
        match = _COMPOUND.fullmatch(part)
        if not match:
            return None
        names = (match[1] or "").lower().split()
        rest = match[2]
        if "[" in rest:
            for name, value in _ATTRIBUTE.findall(rest):
                names += [f"[{name.lower()}={value}]"] * bool(value) + [f"[{name.lower()}]"]
            rest = _ATTRIBUTE.sub("", rest)
        compounds.append(names + _NAME.findall(rest))
        parents.append(False)
    return (compounds, parents[:-1]) if compounds and compounds[0] else None
