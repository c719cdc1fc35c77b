"""OpenDocument's styles, with the colours and lengths in them."""

from relay.extract.office.archive import Element, attributes, name_of
from relay.extract.office.flow import count
from relay.extract.office.legibility import CLEAR, UNKNOWN, Colour, ShapeBox, colour, points
from relay.extract.office.numbering import MAX_LEVELS, Level

Properties = dict[str, str]

_MAX_STYLE_CHAIN = 20


def _level(found: Properties) -> tuple[int, Level]:
    level = count(found.get("level"), 1, MAX_LEVELS)
    places = ".".join(f"%{each + 1}" for each in range(level)[-count(found.get("display-levels")) :])
    template = found.get("num-prefix", "") + places + found.get("num-suffix", "")
    digits = found.get("num-format", "")
    return level - 1, Level(digits, template if digits else "", count(found.get("start-value")))


def _own(style: Element) -> Properties:
    found = attributes(style)
    for child in style:
        given = attributes(child)
        if name_of(child) == "text-properties":
            if "background-color" in given:
                given["highlight"] = given.pop("background-color")
            # The automatic colour always stands out.
            if given.get("use-window-font-color") == "true":
                given["color"] = "automatic"
        elif name_of(child) == "map":
            given = {"conditional": "true"}
        elif attributes(child.find("{*}background-image")):
            given["background-color"] = "picture"
        found |= given
    return found


def fill(found: Properties, default: Colour = CLEAR) -> Colour:
    """Of a paragraph, a cell, a shape or a page."""
    kind, given = found.get("fill"), found.get("background-color", "transparent")
    if kind not in (None, "none"):
        is_plain = (
            kind == "solid" and found.get("opacity", "100%") == "100%" and not found.get("opacity-name")
        )
        return colour(found.get("fill-color")) if is_plain else UNKNOWN
    return colour(given) if given != "transparent" else CLEAR if kind else default


def box(element: Element) -> ShapeBox | None:
    found = attributes(element)
    x, y, width, height = (points(found.get(name)) for name in ("x", "y", "width", "height"))
    if x is None or y is None or width is None or height is None or "transform" in found:
        return None
    return ShapeBox(x, y, x + width, y + height)


class OdfStyles:
    def __init__(self, shared: Element, content: Element) -> None:
        self._own: dict[str, Properties] = {}
        self._resolved: dict[str, Properties] = {}
        self.lists: dict[str, dict[int, Level]] = {}
        self.masters = {
            attributes(each).get("name"): each for each in shared.iterfind("{*}master-styles/{*}master-page")
        }
        for style in (*shared.iterfind("*/*"), *content.iterfind("{*}automatic-styles/*")):
            kind, name = name_of(style), attributes(style).get("name", "")
            if kind in ("style", "page-layout"):
                self._own[name] = _own(style)
            elif kind in ("list-style", "outline-style"):
                self.lists[name if kind == "list-style" else "#outline"] = dict(
                    map(_level, map(attributes, style))
                )

    def named(self, name: str) -> Properties:
        if name not in self._resolved:
            found: Properties = {}
            parent: str | None = name
            for _ in range(_MAX_STYLE_CHAIN):
                if parent not in self._own:
                    break
                found = self._own[parent] | found
                parent = self._own[parent].get("parent-style-name")
            self._resolved[name] = found
        return self._resolved[name]

    def of(self, element: Element) -> Properties:
        return self.named(attributes(element).get("style-name", "")) if element.attrib else {}

    def layout(self, master: Element | None) -> Properties:
        return self.named(attributes(master).get("page-layout-name", ""))
