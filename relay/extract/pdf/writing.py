"""From the blocks of each page to Markdown, with a marker before each page."""

import re
from collections.abc import Iterator
from itertools import groupby

from relay.extract import markdown
from relay.extract.invisible import strip_invisible
from relay.extract.page_markers import UNREADABLE, marker
from relay.extract.pdf.hyphens import mend_hyphens
from relay.extract.pdf.inline import render
from relay.extract.pdf.model import PageContent, Paragraph, PdfBlock, Table
from relay.extract.pdf.paragraphs import LEADER, unwrap
from relay.extract.pdf.phrases import BULLETS

# All white space in a file's own text has become plain spaces by the time that this is written.
_PAGE_BREAK = "\f"
_DASHED = re.compile(r"\n([^\n-]*+-[^\n\[]*+\[.*)")
_LIKE_MARKER = re.compile(r"[\s-]*--\s*\[")
_BULLET = re.compile(rf"[{BULLETS}] ?|- ")
_GIBBERISH = re.compile("\ufffd(?: ?\ufffd){11,}")
_MAX_INDENT = 40
_IN_DOUBT = "[The columns of this table are in doubt. Values that share a cell are parted by a bar.]"


def write_pages(
    pages: list[PageContent], layouts: list[list[PdfBlock]], remarks: list[str], count: int, max_chars: int
) -> str:
    """`remarks` end the last page. `count` is the number of pages in the file."""
    writer = markdown.Writer(max_chars)
    open_table = None
    is_typewritten = _is_typewritten(pages)
    for page, blocks in zip(pages, layouts, strict=True):
        writer.add(_PAGE_BREAK)
        body = [block for block in blocks if isinstance(block, Table) or not block.margin]
        if open_table and body and isinstance(body[0], Table):
            _repeat_head(open_table, body[0])
        open_table = body[-1] if body and isinstance(body[-1], Table) else None
        for is_code, group in groupby(blocks, lambda block: not is_typewritten and _is_code(block)):
            if is_code:
                writer.add(_code([block for block in group if isinstance(block, Paragraph)]))
                continue
            for block in group:
                writer.add(_table(block, max_chars) if isinstance(block, Table) else _paragraph(block))
        if page.unreadable == "gibberish" or (page.unreadable and not blocks):
            writer.add(UNREADABLE[page.unreadable])
        for note in page.notes:
            writer.add(note, markdown.Container("- ", None))
    for remark in remarks:
        writer.add(remark)
    text = writer.text()
    if "\ufffd" in text:
        text = _GIBBERISH.sub("[text in a font that cannot be decoded]", text)
    texts = mend_hyphens(text).split(_PAGE_BREAK)[1:]
    return "".join(marker(number, count) + _DASHED.sub(_disarm, text) for number, text in enumerate(texts, 1))


def _repeat_head(before: Table, table: Table) -> None:
    """A table that goes on from the page before gets its column names again."""
    if not before.head or len(before.dividers) != len(table.dividers):
        return
    shifts = [after - first for first, after in zip(before.dividers, table.dividers, strict=True)]
    if max(map(abs, shifts)) > 0.12 * (table.right - table.left):
        return
    if table.head == "marked" or table.rows[0][-1] == before.rows[0][-1]:
        return
    for cell in table.rows[0]:
        cell.header = False
    table.rows.insert(0, before.rows[0])
    table.head = before.head


def _table(table: Table, max_chars: int) -> str:
    return markdown.table(table.rows, max_chars) + f"\n\n{_IN_DOUBT}" * table.in_doubt


def _is_typewritten(pages: list[PageContent]) -> bool:
    """In a document that is mostly in typewriter type, that is no sign of code."""
    typed = sum([len(span.text) for page in pages for span in page.spans if span.fixed_pitch])
    return typed > 0 and typed > 0.7 * sum([len(span.text) for page in pages for span in page.spans])


def _is_code(block: PdfBlock) -> bool:
    if not isinstance(block, Paragraph) or block.level or block.margin:
        return False
    return block.lines[0].fixed_pitch and all(line.fixed_pitch and not line.marked for line in block.lines)


def _code(paragraphs: list[Paragraph]) -> str:
    """With the indentation that the places of its lines show."""
    lines = [line for paragraph in paragraphs for line in paragraph.lines]
    if len(lines) == 1:
        return _paragraph(paragraphs[0])
    left = min(line.left for line in lines)
    pitch = max(min((line.right - line.left) / len(line.text) for line in lines), 1)
    parts = (
        "\n".join(
            " " * min(round((line.left - left) / pitch), _MAX_INDENT) + line.text for line in paragraph.lines
        )
        for paragraph in paragraphs
    )
    return markdown.code_block("\n\n".join(parts))


def _paragraph(paragraph: Paragraph) -> str:
    if paragraph.level:
        return markdown.heading(paragraph.level, render(unwrap(paragraph.lines)))
    if len(paragraph.lines) == 1:
        return _line(paragraph.lines[0].marked or paragraph.lines[0].text)
    return "\n".join(map(_line, _unwrapped(paragraph)))


def _unwrapped(paragraph: Paragraph) -> Iterator[str]:
    start = 0
    for end, wrapped in enumerate([*paragraph.wrapped[1:], False], 1):
        if not wrapped:
            yield unwrap(paragraph.lines[start:end])
            start = end


def _line(text: str) -> str:
    if ".." in text or ". ." in text:
        text = LEADER.sub(" …", text)
    if bullet := _BULLET.match(text):
        return "- " + render(text[bullet.end() :])
    return markdown.paragraph(render(text))


def _disarm(line: re.Match[str]) -> str:
    """Escape a line that is like a marker, or would be once invisible characters or its end are cut."""
    return "\n\\" + line[1] if _LIKE_MARKER.match(strip_invisible(line[1])[0]) else line[0]
