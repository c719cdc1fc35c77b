"""The ways to look at a page's text: a window, an outline, or the passages that answer a query."""

from typing import Literal

from msgspec import Struct

from relay.caller import Caller
from relay.document import Heading, Passage, wire_bytes
from relay.errors import BadArgument
from relay.evidence.fence import content_bytes
from relay.evidence.notices import Notice, Say
from relay.evidence.shown import Range
from relay.read.excerpts import Excerpter
from relay.read.page import FetchedPage
from relay.tools.excerpts import outline_line, page_ranges, render
from relay.tools.pages import window_end

Links = Literal["inline", "none", "list"]

QUERY_CHARS = 8_000
"""The budget of a query without max_chars."""


class View(Struct, frozen=True, kw_only=True):
    """`start`, `section`, `pages` and `fragment` narrow the text. `outline` or `query` pick from that."""

    start: int
    max_chars: int | None
    bounded: bool
    """The reply must also stay within REPLY_BYTES."""
    query: str = ""
    outline: bool = False
    section: str = ""
    pages: tuple[str, ...] = ()
    fragment: str = ""
    """The URL's. It gives way to `section`, to `pages`, and to a `start` past what it names."""
    links: Links | None = None
    room: int | None = None
    """The bytes that it may take, if it shares a reply with other pages."""


class Shown(Struct):
    content: str
    ranges: list[Range]
    notices: list[Notice]


async def look(page: FetchedPage, view: View, excerpter: Excerpter, caller: Caller) -> Shown:
    """What was left out of a web page follows its text, where `start`, `section` and `query` reach it."""
    main = len(page.document.text)
    fragment = "" if view.section or view.pages else view.fragment
    whole = page.with_left_out() if view.start >= main or view.section or view.query or fragment else page
    total = len(whole.document.text)
    if view.start and view.start >= total:
        problem = f"is past the end: the text has {total} characters."
        raise BadArgument("past_end", f"start_index {problem}", for_person=f"--start-index {problem}")
    if not total:
        return Shown("", [], [Say.NO_LINKS() if view.links == "list" else Say.NO_TEXT()])
    sections = (
        await excerpter.outline(whole, caller, view.section, fragment) if view.section or fragment else []
    )
    said = [Say.FRAGMENT_UNKNOWN()] if fragment and not sections and fragment.lower() != "top" else []
    if fragment and sections:
        sections = [each for each in sections if view.start < each.stop]
        is_less = sections and (sections[0].start > 0 or sections[0].stop < main)
        said += [Say.FRAGMENT_PART()] if is_less else []
    if view.start >= main or (sections and sections[0].start >= main):
        page = whole
    length = len(page.document.text)
    scope, notices = _narrow(page, view, [each for each in sections if each.start < length])
    if view.outline:
        shown = _outline(page, view, scope, await excerpter.outline(page, caller))
        if view.query:
            notices.append(Say.QUERY_IGNORED())
    elif view.query:
        shown = await _passages(page, page if sections else whole, view, scope, excerpter, caller)
    else:
        shown = _window(page, view, scope, view.max_chars)
    if shown.ranges and shown.ranges[-1][1] > main:
        notices.append(Say.FROM_LEFT_OUT(start=main))
    shown.notices[:0] = said + notices
    return shown


def _narrow(page: FetchedPage, view: View, sections: list[Heading]) -> tuple[list[Range], list[Notice]]:
    document = page.document
    scope, notices = [(0, len(document.text))], []
    if view.pages and document.kind == "pdf":
        scope = page_ranges(document.text, view.pages, document.metadata.page_count)
    elif view.pages:
        notices.append(Say.PAGES_IGNORED())
    first, last = view.start, len(document.text)
    if sections:
        section, *others = sections
        first, last = max(first, section.start), min(last, section.stop)
        if others:
            notices.append(Say.LATER_HEADINGS(n=len(others)))
    scope = [(max(start, first), min(stop, last)) for start, stop in scope]
    if not (scope := [(start, stop) for start, stop in scope if start < stop]):
        raise BadArgument(
            "past_end",
            "start_index, section and pages together leave no text. Drop one.",
            for_person="--start-index, --section and --pages together leave no text. Drop one.",
        )
    return scope, notices


def next_page_line(page: FetchedPage) -> str:
    return f"\n\nNext page: {url}" if (url := page.document.next_page) else ""


def _room(page: FetchedPage, view: View, content: str = "") -> int:
    if view.room is None:
        return content_bytes(page.url) - wire_bytes(next_page_line(page))
    # Another page's text may be why the fence escapes this one's too.
    start = content[: view.room]
    escaping = wire_bytes(start) - len(start.encode())
    return max(view.room // 5, view.room - escaping - wire_bytes(next_page_line(page)))


def _window(page: FetchedPage, view: View, scope: list[Range], max_chars: int | None) -> Shown:
    text = page.document.text
    content = "".join(text[start:stop] for start, stop in scope)
    count = min(len(content), max_chars or len(content))
    if view.bounded:
        count = max(1, window_end(content, 0, count, page.url, _room(page, view, content)))
    ranges, left, resume = [], count, 0
    for start, stop in scope:
        if left:
            ranges.append((start, min(stop, start + left)))
        if left < stop - start:
            resume = start + left
            break
        left -= stop - start
    span = {"start": ranges[0][0], "stop": ranges[-1][1], "total": len(text)}
    notices = []
    if resume:
        notices.append(Say.MORE_TEXT(**span, next=resume))
    elif count < len(text):
        notices.append(Say.END_OF_PART(**span))
    return Shown(content[:count], ranges, notices)


def _outline(page: FetchedPage, view: View, scope: list[Range], headings: list[Heading]) -> Shown:
    total = len(page.document.text)
    inside = [heading for heading in headings if any(start <= heading.start < stop for start, stop in scope)]
    if not inside:
        return Shown("", [], [Say.NO_HEADINGS(n=total)])
    lines = [outline_line(heading) + "\n" for heading in inside]
    content = "".join(lines)
    end = min(len(content), view.max_chars or len(content))
    count = max(
        1,
        content.count(
            "\n",
            0,
            window_end(content, 0, end, page.url, _room(page, view, content)) if view.bounded else end,
        ),
    )
    notices = [Say.OUTLINE(n=total)]
    if count < len(inside):
        notices.append(Say.MORE_HEADINGS(n=inside[count].start))
    return Shown("".join(lines[:count]), [], notices)


async def _passages(
    page: FetchedPage,
    whole: FetchedPage,
    view: View,
    scope: list[Range],
    excerpter: Excerpter,
    caller: Caller,
) -> Shown:
    """`whole` is `page` with more text after it, in which passages are looked for too."""
    text, end, budget = whole.document.text, len(page.document.text), view.max_chars or QUERY_CHARS
    spare = budget - sum(stop - start for start, stop in scope)
    if spare >= 0 and len(text) == end:
        return _window(page, view, scope, budget)
    room = _room(page, view) if view.bounded else None
    within = scope if len(text) == end else [*scope, (end, len(text))]
    passages = await excerpter.best(whole, view.query, budget, caller, max_bytes=room, within=within)
    after = [passage for passage in passages if passage.start >= end]
    if not passages or (spare >= 0 and not after):
        shown = _window(page, view, scope, budget)
        shown.notices[:0] = [Say.QUERY_UNMATCHED()] * (spare < 0)
        return shown
    # A text that fits is shown whole.
    everything = [*(Passage(start, stop, "") for start, stop in scope), *after]
    if (
        spare >= 0
        and len(both := render(text, everything)) <= budget
        and wire_bytes(both) <= (room or 5 * budget)
    ):
        passages = everything
    ranges = [(passage.start, passage.stop) for passage in passages]
    summary = Say.BEST_PASSAGES(
        n=sum(stop - start for start, stop in ranges), total=len(text) if after else end
    )
    return Shown(render(text, passages), ranges, [summary])
