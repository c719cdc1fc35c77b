"""Labelled pages as the model sees them."""

import zlib
from urllib.parse import urlsplit

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from bench.corpus import Sample, words
from build.train.labels import align
from relay.extract.html.lexicon import CUES, bits
from relay.extract.html.metadata import read_metadata
from relay.extract.html.shape import H1, PARAGRAPH, Shape, measure
from relay.extract.html.tree import Index, parse
from relay.extract.html.visible import visible_page
from relay.extract.html.words import Array, Words, key

_OLD_TAGS = [key(tag) for tag in ("div", "p", "h", "ul", "ol", "li", "table", "tr", "td", "pre", "form")]


class Example(Struct):
    host: str
    type: str
    shape: Shape
    labels: Array
    weights: Array
    """Roughly what a wrong decision on each block costs the page's F1."""


def host(sample: Sample) -> str:
    return (urlsplit(sample.url).hostname or sample.id).removeprefix("www.")


def fold(name: str, folds: int) -> int:
    return zlib.crc32(name.encode()) % folds


def example(sample: Sample) -> Example | None:
    """None for a page whose main text is mostly not in its HTML."""
    index = Index(parse(sample.body, "text/html", sample.url))
    page = visible_page(index).page
    if not page.blocks:
        return None
    said = read_metadata(index, page, sample.url, sample.url)
    texts = [block.text for block in page.blocks]
    labels = align(texts, sample.text or "")
    counts = np.array([len(words(text)) for text in texts])
    wanted = len(words(sample.text or ""))
    if (labels * counts).sum() < 0.4 * wanted:
        return None
    # Short blocks count for more than their words: a reader notices a lost heading or a stray button.
    weights = (np.minimum(counts, 300) + 2) * (counts > 0) / (wanted + 70)
    shape = measure(page, said, sample.url)
    return Example(host(sample), sample.type, shape, labels, weights / max(1, weights.sum() / 7))


def disguised(original: Example, random: np.random.Generator) -> Example:
    """The page as if in an unknown language, and at times with names that mean nothing, or no metadata."""
    shape = original.shape
    opening, names = shape.opening, shape.names
    known = np.isin(opening.keys, list(bits(CUES))) & (random.random(len(opening.keys)) < 0.7)
    shape = replace(shape, opening=Words(opening.keys * known, opening.owners, opening.count))
    if random.random() < 0.4:
        distinct, places = np.unique(names.keys, return_inverse=True)
        kept = (random.random(len(distinct)) < 0.4) | np.isin(distinct, _OLD_TAGS)
        shape.names = Words(names.keys * kept[places], names.owners, names.count)
    if random.random() < 0.2:
        # Older pages part their text with line breaks, and have no h1 for a title.
        shape.tag = np.where(shape.tag == PARAGRAPH, 0, np.minimum(shape.tag, H1 - 1))
    if random.random() < 0.5:
        shape.hints = [0] * len(shape.hints)
    return replace(original, shape=shape, weights=original.weights / 3)
