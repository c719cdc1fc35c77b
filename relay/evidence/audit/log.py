"""Gets each call's record onto the disk before its reply leaves."""

from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import trio

from relay.caller import Caller
from relay.errors import Unavailable
from relay.events import Emit, Event, utc_now
from relay.events.calls import AuditFailed, AuditWritten
from relay.events.serving import RateLimited, Unauthorized
from relay.events.sources import FetchRequested
from relay.evidence.audit.file import AuditFile
from relay.evidence.audit.record import FORMAT, NewerFormat, Record
from relay.evidence.fence import Signer

WRITE_SECONDS = 10
"""A disk that takes longer counts as failed."""

MAX_URLS = 300
MAX_URL_CHARS = 2_000

_MAX_BACKLOG = 1000
_TALLY_SECONDS = 600


def new_record(caller: Caller, tool: str, outcome: str, **fields: Any) -> Record:
    return Record(
        v=FORMAT,
        time=utc_now(),
        identity=caller.identity,
        session=caller.session,
        request_id=caller.request_id,
        tool=tool,
        outcome=outcome,
        **fields,
    )


@dataclass
class _Batch:
    records: list[Record] = field(default_factory=list)
    done: trio.Event = field(default_factory=trio.Event)
    written: bool = False


class AuditLog:
    """Records that arrive during one write share the next, so that one fsync serves many calls."""

    def __init__(self, path: Path, signer: Signer, emit: Emit) -> None:
        self._file = AuditFile(path, signer)
        self._emit = emit
        self._batch = _Batch()
        self._wake = trio.Event()
        self._backlog: list[Record] = []
        self._anonymous = 0
        self._stalled = False
        self._requested: dict[str, list[str]] = {}

    def __call__(self, event: Event, caller: Caller | None) -> None:
        """As a sink, it notes each call's fetches, and counts the refusals that must not fill the disk."""
        if caller is None and isinstance(event, Unauthorized | RateLimited):
            self._anonymous += 1
        elif caller and isinstance(event, FetchRequested) and caller.request_id in self._requested:
            self._requested[caller.request_id].append(event.url)

    async def serve(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        try:
            await trio.to_thread.run_sync(self._file.append, ())
        except (OSError, NewerFormat) as error:
            raise Unavailable(
                "audit",
                f"AUDIT_LOG_FILE cannot be used: {_reason(error)}. It and its folder must be writable.",
            ) from None
        task_status.started()
        try:
            while True:
                with trio.move_on_after(_TALLY_SECONDS):
                    await self._wake.wait()
                await self._flush()
        finally:
            await self._flush()

    async def write(self, record: Record) -> None:
        """Returns once the record is on disk, even under cancellation. Raises Unavailable."""
        known = {url for source in record.sources for url in (source.url, source.requested_url)}
        requested = dict.fromkeys(self._requested.pop(record.request_id, ()))
        record.also_requested = [url[:MAX_URL_CHARS] for url in requested if url not in known][:MAX_URLS]
        (batch := self._batch).records.append(record)
        try:
            await self._wait()
        except Unavailable:
            if batch is self._batch:
                _withheld(record)
            elif not batch.done.is_set():
                # The line is on its way to a slow disk and cannot be called back, so another corrects it.
                self._batch.records.append(_withheld(deepcopy(record)))
                self._wake.set()
            raise

    async def begin(self, caller: Caller) -> None:
        """`write` must follow. Raises Unavailable while it would fail, so that nothing is done unrecorded."""
        self._requested[caller.request_id] = []
        if self._backlog or self._stalled:
            await self._wait()

    async def _wait(self) -> None:
        batch = self._batch
        self._wake.set()
        with trio.move_on_after(WRITE_SECONDS, shield=True):
            await batch.done.wait()
        self._stalled = not batch.done.is_set()
        if not batch.written:
            raise Unavailable(
                "audit",
                "The audit log cannot be written, so no answer may be given. Tell the relay's operator.",
            )

    async def _flush(self) -> None:
        batch, self._batch, self._wake = self._batch, _Batch(), trio.Event()
        records, self._backlog = self._backlog + batch.records, []
        if self._anonymous:
            records = records or [new_record(Caller(identity=""), "", "note")]
            records[-1].anonymous_refusals += self._anonymous
            self._anonymous = 0
        try:
            if records:
                with trio.CancelScope(shield=True):
                    self._emit(AuditWritten(*await trio.to_thread.run_sync(self._file.append, records)), None)
            batch.written = True
        except (OSError, NewerFormat) as error:
            self._emit(AuditFailed(_reason(error), len(records)), None)
            self._backlog = [_withheld(record) for record in records[:_MAX_BACKLOG]]
        batch.done.set()


def _withheld(record: Record) -> Record:
    """What is true of a call whose record failed: it was made, and its answer was kept back."""
    if record.outcome == "ok":
        record.outcome, record.code = "error", "audit"
    record.reply_sha256, record.nonce, record.listed = "", "", []
    for source in record.sources:
        source.gave, source.ranges = "nothing", []
    return record


def _reason(error: OSError | NewerFormat) -> str:
    return (isinstance(error, OSError) and error.strerror) or str(error)
