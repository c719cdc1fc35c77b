"""Tells the links that an article's author lists from those that advertise the site's other stories."""

import re
from urllib.parse import urlsplit

import numpy as np

from relay.extract.html import shape as s
from relay.extract.html.blocks import Block
from relay.extract.html.judged import Judged, links_in
from relay.extract.html.words import Array

_FILE = re.compile(r"\.(?!s?html?\b|php|aspx?|cms|ece)[a-z][a-z0-9]{1,3}(?:[?#]|$)", re.IGNORECASE)
# A story's address has its headline, its number or its year.
_STORY = re.compile(r"(?:[-_][^-_/]{1,30}){3}|\d{5}|/20\d\d/")
_HEADLINE_BYTES = 15
_LABEL_CHARS = 40
_LEAD_IN_CHARS = 25
_JUDGED_LINKS = 3


def settle_links(judged: Judged, keep: Array, is_written: Array, chances: Array) -> None:
    """Decides on each run of blocks that are little but links, and on the line that introduces it."""
    shape = judged.shape
    is_cued = judged.opens_with("related", "read on", "share", "subscribe", "advert")
    unlinked = shape.size * (1 - shape.linked)
    is_link = (shape.linked > 0.5) & (unlinked < _LABEL_CHARS) & (shape.tag != s.CELL) & (shape.tag != s.CODE)
    worded = shape.size.nonzero()[0]
    padded = np.zeros(len(worded) + 2, bool)
    padded[1:-1] = is_link[worded]
    edges = (padded[1:] != padded[:-1]).nonzero()[0]
    matters = [0, *(keep | is_written)[worded].cumsum().tolist()]
    site = (urlsplit(judged.url).hostname or "").removeprefix("www.")
    for first, stop in edges.reshape(-1, 2).tolist():
        if not first or matters[first] == matters[stop]:
            continue
        run, before = worded[first:stop], int(worded[first - 1])
        blocks = [judged.blocks[each] for each in run[:_JUDGED_LINKS]]
        introduces = judged.is_heading[before] or shape.last[before] == s.COLON
        is_label = introduces and shape.size[before] < _LABEL_CHARS
        # An author introduces a list with a sentence, and a site with a heading.
        has_lead_in = introduces and not judged.is_heading[before] and shape.size[before] > _LEAD_IN_CHARS
        is_announced = (is_cued[run] & (unlinked[run] > 3)).any() or (is_label and is_cued[before])
        if all(_is_headline(block, site) for block in blocks) and (
            is_announced or (not has_lead_in and all(map(_leads_to_story, blocks)))
        ):
            keep[run] &= (chances[run] > 0.8) & (not is_announced)
            keep[before] &= keep[run].any() or not (introduces and shape.size[before] < 2 * _LABEL_CHARS)
        elif introduces and is_written[before] and is_written[run].all():
            keep[run] = keep[before] = True


def _is_headline(block: Block, site: str) -> bool:
    """Whether it is long enough for one, and leads to another page of the site."""
    targets = [link.get("href", "") for link in links_in(block)]
    return len(block.text.encode()) > _HEADLINE_BYTES and not any(
        target.startswith("#")
        or _FILE.search(target.rpartition("/")[2])
        or ("//" in target[:8] and site not in target)
        for target in targets
    )


def _leads_to_story(block: Block) -> bool:
    return any(_STORY.search(link.get("href", "")) for link in links_in(block))
