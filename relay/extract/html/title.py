"""Which block names the page."""

import re

import numpy as np

from relay.extract.html import shape as s
from relay.extract.html.blocks import Block
from relay.extract.html.judged import Judged, links_in

_MAX_CHARS = 400
_LEAST_FIT = 0.75
_FRONT_PAGE = re.compile(r"(?:(?:https?:)?//[^/]+|\.)?/?(?:index\.\w+)?")


def find_title(judged: Judged) -> int | None:
    """The heading that best fits the declared title and stands just before the content."""
    shape, content = judged.shape, judged.opinion.content
    mass = (content * shape.size).cumsum()
    is_declared = shape.titled > 0.5
    is_h1 = shape.tag == s.H1
    fit = (
        is_declared * (0.8 + 0.5 * judged.is_heading)
        + is_h1 * (0.9 - 0.3 * shape.linked + np.minimum(shape.on_topic, 0.3))
        + 0.6 * content
        - 2 * np.maximum((mass - content * shape.size) / (mass[-1] + 1) - 0.1, 0)
    )
    fit *= (is_declared | is_h1) & (shape.size > 1) & (shape.size < _MAX_CHARS) & (shape.tag != s.CODE)
    for number in (-fit).argsort(kind="stable")[:3].tolist():
        if fit[number] > _LEAST_FIT and not (content[number] < 0.7 and _is_logo(judged.blocks[number])):
            return int(number)
    return None


def _is_logo(block: Block) -> bool:
    """Whether it links to a site's front page, or is marked as its name."""
    names = " ".join(block.node.markup).lower()
    targets = [link.get("href", "") for link in links_in(block)]
    return "logo" in names or "site" in names or any(map(_FRONT_PAGE.fullmatch, targets))
