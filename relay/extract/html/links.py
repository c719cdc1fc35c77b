"""Where a page's links lead."""

from collections.abc import Iterable

from relay.extract.html.inline import absolute
from relay.extract.html.tree import Element

MAX_LINKS = 5000


def list_links(root: Element, unseen: Iterable[Element], base: str) -> list[str]:
    """The http(s) targets outside `unseen`, in order, without fragments, each once."""
    skipped = {link for each in unseen for link in each.iter("a", "area")}
    references = (
        link.get("href", "").partition("#")[0] for link in root.iter("a", "area") if link not in skipped
    )
    found: dict[str, None] = {}
    for reference in dict.fromkeys(references):
        if url := absolute(base, reference):
            found[url] = None
            if len(found) == MAX_LINKS:
                break
    return list(found)
