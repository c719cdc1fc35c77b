"""Publishes events to NATS, at most once each."""

from itertools import cycle

import trio

from relay.caller import Caller
from relay.errors import NoThread, UpstreamError
from relay.events import Emit, Event
from relay.events.steps import ServiceDegraded
from relay.settings.telemetry import TelemetrySettings
from relay.telemetry import nats_connection
from relay.telemetry.envelopes import envelope
from relay.telemetry.outbox import Outbox

MAX_QUEUED_BYTES = 4_000_000
_BATCH = 500
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30.0


class Nats:
    name = "NATS"

    def __init__(self, settings: TelemetrySettings, emit: Emit) -> None:
        self._settings = settings
        self._emit = emit
        self._traced = bool(settings.traces_url)
        self._outbox = Outbox[tuple[str, bytes]]("nats", MAX_QUEUED_BYTES, lambda item: len(item[1]), emit)
        self._pause = _FIRST_PAUSE

    def __call__(self, event: Event, caller: Caller | None) -> None:
        if isinstance(event, ServiceDegraded) and event.service == self.name:
            return
        if message := envelope(event, caller, traced=self._traced):
            self._outbox.put(message)

    async def serve(self) -> None:
        await self._outbox.serve(self._keep_publishing)

    async def diagnose(self) -> str:
        versions = []
        for url in self._settings.nats_urls:
            async with nats_connection.connect(url, self._settings) as connection:
                versions.append(connection.info.version[:40])
        return f"logged in to nats-server {', '.join(versions)}; subjects: {self._settings.nats_prefix}.>"

    async def _keep_publishing(self) -> None:
        urls = cycle(self._settings.nats_urls)
        last_tries = len(self._settings.nats_urls)
        while last_tries and await self._outbox.wait():
            last_tries -= self._outbox.closing
            try:
                async with nats_connection.connect(next(urls), self._settings) as connection:
                    await self._publish(connection)
            except* (UpstreamError, NoThread) as failed:
                error = failed.exceptions[0]
                assert isinstance(error, UpstreamError | NoThread)
                self._emit(ServiceDegraded(self.name, error.code, error.message), None)
                await self._outbox.pause(self._pause)
                self._pause = min(self._pause * 2, _LONGEST_PAUSE)

    async def _publish(self, connection: nats_connection.NatsConnection) -> None:
        """A publication is not acknowledged, so each batch ends with a PING, whose answer stands for it."""
        answered = trio.Semaphore(0)

        async def listen() -> None:
            while True:
                await connection.pong()
                answered.release()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(listen)
            while await self._outbox.wait():
                batch = self._outbox.take(_BATCH)
                frames = [self._frame(*each) for each in batch if len(each[1]) <= connection.info.max_payload]
                delivered = 0
                try:
                    with trio.move_on_after(nats_connection.ANSWER_SECONDS) as timeout:
                        await connection.send(b"".join(frames) + b"PING\r\n")
                        await answered.acquire()
                        delivered = len(frames)
                finally:
                    self._outbox.lost(len(batch) - delivered)
                if timeout.cancelled_caught:
                    raise nats_connection.silent()
                self._pause = _FIRST_PAUSE
            nursery.cancel_scope.cancel()

    def _frame(self, subject: str, payload: bytes) -> bytes:
        return f"PUB {self._settings.nats_prefix}.{subject} {len(payload)}\r\n".encode() + payload + b"\r\n"
