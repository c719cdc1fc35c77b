"""The table of stateful HTTP sessions."""

import math
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import trio
from msgspec.structs import replace

from relay.caller import Caller
from relay.events import Emit
from relay.events.serving import SessionClosed, SessionOpened
from relay.server.sdk import Connection, client_name, trimmed
from relay.settings.http import HttpSettings


@dataclass(eq=False)
class Session:
    caller: Caller
    connection: Connection
    opened_at: float
    used_at: float
    requests: int = 0
    stream: trio.CancelScope | None = None
    """Ends its standing GET stream."""

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.requests += 1
        try:
            yield
        finally:
            self.requests -= 1
            self.used_at = trio.current_time()


class Sessions:
    def __init__(self, settings: HttpSettings, emit: Emit) -> None:
        self._settings = settings
        self._emit = emit
        self._open: dict[str, Session] = {}

    def __len__(self) -> int:
        return len(self._open)

    def __iter__(self) -> Iterator[Session]:
        """Sessions may be closed meanwhile."""
        return iter(list(self._open.values()))

    def open(self, caller: Caller, connection: Connection) -> Session | None:
        """None if the table is full and every session is at work."""
        if len(self) >= self._settings.max_sessions and not self._make_room():
            return None
        now = trio.current_time()
        caller = replace(caller, session=secrets.token_hex(16), client=client_name(connection))
        session = Session(caller, trimmed(connection), now, now)
        self._open[session.caller.session] = session
        self._emit(SessionOpened(len(self)), session.caller)
        return session

    def find(self, session_id: str, identity: str) -> Session | None:
        """To another identity, a session looks like one that never was."""
        session = self._open.get(session_id)
        if session is None or session.caller.identity != identity or self._expire(session):
            return None
        return session

    def close(self, session: Session, reason: str) -> None:
        del self._open[session.caller.session]
        if session.stream:
            session.stream.cancel()
        self._emit(SessionClosed(reason, len(self)), session.caller)

    async def sweep_forever(self) -> None:
        while True:
            await trio.sleep(min(self._settings.janitor_interval, max(1, self._idle_seconds)))
            self._sweep()

    @property
    def _idle_seconds(self) -> float:
        return self._settings.session_idle or math.inf

    def _sweep(self) -> None:
        for session in self:
            self._expire(session)

    def _expire(self, session: Session) -> bool:
        now = trio.current_time()
        if now - session.opened_at >= self._settings.session_max_age:
            self.close(session, "expired")
        elif not (session.requests or session.stream) and now - session.used_at >= self._idle_seconds:
            self.close(session, "idle")
        return session.caller.session not in self._open

    def _make_room(self) -> bool:
        self._sweep()
        if len(self) < self._settings.max_sessions:
            return True
        held = Counter(session.caller.identity for session in self._open.values())
        victim = min(
            (session for session in self._open.values() if not session.requests),
            key=lambda session: (-held[session.caller.identity], bool(session.stream), session.used_at),
            default=None,
        )
        if victim:
            self.close(victim, "evicted")
        return victim is not None
