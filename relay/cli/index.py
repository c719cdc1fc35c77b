"""`relay index`: build, refresh, list or prune the offline index."""

import sys
import time
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

import trio

from relay.app import App
from relay.cli.calls import quiet_app
from relay.cli.terminal import show
from relay.errors import BadArgument, RelayError
from relay.extract.terms import analyser
from relay.policy.urls import parse_url, redact
from relay.research.indexing.folders import Folders, place_of
from relay.research.indexing.sites import Site
from relay.research.indexing.writer import IndexingReport, IndexWriter
from relay.sandbox.scheduler import usable_cores
from relay.settings import BadSettings, load
from relay.store.index import queries
from relay.store.index.draft import Draft
from relay.store.index.file import explained, fact, reading


class _Progress:
    """On a terminal, one line that is written over. Elsewhere, a line now and then."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._pause = 0.1 if self._live else 5
        self._due = time.monotonic() + self._pause

    def __call__(self, tally: IndexingReport) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + self._pause
            line = f"indexing: {tally.done}{f' of {tally.total}' if tally.total else ''}"
            print(f"\x1b[K{line}\r" if self._live else f"{line}\n", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)


def index(options: Namespace, environ: Mapping[str, str]) -> int:
    if (file := load(environ).index.file) is None:
        raise BadSettings(["LOCAL_INDEX: name the file that is to hold the index, such as index.db"])
    if options.name and len(options.roots) != 1:
        raise BadArgument("arguments", "--name goes with exactly one folder.")
    if options.remove and not options.roots:
        raise BadArgument("arguments", "--remove needs a URL or a folder. `relay index` lists what it holds.")
    if options.max_pages < 1:
        raise BadArgument("arguments", "--max-pages must be at least 1.")
    if not options.roots:
        with reading(file) as db:
            for url, pages in queries.roots(db).items():
                show(f"{pages:7} {url}")
            if fact(db, "analyser") == analyser():
                return 0
    with explained("write"):
        draft = Draft(file, analyser(), lambda: show("Waiting for another `relay index`.", error=True))
    try:
        environ = {"EXTRACT_WORKERS": str(min(256, max(2, usable_cores()))), **environ}
        return 0 if trio.run(_update, draft, options, environ) else 1
    except* KeyboardInterrupt:
        show("\nStopped. What was indexed so far is kept.", error=True)
        raise
    finally:
        with explained("write"):
            draft.finish()


async def _update(draft: Draft, options: Namespace, environ: Mapping[str, str]) -> bool:
    progress, complete = _Progress(), True
    async with quiet_app(environ) as app:
        writer = IndexWriter(draft, app.parser, app.ocr, progress)
        if count := await writer.reanalyse(2 * app.pool.size):
            show(f"Analysed again for this release: {count}")
        for given in options.roots:
            try:
                lines = await (
                    _remove(writer, given) if options.remove else _add(app, writer, given, options)
                )
            except RelayError as error:
                progress.clear()
                show(f"relay: {redact(given)}: {error}", error=True)
                complete = False
            else:
                progress.clear()
                show("\n".join(lines))
    return complete


async def _add(app: App, writer: IndexWriter, given: str, options: Namespace) -> list[str]:
    if "://" in given:
        site = Site(app.settings, writer, app.reader, app.emit)
        tally = await site.index(parse_url(given), options.max_pages)
    else:
        images = app.settings.fetch.allow_images and not app.ocr.tesseract.why_off
        # Twice the workers, so that none waits while its last page is written.
        folders = Folders(writer, 2 * app.pool.size, images=images)
        tally = await folders.index(_folder(given), name=options.name or "", hidden=options.hidden)
    return [
        f"{tally.root}: {tally.indexed} indexed, {tally.unchanged} unchanged, {tally.dropped} dropped, "
        f"{len(tally.unread)} not read",
        *(f"  skipped, {kind}: {count}" for kind, count in sorted(tally.skipped.items())),
        *("  not read: " + " ".join(f"{name}: {why}".split()) for name, why in sorted(tally.unread.items())),
        *(f"  note: {note}" for note in tally.notes),
    ]


async def _remove(writer: IndexWriter, given: str) -> list[str]:
    url, place = (str(parse_url(given)), None) if "://" in given else (None, place_of(_folder(given)))
    for root in await writer.run(writer.draft.roots):
        if root.url == url or root.place == place:
            await writer.run(writer.draft.drop_root, root.url)
            return [f"{root.url}: removed"]
    raise BadArgument("arguments", "The index does not hold it. `relay index` lists what it holds.")


def _folder(given: str) -> Path:
    """`make run DOCS=~/notes` hands over the tilde as it was typed."""
    return Path(given).expanduser().resolve()
