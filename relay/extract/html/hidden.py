"""Which elements a person looking at the page would not see, even after opening its tabs and panels."""

import re
from functools import cached_property
from itertools import islice

from relay.extract.html.styles import Hiding, Sheet, hiding
from relay.extract.html.tree import Element

_PANEL = re.compile(
    r"(?<![a-z])(?:tabs?(?:pane|panel|content)?(?![a-z])|accordion|collaps|toggle|faq|spoiler|expand"
    r"|read-?more|carousel|slide)",
    re.IGNORECASE,
)
# React streams the parts of a page in hidden elements, and a script moves them into place.
_STREAMED = re.compile(r"(?:\w*:)?S:[0-9a-f]+")
_OWN_DISPLAY = re.compile(r"display\s*:\s*+(?!none)|opacity\s*:\s*1|visibility\s*:\s*visible", re.IGNORECASE)


class Visibility:
    def __init__(self, root: Element) -> None:
        self._root = root
        self._sheet = Sheet(root)
        self._styles: dict[str, Hiding] = {}

    def hidden(self) -> dict[Element, Hiding]:
        found: dict[Element, Hiding] = {}
        rules = self._sheet.rules
        by_class: dict[str, list[str]] = {}
        elements = self._root.iter() if rules else self._root.xpath("descendant::*[@style or @hidden]")
        for element in elements:
            how: Hiding = ""
            names = [element.tag] if element.tag in rules else None
            for attribute in element.keys():  # noqa: SIM118 (an element iterates over its children)
                if attribute == "class":
                    classes = element.get("class", "")
                    filed = by_class.get(classes)
                    if filed is None:
                        filed = by_class[classes] = [
                            f".{each}" for each in classes.split() if f".{each}" in rules
                        ]
                    if filed:
                        names = (names or []) + filed
                elif attribute == "id":
                    if (name := f"#{element.get('id')}") in rules:
                        names = [*(names or ()), name]
                elif attribute == "style":
                    how = how or self._inline(element.get("style", ""))
                elif attribute == "hidden" and element.get("hidden", "").lower() != "until-found":
                    how = "removed"
            if names and not how and not _OWN_DISPLAY.search(element.get("style", "")):
                how = self._sheet.hiding(element, names)
            if how and not self._comes_into_view(element, how):
                found[element] = how
        return found

    def _inline(self, style: str) -> Hiding:
        if style not in self._styles:
            self._styles[style] = hiding(style)
        return self._styles[style]

    def _comes_into_view(self, element: Element, how: Hiding) -> bool:
        if element.tag in ("html", "body") or element.get("role") == "tabpanel":
            return True
        if how == "tiny":
            return any(
                each.get("class") or each.get("style") for each in islice(element.iterdescendants(), 20)
            )
        identifier = element.get("id", "")
        if identifier and (_STREAMED.fullmatch(identifier) or identifier in self._controlled):
            return True
        if _PANEL.search(f"{identifier} {element.get('class', '')} {element.get('data-testid', '')}"):
            return True
        # A panel with no name of its own: its wrapper says what it is, and its title comes just before it.
        parent, title = element.getparent(), element.getprevious()
        return title is not None and (
            title.get("aria-expanded") is not None
            or (
                element.tag != "span"
                and parent is not None
                and parent.tag != "body"
                and bool(_PANEL.search(parent.get("class", "")))
            )
        )

    @cached_property
    def _controlled(self) -> set[str]:
        """The ids of the elements that some control opens."""
        paths = ("aria-controls", "data-target", "data-bs-target")
        values = (value for name in paths for value in self._root.xpath(f"//@{name}", smart_strings=False))
        return {each.lstrip("#") for value in values for each in value.split()}
