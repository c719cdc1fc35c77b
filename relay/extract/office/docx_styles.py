"""The properties of a DOCX file's paragraphs, runs and cells, with the styles and lists that they name."""

from collections.abc import Iterator
from functools import cached_property

from relay.extract.office.archive import Element, attributes
from relay.extract.office.drawings import Part
from relay.extract.office.flow import count
from relay.extract.office.legibility import CLEAR, UNKNOWN, Colour, colour
from relay.extract.office.numbering import MAX_LEVELS, Level, Lists

Properties = dict[str, str]

OFF = ("0", "false", "off")
_DIGITS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_MAX_STYLE_CHAIN = 20


def _shading(element: Element) -> Colour:
    found = attributes(element)
    pattern = found.get("val", "clear")
    if pattern == "solid":
        return colour(found.get("color"))
    if pattern not in ("clear", "nil"):
        return UNKNOWN
    return (
        CLEAR
        if found.get("fill", "auto") == "auto" and "themeFill" not in found
        else colour(found.get("fill"))
    )


def properties(element: Element | None) -> Properties:
    """Each child's value by its name. `shd` is a `Colour`."""
    found: Properties = {}
    for child in () if element is None else element:
        space, _, name = str(child.tag).rpartition("}")
        if name == "numPr":
            found |= properties(child)
        elif name == "shd":
            found[name] = _shading(child)
        elif name == "rFonts":
            found[name] = child.get(space + "}ascii", "")
        elif name == "ind":
            found[name] = child.get(space + "}left") or child.get(space + "}start", "0")
        else:
            found[name] = child.get(space + "}val", "1")
    return found


class DocxStyles:
    def __init__(self, document: Part) -> None:
        self._document = document
        root = document.one_of("styles").root
        self._styles = {attributes(each).get("styleId"): each for each in root.iterfind("{*}style")}
        self._resolved: dict[str, Properties] = {"": {}}
        usual = (attributes(each) for each in self._styles.values())
        self.usual = next(
            (
                each.get("styleId", "")
                for each in usual
                if each.get("type") == "paragraph" and each.get("default", "0") not in OFF
            ),
            "",
        )
        """The style of a paragraph that names none."""

    def style(self, key: str, depth: int = 0) -> Properties:
        if key not in self._resolved:
            style = self._styles.get(key)
            if style is None or depth > _MAX_STYLE_CHAIN:
                return {}
            own = properties(style)
            found = self.style(own.get("basedOn", ""), depth + 1).copy()
            name = own.get("name", "").lower()
            if name == "title" or name.startswith("heading "):
                found["outlineLvl"] = str(count(name[8:]) - 1)
            found |= properties(style.find("{*}pPr")) | properties(style.find("{*}rPr"))
            # A table's style fills cells by their position, which we do not follow.
            if any(_shading(each) != CLEAR for each in style.iter("{*}shd")):
                found["fillsCells"] = "1"
            self._resolved[key] = found
        return self._resolved[key]

    @cached_property
    def lists(self) -> Lists:
        def depth(element: Element) -> int:
            return count(attributes(element).get("ilvl"), 0, MAX_LEVELS - 1)

        def levels(element: Element) -> Iterator[tuple[int, Level]]:
            for each in element.iter("{*}lvl"):
                found = properties(each)
                form = found.get("numFmt", "")
                template = "" if form == "bullet" else found.get("lvlText", "")
                yield depth(each), Level(_DIGITS.get(form, "1"), template, count(found.get("start")))

        lists = Lists()
        root = self._document.one_of("numbering").root
        for each in root.iterfind("{*}abstractNum"):
            lists.define(attributes(each).get("abstractNumId"), dict(levels(each)))
        for each in root.iterfind("{*}num"):
            overrides = (
                (depth(one), properties(one).get("startOverride")) for one in each.iterfind("{*}lvlOverride")
            )
            starts = {at: count(start) for at, start in overrides if start}
            lists.add(
                attributes(each).get("numId"),
                properties(each).get("abstractNumId"),
                dict(levels(each)),
                starts,
            )
        return lists
