"""The lines that a page's text opens with: its title, then its author and date, or a product's offer."""

import re

from msgspec import Struct

from relay.extract.dates import day_of, find_date, iso_date
from relay.extract.html.blocks import HEADINGS, Block
from relay.extract.html.metadata import Declared
from relay.extract.html.parts import Part

_LINE_CHARS = 80
_REACH = 8
# These add nothing to a name or a date. Any other word may, as in "Reviewed by" or "Closes on".
_FILLERS = frozenset(
    "by posted published written author date on at in am pm von vom um uhr autor veröffentlicht "  # noqa: SIM905
    "par le publié por el publicado di door monday tuesday wednesday thursday friday saturday sunday".split()
)
_PARTS = frozenset({"pre", "li", "td", "th", "dt"})
_NAME = re.compile(r"[^\W\d_][\w.'’-]*(?: [\w.'’-]+){0,3}")
_NAME_BREAK = re.compile(r", | and | & ")
_MAX_NAMES = 12
_DAY = re.compile(r"\d{4}-\d\d(?:-\d\d)?")
_UPDATED = re.compile(
    r"(?:last |zuletzt )?(?:updated?|modified|edited|reviewed|revised|aktualisiert|geändert|mis à jour"
    r"|modifié|actualizado|atualizado|aggiornato|bijgewerkt|обновлено)\b|(?:最終|最后)?更新",
    re.IGNORECASE,
)
_WORDS = re.compile(r"\w+")
_WORD = re.compile(r"[^\W\d_]+")


class Opening(Struct):
    title: str
    line: str
    said: set[Block]
    """The blocks that say no more than these lines."""


def opening(
    said: Declared, title: Block | None, near: list[Block], parts: list[Part], *, signed: bool
) -> Opening:
    """`near` are the blocks around the title. Unless `signed`, an author and a date there are an item's."""
    name = title.text if title else said.shown_title
    first = [part for part in parts[:_REACH] if isinstance(part, Block) and _stands_alone(part)]
    repeats = {block for block in first if _is_repeat(block, name)}
    if not signed:
        return Opening(name, said.offer, repeats)
    author = said.metadata.author if _is_names(said.metadata.author) else ""
    dates = _dates(iso_date(said.metadata.date), near, author)
    line = " · ".join(filter(None, (author and f"By {author}", *dates)))
    known = _words(line) | _FILLERS
    for block in first:
        is_byline = (author and author.lower() in block.text.lower()) or any(
            each in block.text for each in dates
        )
        if is_byline and len(block.text) <= _LINE_CHARS and _words(block.text) <= known:
            repeats.add(block)
    return Opening(name, line, repeats)


def _words(text: str) -> set[str]:
    return {*_WORD.findall(text.lower())}


def _stands_alone(block: Block) -> bool:
    """Whether it has words, and leaves no gap in a table, a list or code if it goes."""
    node = block.node
    return bool(block.text) and all(each is None or each.tag not in _PARTS for each in (node, node.context))


def _is_repeat(block: Block, title: str) -> bool:
    """Pages often have their title twice, for another size of screen or for search engines."""
    if len(block.text) > 2 * len(title):
        return False
    own, known = _WORDS.findall(block.text.lower()), _WORDS.findall(title.lower())
    return own == known or (block.node.tag in HEADINGS and len(own) > 4 and set(own) <= set(known))


def _is_names(author: str) -> bool:
    """The author may come from metadata that no visitor sees, which is no place to slip in a sentence."""
    names = _NAME_BREAK.split(author)
    return (
        len(names) <= _MAX_NAMES
        and all(_NAME.fullmatch(name) and (len(names) == 1 or not name[0].islower()) for name in names)
        and sum(word[0].islower() for word in author.split() if word != "and") <= max(1, len(names))
    )


def _dates(declared: str, near: list[Block], author: str) -> list[str]:
    """The day as the page prints it, so that it can be quoted, and the declared day if that tells more."""
    day = found[0] if (found := _DAY.match(declared)) else ""
    printed = [(found, block) for block in near if len(block.text) < 200 and (found := find_date(block.text))]
    for found, _ in printed:
        if day and day_of(found) == day:
            return [found[0]]
    for found, block in printed:
        if len(block.text) <= _LINE_CHARS and block.link_chars < len(block.text):
            # It may be the day of an update or a deadline, so it keeps its own words.
            label = block.text[: found.end()]
            if update := _UPDATED.search(label):
                label = label[update.start() :]
            elif (author and author in label) or (not day and _words(label) <= _words(found[0]) | _FILLERS):
                label = found[0]
            return list(filter(None, (day, label if len(label.split()) < 7 else found[0])))
    return [day] if day else []
