"""Pages from the offline index. They are never cached, so a refreshed index is read at once."""

from pathlib import Path

from relay.caller import Caller
from relay.errors import Unavailable, Unreadable
from relay.events import Emit
from relay.events.steps import ServiceDegraded
from relay.policy.folders import as_indexed, is_folder_host
from relay.policy.urls import Url
from relay.read.fast.common import selects
from relay.read.page import FetchedPage, ReadOptions
from relay.read.parser import version_of
from relay.store.index import queries
from relay.store.index.file import reading
from relay.threads import in_thread


class Indexed:
    def __init__(self, file: Path | None, emit: Emit) -> None:
        self._file = file
        self._emit = emit

    async def read(self, url: Url, options: ReadOptions, caller: Caller) -> FetchedPage | None:
        """None leaves a web URL to the live site. A folder's document is here or nowhere."""
        if is_folder_host(url.host):
            return await self._document(url, options)
        if options.refresh or options.crawling or selects(options) or url.credentials:
            return None
        try:
            return await self._page(url)
        except Unavailable as error:
            if error.code != "no_index":
                self._emit(ServiceDegraded("local", error.code, error.message), caller)
            return None

    async def _document(self, url: Url, options: ReadOptions) -> FetchedPage:
        if (page := await self._page(url)) is None:
            raise Unreadable("not_indexed", "The offline index holds no document at this URL. Search for it.")
        page.chain = [page.url]
        if options.target_selector:
            page.shortfalls.append("not_selected")
        if options.wait_for_selector:
            page.shortfalls.append("not_waited")
        return page

    async def _page(self, url: Url) -> FetchedPage | None:
        def look_up(file: Path) -> FetchedPage | None:
            with reading(file) as db:
                entry = queries.entry(db, as_indexed(url))
            if entry is None:
                return None
            entry.document.links = None
            return FetchedPage(
                chain=list(dict.fromkeys([str(url), entry.url])),
                document=entry.document,
                version=version_of(entry.document.text.encode()),
                source="local",
                indexed=entry.indexed,
            )

        if self._file is None:
            return None
        return await in_thread(look_up, self._file, abandon_on_cancel=True)
