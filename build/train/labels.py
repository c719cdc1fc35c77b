"""What the model should answer for each block, worked out from what the page sets label.

The sets label running text only: they leave out prices, authors and often the items of a list. So the answer
to "is it content?" is mended here. Whatever lies between the title and the end of the labelled text is
content, unless its markup calls it furniture. Where we cannot tell, a block gets no weight, and the model
goes by what it looks like.
"""

import numpy as np

from bench.corpus import Sample, page_scores
from build.train.align import align
from relay.extract.html import shape as s
from relay.extract.html.context import Context
from relay.extract.html.lexicon import KINDS, bits, mask
from relay.extract.html.shape import Shape
from relay.extract.html.words import Array

_FURNITURE = mask("navigation", "footer", "related", "promotion", "consent", "filter")
_DOUBTFUL = mask("header", "aside", "form", "unseen", "overlay", "pitch")
_KIND_BITS = bits(KINDS)


def holding(texts: list[str], snippets: list[str]) -> Array:
    """Which blocks hold one of `snippets`, or are most of one."""
    squeezed = page_scores().squeezed
    parts = [part for part in map(squeezed, snippets) if part]
    return np.array(
        [
            any(
                (part in text and (len(part) > 25 or 2 * len(part) > len(text)))
                or (text in part and 2 * len(text) > len(part))
                for part in parts
            )
            for text in map(squeezed, texts)
        ]
    )


def running_text(sample: Sample, texts: list[str], context: Context) -> tuple[Array, Array]:
    """Each block's share of labelled text, and whether that is known."""
    if sample.text:
        return align(texts, sample.text), np.ones(len(texts))
    # Only a few snippets are labelled. Each speaks for the blocks that are styled like it.
    wanted, unwanted = holding(texts, sample.wanted), holding(texts, sample.unwanted)
    if not wanted.any():
        return wanted * 1.0, wanted * 0.0
    first, last = wanted.nonzero()[0][[0, -1]]
    is_between = (first <= context.every) & (context.every <= last)
    like_wanted = np.isin(context.alike, context.alike[wanted])
    like_unwanted = np.isin(context.alike, context.alike[unwanted]) & ~like_wanted
    is_text = wanted | (like_wanted & is_between & ~unwanted)
    is_apart = ~_around(context.shape, first, last, spare=0.3) & ~like_wanted
    return is_text * 1.0, (is_text | unwanted | like_unwanted | (is_apart & (context.every > last))) * 1.0


def content(sample: Sample, texts: list[str], context: Context, text: Array) -> tuple[Array, Array]:
    """Whether each block is content, and how sure that is."""
    shape, every = context.shape, context.every
    is_text = text > 0.5
    first, last = _span(shape, is_text)
    kinds = context.kinds_within(_named_kinds(shape), 0.6)
    # A name counts for nothing if the labelled text has it too.
    for bit in (1 << each for each in range(len(KINDS))):
        if (
            bit & (_FURNITURE | _DOUBTFUL)
            and 2 * shape.size @ (is_text & (kinds & bit > 0)) > shape.size @ is_text
        ):
            kinds &= ~bit
    is_furniture = (kinds & _FURNITURE > 0) | holding(texts, sample.unwanted) & (shape.size > 25)
    is_doubtful = kinds & _DOUBTFUL > 0
    is_between = (first <= every) & (every <= last)
    in_main = context.kinds_within(_named_kinds(shape), 0.97) & mask("main") > 0
    is_near = (in_main if in_main[is_text].mean() > 0.5 else True) & _before_footer(kinds, last)
    is_after = (every > last) & is_near & ~is_furniture & ~is_doubtful
    is_like = np.isin(context.alike, context.alike[is_text & is_between & (shape.size > 15)])
    is_inside = _around(shape, first, last)
    is_content = (is_between & (is_text | ~is_furniture)) | (is_after & (is_like | is_inside))
    sure = np.ones(len(texts))
    sure[is_between & ~is_text & (is_furniture != is_doubtful)] = 0.3
    sure[is_after & ~is_like] = 0.2 * is_inside[is_after & ~is_like]
    sure[(every < first) & is_inside & ~is_furniture & ~is_doubtful] = 0.2
    if sample.type in ("", "article"):
        # Nothing follows an article but its comments and teasers.
        return (is_content & is_between) * 1.0, 0.3 * np.where(every > last, 1, sure)
    return is_content * 1.0, sure


def _span(shape: Shape, is_text: Array) -> tuple[int, int]:
    """From the title to the end of the labelled text, without stray matches in the site's menus."""
    mass = (shape.size * is_text).cumsum()
    slack = min(60, 0.02 * mass[-1])
    first, last = int((mass > slack).argmax()), int((mass >= mass[-1] - slack).argmax())
    fit = (shape.tag == s.H1) * (1.2 - 0.5 * shape.linked) + (shape.tag >= s.FIRST_HEADING) * (
        shape.titled > 0.4
    )
    fit = fit * (shape.size > 0) * (mass <= mass[-1] / 2 + shape.size)
    if fit.max() > 0.9:
        titles = (fit == fit.max()).nonzero()[0]
        first = min(first, int(titles[np.abs(titles - first).argmin()]))
    return first, last


def _around(shape: Shape, first: int, last: int, spare: float = 0) -> Array:
    """The blocks of the smallest element that holds `first` to `last`, and `spare` times as many more."""
    width = shape.end - shape.start
    holds = (shape.start <= first) & (last < shape.end) & (width >= (1 + spare) * (last - first + 1))
    node = np.where(holds, width, width[0] + 1).argmin()
    every = np.arange(len(shape.size))
    return (shape.start[node] <= every) & (every < shape.end[node])


def _before_footer(kinds: Array, last: int) -> Array:
    """Whether each block comes before the run of footer blocks that is nearest the page's end."""
    is_footer = kinds & mask("footer") > 0
    is_footer[: last + 1] = False
    if not is_footer.any():
        return np.arange(len(kinds)) < max(last, len(kinds) - 15)
    end = is_footer.nonzero()[0][-1]
    return np.arange(len(kinds)) <= (~is_footer[:end]).nonzero()[0][-1]


def _named_kinds(shape: Shape) -> Array:
    kinds = np.zeros(shape.names.count, np.int64)
    found = [_KIND_BITS.get(key, 0) for key in shape.names.keys.tolist()]
    np.bitwise_or.at(kinds, shape.names.owners, found)
    return kinds[shape.markup]
