"""Pages from the offline index. They are never cached, so a refreshed index is read at once."""

from pathlib import Path

from relay.errors import Unavailable, Unreadable
from relay.events.steps import ServiceDegraded
from relay.policy.folders import as_indexed, is_folder_host
from relay.policy.urls import Url
from relay.read.page import FetchedPage, version_of
from relay.read.sources.contract import Fetcher, ReadRequest, Source
from relay.store.index import queries
from relay.store.index.file import NoIndex, reading
from relay.threads import in_thread


class OfflineIndex(Source):
    name, description, stage, live = "local", "the offline index", "local", False

    def claims(self, request: ReadRequest) -> bool:
        url, options = request.url, request.options
        needs_site = (
            options.refresh or options.crawling or options.target_selector or options.wait_for_selector
        )
        has_index = self.resources.settings.index.file is not None
        return is_folder_host(url.host) or (has_index and not (needs_site or url.credentials))

    async def read(self, request: ReadRequest, fetcher: Fetcher) -> FetchedPage | None:
        """A web URL that cannot be had is left to the live site. A folder's document is here or nowhere."""
        url, file = request.url, self.resources.settings.index.file
        try:
            page = await in_thread(_look_up, file, url, abandon_on_cancel=True) if file else None
        except Unavailable as error:
            if is_folder_host(url.host):
                raise
            if not isinstance(error, NoIndex):
                self.resources.emit(ServiceDegraded(self.name, error.code, error.message), request.caller)
            return None
        if is_folder_host(url.host):
            if page is None:
                message = "The offline index holds no document at this URL. Search for it."
                raise Unreadable("not_indexed", message)
            page.chain = [page.url]
            page.shortfalls = ["not_selected"] if request.options.target_selector else []
        return page


def _look_up(file: Path, url: Url) -> FetchedPage | None:
    with reading(file) as db:
        if (entry := queries.entry(db, as_indexed(url))) is None:
            return None
    entry.document.links = None
    chain, version = list(dict.fromkeys([str(url), entry.url])), version_of(entry.document.text.encode())
    return FetchedPage(chain=chain, document=entry.document, version=version, indexed=entry.indexed)
