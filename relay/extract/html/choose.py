"""Which blocks are a page's main content: the model's opinion, mended where a reader would object."""

from itertools import compress

import numpy as np

from relay.extract.html import shape as s
from relay.extract.html.blocks import Block, Page
from relay.extract.html.furniture import unmarked
from relay.extract.html.metadata import Declared
from relay.extract.html.model import Model
from relay.extract.html.shape import Shape
from relay.extract.html.tables import holds_data
from relay.extract.html.words import Array

# Longer pages are books, logs and listings, unlike anything that the model has seen.
MAX_JUDGED_BLOCKS = 20_000
# Leaving anything out of a page this short saves nothing.
SHORT_PAGE_CHARS = 1000
# Less main content than this is no article, so the page's point must be in its links or figures.
_LITTLE_CHARS = 300
K = dict(unit=1, table=1.3, lists=1, head=0.1, gap=0.15, title=1, bare=1, img=1, orphan=1, shift=0.0, dup=1)


def choose(page: Page, said: Declared, url: str, model: Model) -> list[Block]:
    blocks = page.blocks
    if not 0 < len(blocks) <= MAX_JUDGED_BLOCKS:
        return list(compress(blocks, unmarked(page))) or blocks
    shape = s.measure(page, said.metadata, said.json_ld_article, url)
    chances, furnished = model.predict(shape)
    return list(compress(blocks, decide(page, shape, chances, furnished).tolist())) or blocks


def decide(page: Page, shape: Shape, chances: Array, furnished: bool) -> Array:
    size = shape.size
    _even_out(page, size, chances)
    keep: Array = chances >= _threshold(chances, size) + K["shift"]
    if size @ keep < _LITTLE_CHARS or size.sum() < SHORT_PAGE_CHARS or (not furnished and K["bare"]):
        keep |= unmarked(page)
    _mend(shape, chances, keep)
    if K["title"]:
        _keep_title(shape, keep)
    return keep


def _even_out(page: Page, size: Array, chances: Array) -> None:
    """Gives one chance to all of a code block, a table of data or a plain list, so that it stays or goes whole."""
    done = 0
    for node in page.nodes:
        tag = node.tag
        if tag not in ("pre", "table", "ul", "ol") or node.start < done or node.end - node.start < 2:
            continue
        if tag == "table":
            whole = holds_data(page, node) and K["table"]
        else:
            whole = tag == "pre" or (node.end - node.start <= len(page.members.get(node, ())) and K["lists"])
        if whole:
            part = slice(node.start, node.end)
            chances[part] = (
                chances[part] @ (size[part] + 1) / (size[part].sum() + node.end - node.start) * whole
            )
            done = node.end


def _threshold(chances: Array, size: Array) -> float:
    """The least chance worth keeping, if the aim is the best expected F1."""
    order = (-chances).argsort()
    gained = (chances * size)[order].cumsum()
    best = (gained / (size[order].cumsum() + gained[-1] + 1e-6)).argmax()
    return min(0.5, float(chances[order[best]]))


def _mend(shape: Shape, chances: Array, keep: Array) -> None:
    """Settles the blocks that depend on their neighbours: asides within a text, headings and images."""
    worded = shape.size.nonzero()[0]
    kept, chance = keep[worded], chances[worded]
    is_heading = shape.tag[worded] >= s.FIRST_HEADING
    kept[1:-1] |= kept[:-2] & kept[2:] & (chance[1:-1] > K["gap"])
    for _ in range(2):
        kept[:-1] |= is_heading[:-1] & kept[1:] & (chance[:-1] > K["head"])
    keep[worded] = kept
    images = (shape.size == 0).nonzero()[0]
    bounded = np.concatenate(([False], kept, [False]))
    after = worded.searchsorted(images)
    if len(worded):
        is_code = shape.tag[images] == s.CODE
        keep[images] = bounded[after] & bounded[after + 1] & (is_code | (chances[images] > 1 - K["img"]))


def _keep_title(shape: Shape, keep: Array) -> None:
    """Keeps the heading that names the page, unless the text has it already."""
    is_h1 = shape.tag == s.H1
    fit = (shape.tag >= s.FIRST_HEADING) * (shape.titled > 0.4) + is_h1 * (shape.size > 0) * (
        1.1 - 0.5 * shape.linked
    )
    # A title stands before the bulk of its text.
    mass = (shape.size * keep).cumsum()
    fit *= mass <= mass[-1] / 2 + shape.size
    best = (fit == fit.max()).nonzero()[0]
    if fit.max() > 0.9 and not keep[best].any():
        keep[best[mass[best] == mass[best[0]]][-1]] = True
