"""Which blocks of a page a reader came for.

For an agent, a lost fact costs far more than a spare line. A model that judges block by block drops whatever
looks unlike prose: prices, authors, signatures, the items of a list. So the model only says where the content
is and what type of page this is, and the choice is made by region and by record:

- `article.py` keeps an article's body, less what was inserted into it, and nothing that follows it.
- `region.py` keeps the content region of any other page, less what is known to be furniture.
- `posts.py` and `items.py` find the records in that region, which stay or go whole.
"""

from itertools import compress

import numpy as np
from msgspec import Struct

from relay.extract.html import shape as s
from relay.extract.html.article import article_body
from relay.extract.html.blocks import MAX_JUDGED_BLOCKS, Block, Page
from relay.extract.html.context import Context
from relay.extract.html.figures import settle_images
from relay.extract.html.furniture import unmarked
from relay.extract.html.items import in_items, item_runs, keep_items
from relay.extract.html.judged import Judged
from relay.extract.html.lexicon import mask
from relay.extract.html.metadata import Declared
from relay.extract.html.model import Model
from relay.extract.html.notes import keep_notes
from relay.extract.html.parts import Part
from relay.extract.html.posts import find_posts
from relay.extract.html.region import content_region, manual_body
from relay.extract.html.title import find_title
from relay.extract.html.words import Array

# Leaving anything out of a page this short saves nothing.
SHORT_PAGE_BYTES = 1000
# Less content than this means that the model has missed the page's point.
_LITTLE_CHARS, _LITTLE_STORY_CHARS = 200, 50
# The chances at which a page is read as being of a type. To take another page for an article loses the most.
_MANUAL, _THREAD, _MAYBE_ARTICLE, _SURELY_ARTICLE = 0.3, 0.25, 0.35, 0.95
_RECIPE_FACT = 0.2
_PARAGRAPH_BYTES = 200
_SITE_PARTS = mask("navigation", "header", "footer", "aside", "related", "comments", "promotion")


class Choice(Struct):
    parts: list[Part]
    """What to write after the title, in order."""
    kept: list[Block]
    """The blocks in `parts`, and the title."""
    left_out: list[Block]
    """The others, less the menus."""
    title: Block | None = None
    near_title: list[Block] = []
    is_signed: bool = True
    """Whether the page is one piece of writing, so that an author and a date near its title are its own."""


def choose(page: Page, said: Declared, url: str, model: Model) -> Choice:
    blocks = page.blocks
    if not 0 < len(blocks) <= MAX_JUDGED_BLOCKS or _is_short(blocks):
        return _cautiously(page)
    context = Context(s.measure(page, said))
    judged = Judged(page, context, model.judge(context), url)
    size = context.shape.size
    title = find_title(judged)
    keep, records, is_signed = _by_type(judged, title, said)
    keep_notes(judged, keep)
    is_little = size @ keep < (_LITTLE_STORY_CHARS if is_signed else _LITTLE_CHARS)
    if is_little or (not records and _has_no_site(judged, keep)):
        keep |= unmarked(page)
    figures = settle_images(judged, keep, is_signed and not records)
    if title is not None:
        keep[title] = True
    if not keep.any():
        return _cautiously(page)
    start = int(keep.argmax()) if title is None else title
    return Choice(
        _parts(blocks, keep, figures | records, title),
        list(compress(blocks, keep.tolist())),
        list(compress(blocks, (~keep & (size > 0) & ~judged.is_menu()).tolist())),
        None if title is None else blocks[title],
        _near(blocks, start),
        is_signed,
    )


def _by_type(judged: Judged, title: int | None, said: Declared) -> tuple[Array, dict[int, Part], bool]:
    """Which blocks stay, the records among them, and whether the page is one piece of writing."""
    opinion = judged.opinion
    if said.is_manual or opinion.manual > _MANUAL:
        return manual_body(judged, title), {}, True
    if (
        opinion.article > _MAYBE_ARTICLE
        and opinion.thread < _THREAD
        and not _is_for_sale(judged, title, said)
    ):
        keep = article_body(judged, title)
        if _is_article(judged, keep):
            if title is not None and _is_recipe(judged, title, said):
                keep |= _recipe_facts(judged, title)
            return keep, {}, True
    keep = content_region(judged, title)
    posts = find_posts(judged, keep, title) if opinion.thread > _THREAD else {}
    records = posts or keep_items(judged, item_runs(judged), keep)
    return keep, records, opinion.article > 0.7 and not (records or said.offer)


def _is_for_sale(judged: Judged, title: int | None, said: Declared) -> bool:
    """A product with a long description looks like an article, but for the price beside its name."""
    if said.offer and not said.json_ld_article:
        return True
    shape, near = judged.shape, slice(title, title + 8) if title is not None else slice(0)
    is_price = (shape.characters[s.CURRENCY, near] > 0) & (shape.size[near] < 40) & (shape.linked[near] < 0.5)
    return bool((is_price & (judged.kinds[near] & mask("product") > 0)).any())


def _is_recipe(judged: Judged, title: int, said: Declared) -> bool:
    around = judged.blocks[title].node.element.iterancestors()
    return "Recipe" in said.types or any(each.get("itemtype", "").endswith("/Recipe") for each in around)


def _recipe_facts(judged: Judged, title: int) -> Array:
    """A recipe reads like an article, but its amounts, times and short steps do not read like its text."""
    is_own = judged.kinds & mask("comments", "related", "promotion", "form", "byline") == 0
    is_own &= (judged.context.every > title) & (judged.opinion.content > _RECIPE_FACT)
    facts: Array = content_region(judged, title) & is_own & (judged.shape.linked < 0.9)
    return facts


def _is_article(judged: Judged, body: Array) -> bool:
    """The less sure the model is, the more of what looks like content must be in the `body`."""
    chance, size = judged.opinion.article, judged.shape.size
    content = judged.opinion.content**2 * np.minimum(size, 300)
    if content @ body < np.interp(chance, (_MAYBE_ARTICLE, _SURELY_ARTICLE), (0.75, 0.25)) * content.sum():
        return False
    if chance > _SURELY_ARTICLE:
        return True
    # A few lines among much other text only introduce a page. A listing's summaries only read like a story.
    is_scrap = chance < 0.8 and size @ body < min(500, 0.2 * size @ (judged.shape.linked < 0.5))
    return not is_scrap and size @ (body & in_items(item_runs(judged), len(size))) < 0.4 * (size @ body)


def _near(blocks: list[Block], title: int) -> list[Block]:
    """The blocks where a byline would stand: between the title and the text, or just above the title."""
    after = blocks[title + 1 : title + 12]
    paragraphs = [number for number, block in enumerate(after) if len(block.text.encode()) > _PARAGRAPH_BYTES]
    # The first may be a summary.
    return [*after[: paragraphs[1] if len(paragraphs) > 1 else None], *blocks[max(0, title - 3) : title]]


def _is_short(blocks: list[Block]) -> bool:
    return len(blocks) < 100 and sum(len(block.text.encode()) for block in blocks) < SHORT_PAGE_BYTES


def _cautiously(page: Page) -> Choice:
    """Everything but what the page itself marks as furniture."""
    keep = unmarked(page)
    if not any(keep):
        keep = [True] * len(keep)
    kept = list(compress(page.blocks, keep))
    rest = [
        block
        for block, is_kept in zip(page.blocks, keep, strict=True)
        if not is_kept and block.link_chars < 0.8 * len(block.text)
    ]
    title = next((block for block in kept[:20] if block.node.tag == "h1" and block.text), None)
    near = _near(kept, kept.index(title)) if title else []
    return Choice([block for block in kept if block is not title], kept, rest, title, near)


def _has_no_site(judged: Judged, keep: Array) -> bool:
    """Whether it is a plain document, such as a README, with no site around it to be left out."""
    shape = judged.shape
    if judged.page.has_menus or (judged.kinds & _SITE_PARTS).any():
        return False
    links = shape.linked * ~keep
    return bool(shape.size @ links < 0.1 * shape.size.sum() and links[: keep.argmax()].sum() < 4)


def _parts(blocks: list[Block], keep: Array, groups: dict[int, Part], title: int | None) -> list[Part]:
    """The kept blocks, with each group in the place of the block whose number it is filed under."""
    grouped = {block for group in groups.values() if not isinstance(group, Block) for block in group.blocks}
    if title is not None:
        grouped.add(blocks[title])
    parts: list[Part] = []
    for number in sorted({*keep.nonzero()[0].tolist(), *groups}):
        if number in groups:
            parts.append(groups[number])
        if keep[number] and blocks[number] not in grouped:
            parts.append(blocks[number])
    return parts
