"""What every tool that shows a page says and records about it."""

import time
from typing import Literal

from relay.evidence.fence import fitting
from relay.evidence.notices import Notice, OwnWords, Say, those_that_apply
from relay.evidence.rows import Visit
from relay.evidence.shown import Range, merged
from relay.read.page import FetchedPage, Shortfall
from relay.read.sources import describe_source

_MAX_RUNS = 10
_SHORTFALLS: dict[Shortfall, Notice] = {
    "not_waited": Say.NOT_WAITED(),
    "not_rendered": Say.NOT_RENDERED(),
    "never_matched": Say.NEVER_MATCHED(),
    "page_capped": Say.PAGE_CAPPED(),
    "page_unsettled": Say.PAGE_UNSETTLED(),
    "requests_refused": Say.REQUESTS_REFUSED(),
    "requests_failed": Say.REQUESTS_FAILED(),
    "top_only": Say.TOP_ONLY(),
    "fixed_wait": Say.FIXED_WAIT(),
    "not_selected": Say.NOT_SELECTED(),
    "no_adblock": Say.NO_ADBLOCK(),
    "ocr_failed": Say.OCR_FAILED(),
    "pages_at_end": Say.PAGES_AT_END(),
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
        whole=not (document.cut or document.selected or (page.growing and document.scanned_pages)),
        growing=page.growing,
        ocr_pages=document.ocr_pages,
        paged=document.kind == "pdf",
        private=page.private,
        inside=page.inside,
    )


def caveats(page: FetchedPage) -> list[Notice]:
    """Everything about a page's text that is not as the site sent it."""
    document = page.document
    said = origin_notices(page)
    if document.left_out:
        said.append(Say.LEFT_OUT(n=document.boilerplate_chars, start=len(document.text)))
    return (
        said
        + _about_scans(page)
        + those_that_apply(
            {
                Say.WALL: document.wall,
                Say.REDIRECTED: len(page.chain) > 1,
                Say.TEXT_CUT: document.cut,
                Say.SELECTED: document.selected,
                Say.SELECTOR_MISSED: document.selector_missed,
                Say.FROM_JSON_LD: document.from_json_ld,
                Say.LEFT_OUT_NOT_KEPT: not document.left_out and document.boilerplate_chars,
                Say.UNFOLDED: document.unfolded,
                Say.PICTURES_UNREAD: document.pictures_unread,
                Say.HIDDEN_REMOVED: document.hidden_removed,
                Say.INVISIBLE_REMOVED: document.invisible_removed,
            }
        )
    )


def _about_scans(page: FetchedPage) -> list[Notice]:
    document, said = page.document, []
    if document.ocr_pages:
        is_pdf = document.kind == "pdf"
        said.append(Say.BY_OCR(pages=page_list(document.ocr_pages)) if is_pdf else Say.IMAGE_BY_OCR())
    if document.scanned_pages:
        said.append(Say.SCANS_UNREAD(pages=page_list(document.scanned_pages)))
    return said


def origin_notices(page: FetchedPage) -> list[Notice]:
    """Which source served a page, if not the site itself, and what went wrong on the way."""
    said = []
    if page.source != "direct":
        said.append(Say.READ_BY(name=source_name(page.source)))
    if page.cache_age is not None:
        said.append(Say.PAGE_CACHED(ago=ago(page.cache_age)))
    if date := page.archived:
        said.append(Say.ARCHIVED(year=date // 10_000, month=date // 100 % 100, day=date % 100))
    if page.indexed:
        said.append(Say.INDEXED(when=OwnWords(time.strftime("%Y-%m-%d %H:%M", time.gmtime(page.indexed)))))
    if page.failed:
        said.append(Say.SOURCES_FAILED(names=OwnWords(", ".join(map(source_name, page.failed)))))
    return said + [_SHORTFALLS[each] for each in page.shortfalls]


def ago(seconds: int) -> OwnWords:
    """Such as `2 h 5 min ago`."""
    hours, minutes = divmod(seconds // 60, 60)
    if hours:
        return OwnWords(f"{hours} h {minutes} min ago")
    return OwnWords(f"{minutes} min {seconds % 60} s ago" if minutes else f"{seconds} s ago")


def page_list(numbers: list[int]) -> OwnWords:
    """Such as `3,7-9`, for rising numbers."""
    runs = merged((number, number + 1) for number in numbers)
    listed = [str(first) if stop == first + 1 else f"{first}-{stop - 1}" for first, stop in runs[:_MAX_RUNS]]
    return OwnWords(",".join(listed) + " and more" * (len(runs) > _MAX_RUNS))


def source_name(source: str) -> OwnWords:
    return OwnWords(describe_source(source))


def window_end(text: str, start: int, stop: int, source: str, room: int | None = None) -> int:
    """Where a reply that shows `text[start:stop]` must end to fit; at a line's end, if one is near."""
    end = start + fitting(text[start:stop], source, room)
    if end < stop:
        return text.rfind("\n", end - (end - start) // 10, end) + 1 or end
    return end
