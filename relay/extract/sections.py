"""Finds the section that a caller names."""

import difflib
import re
from collections.abc import Sequence

from relay.document import Heading
from relay.errors import BadArgument


def find_section(headings: Sequence[Heading], name: str) -> list[Heading]:
    """The headings that `name` fits best: exactly, by its words, or as a part. `A > B` is B within A."""
    for steps in ([name], name.split(">")):
        found: Sequence[Heading] = headings
        for depth, step in enumerate(steps):
            outer = found[0] if depth and found else None
            inside = [each for each in headings if not outer or outer.start < each.start < outer.stop]
            found = _matching(inside, step) if found else []
        if found:
            return list(found)
    titles = list(dict.fromkeys(heading.title for heading in headings[:500]))
    near = difflib.get_close_matches(name, titles, 3, 0.5) or titles[:7]
    hint = (
        f"It has, for example: {'; '.join(near)}. The outline lists all."
        if near
        else "It has no headings: use a query."
    )
    raise BadArgument("no_section", f"The document has no such section. {hint}")


def _matching(headings: Sequence[Heading], name: str) -> list[Heading]:
    name = name.strip().lstrip("#").strip().casefold()
    if exact := [heading for heading in headings if heading.title.casefold() == name]:
        return exact
    words = _words(name)
    partial = [
        (heading, title) for heading in headings if words and words in (title := _words(heading.title))
    ]
    return [heading for heading, title in partial if title == words] or [heading for heading, _ in partial]


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
