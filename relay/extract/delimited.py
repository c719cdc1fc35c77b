"""CSV and its relatives as a table. Every value stays as it was written."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from relay.document import Document
from relay.extract.jobs import Extract
from relay.extract.markdown import Cell
from relay.extract.office.flow import Flow
from relay.extract.office.sheets import Row, sheet, value

# Of those that fit equally well the first wins: a comma is the likeliest to be part of a value.
_DELIMITERS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=([^\n"])"?\n', re.IGNORECASE)
_SAMPLE_ROWS = 100
_SAMPLE_CHARS = 1 << 18


def read_delimited(text: str, job: Extract) -> Document | None:
    """None if a quote is never closed, when any table would put values in wrong places."""
    if job.cut:
        text = text[: text.rfind("\n") + 1] or text
    if hint := _EXCEL_HINT.match(text):
        text, delimiter = text[hint.end() :], hint[1]
    else:
        delimiter = max(_DELIMITERS, key=lambda each: _fit(text[:_SAMPLE_CHARS], each))
    flow = Flow(job)
    # In tab-separated files a quote is often only a quote.
    for quoted in (True, False) if delimiter == "\t" else (True,):
        with suppress(csv.Error):
            return flow.write(sheet(_rows(_records(text, delimiter, quoted, strict=not job.cut)), flow))
    return None


def _records(text: str, delimiter: str, quoted: bool = True, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )


def _fit(sample: str, delimiter: str) -> float:
    """The share of rows that it cuts alike. Not their count: a wrong one makes rows of a value's lines."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        for record in islice(filter(None, _records(sample, delimiter)), _SAMPLE_ROWS):
            widths[len(record)] += 1
    alike = max((rows for width, rows in widths.items() if width > 1), default=0)
    return alike / widths.total() if alike else -(delimiter != ",")


def _rows(records: Iterator[list[str]]) -> Iterator[Row]:
    for number, record in enumerate(records):
        yield number, {column: Cell(text) for column, text in enumerate(map(value, record)) if text}
