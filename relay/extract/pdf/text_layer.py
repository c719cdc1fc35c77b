"""From a page's characters to spans: stretches that are drawn in a row, on one baseline and in one size."""

import re
from bisect import bisect_left
from unicodedata import normalize

import numpy as np
from msgspec import Struct
from pypdfium2 import raw

from relay.extract.pdf import inline
from relay.extract.pdf.batch import Flags, Floats, Integers, bounds_of, differs
from relay.extract.pdf.frame import PageFrame
from relay.extract.pdf.glyphs import Glyphs, text_of
from relay.extract.pdf.model import RuledLine, Span
from relay.extract.pdf.phrases import CELL_GAP, FIGURE_GAP, WORD_GAP
from relay.extract.pdf.spelling import RIGHT_TO_LEFT

_MAX_STRIKES = 5000
_MAX_SIZE = 2000
# In ems.
_MAX_STRETCH = 3.5
_SPACED_OUT = re.compile(r"(?<!\S)(?:[^\W\d] ){3}[^\W\d](?!\S)")
_LIGATURE = re.compile("[\ufb00-\ufb06]")


Links = list[tuple[list[float], str]]
"""The box and the address of each."""


class Marks(Struct):
    """What lies on the text and bears on how it reads."""

    walls: list[RuledLine]
    strokes: Floats
    links: Links
    levels: list[int]
    """For each run, the level of the heading that it is tagged as. Empty without tags."""


def is_vertical(glyphs: Glyphs) -> bool:
    """Whether Chinese or Japanese characters mostly stand each below the last."""
    wide = glyphs.codes[1:] >= 0x3000
    if 2 * np.count_nonzero(wide) < len(wide) or glyphs.runs.turns.mean() > 0.5:
        return False
    steps = (glyphs.boxes[1:] - glyphs.boxes[:-1])[wide]
    return bool(2 * (-steps[:, 1] > 2 * np.abs(steps[:, 0])).sum() > len(steps))


def read_spans(glyphs: Glyphs, frame: PageFrame, marks: Marks, vertical: bool) -> list[Span]:
    runs, run, codes = glyphs.runs, glyphs.run, glyphs.codes
    placed = frame.place(glyphs.boxes)
    turns = np.full(len(runs.turns), frame.turn) if vertical else runs.turns
    turned = (turns != frame.turn) | runs.slanted
    left, right, baseline = _along_text(glyphs, frame, placed, turns, vertical)
    size = np.minimum(np.maximum(runs.sizes, 1), _MAX_SIZE)[run]
    em = size[1:]
    gap = np.maximum(left[1:] - right[:-1], left[:-1] - right[1:])
    spaced = glyphs.spaced.copy()
    digit = (codes >= ord("0")) & (codes <= ord("9"))
    # PDFium leaves out the space between one-letter cells. Letters that are all set wide are still a word.
    spaced[1:] |= gap > np.where(digit[1:] & digit[:-1], 2 * WORD_GAP, FIGURE_GAP) * em

    opens = np.ones(len(codes), bool)
    other_run = run[1:] != run[:-1]
    breaks = _wide_gaps(gap / em, codes, digit, spaced)
    breaks |= np.abs(baseline[1:] - baseline[:-1]) > (0.5 if vertical else 0.12) * em
    breaks |= np.abs(size[1:] - size[:-1]) > 0.12 * em
    # Text that overflows its cell runs under that of the next.
    breaks |= other_run & (gap < -0.3 * em) & (left[1:] != left[:-1])
    highest = codes.max()
    has_backwards = highest >= 0x5D0 and RIGHT_TO_LEFT.search(text_of(codes[codes >= 0x5D0]))
    if has_backwards:
        # Where the direction of writing changes, places tell order and spaces better than PDFium does.
        backwards, forwards = (codes >= 0x5D0) & (codes < 0x700), (codes < 0x250) & ((codes > 0x40) | digit)
        changes = (backwards[1:] & forwards[:-1]) | (forwards[1:] & backwards[:-1])
        breaks |= changes
        spaced[1:] |= changes
    if marks.walls:
        walls = np.array([wall.at for wall in marks.walls])
        crosses = walls.searchsorted(left[1:] + 1) > walls.searchsorted(right[:-1] - 1)
        breaks |= crosses & (other_run | (gap > 0.05 * em))
    if np.count_nonzero(turned):
        slanted = runs.slanted[run]
        breaks = (breaks & ~(slanted[1:] & slanted[:-1])) | (turns[run[1:]] != turns[run[:-1]])
    opens[1:] = breaks
    strokes = _through_text(marks.strokes, baseline, size, opens)
    is_marked = marks.links or strokes
    if is_marked:
        link, struck = _marked(placed, baseline, size, marks.links, strokes)
        opens |= differs(link) | differs(struck)

    first = opens.nonzero()[0]
    last = np.concatenate((first[1:], [len(codes)])) - 1
    spaced_or_open = opens | spaced
    words = spaced_or_open.nonzero()[0]
    edges = np.empty(2 * len(words))
    edges[::2], edges[1::2] = np.minimum.reduceat(left, words), np.maximum.reduceat(right, words)
    parted = np.full(len(codes) + len(words), ord(" "), np.int64)
    places = spaced_or_open.cumsum() + np.arange(len(codes))
    parted[places], parted[places[first] - 1] = codes, ord("\n")
    whole = text_of(parted)
    texts = (
        _LIGATURE.sub(lambda match: normalize("NFKC", match[0]), whole) if highest >= 0xFB00 else whole
    ).split("\n")[1:]
    middle = run[(first + last) // 2]
    boxes = bounds_of(placed, first)
    level = ~turned[middle]
    boxes[level, 1] = (baseline[first] - 0.8 * size[first])[level]
    boxes[level, 3] = (baseline[first] + 0.2 * size[first])[level]
    heavy = runs.modes == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
    if any(font.bold for font in runs.distinct_fonts):
        heavy |= np.fromiter([font.bold for font in runs.fonts], bool, len(heavy))
    bold = np.add.reduceat(heavy[run], first, dtype=np.int64) > 0.85 * (last + 1 - first)
    fonts = [runs.fonts[each] for each in middle.tolist()]
    flat, bounds = tuple(edges.tolist()), (2 * words.searchsorted(first)).tolist()
    spans = list(
        map(
            Span,
            *boxes.T.tolist(),
            texts,
            size[first].round(1).tolist(),
            bold.tolist(),
            [font.name for font in fonts],
            (runs.colours[middle, :3] @ [65536, 256, 1]).astype(int).tolist(),
            [font.fixed_pitch for font in fonts],
            [flat[start:end] for start, end in zip(bounds, [*bounds[1:], len(flat)], strict=True)],
            [""] * len(first),
            (~spaced[first]).tolist(),
            (~level).tolist(),
            [marks.levels[each] for each in middle.tolist()] if marks.levels else [0] * len(first),
            range(len(first)),
        )
    )
    for span in spans if has_backwards or not level.all() else ():
        if span.turned or RIGHT_TO_LEFT.search(span.text):
            span.edges = ()
    if (words[4:] - words[:-4] == 4).any() and _SPACED_OUT.search(whole):
        for span in spans:
            _close_up(span)
    for index in ((link >= 0) | struck)[first].nonzero()[0].tolist() if is_marked else ():
        at = first[index]
        url = marks.links[link[at]][1] if link[at] >= 0 else ""
        spans[index].marked = inline.mark(spans[index].text, url, bool(struck[at]))
    return spans


def _wide_gaps(gaps: Floats, codes: Integers, digit: Flags, spaced: Flags) -> Flags:
    """Those that may part two cells or columns. Those of a stretched line are wide too, but all alike."""
    wide = gaps > FIGURE_GAP
    at = (wide & (gaps < _MAX_STRETCH)).nonzero()[0]
    if len(at):
        widths, small = gaps[at], (codes[at + 1] >= ord("a")) & (codes[at + 1] <= ord("z"))
        words = spaced.cumsum()
        # Equal gaps on both sides of a word. Cells that repeat a word have those too.
        alike = (np.abs(widths[1:] - widths[:-1]) < 0.06) & (words[at[1:]] == words[at[:-1]] + 1)
        alike &= (small[1:] | small[:-1]) & (codes[at[1:]] != codes[at[:-1]])
        stretched = small & (widths < CELL_GAP)
        stretched[1:] |= alike
        stretched[:-1] |= alike
        wide[at[stretched & ~(digit[at] & digit[at + 1])]] = False
    return wide


def _close_up(span: Span) -> None:
    """PDFium takes letters that are set wide for words."""
    if span.edges and _SPACED_OUT.search(span.text):
        gaps = [left - right for right, left in zip(span.edges[1::2], span.edges[2::2], strict=False)]
        usual = sorted(gaps)[len(gaps) // 2]
        if usual > 0 and (usual < 0.2 * span.size or (span.text.isupper() and max(gaps) > 1.7 * usual)):
            spaces = [" " * (gap > max(1.5 * usual, 0.2 * span.size)) for gap in gaps]
            span.text = "".join(map(str.__add__, span.text.split(" "), [*spaces, ""]))
            span.edges = ()


def _along_text(
    glyphs: Glyphs, frame: PageFrame, placed: Floats, turns: Integers, vertical: bool
) -> tuple[Floats, Floats, Floats]:
    """Each character's left edge, right edge and baseline, with the page turned to suit that character."""
    if vertical:
        return (
            placed[:, 0],
            placed[:, 2],
            (placed[:, 1] + placed[:, 3]) / 2 + 0.3 * glyphs.runs.sizes[glyphs.run],
        )
    origins = glyphs.runs.origins[:, [0, 1, 0, 1]]
    baselines = frame.place(origins)[:, 1]
    for turn in set(turns.tolist()) - {frame.turn}:
        own, chosen = PageFrame(frame.crop, turn), turns == turn
        placed = np.where(chosen[glyphs.run, None], own.place(glyphs.boxes), placed)
        baselines[chosen] = own.place(origins[chosen])[:, 1]
    return placed[:, 0], placed[:, 2], baselines[glyphs.run]


def _through_text(strokes: Floats, baseline: Floats, size: Floats, opens: Flags) -> list[list[float]]:
    """The level strokes that are at the height of the middle of some text."""
    if not len(strokes):
        return []
    heights = sorted((baseline[opens] - 0.3 * size[opens]).tolist())
    reach = 0.2 * float(size[len(size) // 2])
    return [
        [left, top, right, bottom]
        for left, top, right, bottom in strokes[:_MAX_STRIKES].tolist()
        if right - left > 3 + bottom - top
        and bisect_left(heights, top - reach) < bisect_left(heights, bottom + reach)
    ]


def _marked(
    placed: Floats, baseline: Floats, size: Floats, links: Links, strokes: list[list[float]]
) -> tuple[Integers, Flags]:
    """For each character, the index of its link or -1, and whether a line runs through it."""
    link, struck = np.full(len(placed), -1), np.zeros(len(placed), bool)
    x, y = (placed[:, 0] + placed[:, 2]) / 2, baseline - 0.3 * size
    order = y.argsort(kind="stable")
    heights = y[order]

    def within(left: float, top: float, right: float, bottom: float) -> Integers:
        near = order[heights.searchsorted(top) : heights.searchsorted(bottom)]
        places = x[near]
        return near[(places > left) & (places < right)]

    for index, (box, _) in enumerate(links):
        link[within(*box)] = index
    reach = 0.2 * size[len(size) // 2]
    for left, top, right, bottom in strokes:
        hit = within(left, top - reach, right, bottom + reach)
        if len(hit):
            em, lefts, rights = size[hit[0]], placed[hit, 0], placed[hit, 2]
            # A strike ends with its text. A rule or a chart's grid runs on, and a fraction's bar has no text.
            fits = abs(lefts.min() - left) < 0.7 * em and abs(rights.max() - right) < 0.7 * em
            is_central = abs(y[hit[0]] - (top + bottom) / 2) < 0.18 * em and bottom - top < 0.3 * em
            struck[hit] |= fits and is_central and (rights - lefts).sum() > 0.6 * (right - left)
    return link, struck
