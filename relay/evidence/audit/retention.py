"""The relay's own erasures: of calls past AUDIT_RETENTION_DAYS, and of any that a crash left half erased."""

import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import trio

from relay.errors import NoThread
from relay.events import Emit
from relay.events.calls import AuditErased, AuditErasureFailed, AuditWritten
from relay.evidence.audit.erasure import Eraser, read_progress
from relay.evidence.audit.record import NewerFormat
from relay.evidence.fence import Signer
from relay.threads import in_thread

_LONGEST_PAUSE_SECONDS = 3600
_FAREWELL_SECONDS = 2
"""How long an exit waits for a round to end, so that relays that live for one command make progress too."""


async def enforce(log: Path, days: float | None, signer: Signer, emit: Emit) -> None:
    pause = min(_LONGEST_PAUSE_SECONDS, max(1, days * 3600)) if days else _LONGEST_PAUSE_SECONDS
    eraser, scope = Eraser(log, signer), trio.CancelScope(shield=True)

    async def one_round() -> None:
        before = datetime.now(UTC) - timedelta(days) if days else None
        try:
            if before or (await in_thread(read_progress, log)).unfinished:
                erased = await in_thread(eraser.expire, before, abandon_on_cancel=True)
                if erased.calls:
                    emit(AuditErased(erased.calls, len(erased.not_found)), None)
                    emit(AuditWritten(erased.head.seq, erased.head.hash), None)
        except (OSError, EOFError, zlib.error, NewerFormat, NoThread) as error:
            emit(AuditErasureFailed(str(error)), None)

    async def rounds() -> None:
        with scope:
            while True:
                await one_round()
                with trio.move_on_after(pause):
                    await stopping.wait()
                    return

    stopping = trio.Event()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(rounds, name="audit retention")
        try:
            await trio.sleep_forever()
        finally:
            stopping.set()
            scope.deadline = trio.current_time() + _FAREWELL_SECONDS
