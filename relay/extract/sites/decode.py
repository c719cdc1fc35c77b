"""Replies that should be JSON or XML."""

from typing import TypeVar

import msgspec
from lxml import etree

from relay.errors import Unreadable
from relay.extract.html.tree import Element

T = TypeVar("T")


def unexpected(site: str) -> Unreadable:
    return Unreadable("bad_reply", f"{site} sent something other than what its API should. Try again later.")


def from_json(body: bytes, kind: type[T], site: str) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError):
        raise unexpected(site) from None


def from_xml(body: bytes, root_name: str, site: str) -> Element:
    try:
        root = etree.fromstring(body, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError:
        raise unexpected(site) from None
    if etree.QName(root).localname != root_name or root.getroottree().docinfo.internalDTD is not None:
        raise unexpected(site)
    return root
