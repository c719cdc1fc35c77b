"""What every tool that shows a page says and records about it."""

import time
from typing import Literal

from relay.document import SourceName
from relay.evidence.fence import Notice, fitting, notice
from relay.evidence.rows import Visit
from relay.evidence.shown import Range
from relay.read.page import FetchedPage, Shortfall

_NAMES: dict[SourceName, str] = {
    "direct": "the site itself",
    "firecrawl": "Firecrawl",
    "crawl4ai": "Crawl4AI",
    "wayback": "the Wayback Machine",
    "github": "GitHub's API",
    "llms_txt": "the site's llms-full.txt",
    "kiwix": "an offline Kiwix copy",
    "hister": "the operator's Hister history",
    "youtube": "YouTube's captions",
    "reddit": "Reddit's feed",
    "local": "the offline index",
}
_SHORTFALLS: dict[Shortfall, Notice] = {
    "not_waited": notice("No browser read this page, so wait_for_selector had no effect."),
    "fixed_wait": notice("The browser could not wait for wait_for_selector, and paused a moment instead."),
    "not_selected": notice("The offline index keeps only text, so target_selector had no effect."),
    "no_adblock": notice("The browser refused the ad-blocking proxy, and went without it."),
}


def visit(
    page: FetchedPage,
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
        cache_age=page.cache_age,
        gave=gave,
        text=document.text,
        version=page.version,
        ranges=ranges or [],
        selector=selector,
        whole=not (document.cut or document.selected),
        paged=document.kind == "pdf",
        private=page.private,
    )


def caveats(page: FetchedPage) -> list[Notice]:
    """Everything about a page's text that is not as the site sent it."""
    document = page.document
    possible = [
        (
            document.wall,
            notice("This looks like a bot check, a consent form or an empty shell, not the page."),
        ),
        (len(page.chain) > 1, notice("The URL redirected: cite the one in the fence's source.")),
        (
            document.cut,
            notice("The text stops before its end: it is over a size limit, or its source has only part."),
        ),
        (document.selected, notice("The text is limited to what target_selector matched.")),
        (document.selector_missed, notice("target_selector matched nothing, so this is the whole page.")),
        (
            document.from_json_ld,
            notice("The page shows little without scripts: this is the text in its JSON-LD."),
        ),
        (
            document.boilerplate_chars > max(2000, len(document.text)),
            notice(
                "{n} characters were left out as boilerplate; target_selector=body gets everything.",
                n=document.boilerplate_chars,
            ),
        ),
        (
            document.unfolded,
            notice("Passages that the page shows only after a click: {n}.", n=document.unfolded),
        ),
        (
            document.pictures_unread,
            notice("Pictures in the document that were not read: {n}.", n=document.pictures_unread),
        ),
        (document.hidden_removed, notice("Hidden passages removed: {n}.", n=document.hidden_removed)),
        (
            document.invisible_removed,
            notice("Invisible characters removed: {n}.", n=document.invisible_removed),
        ),
    ]
    return origin_notices(page) + [text for applies, text in possible if applies]


def origin_notices(page: FetchedPage) -> list[Notice]:
    """Which source served a page, if not the site itself, and what went wrong on the way."""
    said = []
    if page.source != "direct":
        said.append(Notice(f"Read by way of {source_name(page.source)}."))
    if page.cache_age is not None:
        said.append(Notice(f"This copy is from the cache, fetched {ago(page.cache_age)}."))
    if page.archived:
        said.append(
            notice(
                "It is an archived copy from {year}-{month:02}-{day:02}; the live page may differ.",
                year=page.archived // 10_000,
                month=page.archived // 100 % 100,
                day=page.archived % 100,
            )
        )
    if page.indexed:
        when = time.strftime("%Y-%m-%d %H:%M", time.gmtime(page.indexed))
        said.append(Notice(f"It was indexed on {when} UTC; the original may have changed since."))
    if page.failed:
        said.append(Notice(f"Tried without success: {', '.join(map(source_name, page.failed))}."))
    return said + [_SHORTFALLS[each] for each in page.shortfalls]


def ago(seconds: int) -> str:
    """Such as `2 h 5 min ago`."""
    hours, minutes = divmod(seconds // 60, 60)
    if hours:
        return f"{hours} h {minutes} min ago"
    return f"{minutes} min {seconds % 60} s ago" if minutes else f"{seconds} s ago"


def source_name(source: SourceName) -> str:
    return _NAMES.get(source, source)


def window_end(text: str, start: int, stop: int, source: str) -> int:
    """Where a reply that shows `text[start:stop]` must end to fit; at a line's end, if one is near."""
    end = start + fitting(text[start:stop], source)
    if end < stop:
        return text.rfind("\n", end - (end - start) // 10, end) + 1 or end
    return end
