"""The numbers that describe each block to the model: one row a feature, one column a block."""

import numpy as np
from msgspec import Struct

from relay.extract.html import shape as s
from relay.extract.html.context import Context, running
from relay.extract.html.lexicon import CUES, KINDS, mask
from relay.extract.html.shape import Shape
from relay.extract.html.words import Array

_KIND_BITS = np.arange(len(KINDS))[:, None]
_SEEN_BITS = np.arange(8)[:, None]
_BIT = {kind: number for number, kind in enumerate(KINDS)}
_ENDINGS = np.array([s.DIGIT, s.DIVIDER, s.COLON, s.QUOTE, s.ELLIPSIS])[:, None]
_TAGS = np.array([0, s.PARAGRAPH, s.H1])[:, None]
_CUE_BITS = np.arange(len(CUES))[:, None]
_FURNITURE = mask("navigation", "footer", "aside", "related", "comments", "consent", "overlay")


class Spans(Struct):
    """Runs of blocks, each described by one string, whose words count towards every block of the run."""

    string: Array
    start: Array
    end: Array
    scale: Array

    def spread(self, scores: Array, blocks: int) -> Array:
        """From a score for each string, the sum for each block."""
        values = scores[self.string] * self.scale
        steps = np.bincount(self.start, values, blocks + 1) - np.bincount(self.end, values, blocks + 1)
        return steps.cumsum()[:-1]


def spans(shape: Shape) -> list[Spans]:
    """Two over `shape.names`, for small elements and for large; two over `shape.opening`."""
    sizes = running(shape.size)
    # What wraps the whole page tells its blocks apart no more than the page does.
    partial = 1 - (sizes[shape.end] - sizes[shape.start]) / (sizes[-1] + 1)
    every = np.arange(len(shape.size))
    headings = (shape.tag >= s.FIRST_HEADING).nonzero()[0]
    section_ends = np.minimum(np.append(headings, len(every))[1:], headings + 30)
    return [
        Spans(shape.markup, shape.start, shape.end, partial / np.sqrt(shape.end - shape.start)),
        Spans(shape.markup, shape.start, shape.end, partial),
        Spans(every, every, every + 1, np.ones(len(every))),
        Spans(headings, headings + 1, section_ends, np.ones(len(headings))),
    ]


def stack(rows: list[Array]) -> Array:
    return np.concatenate([row if row.ndim == 2 else row[None] for row in rows], dtype=np.float32)


def basics(shape: Shape) -> Array:
    """What the words' weights are fitted beside, so that they learn only what these do not tell."""
    length = np.log1p(shape.size) / 5
    return stack([np.ones(len(length)), length, shape.linked, length * shape.linked, shape.last == s.STOP])


def _after_title(context: Context, title: int, prose: Array, dated: Array) -> list[Array]:
    """What lies between the title and a block. An article is the first prose; comments come after it."""
    shape = context.shape
    mass = prose * prose * shape.size
    is_break = (prose < 0.3) & (shape.size > 0)
    sums = running(np.array([mass, is_break, dated]))
    opening = min(context.count - 1, int(sums[0].searchsorted(sums[0, title] + 150)) - 1)
    # A stretch is prose that no link or short line interrupts.
    stretch = is_break.cumsum()
    stretches = np.bincount(stretch, mass)
    since_opening = sums[:, :-1] - sums[:, opening, None]
    of_page = [stretches.max(), stretches[stretch[opening]], opening - title, shape.titled[title]]
    return [
        since_opening,
        stretches[stretch],
        stretches[stretch] / (stretches.max() + 1),
        context.alike == context.alike[opening],
        context.shared_with(opening),
        np.array(of_page)[:, None].repeat(context.count, 1),
    ]


def describe(
    context: Context,
    kinds: Array,
    scores: Array,
    cues: Array,
    priors: list[Array],
    guess: Array,
    wanted: Array,
    types: Array,
) -> Array:
    """`kinds` and `scores` are for each node, `cues` for each block, `priors` for each of `spans`."""
    shape, every, weight, groups = context.shape, context.every, context.weight, context.groups
    size, total = shape.size, context.weights[-1]
    is_kind = (context.kinds_within(kinds, 0.9) >> _KIND_BITS) & 1
    furniture = (context.kinds_within(kinds, 0.5) & _FURNITURE) > 0
    node_scores = scores * (1 - context.share)
    # A word says the more about a block, the less else there is.
    is_cue = ((cues >> _CUE_BITS) & 1) * (60 / (size + 60))
    cued = is_cue.sum(0)
    copies = np.bincount(shape.text)[shape.text]
    repeated = shape.text <= np.maximum.accumulate(np.append(-1, shape.text[:-1]))
    prose = (1 - shape.linked) * np.minimum(size / 150, 1) * ~furniture
    is_heading = shape.tag >= s.FIRST_HEADING
    heading = np.maximum.accumulate(every * is_heading)
    title = int(
        (
            np.minimum(shape.titled, 1) * (1 + is_heading)
            + (shape.tag == s.H1) * 1.2
            - shape.linked * 0.5
            - every * 1e-4
        ).argmax()
    )
    priced = shape.characters[s.CURRENCY] > 0
    seen = (shape.seen >> _SEEN_BITS) & 1
    dated = shape.dated | (seen[3] > 0)
    counted = running(
        np.array(
            [
                priced,
                is_heading,
                seen[0],
                seen[1] | seen[2],
                shape.linked > 0.5,
                shape.tag == s.PARAGRAPH,
                dated,
            ]
        )
    )
    width = shape.end - shape.start
    density = (counted.take(shape.end, 1) - counted.take(shape.start, 1)) / width
    comments = _BIT["comments"]
    by_kind = (
        is_kind[[_BIT[kind] for kind in ("comments", "article", "post", "product", "card")]] * weight
    ).sum(1) / total
    page = [
        *shape.hints,
        *types,
        *by_kind,
        *density[[0, 4, 6], 0],
        context.count,
        (shape.linked * weight).sum() / total,
    ]
    widths, alike, with_title = (
        width[groups],
        np.bincount(context.alike)[context.alike],
        context.shared_with(title),
    )
    before, after = np.maximum(every - 1, 0), np.minimum(every + 1, context.count - 1)
    local = stack([size, shape.linked, shape.tag, guess, priors[2], shape.last == s.STOP, cued])
    return stack(
        [
            local,
            local.take(before, 1),
            local.take(after, 1),
            shape.characters[[s.DIGIT, s.COMMA, s.STOP, s.DIVIDER, s.COLON]] / weight,
            shape.characters[[s.STOP, s.CURRENCY, s.RIGHTS]],
            shape.characters[s.CAPITAL] > 0.4 * size,
            shape.marks,
            seen,
            shape.titled,
            shape.described,
            copies,
            repeated,
            is_kind,
            is_cue,
            is_cue[:5].take(heading, 1) / np.sqrt(every - heading + 1),
            shape.last == _ENDINGS,
            shape.tag == _TAGS,
            furniture,
            dated,
            shape.on_topic,
            *context.surroundings(shape.on_topic * 10),
            *_after_title(context, title, prose, dated),
            wanted,
            *context.surroundings(wanted)[:2],
            priors[0],
            priors[1],
            priors[0] + priors[1],
            priors[3],
            context.inherit(node_scores, np.minimum),
            context.inherit(node_scores, np.maximum),
            context.inherit(context.siblings * (width > 1), np.maximum),
            context.siblings[context.own],
            context.siblings[groups[:3]],
            widths,
            context.node_weight[groups] / widths,
            context.share[groups],
            (every - shape.start[groups]) / widths,
            density.take(groups[0], 1),
            density.take(groups[2], 1),
            alike,
            context.alike_weight / alike,
            context.section_weight[context.section],
            every - heading,
            shape.tag[heading],
            shape.linked[heading],
            every - title,
            (context.weights[:-1] - context.weights[title]) / total,
            with_title,
            with_title - context.shared_with(int((prose * weight).argmax())),
            np.maximum.accumulate(is_kind[comments] * (every > title)),
            np.maximum.accumulate(is_kind[_BIT["footer"]] * (every > title)),
            *context.surroundings(shape.linked),
            *context.surroundings(guess),
            context.in_groups(running((repeated | (copies > 1)) * weight)),
            *context.place(guess * (0.2 + prose)),
            np.array(page)[:, None].repeat(context.count, 1),
        ]
    )
