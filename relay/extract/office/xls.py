"""Excel's binary workbooks, through calamine."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import office_oxide
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from relay.document import Metadata
from relay.extract.markdown import Cell
from relay.extract.office import ole
from relay.extract.office.flow import Block, Flow
from relay.extract.office.number_formats import duration, moment
from relay.extract.office.oxide import shown_percentages
from relay.extract.office.sheets import Row, number, sheet, sheet_heading, value

MAX_FORMATTED_BYTES = 4 << 20


def read_xls(body: bytes, flow: Flow) -> Iterator[Block]:
    with _open(body) as book:
        found = book.workbook_properties
        date = found.created.date().isoformat() if found.created else ""
        flow.document.metadata = Metadata(title=found.title or "", author=found.creator or "", date=date)
        percentages = _percentages(body)
        for index, entry in enumerate(book.sheets_metadata):
            yield sheet_heading(entry.name, entry.visible != SheetVisibleEnum.Visible)
            if entry.typ == SheetTypeEnum.WorkSheet:
                source = book.get_sheet_by_index(index, load_merged_cells=True)
                yield from sheet(_rows(source, percentages.get(index, [])), flow)


def _open(body: bytes) -> CalamineWorkbook:
    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(body))
    except CalamineError:
        # Calamine reports a password as an unknown format. This raises an error that names it.
        office_oxide.Document.from_bytes(body, "xls")
        raise


def _percentages(body: bytes) -> dict[int, list[list[float | None]]]:
    """Calamine gives no number formats, and office-oxide only rounded values, so it takes both."""
    if body.startswith(ole.MAGIC) and len(body) <= MAX_FORMATTED_BYTES:
        with suppress(office_oxide.OfficeOxideError):
            return dict(enumerate(shown_percentages(body)))
    return {}


def _rows(source: CalamineSheet, percentages: list[list[float | None]]) -> Iterator[Row]:
    if source.start is None or source.end is None:
        return
    merged = dict(source.merged_cell_ranges)
    rows: Iterator[Sequence[object]] = source.iter_rows(preserve_errors=True)
    for row, values in enumerate(rows):
        if values.count("") == len(values):
            continue
        first = source.end[1] + 1 - len(values)
        held = [(column, each) for column, each in enumerate(values, first) if str(each).strip()]
        shown = percentages[row] if row < len(percentages) else []
        cells = {}
        for index, (column, each) in enumerate(held):
            percent = shown[index] if len(shown) == len(held) else None
            text = _text(each)
            # A percent sign that is only a label in the format does not scale the value.
            if percent is not None and isinstance(each, int | float) and abs(each * 100 - percent) <= 0.5:
                text = number(each * 100.0) + "%"
            last_row, last_column = merged.get((row, column), (row, column))
            cells[column] = Cell(text, False, last_column - column + 1, last_row - row + 1)
        yield row, cells


def _text(content: object) -> str:
    match content:
        case bool():
            return str(content).upper()
        case float():
            return number(content)
        case datetime():
            return moment(content)
        case timedelta():
            return duration(content / timedelta(days=1))
        case CellError():
            return content.value
    return value(str(content))
