"""The text of a shape or a table's cell in DrawingML, on a slide or on a sheet."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from relay.extract.office.archive import TRUE, Element, attributes, chosen, name_of
from relay.extract.office.drawings import Part, Theme
from relay.extract.office.equations import tex
from relay.extract.office.flow import PLAIN, READY, FlowBlock, Run, Style, count
from relay.extract.office.legibility import CLEAR, UNKNOWN, Colour, blends, is_tiny
from relay.extract.office.numbering import Level, automatic_level, item, next_label
from relay.extract.office.symbols import spelled, spelled_where_private

_BULLETS = ("buNone", "buChar", "buBlip", "buAutoNum")


class DrawnTextSetting(Struct):
    """Where a text stands."""

    part: Part
    theme: Theme
    paper: Colour
    is_off: bool = False
    """It is hidden, or off the slide."""
    styles: Sequence[Element | None] = ()
    """The lists of styles by level that it inherits, nearest first."""
    ink: Colour | None = None
    """What the shape's own style says, which counts before the inherited ones."""


def paragraphs(
    body: Element | None, setting: DrawnTextSetting, *, emphasis: bool = True
) -> Iterator[FlowBlock]:
    if body is None:
        return
    lists = [body.find("{*}lstStyle"), *setting.styles]
    inherited: dict[int, list[Element | None]] = {}
    levels: dict[int, Level] = {}
    counts: dict[int, int] = {}
    for paragraph in body.iterfind("{*}p"):
        own = paragraph.find("{*}pPr")
        depth = count(attributes(own).get("lvl"), 0, 8)
        if depth not in inherited:
            inherited[depth] = [
                each if each is None else each.find(f"{{*}}lvl{depth + 1}pPr") for each in lists
            ]
        defaults = [each if each is None else each.find("{*}defRPr") for each in inherited[depth]]
        text = setting.part.flow.inline(_runs(paragraph, defaults, setting), emphasis=emphasis)
        if not text:
            continue
        properties = (child for each in (own, *inherited[depth]) if each is not None for child in each)
        bullet = next((each for each in properties if name_of(each) in _BULLETS), None)
        level = Level()
        if bullet is not None and name_of(bullet) == "buAutoNum":
            level = automatic_level(bullet.get("type", ""), depth, count(bullet.get("startAt")))
        if levels.get(depth) != level:
            counts.pop(depth, None)
        levels[depth] = level
        label = next_label(levels, counts, depth)
        yield FlowBlock(text) if bullet is None or name_of(bullet) == "buNone" else item(text, label, depth)


def _runs(parent: Element, defaults: list[Element | None], setting: DrawnTextSetting) -> Iterator[Run]:
    flow = setting.part.flow
    for element in parent:
        name = name_of(element)
        if name == "br":
            yield "\n", PLAIN
        elif name == "oMath":
            if not flow.omits_run(setting.is_off, name):
                yield f"${tex(element)}$", READY
        elif name in ("m", "oMathPara", "AlternateContent"):
            yield from _runs(chosen(element) if name == "AlternateContent" else element, defaults, setting)
        elif name == "r" or (name == "fld" and element.get("type") != "slidenum"):
            text, own = element.findtext("{*}t", ""), element.find("{*}rPr")
            if flow.omits_run(setting.is_off or _is_unseen([own, *defaults], setting), text):
                continue
            if own is None:
                yield text, PLAIN
                continue
            children = {name_of(each): attributes(each) for each in own}
            text = spelled(text, children.get("latin", {}).get("typeface", ""))
            text = spelled_where_private(text, children.get("sym", {}).get("typeface", ""))
            raised = own.get("baseline", "0")
            script = "_" if raised.startswith("-") else "" if raised in ("0", "0%") else "^"
            url = setting.part.target(children.get("hlinkClick", {}).get("id"))
            struck = own.get("strike", "noStrike") != "noStrike"
            yield text, Style(own.get("b") in TRUE, own.get("i") in TRUE, struck, script, url)


def _is_unseen(chain: list[Element | None], setting: DrawnTextSetting) -> bool:
    """`chain` is the run's properties, the shape's, and then the inherited ones."""
    present = [each for each in chain if each is not None]
    size = next((size for each in present if (size := each.get("sz"))), None)
    if is_tiny(count(size, 1800) / 100):
        return True
    theme = setting.theme
    inks = theme.fill(*chain[:2]), setting.ink, theme.fill(*chain[2:])
    ink = next((each for each in inks if each is not None), UNKNOWN)
    paper = setting.paper
    if chain[0] is not None and (highlight := chain[0].find("{*}highlight")) is not None:
        paper = theme.colour_in(highlight)
    # A link has the theme's colour for links, and an outline or a shadow shows the letters whatever fills
    # them.
    return blends(ink, paper) and not any(
        each.find("{*}hlinkClick") is not None
        or each.find("{*}effectLst/*") is not None
        or theme.fill(each.find("{*}ln")) not in (None, CLEAR)
        for each in present
    )
