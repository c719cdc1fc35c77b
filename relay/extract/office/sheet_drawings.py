"""What lies on top of a sheet in XLSX and XLSB: charts, diagrams, shapes, objects and form controls."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from lxml import etree

from relay.extract.office.archive import TRUE, Element, attributes, chosen, name_of
from relay.extract.office.charts import Lookup
from relay.extract.office.drawings import Part, Theme
from relay.extract.office.drawn_text import DrawnTextSetting, paragraphs
from relay.extract.office.flow import FlowBlock, unread
from relay.extract.office.legibility import UNKNOWN, topmost
from relay.extract.office.objects import read_object
from relay.extract.office.sheets import value
from relay.extract.office.symbols import tick
from relay.extract.office.workbook import place, remark


def read_drawings(sheet: Part, theme: Theme, lookup: Lookup) -> Iterator[FlowBlock]:
    for part in sheet.all_of("drawing"):
        yield from _shapes(part.root, part, theme, lookup)
    for part in sheet.all_of("oleObject", "package"):
        yield from read_object(lambda part=part: part.archive.read(part.name), "", part.flow)  # type: ignore[misc]
    if sheet.all_of("ctrlProp"):
        # Excel writes this part with unclosed tags at times.
        with suppress(etree.XMLSyntaxError):
            yield from _boxes(sheet.one_of("vmlDrawing").root)
    if sheet.all_of("control"):
        yield unread("the form controls of this sheet")


def read_threads(sheet: Part, people: dict[str | None, str | None]) -> dict[tuple[int, int], list[FlowBlock]]:
    """Comments with replies, by their cell. Each has a stand-in among the plain comments, for old Excels."""
    threads: dict[tuple[int, int], list[FlowBlock]] = {}
    for each in sheet.one_of("threadedComment").root.iterfind("{*}threadedComment"):
        where = place(each.get("ref", ""))
        comment = remark(*where, people.get(each.get("personId")), each.findtext("{*}text", ""))
        threads.setdefault(where, []).append(comment)
    return threads


def _shapes(elements: Iterable[Element], part: Part, theme: Theme, lookup: Lookup) -> Iterator[FlowBlock]:
    for element in elements:
        name = name_of(element)
        if name == "sp":
            # A form control has a hidden shape, which repeats its label.
            if element.find("*/*/{*}extLst/*/{*}compatExt") is None:
                is_hidden = attributes(element.find("*/{*}cNvPr")).get("hidden") in TRUE
                setting = DrawnTextSetting(
                    part, theme, topmost(theme.shape_fill(element), UNKNOWN), is_hidden
                )
                yield from paragraphs(element.find("{*}txBody"), setting)
        elif name == "pic":
            yield FlowBlock(
                part.flow.inline([part.flow.picture(attributes(element.find("*/{*}cNvPr")).get("descr"))])
            )
        elif (blocks := part.graphic(element, lookup)) is not None:
            yield from blocks
        else:
            yield from _shapes(
                chosen(element) if name == "AlternateContent" else element, part, theme, lookup
            )


def _boxes(root: Element) -> Iterator[FlowBlock]:
    for shape in root.iter("{*}shape"):
        if attributes(data := shape.find("{*}ClientData")).get("ObjectType") in ("Checkbox", "Radio"):
            label = "".join(text for box in shape.iterfind("{*}textbox") for text in box.itertext())
            is_on = data is not None and data.findtext("{*}Checked", "0").strip() == "1"
            yield FlowBlock(f"{tick(is_on)} {value(' '.join(label.split()))}".strip(), marker="- ")
