"""Rich Text Format, by version 1.9.1 of its specification."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count

from msgspec import Struct
from msgspec.structs import replace

from relay.errors import Unreadable
from relay.extract.markdown import Cell
from relay.extract.office.flow import PLAIN, Block, Flow, Run, Style, field_url, flatten, table
from relay.extract.office.numbering import MAX_LEVELS, item

MAX_DEPTH = 1000
_TOKEN = re.compile(
    rb"\\([a-zA-Z]{1,32})(-?\d{1,10})? ?|((?:\\'[0-9a-fA-F]{2}|[^\\{}\r\n]++)++)|\\([^'])|([{}])", re.DOTALL
)
_HEX = re.compile(rb"\\'(..)")
_CHARACTERS = {
    "tab": " ",
    "line": "\n",
    "emdash": "—",
    "endash": "–",
    "bullet": "•",
    "emspace": " ",
    "enspace": " ",
    "lquote": "‘",
    "rquote": "’",
    "ldblquote": "“",
    "rdblquote": "”",
    "nestcell": "; ",
    "nestrow": "\n",
    "~": " ",
    "_": "-",
    "\\": "\\",
    "{": "{",
    "}": "}",
}
_CHARSETS = {77: 10000, 128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255}
_CHARSETS |= {178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250}
_SKIPPED = {"colortbl", "pict", "objdata", "nonshppict", "shprslt", "nonesttables", "sp", "xe", "tc"}
_SKIPPED |= {margin + pages for margin in ("header", "footer") for pages in ("", "l", "r", "f")}
# Groups whose text is gathered apart from the body's.
_APART = {"footnote", "annotation", "shptxt", "fldinst", "listtext", "pntext"}
_APART |= {"info", "title", "author", "subject", "fonttbl", "stylesheet"}
_ENTERED = frozenset(("shpinst", "nesttableprops", *_APART))
_SWITCHES = {"b": "bold", "i": "italic", "strike": "struck", "striked": "struck"}
_SCRIPTS = {"super": "^", "sub": "_", "nosupersub": ""}
_HEADING = re.compile(r"heading (\d)", re.IGNORECASE)


class _Story(Struct):
    """The body, or a text beside it."""

    name: str = ""
    runs: list[Run] = []
    blocks: list[Block] = []
    boxes: list[Block] = []
    label: str | None = None
    cell: list[Block] = []
    cells: list[str] = []
    edges: list[tuple[int, set[str]]] = []
    merges: set[str] = set()
    rows: list[list[tuple[str, int, set[str]]]] = []


class _Group(Struct):
    story: _Story
    style: Style = PLAIN
    font: int = -1
    skip: bool = False
    hidden: bool = False
    fallback: int = 1
    in_table: bool = False
    level: int = 0
    depth: int = 0
    paragraph_style: int = 0


class RichText:
    def __init__(self, body: bytes, flow: Flow) -> None:
        self._body, self._flow = body, flow
        self._group = _Group(_Story())
        self._outer: list[_Group] = []
        self._codec = "cp1252"
        self._fonts: dict[int, str] = {}
        self._headings: dict[int, int] = {}
        self._date: dict[str, int] = {}
        self._owed = 0
        self._hiding = False

    def read(self) -> Iterator[Block]:
        main = self._group.story
        at = 0
        starred = False
        while token := _TOKEN.search(self._body, at):
            at = token.end()
            word, digits, text, symbol, brace = token.groups()
            if brace:
                self._brace(brace)
            elif word == b"bin":
                at += max(int(digits or 0), 0)
            elif self._group.skip:
                pass
            elif text:
                data = _HEX.sub(lambda match: bytes([int(match[1], 16)]), text)
                owed, self._owed = self._owed, max(self._owed - len(data), 0)
                self._text(data[owed:].decode(self._fonts.get(self._group.font, self._codec), "replace"))
            elif starred and (word or symbol).decode("latin-1") not in _ENTERED:
                self._group.skip = True
            else:
                self._word((word or symbol).decode("latin-1"), int(digits) if digits else None)
            starred = symbol == b"*"
            if main.blocks:
                yield from main.blocks
                main.blocks = []
        self._flow.document.cut = bool(self._outer)
        yield from self._finish(_Group(main))

    def _brace(self, brace: bytes) -> None:
        self._owed = 0
        if brace == b"{":
            if len(self._outer) > MAX_DEPTH:
                raise Unreadable(
                    "too_deep", f"The document nests more than {MAX_DEPTH:,} deep. Look for another copy."
                )
            self._outer.append(self._group)
            self._group = replace(self._group)
        elif self._outer:
            inner, self._group = self._group, self._outer.pop()
            if inner.story is not self._group.story:
                self._close(inner)

    def _close(self, inner: _Group) -> None:
        name, story = inner.story.name, self._group.story
        text = _paired("".join(text for text, _ in inner.story.runs))
        if name in ("footnote", "annotation"):
            story.runs.append(
                self._flow.note(self._finish(inner), "Comment: " if name == "annotation" else "")
            )
        elif name == "shptxt":
            story.boxes += self._finish(inner)
        elif name == "fldinst":
            self._group.style = replace(self._group.style, url=field_url(text))
        elif name in ("listtext", "pntext"):
            story.label = text.strip() if re.search(r"\d|[a-zA-Z][.)]", text) else ""
        elif name in ("title", "author", "subject"):
            setattr(self._flow.document.metadata, "description" if name == "subject" else name, text)
        elif name == "info" and self._date.get("yr"):
            self._flow.document.metadata.date = "-".join(f"{each:02}" for each in self._date.values())

    def _text(self, text: str) -> None:
        group = self._group
        if group.story.name == "stylesheet" and (heading := _HEADING.match(text)):
            self._headings[group.paragraph_style] = int(heading[1])
        if text:
            self._hiding = group.hidden and (self._hiding or self._flow.omits(True))
            if not self._hiding:
                group.story.runs.append((text, group.style))

    def _word(self, word: str, number: int | None) -> None:
        group = self._group
        story = group.story
        figure = number or 0
        if word in _CHARACTERS:
            self._text(_CHARACTERS[word])
        elif word in _SWITCHES:
            group.style = replace(group.style, **{_SWITCHES[word]: number != 0})
        elif word in _SCRIPTS:
            group.style = replace(group.style, script=_SCRIPTS[word])
        elif word in _APART:
            group.story, group.in_table = _Story(word), False
        elif word in _SKIPPED:
            group.skip = True
        elif word == "u":
            self._text(chr(figure & 0xFFFF))
            self._owed = group.fallback
        elif word in ("par", "sect", "page", "\n", "\r"):
            self._paragraph(group)
        elif word == "pard":
            group.in_table, group.level, group.depth, group.paragraph_style = False, 0, 0, 0
        elif word == "plain":
            group.style, group.hidden = Style(url=group.style.url), False
        elif word in ("v", "deleted"):
            group.hidden = number != 0
        elif word == "f":
            group.font = figure
        elif word == "s":
            group.paragraph_style = figure
        elif word == "uc":
            group.fallback = figure
        elif word == "outlinelevel":
            group.level = figure + 1 if 0 <= figure < 9 else 0
        elif word == "ilvl":
            group.depth = min(max(figure, 0), MAX_LEVELS)
        elif word == "ansicpg":
            self._codec = _codec(figure)
        elif word == "fcharset" and figure in _CHARSETS:
            self._fonts[group.font] = _codec(_CHARSETS[figure])
        elif word in ("yr", "mo", "dy"):
            self._date.setdefault(word, figure)
        elif word == "intbl":
            group.in_table = True
        elif word == "nesttableprops":
            group.skip = True
            self._text("\n")
        elif word == "trowd":
            story.edges = []
        elif word in ("clmrg", "clvmrg"):
            story.merges.add(word)
        elif word == "cellx":
            story.edges.append((figure, story.merges))
            story.merges = set()
        elif word == "cell":
            self._paragraph(replace(group, in_table=True))
            story.cells.append(flatten(story.cell))
            story.cell = []
        elif word == "row":
            edges = chain(story.edges, ((1 << 40 | index, set[str]()) for index in count()))
            story.rows.append([(text, *edge) for text, edge in zip(story.cells, edges, strict=False)])
            story.cells = []

    def _paragraph(self, group: _Group) -> None:
        story = group.story
        level = group.level or self._headings.get(group.paragraph_style, 0)
        text = _paired(self._flow.inline(story.runs, emphasis=not level))
        block = Block(text, level) if story.label is None else item(text, story.label, group.depth, level)
        if story.rows and not group.in_table:
            story.blocks.append(_table(story.rows))
            story.rows = []
        (story.cell if group.in_table else story.blocks).extend([block, *story.boxes])
        story.runs, story.boxes, story.label = [], [], None

    def _finish(self, group: _Group) -> list[Block]:
        self._paragraph(replace(group, in_table=False))
        return group.story.blocks


def _paired(text: str) -> str:
    """RTF gives UTF-16 units, so two may make one character."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _codec(page: int) -> str:
    with suppress(LookupError):
        return codecs.lookup({10000: "mac_roman", 65001: "utf-8"}.get(page, f"cp{page}")).name
    return "cp1252"


def _table(source: list[list[tuple[str, int, set[str]]]]) -> Block:
    """A cell spans the columns up to its right edge."""
    edges = {
        edge: index for index, edge in enumerate(sorted({edge for row in source for _, edge, _ in row}), 1)
    }
    rows = []
    above: dict[int, Cell] = {}
    for row in source:
        cells: list[Cell] = []
        column = 0
        for text, edge, merges in row:
            width = max(edges[edge] - column, 1)
            if "clvmrg" in merges and column in above:
                above[column].rows += 1
            elif "clmrg" in merges and cells:
                cells[-1].columns += width
            else:
                above[column] = Cell(text, False, width)
                cells.append(above[column])
            column += width
        rows.append(cells)
    return table(rows)
