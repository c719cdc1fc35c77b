"""Which blocks are a page's main content: the model's opinion, mended where a reader would object."""

import re
from itertools import compress

import numpy as np

from relay.extract.html import shape as s
from relay.extract.html.blocks import MAX_JUDGED_BLOCKS, Block, Page
from relay.extract.html.context import running
from relay.extract.html.furniture import unmarked
from relay.extract.html.images import adds_to
from relay.extract.html.lexicon import mask
from relay.extract.html.metadata import Declared
from relay.extract.html.model import Model, Opinion
from relay.extract.html.shape import Shape
from relay.extract.html.tables import holds_data
from relay.extract.html.words import Array

# Leaving anything out of a page this short saves nothing.
SHORT_PAGE_BYTES = 1000
# Less main content than this is no article, so the page's point must be in its links or figures.
_LITTLE_CHARS = 300
# Figures look less like content to the model than they are.
_TABLE_FAVOUR = 1.3
_UNITS = frozenset({"pre", "table", "ul", "ol"})
_WORD = re.compile(r"[^\W\d_]+")
_TITLE_REACH = 30
_SITE_PARTS = mask("navigation", "header", "footer", "aside", "related", "comments", "promotion")
_NOT_A_LEAD = mask("navigation", "aside", "related", "overlay", "unseen", "form", "byline", "caption")
_MANUAL_CHARS = 10_000
_PROSE_CHARS = 150
# The chances that are enough for a block whose place speaks for it.
_LEAD_CHANCE, _HEADING_CHANCE, _GAP_CHANCE = 0.1, 0.3, 0.4


def choose(page: Page, said: Declared, url: str, model: Model) -> list[Block]:
    blocks = page.blocks
    if not 0 < len(blocks) <= MAX_JUDGED_BLOCKS or _is_short(blocks):
        return list(compress(blocks, unmarked(page))) or blocks
    shape = s.measure(page, said, url)
    return list(compress(blocks, _decide(page, shape, model.judge(shape)).tolist())) or blocks


def _is_short(blocks: list[Block]) -> bool:
    return len(blocks) < 100 and sum(len(block.text.encode()) for block in blocks) < SHORT_PAGE_BYTES


def _decide(page: Page, shape: Shape, opinion: Opinion) -> Array:
    size, chances = shape.size, opinion.chances
    _even_out(page, size, chances)
    keep: Array = chances >= _threshold(chances, size)
    # A plain document, such as a README or a manual, has no site around it to be left out.
    is_site = page.has_menus or (opinion.kinds & _SITE_PARTS).any()
    is_plain = not is_site and size @ (shape.linked * ~keep) < 0.1 * size.sum()
    is_unusual = is_plain or size @ keep < _LITTLE_CHARS
    _keep_opening(shape, opinion, keep)
    _mend_text(shape, chances, keep)
    _complete_sections(page, shape, keep)
    _name_prices(shape, keep)
    _complete_manual(page, shape, keep)
    _settle_images(page, shape, keep)
    return keep | unmarked(page) if is_unusual else keep


def _even_out(page: Page, size: Array, chances: Array) -> None:
    """Gives one chance to all of a code block, a data table or a plain list, to stay or go whole."""
    weighted, weights, doubtful = running(np.array([chances * (size + 1), size + 1, chances > 0.05])).tolist()
    done = 0
    for node in [node for node in page.nodes if node.tag in _UNITS]:
        start, end = node.start, node.end
        if start < done or end - start < 2 or doubtful[end] == doubtful[start]:
            continue
        if node.tag == "table":
            favour = holds_data(page, node) * _TABLE_FAVOUR
        else:
            favour = node.tag == "pre" or end - start <= len(page.members.get(node, ()))
        if favour:
            chances[start:end] = favour * (weighted[end] - weighted[start]) / (weights[end] - weights[start])
            done = end


def _threshold(chances: Array, size: Array) -> float:
    """The least chance worth keeping, if the aim is the best expected F1."""
    order = (-chances).argsort()
    gained = (chances * size)[order].cumsum()
    best = (gained / (size[order].cumsum() + gained[-1] + 1e-6)).argmax()
    return min(0.5, float(chances[order[best]]))


def _keep_opening(shape: Shape, opinion: Opinion, keep: Array) -> None:
    """Keeps the heading that names the page, and the lead paragraph between that and the text."""
    size, every = shape.size, np.arange(len(keep))
    mass = (size * keep).cumsum()
    opening = int((mass > min(200, mass[-1] / 2)).argmax())
    is_near = every > opening - _TITLE_REACH
    is_titled = (shape.tag >= s.FIRST_HEADING) & (shape.titled > 0.4)
    fit = is_titled + (shape.tag == s.H1) * (size > 0) * (1.1 - 0.5 * shape.linked)
    # A title stands before the bulk of its text.
    fit *= (mass <= mass[-1] / 2 + size) & (is_titled | is_near)
    placed = shape.described & is_near
    if fit.max() > 0.9:
        best = (fit == fit.max()).nonzero()[0]
        title = best[keep[best]][0] if keep[best].any() else best[mass[best] == mass[best[0]]][-1]
        keep[title] = True
        placed[title + 1 : title + 8] |= opinion.chances[title + 1 : title + 8] > _LEAD_CHANCE
    is_lead = (
        placed & (every < opening) & (size > 80) & (shape.linked < 0.3) & (opinion.kinds & _NOT_A_LEAD == 0)
    )
    if is_lead.any() and not keep[shape.text == shape.text[lead := is_lead.argmax()]].any():
        keep[lead] = True


def _mend_text(shape: Shape, chances: Array, keep: Array) -> None:
    """Fills doubtful gaps in the text, and lets a heading go with what it heads."""
    worded = shape.size.nonzero()[0]
    kept, chance, tag, size = keep[worded], chances[worded], shape.tag[worded], shape.size[worded]
    is_heading = tag >= s.FIRST_HEADING
    kept[1:-1] |= kept[:-2] & kept[2:] & (chance[1:-1] > _GAP_CHANCE)
    for _ in range(2):
        kept[:-1] |= is_heading[:-1] & kept[1:] & (chance[:-1] > _HEADING_CHANCE)
    # In a listing, headings are the content. Elsewhere one with nothing under it announces what was cut.
    if size @ kept > 6 * (size @ (kept & is_heading)):
        announces = is_heading & (tag != s.H1) & (shape.titled[worded] < 0.4)
        announces |= (shape.last[worded] == s.COLON) & (size < 50) & (tag != s.CODE)
        held = (kept & ~announces).cumsum()
        is_followed = held.take(np.arange(len(kept)) + 4, mode="clip") > held
        kept &= ~announces | is_followed | (np.append(kept[1:], False) & (held < held[-1]))
    keep[worded] = kept


def _complete_sections(page: Page, shape: Shape, keep: Array) -> None:
    """Keeps a section of prose that differs from the kept ones beside it only by an id like `gdpr-scope`."""
    starts = shape.start
    is_headed = (shape.tag[starts] >= s.FIRST_HEADING) & (shape.end - starts > 1)
    kept: set[object] = set()
    doubtful = []
    for number in is_headed.nonzero()[0].tolist():
        node = page.nodes[number]
        _, classes, identifier, role = node.markup
        if identifier or keep[node.start + 1]:
            kind = (node.parent, classes, role, page.blocks[node.start].node.tag)
            if keep[node.start + 1]:
                kept.add(kind)
            elif node.tag in ("section", "div") and _is_named_after(identifier, page.blocks[node.start].text):
                doubtful.append((kind, slice(node.start, node.end)))
    for kind, section in doubtful:
        size = shape.size[section]
        if kind in kept and size.max() > 60 and size @ shape.linked[section] < 0.3 * size.sum():
            keep[section] = True


def _is_named_after(identifier: str, heading: str) -> bool:
    words = _WORD.findall(identifier[:100].lower())
    return len(words) > 1 and 0 < sum(word in heading.lower() for word in words) >= len(words) - 1


def _name_prices(shape: Shape, keep: Array) -> None:
    """Keeps the link or heading just before a kept price, which means nothing without it."""
    is_priced = shape.characters[s.CURRENCY] > 0
    prices = (keep & is_priced & (shape.size < 30) & (shape.tag != s.CELL)).nonzero()[0]
    if len(prices) > 2:
        is_name = ((shape.linked > 0.8) | (shape.tag >= s.FIRST_HEADING)) & (shape.size > 15) & ~is_priced
        names = np.maximum.accumulate(is_name * np.arange(len(keep)))[prices]
        keep[names[is_name[names] & (prices - names < 6)]] = True


def _complete_manual(page: Page, shape: Shape, keep: Array) -> None:
    """Fills the gaps in a long text with much code, where a bare signature or a link is content too."""
    if shape.size @ keep > _MANUAL_CHARS and np.count_nonzero(keep & (shape.tag == s.CODE)) > 5:
        first, last = keep.nonzero()[0][[0, -1]]
        keep[first:last] |= unmarked(page)[first:last]


def _settle_images(page: Page, shape: Shape, keep: Array) -> None:
    """Keeps the images that illustrate kept prose. The blank lines of code have gone with their code."""
    worded = shape.size.nonzero()[0]
    images = ((shape.size == 0) & (shape.tag != s.CODE)).nonzero()[0]
    after = worded.searchsorted(images)
    kept = np.concatenate(([False], keep[worded], [False]))
    # One that ends the text is known by its having the same parent.
    parents = shape.parent[shape.node]
    is_sibling = parents[images] == np.append(-1, parents[worded])[after]
    is_among = kept[after] & (kept[after + 1] | is_sibling)
    keep[images] = False
    said: set[str | None] = set()
    for number, place in zip(images[is_among].tolist(), after[is_among].tolist(), strict=True):
        near = [page.blocks[each].text for each in worded[max(0, place - 2) : place + 2].tolist()]
        if max(map(len, near)) > _PROSE_CHARS:
            nearby = " ".join([text[:100] for text in near])
            own = [image for _, tag, image in page.blocks[number].marks if tag == "img" and image is not None]
            keep[number] = any(image.get("alt") not in said and adds_to(image, nearby) for image in own)
            said.update(image.get("alt") for image in own)
    # In a table, an icon may be the value.
    keep[images[kept[after] & (shape.tag[images] == s.CELL)]] = True
