"""What the readers of documents produce, and its way to the Markdown writer."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec import Struct

from relay.document import Document, Metadata
from relay.extract import markdown
from relay.extract.html.inline import absolute
from relay.extract.jobs import Extract

MAX_SPAN = 16_384
_HYPERLINK = re.compile(r'\s*HYPERLINK\s+"([^"]+)"')
_ORDINALS = frozenset(("st", "nd", "rd", "th", "er", "ème", "®", "™", "*"))
_BREAKS = re.compile(r"[\r\x0b]\n?")


class Style(Struct, frozen=True):
    bold: bool = False
    italic: bool = False
    struck: bool = False
    script: str = ""
    """^ or _."""
    url: str = ""
    ready: bool = False
    """The text is Markdown already."""


PLAIN = Style()
READY = Style(ready=True)
Run = tuple[str, Style]


class Block(Struct):
    inline: str = ""
    level: int = 0
    """Above zero for a heading."""
    marker: str = ""
    """Like "- " or "2. " for a list item."""
    depth: int = 0
    rows: list[list[markdown.Cell]] = []
    ready: bool = False
    """`inline` is whole blocks of Markdown."""


class Flow:
    """The state of one reading."""

    def __init__(self, job: Extract) -> None:
        self.options = job.options
        self.document = Document(kind="office", metadata=Metadata())
        self.writer = markdown.Writer(job.options.max_chars)
        self._notes: list[Block] = []

    def omits(self, hidden: bool) -> bool:
        """Whether to leave a passage out, which is then counted."""
        omitted = hidden and not self.options.keep_hidden
        self.document.hidden_removed += omitted
        return omitted

    def note(self, blocks: Iterable[Block], lead: str = "") -> Run:
        """Keep a footnote or comment for the end, and give the mark that refers to it."""
        text = lead + " ".join(flatten(blocks).split())
        if not text:
            return "", READY
        mark = f"[^{len(self._notes) + 1}]"
        self._notes.append(Block(f"{mark}: {text}"))
        return mark, READY

    def link(self, label: str, url: str) -> str:
        target = absolute("", url) if url and label and self.options.links else ""
        return markdown.link(label, target) if target else label

    def inline(self, runs: Iterable[Run], *, emphasis: bool = True) -> str:
        merged = [
            ("".join(text for text, _ in group), style)
            for style, group in groupby((run for run in runs if run[0]), lambda run: run[1])
        ]
        parts = []
        for url, indexes in groupby(range(len(merged)), lambda index: merged[index][1].url):
            text = "".join(_styled(merged, index, emphasis) for index in indexes)
            core = text.strip()
            parts.append(text.replace(core, self.link(core, url), 1) if url else text)
        lines = (" ".join(line.split()) for line in _BREAKS.sub("\n", "".join(parts)).split("\n"))
        return "\n".join(filter(None, lines))

    def write(self, blocks: Iterable[Block]) -> Document:
        self._add(blocks)
        self._add(self._notes)
        self.document.text = self.writer.text()
        return self.document

    def _add(self, blocks: Iterable[Block]) -> None:
        items: list[tuple[int, markdown.Container]] = []
        for block in blocks:
            if block.rows:
                self.writer.add(markdown.table(block.rows, self.options.max_chars))
            elif block.level and block.inline:
                self.writer.add(markdown.heading(min(block.level, 6), block.inline))
            elif block.marker and block.inline:
                items = [each for each in items if each[0] < block.depth]
                items.append((block.depth, markdown.Container(block.marker, items[-1][1] if items else None)))
                self.writer.add(markdown.paragraph(block.inline), items[-1][1])
            else:
                self.writer.add(block.inline if block.ready else markdown.paragraph(block.inline))
            if not block.marker:
                items.clear()
            if self.writer.room < 0:
                return


def _styled(runs: list[Run], index: int, emphasis: bool) -> str:
    text, style = runs[index]
    core = text.strip()
    if style.ready or not core:
        return text
    marked = markdown.escape(core)
    if style.script and core not in _ORDINALS and not core.startswith("["):
        marked = markdown.script(style.script, marked)
    if style.struck:
        marked = f"~~{marked}~~"
    if emphasis and (style.bold or style.italic) and "\n" not in core:
        before = runs[index - 1][0][-1] if index else " "
        after = runs[index + 1][0][0] if index + 1 < len(runs) else " "
        # Stars inside a word or a number would split it for whoever searches or quotes.
        if not (before + text[0]).isalnum() and not (text[-1] + after).isalnum() and core[0].isalnum():
            stars = "*" * (2 * style.bold + style.italic)
            marked = stars + marked + stars
    return text.replace(core, marked, 1)


def flatten(blocks: Iterable[Block]) -> str:
    """Blocks as the content of one cell."""

    def lines() -> Iterator[str]:
        for block in blocks:
            yield from ("; ".join(cell.inline for cell in row if cell.inline) for row in block.rows)
            yield block.inline and block.marker + block.inline

    return "\n".join(filter(None, lines()))


def table(rows: list[list[markdown.Cell]]) -> Block:
    """Few authors mark a header, so the first row is one, with those that its cells reach into."""
    first = rows[0] if rows else []
    grouped = any(cell.columns > 1 for cell in first)
    for row in rows[: min(max(cell.rows for cell in first), 3) if grouped else 1]:
        for cell in row:
            cell.header = True
    # The writer takes no header from a table's last row.
    return Block(rows=[*rows, []] if len(rows) == 1 else rows)


def comment_by(author: str | None) -> str:
    return f"Comment by {markdown.escape(' '.join(author.split()))}: " if author else "Comment: "


def image(description: str | None) -> Run:
    text = " ".join((description or "").split())
    return f" [Image: {markdown.escape(text)}] " if text else "", READY


def field_url(instruction: str) -> str:
    """The target of one of Word's fields, if it is a link."""
    match = _HYPERLINK.match(instruction)
    return match[1] if match else ""


def count(value: str | None, default: int = 1, most: int = MAX_SPAN) -> int:
    return min(int(value), most) if value and value.isdecimal() and len(value) < 12 else default
