"""Which elements a person would see struck out, or not see even after opening tabs and panels."""

import re
from functools import cached_property
from itertools import islice

from relay.extract.html.declarations import STRIKES, UNDECORATED, Hiding, hiding
from relay.extract.html.styles import Sheet
from relay.extract.html.tree import Element, Index

_OWN_FONT = re.compile("font|color", re.IGNORECASE)
_OWN_DISPLAY = re.compile(r"display\s*:\s*+(?!none)|opacity\s*:\s*1|visibility\s*:\s*visible", re.IGNORECASE)


class _SuspectClasses(dict[str | None, list[str]]):
    """For a class attribute, the names in it that have rules."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._ruled = {name[1:] for name in sheet.rules if name[0] == "."}

    def __missing__(self, value: str | None) -> list[str]:
        names = []
        if value and not self._ruled.isdisjoint(value.split()) and not self._sheet.shows_when_wide(value):
            names = [f".{name}" for name in value.split() if name in self._ruled]
        self[value] = names
        return names


class Visibility:
    """An element can be hidden or struck out only by one of these attributes, classes, ids or tags."""

    def __init__(self, index: Index) -> None:
        self._root = index.root
        self._sheet = sheet = Sheet(index)
        self._styles: dict[str, Hiding] = {}
        self.harmless: set[str] = set()
        """The style attributes seen so far that neither hide nor strike out."""
        self.classes = _SuspectClasses(sheet)
        self.has_classes = any(name[0] == "." for name in sheet.rules)
        self.ids = {name[1:] for name in sheet.rules if name[0] == "#"}
        self.tags = {"dialog", *(name for name in sheet.rules if name[0] not in ".#[")}
        self._ruled = {name[1:-1] for name in sheet.rules if name[0] == "["}
        self.attributes = {"style", "hidden", "popover", "color", *self._ruled}

    def hiding(self, element: Element) -> Hiding:
        tag, style, keys = str(element.tag), element.get(b"style", ""), element.keys()
        if tag in ("html", "body"):
            return ""
        if "hidden" in keys or "popover" in keys or (tag == "dialog" and "open" not in keys):
            return "removed"
        if tag == "font" and "color" in keys:
            style = f"color:{element.get('color')};{style}"
        how = self._styles.get(style)
        if how is None:
            how = self._styles[style] = hiding(style)
            if not how and "style" not in self._ruled and not STRIKES.search(style):
                self.harmless.add(style)
        if how in ("", "white") and self._sheet.rules:
            own = self._ruled_names(element)
            if own and not _OWN_DISPLAY.search(style):
                how = self._sheet.hiding(element, own) or how
        if how == "white" and not self._is_white:
            return ""
        return "" if how in ("tiny", "white") and self._is_restyled(element) else how

    def is_struck(self, element: Element) -> bool:
        style = element.get(b"style", "")
        if STRIKES.search(style):
            return True
        return (
            self._sheet.has_strikes
            and not UNDECORATED.search(style)
            and self._sheet.strikes(element, self._ruled_names(element))
        )

    def _ruled_names(self, element: Element) -> list[str]:
        """Its tag, id, attributes and classes that have rules."""
        rules, own = self._sheet.rules, self.classes[element.get(b"class")]
        if element.tag in rules or self.ids or self._ruled:
            attributes = map("[{}]".format, self._ruled.intersection(element.keys()))
            names = [str(element.tag), f"#{element.get(b'id')}", *attributes]
            return [*filter(rules.__contains__, names), *own]
        return own

    def _is_restyled(self, element: Element) -> bool:
        """Whether descendants may undo a font size or a colour."""
        has_rules = not self._sheet.is_whole or self._has_rules
        return any(
            (has_rules and each.get("class")) or _OWN_FONT.search(each.get("style", "")) or each.get("color")
            for each in islice(element.iterdescendants(), 20)
        )

    @cached_property
    def _has_rules(self) -> bool:
        return self._sheet.mentions("{")

    @cached_property
    def _is_white(self) -> bool:
        """Whether nothing can give any part of the page a background."""
        return (
            self._sheet.is_whole
            and not any(map(self._sheet.mentions, ("background", "@import", "color-scheme")))
            and not self._root.xpath(
                "descendant::*[@bgcolor or @background or @src or contains(@style, 'background')][1]"
            )
        )
