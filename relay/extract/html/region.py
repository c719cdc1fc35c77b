"""The content of a page that is no article: one region, in which all stays but known furniture."""

import numpy as np

from relay.extract.html import shape as s
from relay.extract.html.blocks import BUTTON
from relay.extract.html.furniture import unmarked
from relay.extract.html.judged import Judged, best_run
from relay.extract.html.lexicon import mask
from relay.extract.html.words import Array

_FURNITURE = mask("footer", "related", "consent")
# Shops also put a product's details in drawers, and its features in sliders that they call navigation.
_USUALLY_FURNITURE = mask("navigation", "promotion", "overlay", "filter")
_MISUSED = [mask(kind) for kind in ("footer", "related", "navigation", "promotion", "overlay", "filter")]
# The chance of being content that is enough for a block, by where it stands.
_OUTSIDE, _IN_FURNITURE, _IN_MAIN, _IN_REGION = 0.6, 0.5, 0.15, 0.08
# The region reaches as far as its blocks have this chance on average.
_EDGE = 0.22
_SECTION_BLOCKS = 8
_PROSE_CHARS = 80
_CLONE_CHARS = 30


def content_region(judged: Judged, title: int | None) -> Array:
    shape, alike = judged.shape, judged.context.alike
    chances = judged.evened_out(judged.opinion.content)
    # Blocks that are styled alike, such as every price of a listing, vouch for each other.
    chances = (chances + (np.bincount(alike, chances) / np.maximum(np.bincount(alike), 1))[alike]) / 2
    is_inside = _region(judged, chances, title)
    mass = _weights(judged) * chances * is_inside
    held = judged.sum_in_nodes(mass)
    is_outer = held > 0.5 * held[0]
    kinds = judged.kinds_of(~is_outer)
    for kind in _MISUSED:
        # A name counts for nothing if much of the content has it, as when every card is called an ad.
        if mass @ (kinds & kind > 0) > 0.25 * held[0]:
            kinds &= ~kind
    enough = np.where(is_inside, _IN_REGION, _OUTSIDE)
    for main in (is_outer & (judged.opinion.kinds & mask("main") > 0)).nonzero()[0][-1:]:
        enough[judged.blocks_of(main) & (is_inside.cumsum() > 0) & ~is_inside] = _IN_MAIN
    has_facts = ((shape.size > _PROSE_CHARS) & (shape.linked < 0.3)) | (shape.tag == s.CELL)
    is_furniture = (kinds & _FURNITURE > 0) | ((kinds & _USUALLY_FURNITURE > 0) & ~has_facts)
    keep: Array = chances > np.maximum(enough, _IN_FURNITURE * is_furniture)
    _complete_sections(judged, keep, (chances > np.where(is_furniture, 0.3, 0.02)) & (shape.linked < 0.5))
    keep &= ~judged.is_control & ~_clones(judged)
    return keep


def manual_body(judged: Judged, title: int | None) -> Array:
    """All of the element that holds the text. A signature or an index looks like furniture, and is not."""
    chances = judged.evened_out(judged.opinion.content)
    is_inside = _region(judged, chances, title)
    held = judged.sum_in_nodes(_weights(judged) * chances**2)
    is_outer = held >= 0.7 * held[0]
    marked = (is_outer & (judged.opinion.kinds & mask("main", "article") > 0)).nonzero()[0]
    body = judged.blocks_of((marked if len(marked) else is_outer.nonzero()[0])[-1])
    if len(marked) or not body.all():
        is_inside |= body
    # A table of "Prev" and "Next" looks like data to the model, so it goes if it is marked as furniture.
    is_pager = (judged.shape.tag == s.CELL) | (judged.shape.linked > 0.5)
    keep: Array = np.where(
        unmarked(judged.page), is_inside | (chances > _OUTSIDE), (chances > _OUTSIDE) & ~is_pager
    )
    keep &= ~(judged.is_control & (judged.shape.seen & BUTTON > 0))
    return keep


def _weights(judged: Judged) -> Array:
    """How much each block counts. A price says nearly as much as a sentence."""
    size = judged.shape.size
    weights: Array = np.minimum(size, 200) + 20 * (size > 0)
    return weights


def _region(judged: Judged, chances: Array, title: int | None) -> Array:
    start, end = best_run((chances - _EDGE) * _weights(judged))
    is_inside = np.zeros(len(chances), bool)
    is_inside[start if title is None else min(start, title) : end] = True
    return is_inside


def _complete_sections(judged: Judged, keep: Array, could: Array) -> None:
    """Keeps the lines that follow a kept heading, such as a product's features."""
    every = judged.context.every
    could = (could | keep | (judged.shape.size == 0)) & ~judged.is_heading
    # For each block, the last one before it that could not stay: perhaps its heading.
    last = np.maximum.accumulate(every * ~could)
    keep |= could & (keep & judged.is_heading)[last] & (every - last <= _SECTION_BLOCKS)


def _clones(judged: Judged) -> Array:
    """The blocks that only repeat the one, two or three before them, as sliders and responsive pages do."""
    shape = judged.shape
    worded = shape.size.nonzero()[0]
    texts, sizes = shape.text[worded], shape.size[worded]
    found = np.zeros(len(shape.size), bool)
    could = (shape.tag[worded] != s.CELL) & (shape.tag[worded] != s.CODE)
    for period in (1, 2, 3):
        is_repeat = (texts[period:] == texts[:-period]) & could[period:]
        for first in is_repeat.nonzero()[0].tolist():
            again = slice(first + period, first + 2 * period)
            if is_repeat[first : first + period].sum() == period and sizes[again].sum() > _CLONE_CHARS:
                found[worded[again]] = True
    return found
