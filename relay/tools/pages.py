"""What every tool that shows a page says and records about it."""

from typing import Literal

from relay.evidence.fence import Notice, fitting, notice
from relay.evidence.ledger import Range, Visit
from relay.read.page import Page


def visit(
    page: Page,
    gave: Literal["text", "metadata", "image", "nothing"],
    ranges: list[Range] | None = None,
    selector: str = "",
) -> Visit:
    document = page.document
    return Visit(
        url=page.url,
        requested_url=page.chain[0],
        title=document.metadata.title,
        from_cache=page.from_cache,
        gave=gave,
        text=document.text,
        version=page.version,
        ranges=ranges or [],
        selector=selector,
        whole=not (document.cut or document.selected),
    )


def caveats(page: Page) -> list[Notice]:
    """Everything about a page's text that is not as the site sent it."""
    document = page.document
    possible = [
        (len(page.chain) > 1, notice("The URL redirected: cite the one in the fence's source.")),
        (
            document.cut,
            notice("The document is over the relay's size limits: the text stops before its end."),
        ),
        (document.selected, notice("The text is limited to what target_selector matched.")),
        (document.selector_missed, notice("target_selector matched nothing, so this is the whole page.")),
        (document.hidden_removed, notice("Hidden passages removed: {n}.", n=document.hidden_removed)),
        (
            document.invisible_removed,
            notice("Invisible characters removed: {n}.", n=document.invisible_removed),
        ),
    ]
    return [text for applies, text in possible if applies]


def window_end(text: str, start: int, stop: int, source: str) -> int:
    """Where a reply that shows `text[start:stop]` must end to fit; at a line's end, if one is near."""
    end = start + fitting(text[start:stop], source)
    if end < stop:
        return text.rfind("\n", end - (end - start) // 10, end) + 1 or end
    return end
