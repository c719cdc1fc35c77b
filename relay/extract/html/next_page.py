"""The address at which a page goes on: the next page of an article, a listing, a thread or a manual.

`rel=next` and the word "Next" also lead to a blog's next post or a shop's next product, which is not more
of the same. So outside a manual, the address must also look like that of a further page.
"""

import re
from collections.abc import Iterator
from urllib.parse import quote

from relay.extract.html.blocks import Page
from relay.extract.html.inline import absolute
from relay.extract.html.tree import Element, Index, text_of
from relay.policy.urls import without_tracking

_MAX_PAGER_CHARS = 200
_MAX_LINKS = 5000
_WORDS = (
    "next|older (?!comments)|more results|load more|weiter|nächste|ältere|suivante?|siguiente|próxim[ao]"
    "|seguinte|successiv[ao]|avanti|volgende|nästa|neste|næste|następna|další|sonraki|далее|следующая"
)
_SAYS_NEXT = re.compile(
    rf"\W*(?:(?:page|p[aá]gina) )?(?:(?:{_WORDS})\b|下一?[页頁]|次へ|次のページ|다음)|(?:older|[›>→»])$"
)
# The numbers of the first pages stand side by side, or each in an item of its own.
_HAS_NUMBER = re.compile(r"\d(?<!\S\d)\d{0,3}(?: \d|$)")
# Each branch starts with a plain character, so that `re` skips quickly over all others.
_HAS_SIGN = re.compile(r"›|>|→|»|next\W*$|weiter\W*$|s(?:uivante?|iguiente)\W*$")
_PAGE_NUMBER = re.compile(
    r"(?:[?&;](?:[\w\[\]%-]{0,30}page\w{0,10}|p|pg|pn|seite|pagina)=|(?<!comment)[/_,-](?:page|seite|p)[/_-]?)"
    r"(\d{1,4})(?![\w-])|/(\d{1,3})/?(?=$|\?)",
    re.IGNORECASE,
)
_POSITION = re.compile(r"[?&;](?:start|offset|st|skip|from|after|before|cursor|updated-max|\w{0,10}token)=")
_SUFFIX = re.compile(r"[_,/-][a-z]{0,2}\d{1,4}")
_EXTENSION = re.compile(r"(?:\.[a-z]{3,5}|/)$")
_MANUAL_PATH = re.compile(r"/(?:docs?|documentation|manual|handbook)/")


def next_page(index: Index, page: Page, url: str, base: str, *, is_manual: bool) -> str:
    """`url` is the page's own address, and `base` that of its links."""
    url = without_tracking(url)
    here = _number(url)
    for link, label in _candidates(index, page):
        target = without_tracking(absolute(base, link.get("href", "").partition("#")[0]))
        if not target or target == url or _site(target) != _site(base):
            continue
        number, is_alike = _number(target), _stem(target) == _stem(url)
        if label.isdecimal():
            is_next = is_alike and int(label) == number == (here or 1) + 1
        elif number:
            # Some sites count from 0.
            is_next = not label or number == (here or 1) + 1 or (is_alike and number == here + 1)
        else:
            is_next = _goes_on(target, url) or is_manual or _is_in_manual(index, url)
        if is_next:
            return quote(target, "%/:?@!$&'()*+,;=[]", errors="replace")
    return ""


def _candidates(index: Index, page: Page) -> Iterator[tuple[Element, str]]:
    """Links that say "next" or show a number, each with that text. It is empty if `rel` says so."""
    yield from ((each, "") for each in index["link"] if _has_rel(each, "next"))
    count = 0
    for block in page.blocks:
        if not block.link_chars or len(block.text) > _MAX_PAGER_CHARS:
            continue
        if _SAYS_NEXT.match(text := block.text.lower()) or _HAS_SIGN.search(text) or _HAS_NUMBER.search(text):
            for link in (link for _, tag, link in block.marks if tag == "a" and link is not None):
                if (count := count + 1) > _MAX_LINKS:
                    return
                label = text if len(text) == block.link_chars < 5 else text_of(link).strip().lower()
                if _has_rel(link, "next"):
                    yield link, ""
                elif (label.isdecimal() and len(label) < 5) or _SAYS_NEXT.match(label):
                    yield link, label


def _has_rel(link: Element, kind: str) -> bool:
    return kind in link.get(b"rel", "").lower().split()


def _is_in_manual(index: Index, url: str) -> bool:
    """Sphinx does not always name itself, but always links to a page for searching."""
    has_search = any(_has_rel(each, "search") and not each.get("type") for each in index["link"])
    return has_search or _MANUAL_PATH.search(url) is not None


def _goes_on(target: str, url: str) -> bool:
    """Whether it names a position in a list, or is like `story-2.html` after `story.html`."""
    if _POSITION.search(target):
        return True
    ours, theirs = _path(url), _path(target)
    first = ours if theirs.startswith(ours) else ours.rstrip("0123456789")[:-1]
    return bool(first) and theirs.startswith(first) and _SUFFIX.fullmatch(theirs, len(first)) is not None


def _number(url: str) -> int:
    match = _PAGE_NUMBER.search(url, url.find("/", len("https://")))
    return int(match[1] or match[2]) if match else 0


def _path(url: str) -> str:
    return _EXTENSION.sub("", "/" + "".join(url.partition("?")[0].split("/", 3)[3:]))


def _stem(url: str) -> str:
    return _PAGE_NUMBER.sub("", _path(url))


def _site(url: str) -> str:
    return "".join(url.split("/")[2:3]).lower().removeprefix("www.")
