"""What Word, Excel and PowerPoint draw alike (DrawingML): colours, fills, charts, diagrams and objects."""

from collections.abc import Iterator
from functools import cached_property

from relay.errors import Unreadable
from relay.extract.office.archive import DAMAGE, Element, Relations, ZipArchive, attributes, name_of
from relay.extract.office.charts import Lookup, read_chart
from relay.extract.office.equations import tex
from relay.extract.office.flow import Flow, FlowBlock, count, unread
from relay.extract.office.legibility import BLACK, CLEAR, UNKNOWN, WHITE, Colour, colour, lightened
from relay.extract.office.numbering import MAX_LEVELS
from relay.extract.office.objects import read_object
from relay.extract.office.sheets import value

_USUAL_ROLES = {"bg1": "lt1", "tx1": "dk1", "bg2": "lt2", "tx2": "dk2"}
_NAMED = {"white": WHITE, "black": BLACK, "window": WHITE, "windowText": BLACK}
_PATTERNED = ("gradFill", "blipFill", "pattFill", "grpFill")
_WHOLE = 100_000


def fraction(text: str | None, default: float = 1) -> float:
    """Of a percentage, which is in thousandths unless it has its sign."""
    try:
        return float(text[:-1]) / 100 if text and text.endswith("%") else int(text or "") / _WHOLE
    except ValueError:
        return default


class Theme:
    def __init__(self, root: Element, roles: dict[str, str] | None = None) -> None:
        """`roles` says which of the scheme's colours serves as background, as text and so on."""
        self.root, self._roles = root, roles or _USUAL_ROLES
        self._scheme = {"lt1": WHITE, "dk1": BLACK}
        for each in root.iterfind("{*}themeElements/{*}clrScheme/*"):
            self._scheme[name_of(each)] = self.colour_in(each)

    def named(self, name: str) -> Colour:
        return self._scheme.get(self._roles.get(name, name), UNKNOWN)

    def colour_in(self, holder: Element | None) -> Colour:
        if holder is None or not len(holder):
            return UNKNOWN
        element = holder[0]
        given = element.get("lastClr") or element.get("val", "")
        found = self.named(given) if name_of(element) == "schemeClr" else _NAMED.get(given) or colour(given)
        changes = {name_of(each): fraction(each.get("val")) for each in element}
        opacity = changes.pop("alpha", 1)
        if opacity < 0.03:
            return CLEAR
        if opacity < 1 or changes.keys() - {"lumMod", "lumOff"}:
            return UNKNOWN
        return lightened(found, changes.get("lumMod", 1), changes.get("lumOff", 0)) if changes else found

    def fill(self, *holders: Element | None) -> Colour | None:
        """The fill that the first of these properties to name one names."""
        for holder in holders:
            for each in () if holder is None else holder:
                name = name_of(each)
                if name == "solidFill":
                    return self.colour_in(each)
                if name == "noFill":
                    return CLEAR
                if name in _PATTERNED:
                    return UNKNOWN
        return None

    def shape_fill(self, *shapes: Element) -> Colour:
        """Of a shape, followed by those that it inherits from."""
        for shape in shapes:
            if (own := self.fill(shape.find("{*}spPr"))) is not None:
                return own
            if attributes(shape.find("{*}style/{*}fillRef")).get("idx", "0") != "0" or shape.get("useBgFill"):
                return UNKNOWN
        return CLEAR


class Part:
    """A part of a package, with the parts that it refers to."""

    def __init__(self, archive: ZipArchive, name: str, flow: Flow) -> None:
        self.archive, self.name, self.flow = archive, name, flow

    @cached_property
    def root(self) -> Element:
        return self.archive.xml(self.name)

    @cached_property
    def relations(self) -> Relations:
        return self.archive.relations(self.name) if self.name else {}

    def target(self, key: str | None) -> str:
        return self.relations.get(key or "", ("", ""))[1]

    def part(self, key: str | None) -> "Part":
        return Part(self.archive, self.target(key), self.flow)

    def all_of(self, *kinds: str) -> list["Part"]:
        names = dict.fromkeys(name for kind, name in self.relations.values() if kind in kinds)
        return [Part(self.archive, name, self.flow) for name in names]

    def one_of(self, *kinds: str) -> "Part":
        """An empty part if there is none."""
        return next(iter(self.all_of(*kinds)), Part(self.archive, "", self.flow))

    def embedded(self, element: Element) -> list[FlowBlock]:
        """The object that `element` refers to."""
        found = attributes(element)
        name = self.target(found.get("id"))
        kind = found.get("progId") or found.get("ProgID", "")
        if name not in self.archive:
            return [unread("an object linked from another file", kind)]
        return read_object(lambda: self.archive.read(name), kind, self.flow)

    def graphic(self, element: Element, lookup: Lookup | None = None) -> list[FlowBlock] | None:
        """The chart or diagram that `element` refers to, or None if it is something else."""
        name, found = name_of(element), attributes(element)
        if name not in ("chart", "relIds"):
            return None
        part = self.part(found.get("id") or found.get("dm"))
        try:
            if part.name in self.archive and name == "relIds":
                return read_diagram(part.root)
            if part.name in self.archive:
                notes = part.one_of("chartUserShapes").root.iterfind(".//{*}txBody/{*}p")
                return [*read_chart(part.root, lookup), *(FlowBlock(plain_text(each)) for each in notes)]
        except (Unreadable, *DAMAGE):
            pass
        return [
            unread("a chart" if name == "chart" else "a diagram", "which is damaged, missing or too large")
        ]


def plain_text(element: Element) -> str:
    def pieces(parent: Element) -> Iterator[str]:
        for each in parent:
            name = name_of(each)
            if name == "oMath":
                yield f"${tex(each)}$"
            elif name == "t" and not len(each):
                yield each.text or ""
            elif name != "Fallback":
                yield from pieces(each)
                yield " " * (name in ("p", "br"))

    return value(" ".join("".join(pieces(element)).split()))


def read_diagram(model: Element) -> list[FlowBlock]:
    """SmartArt as a list, nested as its boxes depend on each other."""
    points: dict[str, Element] = {}
    for each in model.iterfind("{*}ptLst//{*}pt"):
        points.setdefault(each.get("modelId", ""), each)
    links = [each for each in model.iterfind("{*}cxnLst/{*}cxn") if each.get("type", "parOf") == "parOf"]
    children: dict[str, list[str]] = {}
    for link in sorted(links, key=lambda each: count(each.get("srcOrd"), 0)):
        # The texts on the lines to a box and from it are points too.
        keys = [link.get(name, "") for name in ("parTransId", "destId", "sibTransId")]
        children.setdefault(link.get("srcId", ""), []).extend(keys)
    below = {key for keys in children.values() for key in keys}
    waiting = [(key, 0) for key in sorted(points, key=below.__contains__)[::-1]]
    blocks = []
    while waiting:
        key, depth = waiting.pop()
        if (point := points.pop(key, None)) is not None:
            if text := plain_text(point):
                blocks.append(FlowBlock(text, marker="- ", depth=min(depth, MAX_LEVELS)))
            waiting += ((child, depth + bool(text)) for child in reversed(children.get(key, ())))
    return [FlowBlock("Diagram:"), *blocks] if blocks else [unread("a diagram without text")]
