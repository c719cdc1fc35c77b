"""What indexing a site and a folder share: from a page to the draft, and the count of what happened."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar, TypeVarTuple
from urllib.parse import unquote

import trio

from relay.caller import Caller
from relay.document import Analysis, Document
from relay.errors import Unreadable
from relay.extract.analysis import Analyse, is_sound
from relay.extract.terms import analyser
from relay.policy.folders import is_folder_host
from relay.policy.urls import parse_url
from relay.read.page import FetchedPage
from relay.read.parser import Parser
from relay.scans.ocr import Ocr
from relay.store.index import queries
from relay.store.index.draft import Draft, StoredPage
from relay.store.index.file import explained, fact
from relay.threads import in_thread

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_DAY = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)


@dataclass
class IndexingReport:
    """One run over one site or folder."""

    root: str
    held: dict[str, StoredPage]
    """What the index held of it when the run began."""
    total: int | None = None
    indexed: int = 0
    unchanged: int = 0
    dropped: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    """By kind, what is left out on purpose."""
    unread: dict[str, str] = field(default_factory=dict)
    """Each page or file that could not be read, and why."""
    notes: list[str] = field(default_factory=list)

    @property
    def done(self) -> int:
        return self.indexed + self.unchanged + len(self.unread)


class IndexWriter:
    def __init__(
        self, draft: Draft, parser: Parser, ocr: Ocr, progress: Callable[[IndexingReport], None]
    ) -> None:
        self.draft = draft
        self.progress = progress
        # Neither an admin nor any agent, since everyone can search what this caller reads.
        self.caller = Caller(identity="relay index")
        self.parser = parser
        self.ocr = ocr
        self._turn = trio.CapacityLimiter(1)

    async def run(self, step: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """One blocking step on the draft at a time."""

        def take() -> T:
            with explained("write"):
                result = step(*arguments)
                self.draft.publish_if_due()
                return result

        return await in_thread(take, limiter=self._turn)

    async def begin(self, root: str) -> IndexingReport:
        return IndexingReport(root, await self.run(self.draft.holdings, root))

    async def document(self, url: str) -> Document | None:
        entry = await self.run(lambda: queries.entry(self.draft.db, url))
        return entry.document if entry else None

    async def analyse(self, page: FetchedPage) -> Analysis:
        """Raises for a page that the index must not hold."""
        if not page.document.text.strip():
            scanned = (
                f"It is a scan, and OCR did not read it: {self.ocr.tesseract.why_off or 'see relay doctor'}."
            )
            raise Unreadable("empty", scanned if page.document.scanned_pages else "It has no text.")
        return await self._analyse(page.url, page.document)

    async def put(
        self, tally: IndexingReport, held: StoredPage, document: Document, analysis: Analysis
    ) -> None:
        document.metadata.title = analysis.title
        day = _DAY.match(document.metadata.date)
        await self.run(self.draft.put, tally.root, held, document, analysis, day[0] if day else "")
        tally.indexed += 1
        if count := len(document.scanned_pages):
            tally.notes.append(f"{held.page} has scanned pages that OCR did not read: {count}.")
        if document.cut:
            tally.notes.append(f"{held.page} is over the size limits, so only its start is indexed.")
        self.progress(tally)

    async def keep(self, tally: IndexingReport, held: StoredPage) -> None:
        if tally.held.get(held.page) != held:
            await self.run(self.draft.hold, tally.root, held.page, held)
        tally.unchanged += 1
        self.progress(tally)

    async def drop(self, tally: IndexingReport, urls: list[str]) -> None:
        await self.run(self.draft.drop, tally.root, urls)
        tally.dropped += sum(tally.held[url].page == url for url in urls)

    async def reanalyse(self, workers: int) -> int:
        """If another release made the terms, make them again from the stored text. Counts the pages."""
        if await self.run(lambda: fact(self.draft.db, "analyser")) == analyser():
            return 0
        urls = await self.run(self.draft.urls)
        waiting = iter(urls)

        async def work() -> None:
            for url in waiting:
                if document := await self.document(url):
                    await self.run(self.draft.reanalyse, url, await self._analyse(url, document))

        async with trio.open_nursery() as nursery:
            for _ in range(workers):
                nursery.start_soon(work)
        await self.run(self.draft.put_fact, "analyser", analyser())
        return len(urls)

    async def _analyse(self, url: str, document: Document) -> Analysis:
        parsed = parse_url(url)
        site = parsed.host.partition(".")[0] if is_folder_host(parsed.host) else parsed.host
        job = Analyse(document=document, address=site + unquote(parsed.path.rstrip("/")))
        analysis = await self.parser.run(job, self.caller)
        if not is_sound(analysis):
            raise Unreadable("worker_bad_reply", "The parser gave an invalid answer.")
        return analysis
