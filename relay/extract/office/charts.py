"""A chart as the table of its data, for every format, and the reader of Office Open XML's charts."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import groupby

from msgspec import Struct

from relay.extract.markdown import Cell
from relay.extract.office.archive import TRUE, Element, attributes, name_of
from relay.extract.office.flow import FlowBlock, count, table, unread
from relay.extract.office.number_formats import formatter
from relay.extract.office.sheets import value

MAX_SERIES = 255

Points = dict[int, str]
"""Inline Markdown, by the point's position."""
Lookup = Callable[[str], Points]
"""The values of a range of cells, such as Sheet1!$B$2:$B$9."""


class Series(Struct):
    name: str = ""
    categories: Points = {}
    values: Points = {}
    sizes: Points = {}
    """Of bubbles."""


def chart_caption(title: str, labels: list[str]) -> FlowBlock:
    """`labels` are its other texts, such as the titles of its axes."""
    others = "; ".join(dict.fromkeys(filter(None, labels)))
    return FlowBlock(f"Chart{': ' if title else ''}{title}" + (f" (labels: {others})" if others else ""))


def chart(title: str, labels: list[str], series: list[Series]) -> list[FlowBlock]:
    """Series that share their categories share a table."""
    blocks = [chart_caption(title, labels)]
    for categories, group in groupby(enumerate(series, 1), lambda each: each[1].categories):
        columns = [("Category", categories)] if categories else []
        for number, each in group:
            name = each.name or f"Series {number}"
            columns += [(name, each.values)] + [(f"{name} (size)", each.sizes)] * bool(each.sizes)
        places = sorted({place for _, points in columns for place in points})
        # Empty cells must not multiply past what the file holds.
        if len(places) * len(columns) > 10 * sum(len(points) for _, points in columns) + 1000:
            blocks += (
                FlowBlock(
                    f"{name}: "
                    + "; ".join(f"{categories.get(at, at + 1)}: {text}" for at, text in points.items())
                )
                for name, points in columns[bool(categories) :]
            )
        elif places:
            rows = [[Cell(points.get(place, "")) for _, points in columns] for place in places]
            blocks.append(table([[Cell(name) for name, _ in columns], *rows]))
    return blocks if len(blocks) > 1 else [*blocks, no_data()]


def no_data() -> FlowBlock:
    return unread("the chart's data", "which the file does not hold")


def read_chart(root: Element, lookup: Lookup | None) -> list[FlowBlock]:
    """A chart keeps a copy of its data. If a program left that out, `lookup` finds it in the workbook."""
    from_1904 = any(each.get("val", "1") in TRUE for each in root.iterfind("{*}date1904"))

    def points(source: Element | None) -> Points:
        if source is None:
            return {}
        levels = [_points(each, from_1904) for each in _levels(source)]
        if any(levels):
            return _joined(levels)
        reference = source.findtext(".//{*}f", "")
        return (lookup(reference) if lookup else {}) or ({0: value(reference)} if reference else {})

    def text(holder: Element | None) -> str:
        if holder is None:
            return ""
        lines = ["".join(each.text or "" for each in line.iter("{*}t")) for line in holder.iter("{*}p")]
        written = value(" ".join(" ".join(lines).split()))
        source = holder if name_of(holder) == "tx" else holder.find("{*}tx")
        literal = "" if source is None else source.findtext("{*}v") or source.findtext("{*}txData/{*}v")
        return written or value(literal or "") or " ".join(points(source).values())

    def first(holder: Element, *names: str) -> Points:
        return points(next((each for each in holder if name_of(each) in names), None))

    series = [
        Series(
            text(each.find("{*}tx")),
            first(each, "cat", "xVal"),
            first(each, "val", "yVal"),
            first(each, "bubbleSize"),
        )
        for each in root.findall("{*}chart/{*}plotArea/*/{*}ser")[:MAX_SERIES]
    ]
    # The kinds of chart that Office 2016 added keep their data apart from the series.
    data = {each.get("id"): each for each in root.iterfind("{*}chartData/{*}data")}
    for each in root.findall(".//{*}plotAreaRegion/{*}series")[:MAX_SERIES]:
        found = data.pop(attributes(each.find("{*}dataId")).get("val"), None)
        if found is not None:
            series.append(Series(text(each.find("{*}tx")), first(found, "strDim"), first(found, "numDim")))
    labels = [*root.iterfind("{*}chart/{*}plotArea/*/{*}title"), *root.iterfind(".//{*}dLbl/{*}tx")]
    typed = [text(each) for each in labels if each.find(".//{*}fld") is None]
    return chart(text(root.find("{*}chart/{*}title")), typed, series)


def _levels(source: Element) -> Iterator[Element]:
    """The lists of points, of which categories can have several, the innermost first."""
    return source.iter("{*}lvl", "{*}strCache", "{*}numCache", "{*}strLit", "{*}numLit")


def _points(level: Element, from_1904: bool) -> Points:
    is_figures = name_of(level).startswith("num") or "formatCode" in level.attrib
    show = formatter(level.findtext("{*}formatCode") or level.get("formatCode", ""), from_1904)
    found = {}
    for point in level.iterfind("{*}pt"):
        text = point.findtext("{*}v") or point.text or ""
        if is_figures:
            with suppress(ValueError, OverflowError):
                text = show(float(text))
        if text := value(text):
            found[count(point.get("idx"), 0, 1 << 24)] = text
    return found


def _joined(levels: list[Points]) -> Points:
    """An outer category, such as a year, is given only at the first of its quarters."""
    if len(levels) == 1:
        return levels[0]
    levels = levels[:10]
    outer = [""] * (len(levels) - 1)
    joined = {}
    for place in sorted({place for level in levels for place in level}):
        outer = [level.get(place, before)[:200] for level, before in zip(levels[1:], outer, strict=True)]
        joined[place] = " / ".join(filter(None, [*reversed(outer), levels[0].get(place)]))
    return joined
