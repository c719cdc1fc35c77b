"""The numbers that describe each block to the model: one row a feature, one column a block."""

import numpy as np
from msgspec import Struct

from relay.extract.html import shape as s
from relay.extract.html.lexicon import KINDS
from relay.extract.html.shape import Shape
from relay.extract.html.words import Array

_LEVELS = 3
_KIND_BITS = np.arange(len(KINDS))[:, None]
_SEEN_BITS = np.arange(8)[:, None]
_BIT = {kind: number for number, kind in enumerate(KINDS)}
SITE_PARTS = sum(
    1 << _BIT[kind]
    for kind in ("navigation", "header", "footer", "aside", "related", "comments", "promotion")
)
_FURNITURE = sum(
    1 << _BIT[kind] for kind in ("navigation", "footer", "aside", "related", "comments", "overlay")
)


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


def running(values: Array) -> Array:
    """Sums along the last axis, such that `sums[..., end] - sums[..., start]` covers `start:end`."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    values.cumsum(-1, out=sums[..., 1:])
    return sums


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


class Context:
    """How a page's blocks stand to each other: in which groups, and beside which."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        start, end, parent = shape.start, shape.end, shape.parent
        self.count = len(shape.size)
        self.every = np.arange(self.count)
        self.weight = shape.size + 1.0
        self.weights = running(self.weight)
        self.node_weight = self.weights[end] - self.weights[start]
        self.share = self.node_weight / self.weights[-1]
        # Ancestors 1, 2, 4, ... steps up, so that any walk to the root takes a logarithmic number of steps.
        self.jumps = [parent]
        while self.jumps[-1].any():
            self.jumps.append(self.jumps[-1][self.jumps[-1]])
        width = end - start
        # Wrappers around the same blocks count as one element: the outermost.
        outermost = self._highest(width[parent] == width)
        above = outermost[parent[outermost]]
        own = outermost[shape.node]
        groups = [np.where(width[own] > 1, own, above[own])]
        for _ in range(_LEVELS - 1):
            groups.append(above[groups[-1]])
        groups.append(self._highest(self.share[parent] < 0.4)[groups[0]])
        self.groups = np.array(groups)
        self.own = own
        family = parent * len(parent) + shape.style
        _, members, counts = np.unique(family, return_inverse=True, return_counts=True)
        self.siblings = counts[members]
        path = shape.style
        for jump in self.jumps[:2]:
            path = path * 4099 + path[jump]
        self.alike = np.unique(path[shape.node], return_inverse=True)[1]
        self.alike_weight = np.bincount(self.alike, self.weight)
        self.section = (shape.tag >= s.FIRST_HEADING).cumsum()
        self.section_weight = np.bincount(self.section, self.weight) + 1
        reach = np.array([[-1], [-4], [-15], [1], [4], [15]])
        self.reach = np.minimum(np.maximum(self.every + reach + (reach > 0), 0), self.count)
        self.origin = self.every + (reach > 0)
        self.reach_weight = np.abs(self.weights[self.reach] - self.weights[self.origin]) + 0.01

    def _highest(self, climbs: Array) -> Array:
        """For each node, where one ends up by going to the parent for as long as `climbs` holds."""
        top = np.where(climbs, self.shape.parent, np.arange(len(climbs)))
        for _ in self.jumps:
            top = top[top]
        return top

    def inherit(self, values: Array, combine: np.ufunc) -> Array:
        """For each block, `values` combined over all the nodes around it."""
        for jump in self.jumps:
            values = combine(values, values[jump])
        return values[self.shape.node]

    def surroundings(self, values: Array) -> list[Array]:
        """The mean of `values`, by length, over a block's groups, its neighbours and the blocks like it."""
        weighted = values * self.weight
        sums = running(weighted)
        return [
            ((sums[self.shape.end] - sums[self.shape.start]) / self.node_weight)[self.groups],
            np.abs(sums[self.reach] - sums[self.origin]) / self.reach_weight,
            (np.bincount(self.alike, weighted) / self.alike_weight)[self.alike],
            (np.bincount(self.section, weighted) / self.section_weight)[self.section],
        ]

    def place(self, values: Array) -> list[Array]:
        """Where each block stands within the mass of `values`, and how much of that its groups hold."""
        shape = self.shape
        weighted = values * self.weight
        sums = running(weighted)
        total = sums[-1] + 1
        held = (sums[shape.end] - sums[shape.start]) / total
        # The element that best covers the mass, by F1.
        fit = held * total / (total + self.node_weight)
        best = fit.argmax()
        return [
            sums[:-1] / total,
            1 - sums[1:] / total,
            held[self.groups],
            (np.bincount(self.alike, weighted) / total)[self.alike],
            np.maximum(shape.start[best] - self.every, 0) + np.minimum(shape.end[best] - 1 - self.every, 0),
            self.inherit(fit, np.maximum) / (fit[best] + 1e-6),
            np.array([[total], [fit[best]], [total / self.weights[-1]]]).repeat(self.count, 1),
        ]

    def shared_with(self, block: int) -> Array:
        """For each block, the share of the page in the smallest element that holds `block` too."""
        holds = (self.shape.start <= block) & (block < self.shape.end)
        return self.inherit(np.where(holds, self.share, 1), np.minimum)


def stack(rows: list[Array]) -> Array:
    return np.concatenate([row if row.ndim == 2 else row[None] for row in rows], dtype=np.float32)


def basics(shape: Shape) -> Array:
    """What the words' weights are fitted beside, so that they learn only what these do not tell."""
    length = np.log1p(shape.size) / 5
    return stack([np.ones(len(length)), length, shape.linked, length * shape.linked, shape.last == s.STOP])


def describe(context: Context, kinds: Array, scores: list[Array], priors: list[Array], guess: Array) -> Array:
    """`kinds` has bits for each of `Shape.names`; `scores` and `priors` are those of each of `spans`."""
    shape, every, weight, groups = context.shape, context.every, context.weight, context.groups
    size, total = shape.size, context.weights[-1]
    node_kinds = kinds[shape.markup]
    inside = context.inherit(np.where(context.share < 0.9, node_kinds, 0), np.bitwise_or)
    is_kind = (inside >> _KIND_BITS) & 1
    furniture = (
        context.inherit(np.where(context.share < 0.5, node_kinds, 0), np.bitwise_or) & _FURNITURE
    ) > 0
    node_scores = scores[1][shape.markup] * (1 - context.share)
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
    counted = running(
        np.array([priced, is_heading, seen[0], seen[1] | seen[2], shape.linked > 0.5, shape.tag == 1])
    )
    width = shape.end - shape.start
    density = (counted[:, shape.end] - counted[:, shape.start]) / width
    comments = _BIT["comments"]
    by_kind = (
        is_kind[[_BIT[kind] for kind in ("comments", "article", "post", "product", "card")]] * weight
    ).sum(1) / total
    page = [*shape.hints, *by_kind, *density[[0, 4], 0], context.count, (shape.linked * weight).sum() / total]
    before, after = np.maximum(every - 1, 0), np.minimum(every + 1, context.count - 1)
    local = stack([size, shape.linked, shape.tag, guess, priors[2], shape.last])
    return stack(
        [
            local,
            local[:, before],
            local[:, after],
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
            furniture,
            priors[0],
            priors[1],
            priors[0] + priors[1],
            priors[3],
            context.inherit(node_scores, np.minimum),
            context.inherit(node_scores, np.maximum),
            context.inherit(context.siblings * (width > 1), np.maximum),
            context.siblings[context.own],
            context.siblings[groups[:3]],
            width[groups],
            context.node_weight[groups] / width[groups],
            context.share[groups],
            (every - shape.start[groups]) / width[groups],
            density[:, groups[0]],
            density[:, groups[2]],
            np.bincount(context.alike)[context.alike],
            (context.alike_weight / np.bincount(context.alike))[context.alike],
            context.section_weight[context.section],
            every - heading,
            shape.tag[heading],
            shape.linked[heading],
            every - title,
            (context.weights[:-1] - context.weights[title]) / total,
            context.shared_with(title),
            context.shared_with(title) - context.shared_with(int((prose * weight).argmax())),
            np.maximum.accumulate(is_kind[comments] * (every > title)),
            np.maximum.accumulate(is_kind[_BIT["footer"]] * (every > title)),
            *context.surroundings(shape.linked),
            *context.surroundings(guess),
            context.surroundings(repeated | (copies > 1))[0],
            *context.place(guess * (0.2 + prose)),
            np.array(page)[:, None].repeat(context.count, 1),
        ]
    )


def reconsider(context: Context, first: Array) -> Array:
    """More features, from the probabilities that the first forest gave."""
    likely = first > 0.5
    every = context.every
    previous = np.maximum.accumulate(np.where(likely, every, -1000))
    following = np.minimum.accumulate(np.where(likely, every, context.count + 1000)[::-1])[::-1]
    return stack(
        [
            first,
            *context.surroundings(first),
            *context.place(first),
            every - np.append(-1000, previous[:-1]),
            np.append(following[1:], context.count + 1000) - every,
            context.shared_with(int((first * context.weight).argmax())),
        ]
    )
