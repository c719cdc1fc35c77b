"""Labelled pages as the model sees them."""

import zlib
from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from bench.corpus import Sample, page_scores
from build.train import labels
from relay.extract.html.blocks import Page
from relay.extract.html.context import Context
from relay.extract.html.lexicon import CUES, bits
from relay.extract.html.metadata import Declared, read_metadata
from relay.extract.html.shape import FIRST_HEADING, H1, PARAGRAPH, Shape, measure
from relay.extract.html.tree import Index, parse
from relay.extract.html.visible import visible_page
from relay.extract.html.words import Array, Words, key

_OLD_TAGS = [key(tag) for tag in ("div", "p", "h", "ul", "ol", "li", "table", "tr", "td", "pre", "form")]
_TYPES = ("article", "forum", "documentation")
_TYPE_WEIGHT = 0.25


class Example(Struct):
    host: str
    type: str
    shape: Shape
    labels: Array
    """A row for each of `model.QUESTIONS`."""
    weights: Array
    """Roughly what a wrong answer costs the page's reader."""
    is_original: bool = True


def fold(name: str, folds: int) -> int:
    return zlib.crc32(name.encode()) % folds


def examples_of(sample: Sample) -> Iterator[Example]:
    """The page and, for an article, the page with a brief one. Nothing if its text is not in its HTML."""
    index = Index(parse(sample.body, sample.content_type, sample.url))
    page = visible_page(index).page
    said = read_metadata(index, page, sample.url, sample.url)
    if not (whole := _example(sample, page, said, least=0.4)):
        return
    yield whole
    if whole.type != "article" or not sample.text:
        return
    # Most labelled articles are long. A brief one is harder: its teasers and comments outweigh it.
    is_text = whole.labels[0] > 0.5
    mass = (whole.shape.size * is_text).cumsum()
    cut = int(mass.searchsorted(400 + fold(sample.id, 1200))) + 1
    end = is_text.nonzero()[0][-1] + 1
    kept = {block.node for block in (*page.blocks[:cut], *page.blocks[end:])}
    pruned = [
        node.element for node in page.nodes if cut <= node.start and node.end <= end and node not in kept
    ]
    if pruned and (brief := _example(sample, visible_page(index, pruned=pruned).page, said, least=0)):
        yield replace(brief, weights=brief.weights / 2, is_original=False)


def _example(sample: Sample, page: Page, said: Declared, least: float) -> Example | None:
    if not page.blocks:
        return None
    tokens = page_scores().tokens
    texts = [block.text for block in page.blocks]
    context = Context(measure(page, said))
    text, is_known = labels.running_text(sample, texts, context)
    counts = np.array([len(tokens(each)) for each in texts])
    if not (text > 0.5).any() or text @ counts < least * len(tokens(sample.text or "")):
        return None
    content, sure = labels.content(sample, texts, context, text)
    if not sample.text:
        sure *= is_known
    # Short blocks count for more than their words: a reader notices a lost price or a stray button.
    by_words = (np.minimum(counts, 300) + 2) * (counts > 0)
    by_blocks = (np.minimum(counts, 40) + 6) * (counts > 0)
    weights = [
        _at_most(7, is_known * by_words / (text @ counts + 70)),
        _at_most(3, sure * by_blocks / (content @ by_blocks + 100)),
    ]
    votes = (content + 0.05) * np.sqrt(context.weight)
    page_type = sample.type or "article"
    answers = [np.full(len(texts), page_type == each) for each in _TYPES]
    weights += [_TYPE_WEIGHT * votes / votes.sum()] * len(_TYPES)
    # The first line is written from the title, so labels may as well have it as not.
    weights[0][(context.shape.tag >= FIRST_HEADING) & (context.shape.titled > 0.6)] *= 0.2
    return Example(
        sample.host, page_type, context.shape, np.array([text, content, *answers]), np.array(weights)
    )


def _at_most(total: float, weights: Array) -> Array:
    return weights / max(1, weights.sum() / total)


def disguised(original: Example, random: np.random.Generator) -> Example:
    """The page as if in an unknown language, and at times with names that mean nothing, or no metadata."""
    shape = original.shape
    opening, names = shape.opening, shape.names
    known = np.isin(opening.keys, list(bits(CUES))) & (random.random(len(opening.keys)) < 0.7)
    shape = replace(shape, opening=Words(opening.keys * known, opening.owners, opening.count))
    if random.random() < 0.5:
        distinct, places = np.unique(names.keys, return_inverse=True)
        kept = (random.random(len(distinct)) < 0.4) | np.isin(distinct, _OLD_TAGS)
        shape.names = Words(names.keys * kept[places], names.owners, names.count)
    if random.random() < 0.3:
        # Older pages part their text with line breaks, and have no h1 for a title.
        shape.tag = np.where(shape.tag == PARAGRAPH, 0, np.minimum(shape.tag, H1 - 1))
    if random.random() < 0.6:
        shape.hints = [0] * len(shape.hints)
    return replace(original, shape=shape, weights=original.weights / 2)
