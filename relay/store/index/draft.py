"""Writes the index. Changes go to a draft beside it, whose copies replace it by rename.

So the index never has a journal or half a transaction: it can be read, copied or mounted at any moment.
The draft takes one transaction a page and outlives a killed run. Every method blocks.
"""

import fcntl
import os
import secrets
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from msgspec import Struct

from relay.document import Analysis, Document
from relay.store.index import postings
from relay.store.index.file import (
    BLOCK_ENTRIES,
    FROM_FORMAT_1,
    SCHEMA,
    NoIndex,
    block_id,
    connect,
    fact,
    format_of,
    pack,
)

_LEAST_PAUSE = 5
_PAUSE_PER_COPY = 20
"""Publishing copies the whole file, and may take up one part in so many of a run."""


class StoredPage(Struct, frozen=True):
    """What a site or folder gave at one URL."""

    page: str
    """The page's URL, which is another after a redirect."""
    stamp: str = ""
    """Tells without reading it that it is unchanged: a file's size and times, or HTTP validators."""
    digest: str = ""
    """Tells so without parsing it."""


class Root(Struct, frozen=True):
    url: str
    place: str = ""
    """A hash of a folder's path."""
    mounts: tuple[str, ...] = ()
    """The URLs of subfolders that were mount points."""


class Draft:
    def __init__(self, path: Path, analyser: str, waiting: Callable[[], None]) -> None:
        """Waits until no other run is writing this index."""
        self.path = path = path.resolve()
        self._draft, self._next = self._beside("draft"), self._beside("next")
        self._drafting = False
        self._due = time.monotonic() + _LEAST_PAUSE
        with ExitStack() as stack:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._exists()
            lock = stack.enter_context(self._beside("lock").open("a"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                waiting()
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not self._exists():
                self._create(analyser)
            self.db = connect(path)
            stack.callback(lambda: self.db.close())
            self._resume()
            self._held = stack.pop_all()

    def owns(self, path: str) -> bool:
        return path == str(self.path) or path.startswith(str(self._beside("")))

    def roots(self) -> list[Root]:
        rows = self.db.execute("SELECT url, place, mounts FROM roots")
        return [Root(url, place, tuple(mounts.split())) for url, place, mounts in rows]

    def holdings(self, root: str) -> dict[str, StoredPage]:
        rows = self.db.execute(
            "SELECT holdings.url, pages.url, stamp, digest FROM holdings "
            "JOIN pages ON id = page WHERE root = ?",
            [root],
        )
        return {url: StoredPage(*rest) for url, *rest in rows}

    def urls(self) -> list[str]:
        return [url for (url,) in self.db.execute("SELECT url FROM pages")]

    def put_root(self, root: Root) -> None:
        if root not in self.roots():
            with self._writing() as db:
                db.execute(
                    "REPLACE INTO roots VALUES (?, ?, ?)", [root.url, root.place, " ".join(root.mounts)]
                )

    def put(
        self, root: str, held: StoredPage, document: Document, analysis: Analysis, published: str
    ) -> None:
        with self._writing() as db:
            [(page,)] = db.execute(
                "INSERT INTO pages (url, published, indexed) VALUES (?, ?, ?) ON CONFLICT (url) "
                "DO UPDATE SET published = excluded.published, indexed = excluded.indexed RETURNING id",
                [held.page, published, int(time.time())],
            )
            db.execute("REPLACE INTO texts VALUES (?, ?)", [page, pack(document)])
            self._put_terms(page, analysis)
            self._hold(root, held.page, held)

    def hold(self, root: str, url: str, held: StoredPage) -> None:
        """Record that `url` gives a page that is already there."""
        with self._writing():
            self._hold(root, url, held)

    def reanalyse(self, url: str, analysis: Analysis) -> None:
        with self._writing() as db:
            [(page,)] = db.execute("SELECT id FROM pages WHERE url = ?", [url])
            self._put_terms(page, analysis)

    def put_fact(self, name: str, value: str) -> None:
        with self._writing() as db:
            db.execute("REPLACE INTO facts VALUES (?, ?)", [name, value])

    def drop(self, root: str, urls: Iterable[str]) -> None:
        for url in urls:
            with self._writing() as db:
                gone = db.execute(
                    "DELETE FROM holdings WHERE url = ? AND root = ? RETURNING page", [url, root]
                )
                for (page,) in gone.fetchall():
                    self._release(page)

    def drop_root(self, root: str) -> None:
        self.drop(root, self.holdings(root))
        with self._writing() as db:
            db.execute("DELETE FROM roots WHERE url = ?", [root])

    def publish_if_due(self) -> None:
        if self._drafting and (started := time.monotonic()) >= self._due:
            self._publish_draft()
            self._due = time.monotonic() + max(_LEAST_PAUSE, _PAUSE_PER_COPY * (time.monotonic() - started))

    def finish(self) -> None:
        """Publish what there is. If that fails, the draft stays for the next run."""
        with self._held:
            if self._drafting and self._publish_draft():
                self.db.close()
                self._discard()

    def _beside(self, ending: str) -> Path:
        return self.path.with_name(f"{self.path.name}-relay-{ending}")

    def _exists(self) -> bool:
        """Raises for a file that is not ours to replace."""
        try:
            connect(self.path).close()
        except NoIndex:
            if self.path.exists() and not self.path.is_file():
                raise
            return False
        return True

    def _create(self, analyser: str) -> None:
        with closing(sqlite3.connect(":memory:")) as db:
            db.executescript(SCHEMA)
            with db:
                facts = {"analyser": analyser, "run": secrets.token_hex(8)}
                db.executemany("INSERT INTO facts VALUES (?, ?)", facts.items())
            self._publish(db)

    def _resume(self) -> None:
        """Take up a killed run's draft, unless the index has been deleted or swapped since."""
        run = fact(self.db, "run")
        if self._draft.exists():
            with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(self._draft)) as draft:
                self._drafting = run in (fact(draft, "run"), fact(draft, "parent"))
        if self._drafting:
            self._open_draft()
        else:
            self._discard()

    def _writing(self) -> sqlite3.Connection:
        """The draft is made on the first change, so a run that finds none writes nothing."""
        if not self._drafting:
            self._fresh_next()
            shutil.copyfile(self.path, self._next)
            with closing(sqlite3.connect(self._next)) as db, db:
                facts = {"parent": fact(db, "run"), "run": secrets.token_hex(8)}
                db.executemany("REPLACE INTO facts VALUES (?, ?)", facts.items())
            self._next.replace(self._draft)
            self._open_draft()
            self._drafting = True
        return self.db

    def _open_draft(self) -> None:
        self.db.close()
        self.db = sqlite3.connect(self._draft, check_same_thread=False)
        # An exclusive lock spares WAL its shared memory, which network file systems lack.
        self.db.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        )
        if format_of(self.db) == 1:
            self.db.executescript(FROM_FORMAT_1)

    def _discard(self) -> None:
        for ending in ("draft", "draft-wal", "draft-shm", "draft-journal", "next", "next-journal"):
            self._beside(ending).unlink(missing_ok=True)

    def _fresh_next(self) -> None:
        """An empty file that is open to the same people as the index."""
        for ending in ("next", "next-journal"):
            self._beside(ending).unlink(missing_ok=True)
        self._next.touch(exist_ok=False)
        with suppress(FileNotFoundError):
            old = self.path.stat()
            self._next.chmod(old.st_mode & 0o777 | 0o600)
            with suppress(PermissionError):
                os.chown(self._next, -1, old.st_gid)
                os.chown(self._next, old.st_uid, -1)

    def _publish_draft(self) -> bool:
        """Not while pages of format 1 wait to be analysed, since no search would find them."""
        counts = "SELECT (SELECT count(*) FROM pages) - (SELECT count(*) FROM terms)"
        if self.db.execute(counts).fetchone()[0]:
            return False
        with self.db:
            postings.refresh(self.db)
        self._publish(self.db)
        return True

    def _publish(self, db: sqlite3.Connection) -> None:
        self._fresh_next()
        db.execute("VACUUM INTO CAST(? AS TEXT)", [bytes(self._next)])
        with self._next.open("rb") as file:
            os.fsync(file)
        self._next.replace(self.path)

    def _hold(self, root: str, url: str, held: StoredPage) -> None:
        before = self.db.execute(
            "SELECT page FROM holdings WHERE url = ? AND root = ?", [url, root]
        ).fetchone()
        self.db.execute(
            "REPLACE INTO holdings SELECT ?, ?, id, ?, ? FROM pages WHERE url = ?",
            [url, root, held.stamp, held.digest, held.page],
        )
        if before:
            self._release(before[0])

    def _release(self, page: int) -> None:
        """Delete a page unless a site or folder still holds it."""
        if not self.db.execute("SELECT 1 FROM holdings WHERE page = ?", [page]).fetchone():
            self._drop_terms(page)
            self.db.execute("DELETE FROM texts WHERE page = ?", [page])
            self.db.execute("DELETE FROM pages WHERE id = ?", [page])

    def _put_terms(self, page: int, analysis: Analysis) -> None:
        self._drop_terms(page)
        table, entries = analysis.table, analysis.entries
        self.db.execute(
            "INSERT INTO terms VALUES (?, ?, ?, ?, ?, ?, ?)",
            [
                page,
                analysis.title,
                table.worth,
                table.lengths,
                table.vocabulary,
                table.tokens,
                analysis.summary,
            ],
        )
        starts = range(0, len(entries), BLOCK_ENTRIES)
        blocks = [(block_id(page, at), pack(entries[at : at + BLOCK_ENTRIES])) for at in starts]
        self.db.executemany("INSERT INTO entries VALUES (?, ?)", blocks)

    def _drop_terms(self, page: int) -> None:
        self.db.execute("DELETE FROM terms WHERE page = ?", [page])
        self.db.execute(
            "DELETE FROM entries WHERE id >= ? AND id < ?", [block_id(page, 0), block_id(page + 1, 0)]
        )
        postings.mark_stale(self.db, page)
