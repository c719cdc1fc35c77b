"""Finds the parts of a page that a caller asked for. The work is done in the sandbox, off the event loop."""

from relay.caller import Caller
from relay.document import Heading, Passage
from relay.errors import Unreadable
from relay.extract.jobs import FindPassages, Outline, Selection
from relay.read.page import FetchedPage
from relay.sandbox.pool import Pool


class Excerpter:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    async def best(
        self,
        page: FetchedPage,
        query: str,
        max_chars: int,
        caller: Caller,
        *,
        max_bytes: int | None = None,
        within: list[tuple[int, int]] | None = None,
    ) -> list[Passage]:
        """The passages that answer `query`, in document order; none if no word of it occurs."""
        job = FindPassages(
            documents=[page.document],
            query=query,
            max_chars=max_chars,
            max_bytes=5 * max_chars if max_bytes is None else max_bytes,
            within=within or [(0, len(page.document.text))],
        )
        return (await self.select(job, caller)).passages[0]

    async def select(self, job: FindPassages, caller: Caller) -> Selection:
        selection = await self._pool.run(job, caller)
        if len(selection.passages) != len(job.documents):
            raise _bad_reply()
        for document, passages in zip(job.documents, selection.passages, strict=True):
            _check(passages, len(document.text) + len(document.left_out))
        return selection

    async def outline(
        self, page: FetchedPage, caller: Caller, section: str = "", fragment: str = ""
    ) -> list[Heading]:
        text, kind, landmarks = page.document.text, page.document.kind, page.document.landmarks
        job = Outline(text=text, kind=kind, landmarks=landmarks, section=section, fragment=fragment)
        headings = await self._pool.run(job, caller)
        _check(headings, len(text))
        return headings


def _check(parts: list[Passage] | list[Heading], length: int) -> None:
    """A worker's offsets go into the ledger, so they are not taken on trust."""
    if not all(0 <= part.start < part.stop <= length for part in parts):
        raise _bad_reply()


def _bad_reply() -> Unreadable:
    return Unreadable("worker_bad_reply", "The parser gave an invalid answer. Read the page without options.")
