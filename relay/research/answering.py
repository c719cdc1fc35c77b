"""Reads a search's best results at once, and picks the passages that answer its query."""

import operator
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import trio
from msgspec import Struct
from msgspec.structs import replace

from relay.caller import Caller
from relay.document import Passage, wire_bytes
from relay.errors import RelayError, Unreadable
from relay.extract.jobs import FindPassages, Selection
from relay.policy.urls import redact
from relay.read.excerpts import Excerpter
from relay.read.page import FetchedPage
from relay.read.request import ReadOptions
from relay.search.results import SearchResult

Read = Callable[[str, ReadOptions, Caller], Awaitable[FetchedPage]]

SPARE_READS = 5
"""How many results may fail before no further one is tried."""

_LABEL_CHARS = 16
_START_CHARS = 300
"""Of a page in which nothing matches, when something does in another."""


class AnswerSource(Struct, frozen=True):
    result: SearchResult
    page: FetchedPage


class Miss(Struct, frozen=True):
    result: SearchResult
    error: str


class Reading(Struct, frozen=True):
    """Each list is in the order of the results."""

    sources: list[AnswerSource]
    misses: list[Miss]
    untried: list[SearchResult]


class Excerpt(Struct, frozen=True):
    source: AnswerSource
    passages: list[Passage]
    matched: bool = True
    """False if it is only the start of the page, for want of a passage that matches."""
    left_out_from: int = 0
    """If a passage is from what the page's reader left out, the offset at which that starts."""

    def cost(self) -> tuple[int, int]:
        """In characters, and in bytes as sent."""
        text = self.source.page.document.text
        shown = "".join(f"{one.label}{text[one.start : one.stop]}\n\n" for one in self.passages)
        return len(shown), wire_bytes(shown)


def head(text: str, size: int) -> str:
    """The longest start of `text` that takes at most `size` bytes in a fence, or a little less."""
    text = text[: max(0, size)]
    while text and (taken := wire_bytes(text)) > size:
        text = text[: len(text) * size // taken]
    return text


class Answerer:
    def __init__(self, read: Read, excerpter: Excerpter) -> None:
        self._read = read
        self._excerpter = excerpter

    async def read_best(
        self, results: Sequence[SearchResult], count: int, profile: str, caller: Caller, *, share: float
    ) -> Reading:
        """Up to `count` pages within a `share` of the deadline. A result that fails gives way to the next."""
        queue = enumerate(results[: count + SPARE_READS])
        outcomes: dict[int, AnswerSource | Miss] = {}
        pages: set[str] = set()

        async def read_one() -> None:
            for rank, result in queue:
                outcomes[rank] = Miss(result, "It was not read in time. Try it alone, with the read tool.")
                # Half, so that a site that never answers leaves time for the next.
                with caller.deadline.share(share / 2):
                    try:
                        page = await self._text_of(result, profile, caller)
                    except RelayError as error:
                        outcomes[rank] = Miss(result, redact(error.message))
                        continue
                    if page.version in pages:
                        outcomes[rank] = Miss(result, "It has the same text as another source.")
                        continue
                    pages.add(page.version)
                    outcomes[rank] = AnswerSource(result, page)
                    break
            if caller.progress:
                async with reporting:
                    await caller.progress(next(steps), None, "Reading results")

        # Progress must rise, whichever report is sent first.
        reporting, steps = trio.Lock(), iter(range(1, count + 1))
        with caller.deadline.share(share):
            async with trio.open_nursery() as nursery:
                for _ in results[:count]:
                    nursery.start_soon(read_one)
        ranked = [outcomes[rank] for rank in sorted(outcomes)]
        return Reading(
            [outcome for outcome in ranked if isinstance(outcome, AnswerSource)],
            [outcome for outcome in ranked if isinstance(outcome, Miss)],
            [result for rank, result in enumerate(results) if rank not in outcomes],
        )

    async def _text_of(self, result: SearchResult, profile: str, caller: Caller) -> FetchedPage:
        page = await self._read(result.url, ReadOptions(profile=profile), caller)
        if not page.document.text and page.document.scanned_pages:
            raise Unreadable("scanned", "It is a scan. Try it alone, with the read tool.")
        if not page.document.text.strip():
            raise Unreadable("no_text", "It is an image." if page.image else "It has no text.")
        return page

    async def excerpts(
        self,
        sources: Sequence[AnswerSource],
        query: str,
        max_chars: int,
        max_bytes: int,
        caller: Caller,
        *,
        stop_if_clear: bool = False,
    ) -> list[Excerpt]:
        """One for each source. The limits hold for all together, and the best passages get the room."""
        if not sources:
            return []
        kept = min(_START_CHARS, min(max_chars, max_bytes) // (4 * len(sources))) * (len(sources) - 1)
        job = FindPassages(
            documents=[source.page.document for source in sources],
            query=query,
            max_chars=max_chars - kept,
            max_bytes=max_bytes - kept,
            stop_if_clear=stop_if_clear,
        )
        selection = Selection([[] for _ in sources])
        with caller.deadline.share(0.7), suppress(RelayError):
            selection = await self._excerpter.select(job, caller)
        found = [_excerpt(*pair) for pair in zip(sources, selection.passages, strict=True)]
        return found if selection.clear else _filled(found, max_chars, max_bytes)


def _excerpt(source: AnswerSource, passages: list[Passage]) -> Excerpt:
    if passages and passages[-1].stop > len(source.page.document.text):
        main = len(source.page.document.text)
        return Excerpt(AnswerSource(source.result, source.page.with_left_out()), passages, left_out_from=main)
    return Excerpt(source, passages)


def _filled(excerpts: list[Excerpt], chars: int, size: int) -> list[Excerpt]:
    """Spends what the passages left: on whole short pages, and the start of any that has no passage."""
    costs = [excerpt.cost() for excerpt in excerpts]
    chars, size = chars - sum(cost[0] for cost in costs), size - sum(cost[1] for cost in costs)
    any_matched = any(excerpt.passages for excerpt in excerpts)
    waiting = sum(not excerpt.passages for excerpt in excerpts)
    filled = list(excerpts)
    for index in sorted(range(len(filled)), key=lambda index: len(filled[index].source.page.document.text)):
        excerpt, (had_chars, had_size) = filled[index], costs[index]
        text = excerpt.source.page.document.text
        shares = waiting + bool(excerpt.passages)
        room_chars, room_size = had_chars + chars // shares, had_size + size // shares
        whole = replace(excerpt, passages=[Passage(0, len(text), "")])
        if len(text) <= room_chars and all(map(operator.le, whole.cost(), (room_chars, room_size))):
            filled[index] = whole
        elif not excerpt.passages:
            most = min(room_chars, _START_CHARS) if any_matched else room_chars
            start = head(text[: max(0, most - _LABEL_CHARS)], room_size - _LABEL_CHARS)
            filled[index] = Excerpt(excerpt.source, [Passage(0, len(start), "")] * bool(start), matched=False)
        waiting -= not excerpt.passages
        now_chars, now_size = filled[index].cost()
        chars, size = chars + had_chars - now_chars, size + had_size - now_size
    return filled
