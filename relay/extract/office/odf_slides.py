"""OpenDocument presentations and drawings."""

from collections.abc import Iterator

from relay.extract.office.archive import Element, attributes, name_of
from relay.extract.office.flow import PLAIN, FlowBlock, comment_by, flatten
from relay.extract.office.legibility import CLEAR, UNKNOWN, WHITE, Canvas, Colour, ShapeBox, points, topmost
from relay.extract.office.odf import OpenText
from relay.extract.office.odf_styles import box, fill
from relay.extract.office.slides import Placed, in_reading_order, slide

_MARGINS = ("footer", "header", "date-time", "page-number")


class OpenSlides(OpenText):
    def read(self) -> Iterator[FlowBlock]:
        backdrops: dict[Element | None, Canvas] = {}
        for number, page in enumerate(self.root.iterfind("{*}body/*/{*}page"), 1):
            found = self.styles.of(page)
            master = self.styles.masters.get(attributes(page).get("master-page-name"))
            width, height = (
                points(self.styles.layout(master).get(name)) for name in ("page-width", "page-height")
            )
            size = ShapeBox(0, 0, width, height) if width and height else None
            paper = topmost(fill(found), CLEAR if master is None else fill(self.styles.of(master)), WHITE)
            if master not in backdrops:
                self._canvas = backdrops[master] = Canvas(size, paper)
                pictures = self.flow.document.pictures_unread
                shapes = [
                    each for each in (() if master is None else master) if not attributes(each).get("class")
                ]
                self.flow.margin(
                    "Slide master", self.blocks(each for each in shapes if name_of(each) != "notes")
                )
                self.flow.document.pictures_unread = pictures
            # A shape that waits beside the slide can be animated onto it.
            moves = page.find(".//{*}animateMotion") is not None
            shown = found.get("background-objects-visible") != "false"
            backdrop = backdrops[master] if shown else Canvas(size, paper)
            self._canvas = backdrop.copy(
                None if moves else size, paper if shown or paper == WHITE else UNKNOWN
            )
            title, blocks = self._page(page)
            self._canvas = Canvas(None, UNKNOWN)
            notes = (
                each for each in page.iterfind("{*}notes/*") if attributes(each).get("class") not in _MARGINS
            )
            yield from slide(number, found.get("visibility") == "hidden", title, blocks, self.blocks(notes))
        for each in self.root.iterfind("{*}body/*/{*}footer-decl"):
            self.flow.margin("Slide footer", [FlowBlock(self.flow.inline([(each.text or "", PLAIN)]))])

    def _page(self, page: Element) -> tuple[str, list[FlowBlock]]:
        title = ""
        shapes = []
        for each in page:
            role = attributes(each).get("class")
            if name_of(each) == "annotation":
                shapes.append(
                    Placed([FlowBlock(comment_by(each.findtext("{*}creator")) + flatten(self.blocks(each)))])
                )
            elif role == "title" and not title:
                title = " ".join(block.inline for block in self.blocks([each]))
            elif role in _MARGINS:
                self.flow.margin("Slide footer", self.blocks([each]))
            elif name_of(each) != "notes":
                # A group has no position of its own.
                where = next(filter(None, map(box, each.iter())), None)
                shapes.append(Placed(list(self.blocks([each])), where, bool(role)))
        return title.strip(), in_reading_order(shapes)

    def is_off(self, shape: Element) -> bool:
        return self._canvas.is_off(box(shape))

    def under(self, shape: Element) -> Colour:
        return self._canvas.under(box(shape))

    def shape(self, element: Element) -> list[FlowBlock]:
        blocks = super().shape(element)
        name, found = name_of(element), self.styles.of(element)
        own = fill(found, CLEAR if name == "frame" else UNKNOWN)
        if (name == "frame" and element.find("{*}text-box") is None) or (
            points(found.get("stroke-width")) or 0
        ) >= 6:
            own = UNKNOWN
        is_box = name in ("frame", "rect") or attributes(element.find("{*}enhanced-geometry")).get(
            "type"
        ) in ("rectangle", "ooxml-rect")
        self._canvas.paint(box(element), CLEAR if name == "g" else own, fills_box=is_box)
        return blocks
