"""Which elements a person looking at the page would not see, even after opening its tabs and panels."""

import re
from functools import cached_property
from itertools import islice

from relay.extract.html.styles import Hiding, Sheet, hiding
from relay.extract.html.tree import Element, Index, has_text

_PANEL = re.compile(
    r"(?<![a-z])(?:tabs?(?:pane|panel|content)?(?![a-z])|accordion|collaps|toggle|faq|spoiler|expand"
    r"|read-?more|carousel|slide)",
    re.IGNORECASE,
)
# React streams the parts of a page in hidden elements, and a script moves them into place.
_STREAMED = re.compile(r"(?:\w*:)?S:[0-9a-f]+")
_OWN_DISPLAY = re.compile(r"display\s*:\s*+(?!none)|opacity\s*:\s*1|visibility\s*:\s*visible", re.IGNORECASE)


def _is_restyled(element: Element) -> bool:
    """Whether descendants may undo a font size or a colour."""
    return any(each.get("class") or each.get("style") for each in islice(element.iterdescendants(), 20))


class _SuspectClasses(dict[str | None, list[str]]):
    """For a class attribute, the names in it that have hiding rules."""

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
    """An element can be hidden only by `style`, by `hidden`, or by one of these classes, ids or tags."""

    def __init__(self, index: Index) -> None:
        self._root = index.root
        self._sheet = sheet = Sheet(index)
        self._styles: dict[str, Hiding] = {}
        self.classes = _SuspectClasses(sheet)
        self.has_classes = any(name[0] == "." for name in sheet.rules)
        self.ids = {name[1:] for name in sheet.rules if name[0] == "#"}
        self.tags = {name for name in sheet.rules if name[0] not in ".#"}

    def hiding(self, element: Element) -> Hiding:
        style = element.get("style", "")
        how = (
            "removed"
            if element.get("hidden", "until-found").lower() != "until-found"
            else self._inline(style)
        )
        if not how and self._sheet.rules:
            own = [name for name in (str(element.tag), f"#{element.get('id')}") if name in self._sheet.rules]
            own += self.classes[element.get("class")]
            if own and not _OWN_DISPLAY.search(style):
                how = self._sheet.hiding(element, own)
        if not how or element.tag in ("html", "body") or (how == "tiny" and _is_restyled(element)):
            return ""
        return how

    def _inline(self, style: str) -> Hiding:
        if style not in self._styles:
            self._styles[style] = hiding(style)
        return self._styles[style]

    def unfolds(self, element: Element) -> bool:
        """Whether a click or a script will show this hidden element."""
        # Webflow marks what it fades in on scrolling.
        if element.get("role") == "tabpanel" or (
            element.get("data-w-id") and "opacity" in element.get("style", "")
        ):
            return True
        identifier = element.get("id", "")
        if _STREAMED.fullmatch(identifier):
            return True
        if _PANEL.search(f"{identifier} {element.get('class', '')} {element.get('data-testid', '')}"):
            return True
        # A panel with no name of its own: its wrapper says what it is, and its title comes just before it.
        parent, title = element.getparent(), element.getprevious()
        if title is not None and (
            title.get("aria-expanded") is not None
            or (
                element.tag != "span"
                and parent is not None
                and parent.tag != "body"
                and bool(_PANEL.search(parent.get("class", "")[:300]))
            )
        ):
            return True
        # The search for controls is dear, so it is spared for what has no text to show.
        return bool(identifier) and has_text(element) and identifier in self._controlled

    @cached_property
    def _controlled(self) -> set[str]:
        """The ids of the elements that some control opens."""
        paths = ("aria-controls", "data-target", "data-bs-target")
        values = (
            value
            for name in paths
            for value in self._root.xpath(f"descendant::*/@{name}", smart_strings=False)
        )
        return {each.lstrip("#") for value in values for each in value.split()}
