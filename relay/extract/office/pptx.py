"""PowerPoint presentations.

A slide inherits from its layout, and that from its master: the background, the shapes behind the slide's own,
and each placeholder's position, bullets, size and colour. All three are painted on a `Canvas` in that order,
which tells what lies under each text.
"""

from collections.abc import Callable, Iterator

from relay.extract.markdown import Cell
from relay.extract.office.archive import TRUE, Element, attributes, chosen, name_of
from relay.extract.office.drawings import Part, Theme, plain_text
from relay.extract.office.drawn_text import DrawnTextSetting, paragraphs
from relay.extract.office.flow import FlowBlock, comment_by, count, flatten, image, table, unread
from relay.extract.office.legibility import CLEAR, UNKNOWN, WHITE, Canvas, Colour, ShapeBox, topmost
from relay.extract.office.sheets import value
from relay.extract.office.slides import Placed, in_reading_order, slide

Placer = Callable[[ShapeBox], ShapeBox | None]
"""From a shape's coordinates to the slide's."""

_TITLES = ("title", "ctrTitle")
_MARGINS = ("ftr", "hdr", "dt", "sldNum")
_OFF = ("0", "false")
_BAND_WIDTH = 76_200
"""Six points. A line as thick as this can be what a text stands on."""


def _box(transform: Element | None, corner: str = "off", extent: str = "ext") -> ShapeBox | None:
    if transform is None:
        return None
    found = attributes(transform.find("{*}" + corner)) | attributes(transform.find("{*}" + extent))
    try:
        x, y, width, height = (float(found[name]) for name in ("x", "y", "cx", "cy"))
    except (KeyError, ValueError):
        return None
    box = ShapeBox(x, y, x + width, y + height)
    return box.turned() if transform.get("rot", "0") != "0" and corner == "off" else box


def _placeholder(shape: Element) -> tuple[str, str] | None:
    """Its kind and its number."""
    found = shape.find("*/{*}nvPr/{*}ph")
    return None if found is None else (found.get("type", "body"), found.get("idx", "0"))


def _family(kind: str) -> str:
    return "title" if kind in _TITLES else kind if kind in _MARGINS else "body"


class _Template:
    """A layout or a master."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self.parent = part.one_of("slideMaster", "theme")
        self.by_number: dict[str, Element] = {}
        self.by_family: dict[str, Element] = {}
        for shape in part.root.iterfind("{*}cSld/{*}spTree/*"):
            if found := _placeholder(shape):
                self.by_number.setdefault(found[1], shape)
                self.by_family.setdefault(_family(found[0]), shape)


class Presentation:
    def __init__(self, part: Part) -> None:
        self._part, self._flow = part, part.flow
        size = attributes(part.root.find("{*}sldSz"))
        width, height = (count(size.get(name), 0, 1 << 40) for name in ("cx", "cy"))
        self._page = ShapeBox(0, 0, width, height) if width and height else None
        self._templates: dict[str, _Template] = {}
        self._backdrops: dict[tuple[object, ...], tuple[Theme, Canvas]] = {}
        lists = part.all_of("commentAuthors", "authors")
        self._authors = {each.get("id"): each.get("name") for one in lists for each in one.root}

    def read(self) -> Iterator[FlowBlock]:
        for number, entry in enumerate(self._part.root.iterfind("{*}sldIdLst/{*}sldId"), 1):
            key = next((text for name, text in entry.items() if str(name).endswith("}id")), "")
            part = self._part.part(key)
            if part.name not in part.archive:
                yield from slide(
                    number, False, "", [unread("this slide, which is missing from the file")], []
                )
                continue
            painter = self._painter(part)
            blocks = [*painter.shapes(), *self._comments(part)]
            yield from slide(number, part.root.get("show") in _OFF, painter.title, blocks, self._notes(part))

    def _template(self, part: Part) -> _Template:
        if part.name not in self._templates:
            self._templates[part.name] = _Template(part)
        return self._templates[part.name]

    def _painter(self, part: Part) -> "_Painter":
        layout = self._template(part.one_of("slideLayout"))
        master = self._template(layout.parent)
        roots = part.root, layout.part.root, master.part.root
        maps = (root.find(path) for root in roots for path in ("*/{*}overrideClrMapping", "{*}clrMap"))
        roles = attributes(next((each for each in maps if each is not None), None))
        shown = [root.get("showMasterSp") not in _OFF for root in roots[:2]]
        # Slides with one layout have one backdrop, which is worked out, and its text counted, only once.
        key = layout.part.name, *shown, *roles.items()
        if key not in self._backdrops:
            theme = Theme(master.parent.root, roles)
            canvas = Canvas(self._page, _background(roots[1:], theme))
            for template, is_shown in (master, all(shown)), (layout, shown[0]):
                if is_shown:
                    blocks = _Painter(template.part, theme, canvas, []).shapes(placeholders=False)
                    self._flow.margin("Slide master", blocks)
            self._backdrops[key] = theme, canvas
        theme, backdrop = self._backdrops[key]
        # A shape that waits beside the slide can be animated onto it.
        moves = part.root.find("{*}timing//{*}animMotion") is not None
        canvas = backdrop.copy(None if moves else self._page, _background(roots, theme))
        return _Painter(part, theme, canvas, [layout, master])

    def _notes(self, part: Part) -> Iterator[FlowBlock]:
        notes = part.one_of("notesSlide")
        for shape in notes.root.iter("{*}sp"):
            if (_placeholder(shape) or ("",))[0] not in _MARGINS:
                yield from paragraphs(
                    shape.find("{*}txBody"), DrawnTextSetting(notes, Theme(notes.root), UNKNOWN)
                )

    def _comments(self, part: Part) -> Iterator[FlowBlock]:
        for one in part.all_of("comments"):
            for comment in one.root.iter("{*}cm", "{*}reply"):
                body = comment.find("{*}txBody")
                text = value(comment.findtext("{*}text", "")) if body is None else plain_text(body)
                yield FlowBlock(comment_by(self._authors.get(comment.get("authorId"))) + text)


def _background(roots: tuple[Element, ...], theme: Theme) -> Colour:
    for root in roots:
        for each in root.iterfind("{*}cSld/{*}bg/*"):
            if name_of(each) == "bgPr":
                return topmost(theme.fill(each) or UNKNOWN, WHITE)
            # The theme has several fills for backgrounds, of which the first is usually the plain colour.
            first = theme.root.find(".//{*}bgFillStyleLst/*")
            is_plain = first is not None and name_of(first) == "solidFill" and first.find("*/*") is None
            return theme.colour_in(each) if each.get("idx") == "1001" and is_plain else UNKNOWN
    return WHITE


class _Painter:
    """Reads the shapes of one slide, layout or master."""

    def __init__(self, part: Part, theme: Theme, canvas: Canvas, templates: list[_Template]) -> None:
        self._part, self._flow = part, part.flow
        self._theme, self._canvas, self._templates = theme, canvas, templates
        self.title = ""

    def shapes(self, *, placeholders: bool = True) -> Iterator[FlowBlock]:
        shapes = self._part.root.iterfind("{*}cSld/{*}spTree/*")
        wanted = (each for each in shapes if placeholders or not _placeholder(each))
        yield from in_reading_order(self._shape(each, lambda box: box, False) for each in wanted)
        for _ in self._part.root.findall("{*}cSld/{*}controls/*"):
            yield unread("a form control")

    def _inherited(self, shape: Element) -> tuple[str, list[Element]]:
        """A placeholder's family, and the placeholders that it inherits from."""
        found = _placeholder(shape)
        if not found or not self._templates:
            return "", []
        layout, master = self._templates
        family = _family(found[0])
        parent = layout.by_number.get(found[1]) if family == "body" and found[1] != "0" else None
        parent = layout.by_family.get(family) if parent is None else parent
        return family, [each for each in (parent, master.by_family.get(family)) if each is not None]

    def _shape(self, shape: Element, place: Placer, hidden: bool) -> Placed:
        name = name_of(shape)
        described = attributes(shape.find("*/{*}cNvPr"))
        hidden = hidden or described.get("hidden") in TRUE
        if name == "AlternateContent":
            found = [self._shape(each, place, hidden) for each in chosen(shape)]
            return found[0] if len(found) == 1 else Placed(in_reading_order(found))
        if name == "grpSp":
            return self._group(shape, place, hidden)
        if name not in ("sp", "cxnSp", "pic", "graphicFrame"):
            return Placed([unread("handwriting")] if name == "contentPart" else [])
        family, parents = self._inherited(shape)
        transforms = (
            each.find(path) for each in (shape, *parents) for path in ("{*}spPr/{*}xfrm", "{*}xfrm")
        )
        transform = next((each for each in transforms if each is not None), None)
        box = (own := _box(transform)) and place(own)
        is_off = hidden or self._canvas.is_off(box)
        fill = self._theme.shape_fill(shape, *parents) if name in ("sp", "cxnSp") else UNKNOWN
        if name == "graphicFrame":
            blocks = list(self._frame(shape, box, is_off))
        elif name == "pic":
            blocks = list(self._picture(shape, described, is_off))
        else:
            setting = DrawnTextSetting(
                self._part, self._theme, topmost(fill, self._canvas.under(box)), is_off
            )
            blocks = list(self._text(shape, parents, family, setting))
            if not blocks and not is_off and not family and self._templates:
                blocks.append(FlowBlock(self._flow.inline([image(described.get("descr"))])))
        if count(attributes(shape.find("{*}spPr/{*}ln")).get("w"), 0, _BAND_WIDTH) == _BAND_WIDTH:
            fill = UNKNOWN
        is_upright = attributes(transform).get("rot", "0") == "0"
        is_box = attributes(shape.find("{*}spPr/{*}prstGeom")).get("prst") == "rect" and is_upright
        self._canvas.paint(box, CLEAR if hidden else fill, fills_box=is_box)
        return Placed(blocks, own, bool(family))

    def _group(self, group: Element, place: Placer, hidden: bool) -> Placed:
        transform = group.find("{*}grpSpPr/{*}xfrm")
        outer, inner = _box(transform), _box(transform, "chOff", "chExt")
        # It is neither rotated nor mirrored.
        is_plain = all(each in _OFF for each in attributes(transform).values())

        def place_member(box: ShapeBox) -> ShapeBox | None:
            return (moved := box.moved(inner, outer)) and place(moved) if is_plain else None

        return Placed(in_reading_order(self._shape(each, place_member, hidden) for each in group), outer)

    def _picture(self, shape: Element, described: dict[str, str], is_off: bool) -> Iterator[FlowBlock]:
        if (
            shape.find("*/{*}nvPr/{*}videoFile") is not None
            or shape.find("*/{*}nvPr/{*}audioFile") is not None
        ):
            yield unread("a film or a sound", described.get("name", ""))
        elif self._templates and not self._flow.omits(is_off and bool(described.get("descr"))):
            yield FlowBlock(self._flow.inline([self._flow.picture(described.get("descr"))]))

    def _text(
        self, shape: Element, parents: list[Element], family: str, setting: DrawnTextSetting
    ) -> Iterator[FlowBlock]:
        styles = [each.find("{*}txBody/{*}lstStyle") for each in parents]
        if family in ("title", "body"):
            styles.append(self._templates[1].part.root.find(f"{{*}}txStyles/{{*}}{family}Style"))
        setting.styles = styles
        if (font := shape.find("{*}style/{*}fontRef")) is not None:
            setting.ink = self._theme.colour_in(font)
        blocks = list(paragraphs(shape.find("{*}txBody"), setting, emphasis=family != "title"))
        if family == "title" and not self.title:
            self.title = " ".join(each.inline for each in blocks)
        elif family in _MARGINS:
            self._flow.margin("Slide footer", blocks)
        else:
            # The whole shape can be a link.
            url = self._part.target(attributes(shape.find("*/*/{*}hlinkClick")).get("id"))
            if url and len(blocks) == 1 and "](" not in blocks[0].inline:
                blocks[0].inline = self._flow.link(blocks[0].inline, url)
            yield from blocks

    def _frame(self, shape: Element, box: ShapeBox | None, is_off: bool) -> Iterator[FlowBlock]:
        if self._flow.omits(is_off):
            return
        for content in shape.iterfind("{*}graphic/{*}graphicData/*"):
            if name_of(content) == "tbl":
                yield self._table(content, self._canvas.under(box))
            elif (blocks := self._part.graphic(content)) is not None:
                yield from blocks
            elif (embedded := next(content.iter("{*}oleObj"), None)) is not None:
                yield from self._part.embedded(embedded)
            else:
                yield unread("a graphic", attributes(shape.find("*/{*}cNvPr")).get("name", ""))

    def _table(self, element: Element, paper: Colour) -> FlowBlock:
        # A table's style can fill any cell that does not say otherwise.
        is_styled = element.find("{*}tblPr/*") is not None
        rows: list[list[Cell]] = []
        for row in element.iterfind("{*}tr"):
            cells = []
            for each in row.iterfind("{*}tc"):
                if each.get("hMerge") not in TRUE and each.get("vMerge") not in TRUE:
                    fill = self._theme.fill(each.find("{*}tcPr"))
                    under = topmost(CLEAR if fill is None else fill, UNKNOWN if is_styled else paper)
                    setting = DrawnTextSetting(self._part, self._theme, under)
                    text = flatten(paragraphs(each.find("{*}txBody"), setting, emphasis=bool(rows)))
                    cells.append(Cell(text, False, count(each.get("gridSpan")), count(each.get("rowSpan"))))
            rows.append(cells)
        return table(rows)
