"""Where a page's links lead."""

from collections.abc import Iterable, Iterator
from itertools import islice

from lxml import etree

from relay.extract.html.blocks import BLOCK_TAGS
from relay.extract.html.inline import absolute, leads_back
from relay.extract.html.tree import Element, collapse
from relay.policy.urls import without_tracking

MAX_LINKS = 5000
_NAME_CHARS = 200
_MAX_TEXTS = 200
_UNSHOWN = frozenset({"script", "style", "svg", "template", "noscript"})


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


def name_links(
    roots: Iterable[Element], unseen: Iterable[Element], url: str, base: str
) -> list[tuple[str, str]]:
    """The text and target of each link that leads away from `url`, once for each target."""
    hidden = set(unseen)
    skipped = {link for each in hidden for link in each.iter("a", "area")}
    names: dict[str, str] = {}
    is_text: set[str] = set()
    for link in (link for root in roots for link in root.iter("a", "area") if link not in skipped):
        target = without_tracking(absolute(base, link.get("href", "")))
        if not target or leads_back(target, url) or target in is_text:
            continue
        if text := collapse("".join(islice(_texts(link, hidden), _MAX_TEXTS))):
            is_text.add(target)
        names[target] = (text or names.get(target) or _description(link, hidden))[:_NAME_CHARS]
        if len(names) == MAX_LINKS:
            break
    return [(name, target) for target, name in names.items()]


def _texts(link: Element, hidden: set[Element]) -> Iterator[str]:
    walk = etree.iterwalk(link, events=("start", "end"))
    for event, each in walk:
        gap = " " if each.tag in BLOCK_TAGS or each.tag == "br" else ""
        if event == "end":
            yield gap + (each.tail or "" if each is not link else "")
        elif each in hidden or each.tag in _UNSHOWN:
            walk.skip_subtree()
        else:
            yield gap + (each.text or "")


def _description(link: Element, hidden: set[Element]) -> str:
    """Of a link that is only a picture."""
    images = (each for each in islice(link.iter("img", "area"), _MAX_TEXTS) if each not in hidden)
    return collapse(next((alt for each in images if (alt := each.get("alt"))), ""))
