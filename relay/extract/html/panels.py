"""Which hidden elements a click or a script will show. A name proves nothing: something must open them."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import chain, islice

from relay.extract.html.tree import Element, Index, has_text

CONTROL_ATTRIBUTES = frozenset({"aria-controls", "data-target", "data-bs-target"})

_PANEL = re.compile(
    r"(?<![a-z])(?:tabs?(?:pane|panel|content)?(?![a-z])|accordion|collaps|toggle|faq|spoiler|expand"
    r"|read-?more|carousel|slide)"
)
_TITLE = re.compile(r"title|head|question|trigger|button|btn|label|link|nav|more")
_OPEN = re.compile(r"active|current|selected|\b(?:open|show)\b")
_CONTROLS = ("button", "a", "label", "summary", "input")
_TITLES = ("h2", "h3", "h4", "h5", "h6", "dt")
# React streams the parts of a page in hidden elements, and a script moves them into place.
_STREAMED = re.compile(r"(?:\w*:)?S:[0-9a-f]+")
_NAMING = ("id", "class", "role", "data-testid")
_NEAR = 6


def is_streamed(element: Element) -> bool:
    return bool(_STREAMED.fullmatch(element.get("id", "")))


def _names(element: Element) -> str:
    return " ".join([value[:300] for name, value in element.items() if name in _NAMING]).lower()


def _is_control(element: Element) -> bool:
    return (
        element.tag in _CONTROLS
        or element.get("role") in ("button", "tab", "tablist")
        or not {"aria-expanded", "onclick"}.isdisjoint(element.keys())
    )


class Panels:
    def __init__(self, index: Index, is_hidden: Callable[[Element], object]) -> None:
        self._index = index
        self._is_hidden = is_hidden
        self._controlled: set[str] = set()
        self._unfolded: set[Element] = set()

    def note_shown(self, element: Element) -> None:
        """Told of each control that is shown, in the page's order."""
        for name in CONTROL_ATTRIBUTES.intersection(element.keys()):
            self._controlled.update(element.get(name, "").replace("#", "").split())

    def unfolds(self, element: Element) -> bool:
        # Webflow marks what it fades in on scrolling.
        if element.get("data-w-id") and "opacity" in element.get("style", ""):
            return self._index.root.get("data-wf-page") is not None
        if is_streamed(element):
            return element.get("id") in self._awaited
        if not (len(element) or element.text) or not has_text(element):
            return False
        title, parent = element.getprevious(), element.getparent()
        if title is not None and title.get("aria-expanded") is not None and not self._is_hidden(title):
            return True
        is_named = element.get("hidden") == "until-found" or bool(_PANEL.search(_names(element)))
        # A panel may have no name of its own, if its wrapper says what it is.
        is_wrapped = parent is not None and parent.tag != "body" and bool(_PANEL.search(_names(parent)))
        if (is_named or is_wrapped) and (self._has_title(element, is_wrapped) or self._has_twin(element)):
            return True
        return self._has_control(element, is_named)

    def _has_title(self, element: Element, is_wrapped: bool) -> bool:
        """Whether something to click on stands right beside it, or beside a wrapper that it opens."""
        before, after, parent = element.getprevious(), element.getnext(), element.getparent()
        following = () if after is None else islice(after.iter(), 4 if is_wrapped else 1)
        if after is not None and any(map(_is_control, following)) and not self._is_hidden(after):
            return True
        if before is None and is_wrapped and parent is not None:
            before = parent.getprevious()
        if before is None or self._is_hidden(before) or not (has_text(before) or _is_control(before)):
            return False
        if before.tag == "p":
            # A link in running text is no title.
            return len(before) == 1 and _is_control(before[0]) and not (before.text or "").strip()
        names = _names(before)
        return (
            before.tag in _TITLES
            or bool(_PANEL.search(names) or (is_wrapped and _TITLE.search(names)))
            or (before.tag not in ("article", "main") and any(map(_is_control, islice(before.iter(), 3))))
        )

    def _has_twin(self, element: Element) -> bool:
        """Whether it is one of a set, of which another is open."""
        role, classes = element.get("role"), set(element.get("class", "")[:300].split())
        if _OPEN.search(element.get("class", "")[:300]):
            # A rule that we cannot follow opens this one.
            others = (element.getprevious(), element.getnext())
            if any(
                each is not None and classes.intersection(each.get("class", "").split()) for each in others
            ):
                return True
        siblings = (element.itersiblings(preceding=True), element.itersiblings())
        for each in chain.from_iterable(islice(side, _NEAR) for side in siblings):
            names = each.get("class", "")[:300]
            is_alike = (role and each.get("role") == role) or not classes.isdisjoint(names.split())
            if is_alike and (each in self._unfolded or _OPEN.search(names) or not self._is_hidden(each)):
                self._unfolded.add(element)
                return True
        return False

    def _has_control(self, element: Element, is_named: bool) -> bool:
        if element.get("role") == "tabpanel" and self._has_tabs:
            return True
        identifier = element.get("id")
        if not identifier:
            return False
        if identifier in self._controlled:
            return True
        link = self._anchors.get(f"#{identifier}") if is_named else None
        return link is not None and link is not element and not self._is_hidden(link)

    @cached_property
    def _awaited(self) -> set[str]:
        """The streamed parts for which a template keeps a place."""
        names = (each.get("id", "") for each in self._index["template"])
        return {name.replace("B:", "S:").replace("P:", "S:") for name in names}

    @cached_property
    def _has_tabs(self) -> bool:
        return bool(self._index.root.xpath("descendant::*/@role[.='tab']"))

    @cached_property
    def _anchors(self) -> dict[str | None, Element]:
        return {link.get(b"href"): link for link in self._index.root.iter("a")}
