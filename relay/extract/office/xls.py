"""Excel's binary workbooks, through calamine."""

import io
from collections.abc import Iterator
from datetime import datetime, timedelta

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from relay.document import Metadata
from relay.extract.markdown import Cell
from relay.extract.office.flow import Block, Flow
from relay.extract.office.number_formats import duration, moment
from relay.extract.office.sheets import Row, number, sheet, sheet_heading, value


def read_xls(body: bytes, flow: Flow) -> Iterator[Block]:
    with CalamineWorkbook.from_filelike(io.BytesIO(body)) as book:
        found = book.workbook_properties
        date = found.created.date().isoformat() if found.created else ""
        flow.document.metadata = Metadata(title=found.title or "", author=found.creator or "", date=date)
        for index, entry in enumerate(book.sheets_metadata):
            yield sheet_heading(entry.name, entry.visible != SheetVisibleEnum.Visible)
            if entry.typ == SheetTypeEnum.WorkSheet:
                yield from sheet(_rows(book.get_sheet_by_index(index, load_merged_cells=True)), flow)


def _rows(source: CalamineSheet) -> Iterator[Row]:
    if source.start is None or source.end is None:
        return
    merged = dict(source.merged_cell_ranges)
    for row, values in enumerate(source.iter_rows(preserve_errors=True)):
        cells = {}
        for column, each in enumerate(values, source.end[1] + 1 - len(values)):
            if each != "" and (text := _text(each)):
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
