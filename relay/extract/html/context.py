"""How a page's blocks stand to each other, as sums and walks over arrays."""

import numpy as np

from relay.extract.html import shape as s
from relay.extract.html.shape import Shape
from relay.extract.html.words import Array

_LEVELS = 3


def running(values: Array) -> Array:
    """Sums along the last axis, such that `sums[..., end] - sums[..., start]` covers `start:end`."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    values.cumsum(-1, out=sums[..., 1:])
    return sums


def _ranks(values: Array) -> Array:
    """Small numbers that are equal where `values` are. `np.unique` takes several times as long."""
    return np.sort(values).searchsorted(values)


class Context:
    """Each block's groups (the elements around it), its neighbours, its section and the blocks like it."""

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
        while np.count_nonzero(self.jumps[-1]):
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
        members = _ranks(family)
        self.siblings = np.bincount(members)[members]
        path = shape.style
        for jump in self.jumps[:2]:
            path = path * 4099 + path[jump]
        self.alike = _ranks(path[shape.node])
        self.alike_weight = np.bincount(self.alike, self.weight)[self.alike]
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
        return values.take(self.shape.node)

    def kinds_within(self, kinds: Array, share: float) -> Array:
        """For each block, the kinds of the nodes around it that hold less than `share` of the page."""
        return self.inherit(kinds * (self.share < share), np.bitwise_or)

    def in_groups(self, sums: Array) -> Array:
        """From the running sums of weighted values, their mean over each of a block's groups."""
        means: Array = (sums[self.shape.end] - sums[self.shape.start]) / self.node_weight
        return means.take(self.groups)

    def surroundings(self, values: Array) -> list[Array]:
        """The mean of `values`, by length, over a block's groups, its neighbours and the blocks like it."""
        weighted = values * self.weight
        sums = running(weighted)
        return [
            self.in_groups(sums),
            np.abs(sums[self.reach] - sums[self.origin]) / self.reach_weight,
            np.bincount(self.alike, weighted)[self.alike] / self.alike_weight,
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
