"""Gives a PDF's scanned pages their text: those that a call wants, and as many as it has time for."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial

import msgspec
import trio
from msgspec.structs import replace

from relay.caller import Caller
from relay.errors import RelayError, Unavailable, Unreadable
from relay.events import Emit
from relay.events.steps import ServiceDegraded
from relay.read.page import FetchedPage, version_of
from relay.read.request import ReadOptions
from relay.sandbox.pool import Pool
from relay.scans.tesseract import OcrUnusable, Tesseract
from relay.scans.transcript import Interest, Transcript
from relay.settings import Settings
from relay.store.cache import Cache
from relay.store.keys import digest, owner_of
from relay.store.memory import MemoryStore
from relay.store.single_flight import SingleFlight

Read = Callable[[str, ReadOptions, Caller], Awaitable[FetchedPage]]

_SHARE = 0.7
"""Of the time that is left. The rest is for finding passages, or for pictures instead."""
_KEPT_SECONDS = 86_400
"""A transcript is found by the hash of the file, so it is never out of date."""
_GLANCE_PAGES = 3


class Ocr:
    def __init__(
        self, settings: Settings, pool: Pool, cache: Cache, single_flight: SingleFlight, emit: Emit
    ) -> None:
        self.tesseract = Tesseract(settings.extract, pool)
        self._settings = settings
        self._at_once = pool.size
        self._cache = cache
        self._memory = MemoryStore(max_entries=500, max_bytes=32_000_000, owner=owner_of)
        self._single_flight = single_flight
        self._emit = emit
        self._placing: dict[str, trio.Lock] = {}

    def applies(self, page: FetchedPage) -> bool:
        """The offline index has the text, but not the file."""
        return bool(page.document.scanned_pages) and not page.indexed and not self.tesseract.why_off

    async def extend(
        self,
        page: FetchedPage,
        interest: Interest,
        reload: Callable[[], Awaitable[FetchedPage]],
        caller: Caller,
        *,
        among_first: int | None = None,
    ) -> FetchedPage:
        """`page` with all that OCR has read of it, now or before. `reload` downloads the file again.

        `among_first` limits what is read now to so many of its scanned pages.
        """

        def due(page: FetchedPage, known: Transcript) -> Iterator[int]:
            allowed = set(page.document.scanned_pages[:among_first])
            return filter(allowed.__contains__, self._due(page, known, interest))

        if not self.applies(page):
            return page
        known = await self._load(page, caller)
        if page.original is None and any(due(page, known)):
            # The file may have changed.
            if not self.applies(page := await reload()):
                return page
            known = await self._load(page, caller)
        failed: dict[int, RelayError] = {}
        left = trio.current_effective_deadline() - trio.current_time()
        with caller.deadline.share(_SHARE, at_most=max(0, _SHARE * left)):
            total = len(known.waiting(page.document, interest))
            await self._read_pages(page, due(page, known), total, known.texts, failed, caller)
        return await self._place(page, interest, known.texts, failed, caller)

    def glancing(self, read: Read) -> Read:
        """For tools that read several URLs at once. Only a PDF with no text at all is worth waiting for."""

        async def glance(url: str, options: ReadOptions, caller: Caller) -> FetchedPage:
            page = await read(url, options, caller)
            if not self.applies(page):
                return page
            reload = partial(read, url, replace(options, refresh=True), caller)
            most = 0 if page.document.text else _GLANCE_PAGES
            return await self.extend(
                page, Interest(), reload, replace(caller, progress=None), among_first=most
            )

        return glance

    async def complete(self, page: FetchedPage, caller: Caller) -> FetchedPage:
        """With every scanned page read, or the text in an image, however long that takes."""
        if page.image and not self.tesseract.why_off:
            text = await self.tesseract.read_image(page.image, caller)
            document = replace(page.document, text=text, ocr_pages=[1])
            return replace(page, document=document, image=None, version=version_of(text.encode()))
        if not self.applies(page) or page.original is None:
            return page
        known, failed = Transcript(name=""), dict[int, RelayError]()
        due, total = self._due(page, known, Interest()), len(page.document.scanned_pages)
        await self._read_pages(page, due, total, known.texts, failed, caller)
        # The next run would take the file for done, although it may well succeed with these.
        if error := next((each for each in failed.values() if isinstance(each, Unavailable)), None):
            raise error
        known.place(page.document, sorted(known.texts), Interest())
        return replace(self._with_text(page, known), original=None)

    def _due(self, page: FetchedPage, known: Transcript, interest: Interest) -> Iterator[int]:
        """The pages to read next. It ends once `known.texts`, which grows meanwhile, has enough."""
        waiting = known.waiting(page.document, interest)
        for number, ahead in waiting.items():
            found = sum(
                len(text) for other, text in known.texts.items() if other in waiting and other < number
            )
            size = len(page.document.text) + sum(map(len, known.texts.values()))
            if size >= self._settings.extract.max_chars:
                return
            if number not in known.texts and (interest.chars is None or ahead + found < interest.chars):
                yield number

    async def _read_pages(
        self,
        page: FetchedPage,
        due: Iterator[int],
        total: int,
        texts: dict[int, str],
        failed: dict[int, RelayError],
        caller: Caller,
    ) -> None:
        """Fills `texts` and `failed` as it goes, so that a deadline loses only the pages under way."""
        reporting, done = trio.Lock(), 0

        async def work(pdf: bytes) -> None:
            nonlocal done
            for number in due:
                key = digest("ocr", caller.identity, page.document.file_sha256, number)
                try:
                    read = partial(self.tesseract.read_page, pdf, number, caller)
                    texts[number] = await self._single_flight.join(key, read)
                except (Unreadable, Unavailable) as error:
                    failed[number] = error
                    self._emit(ServiceDegraded("ocr", error.code, error.message), caller)
                    if isinstance(error, OcrUnusable):
                        return
                if caller.progress:
                    async with reporting:
                        done += 1
                        await caller.progress(done, total, "Reading scanned pages")

        async with trio.open_nursery() as nursery:
            for _ in range(self._at_once if page.original else 0):
                nursery.start_soon(work, page.original or b"")

    async def _place(
        self,
        page: FetchedPage,
        interest: Interest,
        texts: dict[int, str],
        failed: dict[int, RelayError],
        caller: Caller,
    ) -> FetchedPage:
        key = self._key(page)
        lock = self._placing.setdefault(key, trio.Lock())
        try:
            async with lock:
                # Another call may have placed pages while this one was reading.
                known = await self._load(page, caller)
                known.texts = texts | known.texts
                ready = []
                for number in known.waiting(page.document, interest):
                    if number in known.texts:
                        ready.append(number)
                    elif number not in failed:
                        break
                is_new = not known.shown_to
                known.place(page.document, ready, interest)
                if is_new and known.placed == set(page.document.scanned_pages):
                    known.name = ""
                await self._save(page, known, caller)
        finally:
            if not lock.locked():
                self._placing.pop(key, None)
        page = self._with_text(page, known)
        return replace(page, shortfalls=[*page.shortfalls, "ocr_failed"]) if failed else page

    def _with_text(self, page: FetchedPage, known: Transcript) -> FetchedPage:
        own, placed, most = page.document, known.placed, self._settings.extract.max_chars
        text = "".join(part.text for part in known.parts(own))
        document = replace(
            own,
            text=text[:most],
            cut=own.cut or len(text) >= most,
            scanned_pages=[number for number in own.scanned_pages if number not in placed],
            ocr_pages=sorted(placed),
            figure_pages=sorted({*own.figure_pages, *(each for each in placed if not known.texts[each])}),
        )
        page = replace(
            page, document=document, version=version_of(document.text.encode()), growing=known.name
        )
        return replace(page, shortfalls=[*page.shortfalls, "pages_at_end"]) if known.at_end else page

    async def _load(self, page: FetchedPage, caller: Caller) -> Transcript:
        key = self._key(page)
        if self._is_shared(page):
            return await self._cache.get("ocr", key, caller, Transcript) or Transcript()
        stored = await self._memory.get(f"{digest(caller.identity)}:{key}")
        return msgspec.msgpack.decode(stored, type=Transcript) if stored else Transcript()

    async def _save(self, page: FetchedPage, known: Transcript, caller: Caller) -> None:
        key = self._key(page)
        if self._is_shared(page):
            await self._cache.put("ocr", key, caller, known, _KEPT_SECONDS)
        else:
            await self._memory.put(
                f"{digest(caller.identity)}:{key}", msgspec.msgpack.encode(known), _KEPT_SECONDS
            )

    def _is_shared(self, page: FetchedPage) -> bool:
        """What may not go in the cache stays in this process, since the next call needs it to go on."""
        return not (page.private or page.no_store) and self._settings.cache.page_ttl > 0

    def _key(self, page: FetchedPage) -> str:
        return digest(page.document.file_sha256, page.version, self._settings.extract.ocr_languages)
