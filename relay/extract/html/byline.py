"""The author and the date that a page prints beside its title, for when its metadata gives none."""

import re
from itertools import islice

from relay.extract.html.blocks import Block, Page
from relay.extract.html.tree import Element, Index, text_of

_AUTHOR = re.compile(r"author|byline|autor|auteur")
_AUTHORS_PAGE = re.compile(r"/(?:authors?|autor|auteur)[/-]\w")
_BY = r"(?i:(?:(?:written|posted) )?by|von|par|por|door|author|autor)(?::? )"
_NAME = r"(?:[^\W\d_a-z][\w.'’-]{1,20} ){1,2}[^\W\d_a-z][\w'’-]{1,20}"
_SIGNED = re.compile(rf"{_BY}({_NAME})(?: ?[|,·•/]| on | am |$)")
_PREFIX = re.compile(_BY)
_NOT_A_NAME = re.compile(r"[\d:|@]|author|autor|posts|\bby\b", re.IGNORECASE)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def _near_title(page: Page) -> list[Block]:
    title = next((number for number, block in enumerate(page.blocks) if block.node.tag == "h1"), None)
    return [] if title is None else page.blocks[max(0, title - 3) : title + 8]


def byline(page: Page) -> str:
    for block in _near_title(page):
        if len(block.text) > 150 or not block.text:
            continue
        if signed := _SIGNED.match(block.text):
            return signed[1]
        marked = [
            text_of(each)
            for each in islice(block.node.element.iter(), 12)
            if len(each) < 3 and _is_authors(each)
        ]
        for text in reversed(marked):
            name = " ".join(text[:200].split())
            name = name[prefix.end() :] if (prefix := _PREFIX.match(name)) else name
            if 2 < len(name) < 40 and name in block.text and not _NOT_A_NAME.search(name):
                return name
    return ""


def _is_authors(element: Element) -> bool:
    names = f"{element.get(b'class')} {element.get(b'rel')} {element.get(b'itemprop')}".lower()
    return bool(_AUTHOR.search(names) or _AUTHORS_PAGE.search(element.get("href", "")))


def marked_date(index: Index, page: Page) -> str:
    times = [each for each in index["time"][:200] if _DAY.match(each.get("datetime", ""))]
    near = {block.node.element for block in _near_title(page)} if times else set()
    for time in times:
        if not near.isdisjoint(islice(time.iterancestors(), 3)):
            return time.get("datetime", "")
    for time in times:
        marks = f"{time.get('itemprop')} {time.get('class')}".lower()
        if "publish" in marks or "entry-date" in marks or time.get("pubdate") is not None:
            return time.get("datetime", "")
    return ""
