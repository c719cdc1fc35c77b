"""From bytes to an element tree, and CSS selectors over it."""

import re
from typing import TypeAlias, cast

from cssselect import HTMLTranslator, SelectorError
from lxml import etree
from w3lib.encoding import html_to_unicode

from relay.errors import BadArgument, Unreadable

Element: TypeAlias = etree._Element

MAX_DEPTH = 20_000
MAX_SELECTOR_CHARS = 1000

# A browser reads on after these, inside whatever is open; libxml2 closes everything.
_PAGE_END = re.compile(rb"</(?:body|html)\s*>", re.IGNORECASE)
_NAME = re.compile(r"[a-z][a-z0-9_-]*")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def parse(body: bytes, content_type: str, url: str) -> Element:
    source = _PAGE_END.sub(b"", html_to_unicode(content_type, body, url=url or None)[1].encode())
    parser = etree.HTMLParser(
        encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True, collect_ids=False
    )
    root: Element | None = etree.fromstring(source, parser) if source else None
    if any(error.level_name == "FATAL" for error in parser.error_log):
        deep = etree.HTMLParser(encoding="utf-8", huge_tree=True, target=_DeepBuilder())  # type: ignore[call-overload]
        root = etree.fromstring(source, deep)
    return etree.Element("html") if root is None else root


class _DeepBuilder:
    """A slower tree builder, for the pages that libxml2's own gives up on at depth 2,048."""

    def __init__(self) -> None:
        self._builder = etree.TreeBuilder()
        self._open: list[str] = []
        self._root = cast(Element, self._builder.start("html", {}))

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) >= MAX_DEPTH:
            raise Unreadable(
                "too_deep", f"The page nests elements more than {MAX_DEPTH:,} deep. Look for another source."
            )
        self._open.append(tag if _NAME.fullmatch(tag) else "span")
        valid = {
            name: _NOT_XML.sub(" ", value) for name, value in attributes.items() if _NAME.fullmatch(name)
        }
        self._builder.start(self._open[-1], valid)

    def end(self, tag: str) -> None:
        self._builder.end(self._open.pop())

    def data(self, text: str) -> None:
        self._builder.data(_NOT_XML.sub(" ", text))

    def close(self) -> Element:
        return self._root[0] if len(self._root) else self._root


def select(root: Element, selector: str, name: str) -> list[Element]:
    """The matches of `selector`, which an error calls `name`."""
    if not selector.strip():
        return []
    if len(selector) > MAX_SELECTOR_CHARS:
        raise BadArgument("selector", f"{name} is over {MAX_SELECTOR_CHARS:,} characters long. Shorten it.")
    try:
        matches: list[Element] = root.xpath(HTMLTranslator().css_to_xpath(selector))
    except (SelectorError, etree.XPathError, RecursionError, ValueError) as error:
        raise BadArgument(
            "selector",
            f"{name} is not a usable CSS selector ({error}). Use one like 'article' or '#content'.",
        ) from None
    return matches


def text_of(element: Element) -> str:
    return etree.tostring(element, method="text", encoding="unicode", with_tail=False)
