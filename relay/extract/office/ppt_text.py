"""A text in a PPT file: its characters in one record, and their properties in the next."""

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import TypeVar

from msgspec import Struct

from relay.extract.office.binary import u16, u32, units
from relay.extract.office.flow import Flow, FlowBlock, Run, Style
from relay.extract.office.legibility import UNKNOWN, Colour, blends, is_tiny
from relay.extract.office.numbering import Level, automatic_level, item, next_label
from relay.extract.office.officeart import Record
from relay.extract.office.symbols import spelled, spelled_where_private

TEXT_BEGINS, MASTER_STYLE = 0xF9F, 0xFA3
TITLES = (0, 6)
_WIDE, _NARROW, _STYLES, _ACTION, _ACTION_RANGE = 0xFA0, 0xFA8, 0xFA1, 0xFF2, 0xFDF
# A slide's number, the date, a header and a footer each stand in the text as a star.
_FIELDS = (0xFD8, 0xFF7, 0xFF8, 0xFF9, 0xFFA, 0x1015)
# Properties are stored in this order, each only if one of its bits is set in a mask: name, bits and size.
_PARAGRAPH = (
    *(("bullet", 0xF, 2), ("", 0x80, 2), ("", 0x10, 2), ("", 0x40, 2), ("", 0x20, 4)),
    *(("", bit, 2) for bit in (0x800, 0x1000, 0x2000, 0x4000, 0x100, 0x400, 0x8000)),
    *(("tabs", 0x100000, 2), ("", 0x10000, 2), ("", 0xE0000, 2), ("", 0x200000, 2)),
)
_RUN = (
    *(("flags", 0xFFFF, 2), ("font", 0x10000, 2), ("", 0x200000, 2), ("", 0x400000, 2)),
    *(("symbols", 0x800000, 2), ("points", 0x20000, 2), ("ink", 0x40000, 4), ("raised", 0x80000, 2)),
)
_NEWER_PARAGRAPH = (("", 0x800000, 2), ("numbered", 0x2000000, 2), ("scheme", 0x1000000, 4))
_SCHEMES = (
    *("alphaLcPeriod", "alphaUcPeriod", "arabicParenR", "arabicPeriod", "romanLcParenBoth"),
    *("romanLcParenR", "romanLcPeriod", "romanUcPeriod", "alphaLcParenBoth", "alphaLcParenR"),
)
_SHADOW_OR_RELIEF = 0x210

Properties = dict[str, int]
T = TypeVar("T")


def _properties(
    data: memoryview, at: int, layout: tuple[tuple[str, int, int], ...]
) -> tuple[Properties, int]:
    """With the offset after them."""
    mask, at = u32(data, at), at + 4
    found = {"mask": mask}
    for name, bits, size in layout:
        if mask & bits:
            found[name] = u16(data, at) if size == 2 else u32(data, at)
            at += size + 4 * found[name] * (name == "tabs")
    if not mask & 1:
        found.pop("bullet", None)
    return found, at


def master_levels(record: Record) -> list[Properties]:
    """What a kind of text has at each depth unless it says otherwise."""
    levels: list[Properties] = []
    at = 2
    with suppress(struct.error):
        for _ in range(min(u16(record.data), 5)):
            paragraph, at = _properties(record.data, at + 2 * (record.instance >= 5), _PARAGRAPH)
            run, at = _properties(record.data, at, _RUN)
            levels.append((levels[-1] if levels else {}) | paragraph | run)
    return levels


def numberings(data: memoryview) -> list[Properties]:
    """PowerPoint 2000 added numbered lists, in a record apart. Each entry serves some runs."""
    found: list[Properties] = []
    at = 0
    with suppress(struct.error):
        while at < len(data):
            paragraph, at = _properties(data, at, _NEWER_PARAGRAPH)
            found.append(paragraph)
            at = _properties(data, at, (("", 0x100000, 4),))[1]
            at = _properties(data, at, (("", 0x40, 2), ("", 0x20, 4)))[1]
    return found


class PptTextSetting(Struct):
    """Where a text stands."""

    flow: Flow
    fonts: dict[int, str]
    links: dict[int, str]
    colour_of: Callable[[int], Colour] = lambda _: UNKNOWN
    paper: Colour = UNKNOWN
    is_off: bool = False
    inherited: list[Properties] = []
    numbering: list[Properties] = []


class Text:
    def __init__(self, records: list[Record]) -> None:
        self.kind = 4
        """Title, body, notes and so on. 4 is a text box."""
        self._text = ""
        self._paragraphs: list[tuple[int, Properties]] = [(0, {})]
        self._runs: list[tuple[int, Properties]] = [(0, {})]
        self._links: list[tuple[int, int]] = [(0, 0)]
        self._fields: set[int] = set()
        link = 0
        for record in records:
            with suppress(struct.error):
                if record.kind == TEXT_BEGINS:
                    self.kind = u32(record.data)
                elif record.kind in (_WIDE, _NARROW):
                    self._text = units(record.data) if record.kind == _WIDE else str(record.data, "latin-1")
                elif record.kind == _STYLES:
                    self._read_styles(record.data)
                elif record.kind == _ACTION:
                    link = u32(record.data, 12)
                elif record.kind == _ACTION_RANGE:
                    self._links += (u32(record.data), link), (u32(record.data, 4), 0)
                elif record.kind in _FIELDS:
                    self._fields.add(u32(record.data))
        self._links.sort(key=lambda each: each[0])

    def __len__(self) -> int:
        return len(self._text)

    def _read_styles(self, data: memoryview) -> None:
        at = entry = 0
        for spans, layout, skipped in (self._paragraphs, _PARAGRAPH, 6), (self._runs, _RUN, 4):
            start = 0
            while start <= len(self._text):
                length, depth = u32(data, at), u16(data, at + 4)
                found, at = _properties(data, at + skipped, layout)
                if layout is _PARAGRAPH:
                    found["depth"] = min(depth, 4)
                else:
                    # The flags hold only the last four bits of the run's entry among the `numberings`.
                    found["entry"] = entry = entry + ((found.get("flags", 0) >> 10) - entry) % 16
                spans.append((start, found))
                start += length

    def blocks(self, setting: PptTextSetting, *, emphasis: bool = True) -> Iterator[FlowBlock]:
        edges = {at for spans in (self._runs, self._links) for at, _ in spans}
        cuts = sorted(edges | self._fields | {at + 1 for at in self._fields})
        levels: dict[int, Level] = {}
        counts: dict[int, int] = {}
        start = 0
        for line in self._text.split("\r"):
            end = start + len(line)
            own = _at(self._paragraphs, start)
            depth = own.get("depth", 0)
            inherited = setting.inherited[min(depth, len(setting.inherited) - 1)] if setting.inherited else {}
            inside = cuts[bisect_right(cuts, start) : bisect_right(cuts, end - 1)]
            runs = [self._run(*each, inherited, setting) for each in pairwise([start, *inside, end])]
            text = setting.flow.inline(runs, emphasis=emphasis)
            entry = _at(self._runs, start).get("entry", 0)
            start = end + 1
            if not text:
                continue
            has_bullet = (inherited | own).get("bullet", 0) & 1
            numbering = setting.numbering[entry] if entry < len(setting.numbering) else {}
            level = Level()
            if has_bullet and numbering.get("numbered"):
                first, scheme = divmod(numbering.get("scheme", 0x10003), 0x10000)
                level = automatic_level(_SCHEMES[scheme] if scheme < len(_SCHEMES) else "", depth, first)
            if levels.get(depth) != level:
                counts.pop(depth, None)
            levels[depth] = level
            label = next_label(levels, counts, depth)
            yield item(text, label, depth) if has_bullet else FlowBlock(text)

    def _run(self, start: int, end: int, inherited: Properties, setting: PptTextSetting) -> Run:
        own, link = _at(self._runs, start), _at(self._links, start)
        found = inherited | own
        text = "" if start in self._fields and self._text[start:end] == "*" else self._text[start:end]
        # The last byte is an index into the slide's scheme, or 254 for the red, green and blue before it.
        index, channels = divmod(found.get("ink", 0xFF000000), 1 << 24)
        ink = setting.colour_of(channels if index == 254 else 0x08000000 | index)
        stands_out = link or (own.get("flags", 0) | inherited.get("flags", 0)) & _SHADOW_OR_RELIEF
        is_unseen = (
            setting.is_off or is_tiny(found.get("points")) or (blends(ink, setting.paper) and not stands_out)
        )
        if setting.flow.omits_run(is_unseen, text):
            text = ""
        text = spelled(text, setting.fonts.get(own.get("font", -1), ""))
        text = spelled_where_private(text, setting.fonts.get(own.get("symbols", -1), ""))
        flags, raised = own.get("flags", 0) & own.get("mask", 0), own.get("raised", 0)
        script = "_" if raised & 0x8000 else "^" if raised else ""
        return text, Style(bool(flags & 1), bool(flags & 2), False, script, setting.links.get(link, ""))


def _at(spans: list[tuple[int, T]], offset: int) -> T:
    return spans[bisect_right(spans, offset, key=lambda each: each[0]) - 1][1]
