"""Which hidden elements a click or a script will show. A name proves nothing: something must open them."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import chain, islice

from relay.extract.html.tree import Element, Index, has_text, text_of

CONTROL_ATTRIBUTES = frozenset({"aria-controls", "data-target", "data-bs-target"})

_PANEL = re.compile(
    r"(?<![a-z])(?:tabs?(?:pane|panel|content)?(?![a-z])|accordi[oa]n|collaps|toggle|faq|spoiler|expand"
    r"|read-?more|carousel|slide)"
)
_TITLE = re.compile(r"title|head|question|trigger|button|btn|label|link|nav|more")
_OPEN = re.compile(r"active|current|selected|\b(?:open|show)\b")
_CONTROLS = ("button", "a", "label", "summary", "input")
_TITLES = ("h2", "h3", "h4", "h5", "h6", "dt")
# React streams the parts of a page in hidden elements, and a script moves them into place.
_STREAMED = re.compile(r"(?:\w*:)?S:[0-9a-f]+")
_NAMING = re.compile(r"id|class|role|data-(?:test-?id|[\w-]*(?:key|component|slot|type))")
_MORE = re.compile(r"\b(?:more|details|show|expand|full|mehr|plus|más)\b", re.IGNORECASE)
_NEAR = 6
_MAX_CHOICES = 30
_WORDS = re.compile(r"[^\W_]+")


def is_streamed(element: Element) -> bool:
    return bool(_STREAMED.fullmatch(element.get("id", "")))


def _names(element: Element) -> str:
    return " ".join([value[:300] for name, value in element.items() if _NAMING.fullmatch(name)]).lower()


def _is_control(element: Element) -> bool:
    return (
        element.tag in _CONTROLS
        or element.get("role") in ("button", "tab", "tablist")
        or not {"aria-expanded", "onclick"}.isdisjoint(element.keys())
    )


def _opens_next(title: Element) -> bool:
    """Whether it is a control that says that it unfolds something, or a heading made of a button."""
    if title.tag in _TITLES and len(title) == 1 and title[0].tag == "button":
        return True
    inner = list(islice(title.iter(), 12))
    return any(each.get(b"aria-expanded") is not None for each in inner[: 1 if len(inner) == 12 else 4])


def _before(element: Element) -> Element | None:
    """The sibling before it, past the styles that some frameworks put before each element."""
    siblings = islice(element.itersiblings(preceding=True), _NEAR)
    return next((each for each in siblings if each.tag not in ("style", "script")), None)


def _offers_more(element: Element) -> bool:
    """Whether it is little but a button, with a heading or words like "Show more"."""
    inner = list(islice(element.iter(), 10))
    if len(inner) == 10 or not any(each.tag == "button" or each.get(b"role") == "button" for each in inner):
        return False
    if any(each.tag in _TITLES for each in inner):
        return True
    words = " ".join(
        [(each.text or "") * (each.tag != "style") + (each.tail or "") for each in inner]
    ).strip()
    return len(words) < 60 and bool(_MORE.search(words))


def _kind(element: Element) -> set[str]:
    """What panels of one set share: a class, a data attribute, the stem of an id, or having code first."""
    kind = set(element.get("class", "")[:300].split())
    kind.update(name for name, _ in element.items() if name.startswith("data-"))
    if identifier := element.get("id"):
        kind.add("#" + identifier[:3])
    if element.tag == "pre" or (len(element) and element[0].tag == "pre"):
        kind.add("<pre")
    return kind


def _choices_near(parent: Element, is_hidden: Callable[[Element], object]) -> list[list[set[str]]]:
    """For each kind of control at the top of `parent` or just before it: the words of each of its choices."""
    places = list(islice(parent, _NEAR))
    for each in (parent, *islice(parent.iterancestors(), 2)):
        places += islice(each.itersiblings(preceding=True), 2)
    found: dict[tuple[object, object], list[set[str]]] = {}
    for place in places:
        for control in islice(place.iter("option", "input", "button"), _MAX_CHOICES):
            owner = control.getparent() if control.tag == "option" else control
            if control.tag == "input":
                if control.get(b"type") != "radio":
                    continue
                group: object = control.get(b"name")
            elif owner is None or is_hidden(place) or is_hidden(owner):
                continue
            else:
                # A button that stands in a panel, such as "Copy", is alone there.
                group = parent if place is control else place
            words = f"{text_of(control)[:100]} {' '.join(control.values())[:300]}".lower()
            found.setdefault((control.tag, group), []).append(set(_WORDS.findall(words)))
    return [choices for choices in found.values() if len(choices) > 1]


class Panels:
    def __init__(self, index: Index, is_hidden: Callable[[Element], object]) -> None:
        self._index = index
        self._is_hidden = is_hidden
        self._controlled: set[str] = set()
        self._unfolded: set[Element] = set()
        self._choices: dict[Element, list[list[set[str]]]] = {}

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
        title, parent = _before(element), element.getparent()
        if title is not None and _opens_next(title) and not self._is_hidden(title):
            return True
        is_named = element.get("hidden") == "until-found" or bool(_PANEL.search(_names(element)))
        # A panel may have no name of its own, if its wrapper says what it is.
        is_wrapped = parent is not None and parent.tag != "body" and bool(_PANEL.search(_names(parent)))
        if (is_named or is_wrapped) and (self._has_title(element, is_wrapped) or self._has_twin(element)):
            return True
        if title is not None and _offers_more(title) and not self._is_hidden(title):
            return True
        return self._has_control(element, is_named) or self._has_chooser(element)

    def _has_chooser(self, element: Element) -> bool:
        """Whether it is one of a set, with another shown, beside a drop-down list or buttons to pick by."""
        parent = element.getparent()
        if parent is None:
            return False
        kind = _kind(element)
        near = (element.getprevious(), element.getnext())
        if not any(each is not None and each.tag == element.tag and _kind(each) & kind for each in near):
            return False
        if parent not in self._choices:
            self._choices[parent] = _choices_near(parent, self._is_hidden)
        if not self._choices[parent]:
            return False
        alike = [
            each
            for each in islice(parent, _MAX_CHOICES * 2)
            if each.tag == element.tag and _kind(each) & kind
        ]
        if all(map(self._is_hidden, alike)):
            return False
        own = {word for value in element.values() for word in _WORDS.findall(value[:200].lower())}
        own -= {
            word
            for each in alike
            if each is not element
            for value in each.values()
            for word in _WORDS.findall(value[:200].lower())
        }
        return any(
            len(choices) == len(alike) or any(own & each for each in choices)
            for choices in self._choices[parent]
        )

    def _has_title(self, element: Element, is_wrapped: bool) -> bool:
        """Whether something to click on stands right beside it, or beside a wrapper that it opens."""
        before, after, parent = _before(element), element.getnext(), element.getparent()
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
