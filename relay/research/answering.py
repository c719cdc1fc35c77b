"""Reads a search's best results at once, and picks the passages that answer its query."""

from collections.abc import Awaitable, Callable, Sequence

import trio
from msgspec import Struct

from relay.caller import Caller
from relay.document import Passage, wire_bytes
from relay.errors import RelayError, Unreadable
from relay.policy.urls import redact
from relay.read.excerpts import Excerpter
from relay.read.page import FetchedPage
from relay.read.request import ReadOptions
from relay.search.results import SearchResult

Read = Callable[[str, ReadOptions, Caller], Awaitable[FetchedPage]]

SPARE_READS = 5
"""How many results may fail before no further one is tried."""

_LABEL_CHARS = 16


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
            list(results[len(ranked) :]),
        )

    async def _text_of(self, result: SearchResult, profile: str, caller: Caller) -> FetchedPage:
        page = await self._read(result.url, ReadOptions(profile=profile), caller)
        if not page.document.text.strip():
            raise Unreadable("no_text", "It is an image." if page.image else "It has no text.")
        return page

    async def excerpts(
        self, sources: Sequence[AnswerSource], query: str, max_chars: int, max_bytes: int, caller: Caller
    ) -> list[Excerpt]:
        """One for each source. The limits hold for all: a short page leaves its room to the others."""
        chosen: dict[int, Excerpt] = {}
        waiting = sorted(enumerate(sources), key=lambda pair: len(pair[1].page.document.text))
        while waiting:
            index, source = waiting[0]
            text = source.page.document.text
            if len(text) + _LABEL_CHARS > max_chars // len(waiting):
                break
            if (size := wire_bytes(text) + _LABEL_CHARS) > max_bytes // len(waiting):
                break
            chosen[index] = Excerpt(source, [Passage(0, len(text), "")])
            max_chars, max_bytes = max_chars - len(text) - _LABEL_CHARS, max_bytes - size
            del waiting[0]

        async def choose(index: int, source: AnswerSource, chars: int, size: int) -> None:
            start = head(source.page.document.text[: chars - _LABEL_CHARS], size - _LABEL_CHARS)
            chosen[index] = Excerpt(source, [Passage(0, len(start), "")], matched=False)
            with caller.deadline.share(0.7):
                try:
                    passages = await self._excerpter.best(source.page, query, chars, caller, max_bytes=size)
                except RelayError:
                    return
                if passages:
                    chosen[index] = Excerpt(source, passages)

        async with trio.open_nursery() as nursery:
            for index, source in waiting:
                nursery.start_soon(
                    choose, index, source, max_chars // len(waiting), max_bytes // len(waiting)
                )
        return [chosen[index] for index in range(len(sources))]
