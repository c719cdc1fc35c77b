"""Which images stay: those that illustrate kept text, each with its caption."""

from itertools import islice

import numpy as np

from relay.extract.html import shape as s
from relay.extract.html.blocks import Block, Node
from relay.extract.html.images import adds_to, describes, is_small
from relay.extract.html.judged import Judged
from relay.extract.html.lexicon import mask
from relay.extract.html.parts import Figure, Part
from relay.extract.html.tree import Element
from relay.extract.html.words import Array

_PROSE_CHARS = 150
_CAPTION_CHARS = 500
_CREDIT_CHARS = 80
_FIGURE_BLOCKS = 4
_NOT_A_FIGURE = mask("navigation", "related", "promotion", "overlay", "aside", "card")


def settle_images(judged: Judged, keep: Array, has_figures: bool) -> dict[int, Part]:
    shape, blocks = judged.shape, judged.blocks
    worded = shape.size.nonzero()[0]
    is_blank_line = (shape.size == 0) & (shape.tag == s.CODE)
    images = ((shape.size == 0) & ~is_blank_line).nonzero()[0]
    after = worded.searchsorted(images)
    kept = np.concatenate(([False], keep[worded], [False]))
    # One that ends the text is known by its having the same parent.
    parents = shape.parent[shape.node]
    is_sibling = parents[images] == np.append(-1, parents[worded])[after]
    is_among = kept[after] & (kept[after + 1] | is_sibling)
    keep[images] = False
    said: set[str | None] = set()
    for number, place in zip(images[is_among].tolist(), after[is_among].tolist(), strict=True):
        near = [blocks[each].text for each in worded[max(0, place - 2) : place + 2].tolist()]
        if max(map(len, near)) > _PROSE_CHARS:
            nearby = " ".join([text[:100] for text in near])
            own = [image for _, tag, image in blocks[number].marks if tag == "img" and image is not None]
            keep[number] = any(image.get("alt") not in said and adds_to(image, nearby) for image in own)
            said.update(image.get("alt") for image in own)
    # In a table, an icon may be the value.
    keep[images[kept[after] & (shape.tag[images] == s.CELL)]] = True
    return _captioned(judged, keep) if has_figures else {}


def _captioned(judged: Judged, keep: Array) -> dict[int, Part]:
    """Joins each caption among the kept text to its image. A bare credit is not worth keeping."""
    shape, blocks = judged.shape, judged.blocks
    kept = keep.nonzero()[0]
    could = (judged.kinds & mask("caption") > 0) & (shape.size > 0) & (shape.size < _CAPTION_CHARS)
    could &= (shape.tag != s.CELL) & (shape.tag != s.CODE) & (shape.linked < 0.5)
    is_credit = (judged.opens_with("credit") | (shape.characters[s.RIGHTS] > 0)) & (
        shape.size < _CREDIT_CHARS
    )
    is_telling = (judged.opinion.content > 0.6) & (shape.size > 25) & ~is_credit
    could &= keep | (is_telling & (judged.kinds & _NOT_A_FIGURE == 0))
    figures: dict[int, Part] = {}
    said: set[str] = set()
    done = 0
    for number in could.nonzero()[0].tolist():
        block = blocks[number]
        if number < done or not len(kept) or number > kept[-1] or not (found := _figure_around(block)):
            continue
        node, image = found
        own = [each for each in range(node.start, node.end) if blocks[each].text]
        keep[node.start : node.end], done = False, node.end
        if block.text not in said:
            said.add(block.text)
            caption = " ".join(dict.fromkeys(blocks[each].text for each in own if each >= number))
            alt = " ".join(image.get("alt", "").split())
            description = f"{alt}: {caption}" if describes(image) and adds_to(image, caption) else caption
            keep[[each for each in own if each >= number]] = True
            figures[number] = Figure([blocks[each] for each in own if each >= number], image, description)
    return figures


def _figure_around(caption: Block) -> tuple[Node, Element] | None:
    """The smallest element around a caption that has a picture, if it holds little else."""
    node: Node | None = caption.node
    for _ in range(4):
        if node is None or node.end - node.start > _FIGURE_BLOCKS:
            break
        image = next((each for each in islice(node.element.iter("img"), 3) if not is_small(each)), None)
        if image is not None:
            # Text that flows around a picture is no caption.
            return None if node is caption.node and node.tag != "figure" else (node, image)
        node = node.parent
    return None
