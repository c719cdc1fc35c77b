"""Excel workbooks.

Read here, not by calamine, which allocates the whole rectangle around a sheet's cells, cannot stop early, and
gives neither number formats nor comments.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from relay.extract.markdown import Cell
from relay.extract.office.archive import Archive, Element, attributes, stream
from relay.extract.office.flow import Block, Flow, comment_by, count
from relay.extract.office.number_formats import BUILT_IN, formatter
from relay.extract.office.sheets import Row, number, sheet, sheet_heading, value

MAX_RANGES = 200_000
_PLACE = re.compile(r"\$?([A-Z]{1,3})\$?(\d{1,7})")
# These follow the rows, which we may not read to their end.
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z0-9]{2,10}):([A-Z0-9]{2,10})""")
_LINK = re.compile(rb"hyperlink\s([^<>]{1,4000})>")
_ATTRIBUTE = re.compile(rb'\b(ref|id)="([^"]*)"')
_ESCAPE = re.compile("_x(00[0-9A-Fa-f]{2})_")
_TRUE = ("1", "true")


def _place(reference: str) -> tuple[int, int]:
    """Row and column, from one."""
    match = _PLACE.match(reference)
    column = 0
    for letter in match[1] if match else "":
        column = column * 26 + ord(letter) - 64
    return int(match[2]) if match else 0, column


def _string(element: Element) -> str:
    # A phonetic guide repeats the text.
    parts = element if len(element) == 1 and element[0].text else element.iter("{*}t")
    text = "".join(each.text or "" for each in parts if not str(each.getparent().tag).endswith("rPh"))  # type: ignore[union-attr]
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text) if "_x" in text else text


class Workbook:
    def __init__(self, archive: Archive, part: str, flow: Flow) -> None:
        self._archive, self._flow = archive, flow
        self._root = archive.xml(part)
        self._relations = archive.relations(part)
        related = dict(self._relations.values())
        shared = related.get("sharedStrings", "")
        self._unread = map(_string, stream(archive.head(shared), "si") if shared in archive else ())
        self._strings: list[str] = []
        self._columns: dict[str, int] = {}
        from_1904 = attributes(self._root.find("{*}workbookPr")).get("date1904") in _TRUE
        styles = archive.xml(related.get("styles", ""))
        codes = {str(key): code for key, code in BUILT_IN.items()}
        for each in styles.iterfind("{*}numFmts/{*}numFmt"):
            codes[each.get("numFmtId", "")] = each.get("formatCode", "")
        formats = {key: formatter(code, from_1904) for key, code in codes.items()}
        self._formats = {
            str(index): formats.get(each.get("numFmtId", ""), number)
            for index, each in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        }

    def read(self) -> Iterator[Block]:
        for entry in map(attributes, self._root.iterfind("{*}sheets/{*}sheet")):
            yield sheet_heading(entry.get("name", ""), entry.get("state", "visible") != "visible")
            # A module of macros is listed as a sheet without a part.
            if not entry.get("id"):
                continue
            _, part = self._relations[entry["id"]]
            relations = self._archive.relations(part)
            data = self._archive.head(part)
            yield from sheet(self._rows(data, self._links(data, relations)), self._flow)
            yield from self._remarks(dict(relations.values()))

    def _links(self, data: bytes, relations: dict[str, tuple[str, str]]) -> dict[str, str]:
        links = {}
        for match in _LINK.finditer(data) if relations and self._flow.options.links else ():
            found = {key: text.decode(errors="replace") for key, text in _ATTRIBUTE.findall(match[1])}
            links[found.get(b"ref", "").partition(":")[0]] = relations.get(found.get(b"id", ""), ("", ""))[1]
        return links

    def _rows(self, data: bytes, links: dict[str, str]) -> Iterator[Row]:
        merged = {match[1].decode(): match[2] for match in islice(_MERGE.finditer(data), MAX_RANGES)}
        row = 0
        for element in stream(data, "row"):
            row = count(element.get("r"), row + 1, 1 << 24)
            cells = {}
            column = 0
            for each in element:
                reference = each.get("r", "")
                letters = reference.rstrip("0123456789")
                if letters not in self._columns:
                    self._columns[letters] = _place(letters + "1")[1]
                column = self._columns[letters] or column + 1
                if len(each) and (text := self._value(each)):
                    cell = cells[column] = Cell(
                        self._flow.link(text, links[reference]) if reference in links else text
                    )
                    if reference in merged:
                        last_row, last_column = _place(merged[reference].decode())
                        cell.rows, cell.columns = last_row - row + 1, last_column - column + 1
            yield row, cells

    def _value(self, cell: Element) -> str:
        kind = cell.get("t", "n")
        text = formula = ""
        for child in cell:
            tag = str(child.tag)
            if tag.endswith("}v"):
                text = child.text or ""
            elif tag.endswith("}is"):
                return value(_string(child))
            elif tag.endswith("}f"):
                formula = child.text or ""
        if not text:
            # A workbook that a program wrote has formulas that nothing has calculated yet.
            return value(f"={formula}") if formula and kind != "str" else ""
        if kind == "s":
            index = int(text)
            if index >= len(self._strings):
                self._strings += islice(self._unread, index + 1 - len(self._strings))
            return value(self._strings[index])
        if kind == "b":
            return "TRUE" if text in _TRUE else "FALSE"
        if kind == "n":
            with suppress(ValueError, OverflowError):
                shown = self._formats.get(cell.get("s", "0"), number)
                # Past 15 digits, a float would change an identifier.
                return text if shown is number and text.isdecimal() else value(shown(float(text)))
        return value(text)

    def _remarks(self, related: dict[str, str]) -> Iterator[Block]:
        comments = self._archive.xml(related.get("comments", ""))
        authors = {str(index): each.text for index, each in enumerate(comments.iter("{*}author"))}
        threads = self._archive.xml(related.get("threadedComment", "")).findall("{*}threadedComment")
        # Each thread has a stand-in among the plain comments, for old versions of Excel.
        threaded = {each.get("ref") for each in threads}
        remarks = [
            (each, authors.get(each.get("authorId", "")), _string(each))
            for each in comments.iter("{*}comment")
            if each.get("ref") not in threaded
        ]
        remarks += [(each, None, each.findtext("{*}text", "")) for each in threads]
        for each, author, text in remarks:
            yield Block(
                f"{value(each.get('ref', ''))}: {comment_by(author)}{value(' '.join(text.split()))}",
                marker="- ",
            )
        for paragraph in self._archive.xml(related.get("drawing", "")).iterfind(".//{*}txBody/{*}p"):
            yield Block(value("".join(each.text or "" for each in paragraph.iter("{*}t"))))
