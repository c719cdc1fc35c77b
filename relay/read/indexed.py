"""Pages from the offline index. They are never cached, so a refreshed index is read at once."""

from pathlib import Path

from relay.caller import Caller
from relay.errors import Unavailable, Unreadable
from relay.events import Emit
from relay.events.steps import ServiceDegraded
from relay.policy.folders import as_indexed, is_folder_host
from relay.policy.urls import Url
from relay.read.fast.common import selects
from relay.read.page import Page, Wanted
from relay.read.parser import version_of
from relay.store.index import queries
from relay.store.index.file import reading
from relay.threads import in_thread


class Indexed:
    def __init__(self, file: Path | None, emit: Emit) -> None:
        self._file = file
        self._emit = emit

    async def read(self, url: Url, wanted: Wanted, caller: Caller) -> Page | None:
        """None leaves a web URL to the live site. A folder's document is here or nowhere."""
        if is_folder_host(url.host):
            return await self._document(url, wanted)
        if wanted.refresh or wanted.crawling or selects(wanted) or url.credentials:
            return None
        try:
            return await self._page(url)
        except Unavailable as error:
            if error.code != "no_index":
                self._emit(ServiceDegraded("local", error.code, error.message), caller)
            return None

    async def _document(self, url: Url, wanted: Wanted) -> Page:
        if (page := await self._page(url)) is None:
            raise Unreadable("not_indexed", "The offline index holds no document at this URL. Search for it.")
        page.chain = [page.url]
        if wanted.target_selector:
            page.shortfalls.append("not_selected")
        if wanted.wait_for_selector:
            page.shortfalls.append("not_waited")
        return page

    async def _page(self, url: Url) -> Page | None:
        def look_up(file: Path) -> Page | None:
            with reading(file) as db:
                entry = queries.entry(db, as_indexed(url))
            if entry is None:
                return None
            entry.document.links = None
            return Page(
                chain=list(dict.fromkeys([str(url), entry.url])),
                document=entry.document,
                version=version_of(entry.document.text.encode()),
                source="local",
                indexed=entry.indexed,
            )

        if self._file is None:
            return None
        return await in_thread(look_up, self._file, abandon_on_cancel=True)
