"""What the fast paths share."""

import re
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from urllib.parse import quote, unquote

from relay.caller import Caller
from relay.document import SourceName
from relay.errors import HttpStatusError, Refused
from relay.extract.sites.jobs import Composed
from relay.net.body import Limit
from relay.policy.urls import DEFAULT_PORTS, Url
from relay.read.gate import Forbidden
from relay.read.page import FetchedPage, ReadOptions
from relay.read.parser import Parser

MAX_REPLY_BYTES = 10_000_000
_TITLE_CHARS = 300
_UNSAFE = re.compile(r"[\x00-\x1f\x7f\\\ufffd]")


def on_host(url: Url, hosts: Container[str]) -> bool:
    """A login or another port makes it something other than the site that we know."""
    return url.host in hosts and url.port == DEFAULT_PORTS[url.scheme] and not url.credentials


def segments(path: str) -> list[str]:
    """A path's decoded parts, or none if a server could take any of them for a step elsewhere."""
    decoded = unquote(path).removeprefix("/").removesuffix("/")
    parts = decoded.split("/")
    return [] if _UNSAFE.search(decoded) or {"", ".", ".."} & set(parts) else parts


def joined(parts: Iterable[str]) -> str:
    return "/".join(quote(part, safe="") for part in parts)


def selects(options: ReadOptions) -> bool:
    """Selectors speak of the site's own HTML."""
    return bool(options.target_selector or options.wait_for_selector)


def whole(content_type: str, head: bytes) -> Limit:
    return Limit(MAX_REPLY_BYTES, "fixed for a site's API", cut=False)


@contextmanager
def or_miss() -> Iterator[None]:
    """Go on after the block if its URL is absent or ruled out, which says nothing of the caller's own."""
    try:
        yield
    except HttpStatusError as error:
        if error.status not in (404, 410):
            raise
    except Refused as error:
        if not isinstance(error, Forbidden) and not error.code.startswith("robots"):
            raise


async def markdown_page(
    parser: Parser, source: SourceName, url: Url, composed: Composed, options: ReadOptions, caller: Caller
) -> FetchedPage:
    body = composed.text.encode()
    page = await parser.page([str(url)], body, "text/markdown; charset=utf-8", options, caller)
    page.source = source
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
