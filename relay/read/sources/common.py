"""What the shortcuts share."""

import re
from collections.abc import Container, Iterable
from urllib.parse import quote, unquote

from relay.extract.sites.jobs import Composed
from relay.net.body import Limit
from relay.policy.urls import DEFAULT_PORTS, Url
from relay.read.sources.contract import FetchedPage, Fetcher

MAX_REPLY_BYTES = 10_000_000
_TITLE_CHARS = 300
_UNSAFE = re.compile(r"[\x00-\x1f\x7f\\\ufffd]")


def on_host(url: Url, hosts: Container[str]) -> bool:
    """A login or another port makes it something other than the site that we know."""
    return url.host in hosts and url.port == DEFAULT_PORTS[url.scheme] and not url.credentials


def segments(path: str) -> list[str]:
    """A path's decoded parts, or none if any is empty, `..` or otherwise able to lead to another path."""
    decoded = unquote(path).removeprefix("/").removesuffix("/")
    parts = decoded.split("/")
    return [] if _UNSAFE.search(decoded) or {"", ".", ".."} & set(parts) else parts


def joined(parts: Iterable[str]) -> str:
    return "/".join(quote(part, safe="") for part in parts)


def whole(content_type: str, head: bytes) -> Limit:
    return Limit(MAX_REPLY_BYTES, "fixed for a site's API", cut=False)


async def markdown_page(fetcher: Fetcher, composed: Composed) -> FetchedPage:
    page = await fetcher.parse(composed.text.encode(), "text/markdown; charset=utf-8")
    document = page.document
    document.hidden_removed += composed.hidden_removed
    document.cut |= composed.cut
    if document.text.startswith("# ") and not document.metadata.title:
        document.metadata.title = document.text[2 : 2 + _TITLE_CHARS].partition("\n")[0]
    return page


def usable(page: FetchedPage) -> bool:
    """Whether a stored copy answers the call. Where it does not, the live page may."""
    document = page.document
    return bool(document.text.strip()) and not document.wall and not document.selector_missed
