"""Brings the index up to date with a folder."""

import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import trio

from relay.errors import BadArgument, RelayError, Unavailable, Unreadable
from relay.policy.folders import document_url, folder_url, label
from relay.read.files import FileContent, Files
from relay.read.request import ReadOptions
from relay.research.indexing.walk import KEYS, NO_TEXT, FolderListing, holds_key, open_inside, walk
from relay.research.indexing.writer import IndexingReport, IndexWriter
from relay.sandbox.pool import JobInterrupted
from relay.store.index.draft import Root, StoredPage
from relay.store.keys import digest
from relay.threads import in_thread


class _LeftOut(Unreadable):
    """On purpose. Its `code` is the kind of file."""


def place_of(folder: Path) -> str:
    """Recognises a folder on the next run, without putting its path in the file."""
    return digest(bytes(folder).hex())


class Folders:
    def __init__(self, writer: IndexWriter, workers: int, *, images: bool) -> None:
        """With `images`, those that OCR can read are indexed too."""
        self._images = images
        self._writer = writer
        self._files = Files(writer.parser)
        self._workers = workers

    async def index(self, folder: Path, *, name: str = "", hidden: bool = False) -> IndexingReport:
        """`folder` is a resolved path."""
        writer, real = self._writer, str(folder)
        root = _root(folder, name, await writer.run(writer.draft.roots))
        listing = await in_thread(walk, real, hidden, self._images, writer.draft.owns, abandon_on_cancel=True)
        if why := listing.closed.get(""):
            raise Unreadable("folder", f"{why} Give a folder, or a URL that starts with https://.")
        tally = await writer.begin(root.url)
        if tally.held and not listing.files:
            raise Unreadable(
                "folder",
                "It has no documents now, as if unmounted, so the index keeps them. --remove drops them.",
            )
        tally.total, tally.skipped, tally.unread = len(listing.files), listing.skipped, dict(listing.closed)
        unmounted = [one for one in listing.empty if _url(root.url, one) in root.mounts]
        tally.unread |= dict.fromkeys(unmounted, "It is not mounted.")
        mounts = sorted(_url(root.url, one) for one in (*listing.mounts, *unmounted))
        await writer.run(writer.draft.put_root, Root(root.url, place_of(folder), tuple(mounts)))
        unseen = tuple(_url(root.url, one) for one in tally.unread)
        present = {_url(root.url, one) for one in listing.files}
        await writer.drop(
            tally, [url for url in tally.held if url not in present and not url.startswith(unseen)]
        )
        waiting = iter(listing.files)
        async with trio.open_nursery() as nursery:
            for _ in range(self._workers):
                nursery.start_soon(self._work, real, listing, waiting, tally)
        return tally

    async def _work(
        self, folder: str, listing: FolderListing, waiting: Iterator[str], tally: IndexingReport
    ) -> None:
        for name in waiting:
            url = _url(tally.root, name)
            try:
                await self._file(
                    folder,
                    name,
                    StoredPage(url, f"{self._writer.parser.recipe} {listing.files[name]}"),
                    tally,
                )
            except OSError as error:
                tally.unread[name] = f"{error.strerror}."
            except JobInterrupted as error:
                tally.unread[name] = error.message
            except Unavailable:
                raise  # The next file would fail too.
            except RelayError as error:
                if isinstance(error, _LeftOut):
                    tally.skipped[error.code] += 1
                else:
                    tally.unread[name] = error.message
                # The file has changed, so its old text is no longer true.
                await self._writer.drop(tally, [url] if url in tally.held else [])

    async def _file(self, folder: str, name: str, now: StoredPage, tally: IndexingReport) -> None:
        writer, before = self._writer, tally.held.get(now.page)
        if before and before.stamp == now.stamp:
            await writer.keep(tally, before)
            return
        body, fingerprint = await in_thread(self._load, folder, name, abandon_on_cancel=True)
        now = StoredPage(now.page, now.stamp, fingerprint)
        if before and before.digest == now.digest:
            await writer.keep(tally, now)
            return
        page = await writer.parser.page(
            [now.page], body.data, body.content_type, ReadOptions(), writer.caller, cut=body.cut
        )
        page = await writer.ocr.complete(page, writer.caller)
        if page.document.kind == "image" and not page.document.text:
            raise _LeftOut(NO_TEXT, "")
        await writer.put(tally, now, page.document, await writer.analyse(page))

    def _load(self, folder: str, name: str) -> tuple[FileContent, str]:
        with open_inside(folder, name) as file:
            body = self._files.load(file, name)
        if holds_key(body.data):
            raise _LeftOut(KEYS, "")
        return body, self._writer.parser.digest(body.data, body.content_type)


def _url(root: str, name: str) -> str:
    return document_url(root, os.fsencode(name))


def _root(folder: Path, name: str, roots: list[Root]) -> Root:
    """A folder keeps the URL that it first got. A second one of the same name gets a number."""
    known, place = {root.url: root for root in roots}, place_of(folder)
    same = next((root for root in roots if root.place == place), None)
    if name:
        url = folder_url(label(name))
        if same and same.url != url:
            raise BadArgument(
                "name", f"It is already indexed as {same.url}. To rename it, --remove it first."
            )
        return known.get(url, Root(url))
    first = label(folder.name)
    urls = (folder_url(first if number == 1 else f"{first}-{number}") for number in count(1))
    return same or Root(next(url for url in urls if url not in known))
