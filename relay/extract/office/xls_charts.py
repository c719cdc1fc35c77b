"""Charts in an XLS file, and those of Microsoft Graph, which older Word and PowerPoint files embed."""

import struct
from collections.abc import Callable, Iterator

from msgspec import Struct

from relay.extract.markdown import Cell
from relay.extract.office.biff import FORMAT, LABEL, NUMBER, records, string
from relay.extract.office.binary import f64, u16
from relay.extract.office.charts import MAX_SERIES, Points, Series, chart, chart_caption
from relay.extract.office.flow import Flow, FlowBlock
from relay.extract.office.legibility import ShapeBox
from relay.extract.office.number_formats import BUILT_IN, formatter
from relay.extract.office.sheets import sheet, value

GRAPH_VERSION = 0x680
_SERIES, _TEXT, _LABEL_BEGINS, _LABEL_BELONGS, _SOURCE = 0x1003, 0x100D, 0x1025, 0x1027, 0x1051
_DERIVED, _COPY_BEGINS, _GRAPH_NUMBER = 0x104A, 0x1065, 0x03
# What a source or a copy of the data is for.
_NAME, _VALUES, _CATEGORIES, _SIZES = range(4)
_CELL, _RANGE = 0x3A, 0x3B
# The sizes of what begins several ranges, and of the comma and the brackets between them.
_PUNCTUATION = {0x29: 3, 0x10: 1, 0x15: 1}

Areas = list[tuple[int, ShapeBox]]
"""Each with the index of its sheet among the workbook's references."""


class _Series(Struct):
    name: str = ""
    sources: dict[int, Areas] = {}
    copies: dict[int, Points] = {}
    is_derived: bool = False
    """A trend line or error bars."""


def _areas(formula: bytes, *, is_old: bool) -> Areas:
    """Excel 5 gives the sheet's own index, after a number that is negative for this workbook."""
    layouts = {_CELL: "<xh8xh2xHB", _RANGE: "<xh8xh2xHHBB"} if is_old else {_CELL: "<x3H", _RANGE: "<x5H"}
    found: Areas = []
    at = 0
    while at < len(formula):
        token = formula[at] & 0x1F | 0x20 * (formula[at] > 0x1F)
        if token in layouts:
            index, *edges = struct.unpack_from(layouts[token], formula, at)
            if is_old:
                index, edges = edges[0] if index < 0 else -1, edges[1:]
            top, bottom, left, right = edges if token == _RANGE else (edges[0], edges[0], edges[1], edges[1])
            rows = 0x3FFF if is_old else 0xFFFF
            found.append((index, ShapeBox(left & 0xFF, top & rows, right & 0xFF, bottom & rows)))
            at += struct.calcsize(layouts[token])
        elif token in _PUNCTUATION:
            at += _PUNCTUATION[token]
        else:
            return []
    return found


def _parse(
    data: bytes, at: int, encoding: str, show: Callable[[int, float], str] | None
) -> tuple[str, list[str], list[_Series]]:
    """The title, the other labels and the series.

    `show` writes a number of the copied data in its cell's style.
    """
    title, labels = "", []
    series: list[_Series] = []
    label: str | None = None
    copying = -1
    for kind, start, end in records(data, at):
        record = data[start:end]
        if kind == _SERIES:
            series.append(_Series())
            label = None
        elif kind == _LABEL_BEGINS:
            label = ""
        elif kind == _TEXT:
            text = value(" ".join(string(record, 2, encoding, short=True).split()))
            if label is None and series:
                series[-1].name = text
            label = None if label is None else text
        elif kind == _LABEL_BELONGS and label:
            if u16(record) == 1:
                title = label
            else:
                labels.append(label)
        elif kind == _DERIVED and series:
            series[-1].is_derived = True
        elif not show:
            continue
        elif kind == _SOURCE and label is None and series:
            series[-1].sources[record[0]] = _areas(record[8 : 8 + u16(record, 6)], is_old=bool(encoding))
        elif kind == _COPY_BEGINS:
            copying = u16(record)
        elif kind in (NUMBER, LABEL) and u16(record, 2) < len(series):
            text = show(u16(record, 4), f64(record, 6)) if kind == NUMBER else string(record, 6, encoding)
            series[u16(record, 2)].copies.setdefault(copying, {})[u16(record)] = value(text)
    return title, labels, [each for each in series if not each.is_derived][:MAX_SERIES]


def read_xls_chart(
    data: bytes, at: int, encoding: str, show: Callable[[int, float], str], lookup: Callable[[Areas], Points]
) -> list[FlowBlock]:
    def points(each: _Series, role: int) -> Points:
        return lookup(each.sources.get(role, [])) or each.copies.get(role, {})

    title, labels, found = _parse(data, at, encoding, show)
    series = [
        Series(
            each.name or " ".join(points(each, _NAME).values()),
            *(points(each, role) for role in (_CATEGORIES, _VALUES, _SIZES)),
        )
        for each in found
    ]
    return chart(title, labels, series)


def read_graph(data: bytes, flow: Flow) -> Iterator[FlowBlock]:
    """Its data sheet is a part like a workbook's first, and the chart follows."""
    codes = dict(BUILT_IN)
    rows: dict[int, dict[int, Cell]] = {}
    title, at = "", 0
    labels: list[str] = []
    for _ in range(2):
        found = _parse(data, at, "", None)
        title, labels = title or found[0], labels + found[1]
        for kind, start, end in records(data, at):
            record, at = data[start:end], end
            if kind == FORMAT:
                codes[u16(record)] = string(record, 2)
            elif kind in (LABEL, _GRAPH_NUMBER):
                show = formatter(codes.get(u16(record, 5), ""), False)
                text = string(record, 7, short=True) if kind == LABEL else show(f64(record, 7))
                if text := value(text):
                    rows.setdefault(u16(record), {})[u16(record, 2)] = Cell(text)
    yield chart_caption(title, labels)
    yield from sheet(sorted(rows.items()), flow)
