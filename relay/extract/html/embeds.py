"""Films, sound, frames and diagrams: a link to each, or its labels. Trackers and ads are left out."""

import re
from collections.abc import Callable
from itertools import islice

from relay.extract.html.tree import Element, collapse, has_text, is_inside

MAX_TITLE_CHARS = 150

_PLAYERS = {
    "lite-youtube": "https://www.youtube.com/watch?v=",
    "amp-youtube": "https://www.youtube.com/watch?v=",
    "lite-vimeo": "https://vimeo.com/",
    "amp-vimeo": "https://vimeo.com/",
}
_NAMES = {"video": "Video", "amp-video": "Video", "audio": "Audio", "amp-audio": "Audio"}
_NAMES |= dict.fromkeys(_PLAYERS, "Video")
EMBED_TAGS = frozenset({"iframe", "amp-iframe", "embed", "object", *_NAMES})

_LAZY = re.compile(r"(?:data|nitro|consent)[\w-]*[-_](?:src|url)(?:-\w+)?")
_ADDRESS = re.compile(r"\s*(?!about:|data:|javascript:|blob:|#)\S", re.IGNORECASE)
_UNWANTED = re.compile(
    r"(?<![a-z])(?:ads?|adv|adserver|adframe|advert\w*|sponsored|banner|pixel|beacon|track(?:er|ing)|analytics|sync"
    r"|counter|consent|cmp|cookies?|login|signin|oauth|chat|subscribe|newsletter|likes?|share|comments?|follow)(?![a-z])"
    r"|doubleclick|syndication|tagmanager|adsystem|adnxs|safeframe|captcha|taboola|outbrain|criteo|_button|btns?\b"
)
_MEDIA = re.compile(r"embed|player|video|/maps|\.pdf|\.mp[34]|chart|podcast")
_FILM = re.compile(r"youtu|vimeo|video|dailymotion|wistia")
_PIXELS = re.compile(r"(\d{1,5})(?:px)?")
_UNDRAWN = frozenset(
    {"defs", "symbol", "title", "desc", "metadata", "style", "script", "clippath", "mask", "pattern"}
)
_PRESENTATION = ("display", "visibility", "opacity", "font-size")


def address(element: Element) -> str:
    """Where the embedded thing is, as the page spells it."""
    if element.tag in _PLAYERS:
        name = element.get("videoid") or element.get("data-videoid")
        return _PLAYERS[str(element.tag)] + name if name else ""
    for each in (element, *islice(element.iter("source"), 3)):
        lazy = (value for name, value in each.items() if _LAZY.fullmatch(name) and "/" in value)
        for value in (each.get("data" if each.tag == "object" else "src", ""), *lazy):
            if _ADDRESS.match(value):
                return value.strip()
    return ""


def is_furniture(element: Element) -> bool:
    """Whether it is too small to see, or is named like an ad, a tracker or a widget."""
    parent = element.getparent()
    if min(_sizes(element), default=20) < 20 or element.get("aria-hidden") == "true" or parent is None:
        return True
    names = " ".join([each.get(name, "") for each in (element, parent) for name in ("id", "class", "name")])
    # A film may well be about cookies or advertising, so only a title of a word or three can tell against it.
    brief = own if (own := _own_title(element)).count(" ") < 3 else ""
    place = "/".join(address(element)[:500].lower().partition("?")[0].split("/")[:5])
    is_player = element.tag in _NAMES or "/embed" in place
    return bool(_UNWANTED.search(names.lower() if is_player else f"{names} {place} {brief}".lower()))


def _sizes(element: Element) -> list[int]:
    return [
        int(match[1]) for side in ("width", "height") if (match := _PIXELS.fullmatch(element.get(side, "")))
    ]


def _own_title(element: Element) -> str:
    own = element.get("title") or element.get("aria-label") or element.get("playlabel") or ""
    return collapse(own)[:MAX_TITLE_CHARS]


def title(element: Element) -> str:
    """The text of the link to it, or nothing if it is no part of the page's content."""
    target, parent = address(element)[:500].lower(), element.getparent()
    if not target or parent is None or is_furniture(element):
        return ""
    own = _own_title(element)
    if element.tag in _NAMES:
        attributes = element.keys()
        is_backdrop = "controls" not in attributes and ("loop" in attributes or "muted" in attributes)
        return own or ("" if is_backdrop else _NAMES[str(element.tag)])
    if parent.tag == "object" and address(parent):
        return ""
    if (
        own
        or _MEDIA.search(target)
        or min(_sizes(element), default=0) >= 300
        or is_inside(element, "figure", "article")
    ):
        return own or ("Video" if _FILM.search(target) else "Embedded page")
    return ""


def labels(svg: Element, is_hidden: Callable[[Element, str], bool]) -> tuple[str, int]:
    """The words of a diagram, and how many of its parts with words are hidden.

    `is_hidden` is given an element, and its attributes written as CSS.
    """
    found: list[list[str]] = []
    hidden = 0
    # Elements to enter, each with whether it is part of a label, and the texts that follow them there.
    waiting: list[tuple[Element, bool] | str] = [(each, False) for each in reversed(svg)]
    while waiting:
        step = waiting.pop()
        if isinstance(step, str):
            found[-1].append(step)
            continue
        element, in_label = step
        if element.tag in _UNDRAWN or not (len(element) or element.text):
            continue
        css = ";".join(
            f"{name}:{value}{'px' * (name == 'font-size' and value.isdecimal())}"
            for name, value in element.items()
            if name in _PRESENTATION
        )
        if is_hidden(element, css):
            hidden += has_text(element)
            continue
        if not in_label and element.tag in ("text", "foreignobject"):
            found.append([])
            in_label = True
        if in_label:
            is_line = element.tag in ("p", "div", "li") or not {"x", "y", "dy"}.isdisjoint(element.keys())
            found[-1] += [" " * is_line, element.text or ""]
        for child in reversed(element):
            if in_label:
                waiting.append(" " * (child.tag == "br") + (child.tail or ""))
            waiting.append((child, in_label))
    return "; ".join(filter(None, (collapse("".join(parts)) for parts in found))), hidden
