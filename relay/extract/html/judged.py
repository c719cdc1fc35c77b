"""A page together with the model's opinion of it, and what several choosers ask about both."""

from functools import cached_property

import numpy as np

from relay.extract.html import shape as s
from relay.extract.html.blocks import Block, Page
from relay.extract.html.context import Context, running
from relay.extract.html.controls import find_controls
from relay.extract.html.lexicon import cue_mask, mask
from relay.extract.html.model import Opinion
from relay.extract.html.tables import holds_data
from relay.extract.html.tree import Element
from relay.extract.html.words import Array

_UNITS = frozenset({"pre", "table", "ul", "ol", "dl"})
# An element that holds more of the page than this is not what its name says.
_NAMED_SHARE = 0.6


class Judged:
    def __init__(self, page: Page, context: Context, opinion: Opinion, url: str) -> None:
        self.page = page
        self.blocks = page.blocks
        self.context = context
        self.shape = context.shape
        self.opinion = opinion
        self.url = url
        self.kinds = context.kinds_within(opinion.kinds, _NAMED_SHARE)
        """For each block, the `lexicon.KINDS` of the elements around it."""

    def kinds_of(self, nodes: Array) -> Array:
        """The same, but only of the elements for which `nodes` holds."""
        return self.context.inherit(self.opinion.kinds * nodes, np.bitwise_or)

    def opens_with(self, *cues: str) -> Array:
        found: Array = self.opinion.cues & cue_mask(*cues) > 0
        return found

    def is_menu(self) -> Array:
        is_placed = self.kinds & mask("navigation", "header", "footer") > 0
        is_label = (self.shape.size < 30) & (self.opinion.content < 0.5)
        found: Array = (self.shape.linked > 0.8) & (is_placed | is_label)
        return found

    def sum_in_nodes(self, values: Array) -> Array:
        """For each node, the sum of its blocks' `values`. The first node is the whole page."""
        sums = running(values)
        held: Array = sums[self.shape.end] - sums[self.shape.start]
        return held

    def blocks_of(self, node: int) -> Array:
        every = self.context.every
        found: Array = (self.shape.start[node] <= every) & (every < self.shape.end[node])
        return found

    @cached_property
    def units(self) -> list[slice]:
        """The code blocks, tables of data and plain lists, each of which stays or goes whole."""
        found = []
        done = 0
        for node in [node for node in self.page.nodes if node.tag in _UNITS]:
            count = node.end - node.start
            if node.start < done or count < 2:
                continue
            if node.tag == "table":
                is_unit = holds_data(self.page, node)
            else:
                is_unit = node.tag == "pre" or count <= len(self.page.members.get(node, ()))
            if is_unit:
                found.append(slice(node.start, node.end))
                done = node.end
        return found

    def evened_out(self, chances: Array) -> Array:
        """`chances`, with one value for all of each unit."""
        evened = chances.copy()
        sums, weights = running(chances * self.context.weight).tolist(), self.context.weights.tolist()
        for unit in self.units:
            evened[unit] = (sums[unit.stop] - sums[unit.start]) / (weights[unit.stop] - weights[unit.start])
        return evened

    @cached_property
    def is_heading(self) -> Array:
        found: Array = self.shape.tag >= s.FIRST_HEADING
        return found

    @cached_property
    def is_control(self) -> Array:
        return find_controls(self.blocks, self.shape, ~self.is_menu() | (self.opinion.content > 0.05))


def best_run(gains: Array) -> tuple[int, int]:
    """The start and end of the run of `gains` with the largest sum."""
    sums = running(gains)
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    return int(sums[: end + 1].argmin()), end


def links_in(block: Block) -> list[Element]:
    return [element for _, tag, element in block.marks if tag == "a" and element is not None]
