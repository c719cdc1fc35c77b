"""For each term, the pages that hold it. Every function blocks.

Pages are grouped by their ids into segments, and terms by their hashes into buckets. One row holds a bucket
of a segment, so a term costs a read for each segment. A changed page marks its segment as stale, and that is
built again from `terms` before the draft is published. So nothing of a dropped page stays behind, and
building takes the memory of one segment however large the index is.
"""

import sqlite3

import numpy as np
from numpy.typing import NDArray

from relay.store.index.file import fact

_SEGMENT_BITS = 12
_BUCKET_BITS = 12

# A hash's top bits choose the bucket and its low half is the key. Ranking checks the whole hash.
_RECORD = np.dtype([("key", "<u4"), ("page", "<u2"), ("weight", "u1"), ("entries", "u1")])


def mark_stale(db: sqlite3.Connection, page: int) -> None:
    db.execute("INSERT OR IGNORE INTO stale VALUES (?)", [page >> _SEGMENT_BITS])


def refresh(db: sqlite3.Connection) -> None:
    """Call it in a transaction."""
    for (segment,) in db.execute("DELETE FROM stale RETURNING segment").fetchall():
        _build(db, segment)
    totals = db.execute("SELECT count(*), coalesce(sum(length(worth)), 0) FROM terms").fetchone()
    db.executemany("REPLACE INTO facts VALUES (?, ?)", zip(("pages", "entries"), totals, strict=True))


def _build(db: sqlite3.Connection, segment: int) -> None:
    first, first_row = segment << _SEGMENT_BITS, segment << _BUCKET_BITS
    db.execute("DELETE FROM postings WHERE id >= ? AND id < ?", [first_row, first_row + (1 << _BUCKET_BITS)])
    parts, buckets = [np.empty(0, "<u8")], [np.empty(0, np.uint16)]
    for page, vocabulary, summary in db.execute(
        "SELECT page, vocabulary, summary FROM terms WHERE page >= ? AND page < ?",
        [first, first + (1 << _SEGMENT_BITS)],
    ):
        hashes = np.frombuffer(vocabulary, "<u8")
        part = np.empty(len(hashes), _RECORD)
        part["key"], part["page"] = hashes.astype("<u4"), page - first
        part["weight"], part["entries"] = np.frombuffer(summary, "u1").reshape(-1, 2).T
        # As plain numbers, records are joined and reordered many times faster.
        parts.append(part.view("<u8"))
        buckets.append((hashes >> (64 - _BUCKET_BITS)).astype(np.uint16))
    bucket = np.concatenate(buckets)
    records = np.concatenate(parts)[np.argsort(bucket, kind="stable")]
    rows = enumerate(np.split(records, np.cumsum(np.bincount(bucket))[:-1]), first_row)
    db.executemany(
        "INSERT INTO postings VALUES (?, ?)", ((at, row.tobytes()) for at, row in rows if len(row))
    )


class Postings:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.pages, self.entries = int(fact(db, "pages") or 0), int(fact(db, "entries") or 0)
        self.ids: int = db.execute("SELECT coalesce(max(id), 0) + 1 FROM pages").fetchone()[0]
        """Every page's id is below this."""

    def of(self, term: int) -> tuple[NDArray[np.intp], NDArray[np.uint8], int]:
        """For a term's hash: its pages, its weight in each, and the number of entries that hold it."""
        bucket, segments = term >> (64 - _BUCKET_BITS), range((self.ids >> _SEGMENT_BITS) + 1)
        rows = self._db.execute(
            f"SELECT id, records FROM postings WHERE id IN ({', '.join('?' * len(segments))})",
            [(segment << _BUCKET_BITS) + bucket for segment in segments],
        ).fetchall()
        records = np.frombuffer(b"".join(row for _, row in rows), _RECORD)
        firsts = np.array([at >> _BUCKET_BITS << _SEGMENT_BITS for at, _ in rows], np.intp)
        first = firsts.repeat([len(row) // _RECORD.itemsize for _, row in rows])
        [held] = (records["key"] == term & 0xFFFFFFFF).nonzero()
        records = records.view("<u8").take(held).view(_RECORD)
        return first.take(held) + records["page"], records["weight"], int(records["entries"].sum())
