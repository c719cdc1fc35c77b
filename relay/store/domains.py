"""Domain records: learned from events, and asked which sources are not worth trying."""

import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
import trio
from msgspec import Struct

from relay.caller import Caller
from relay.document import TIERS
from relay.events import Event
from relay.events.searching import DomainsSeen
from relay.events.sources import LlmsTxtProbed, PageSampled, RobotsChecked, SourceTried
from relay.store import Store
from relay.store.keys import digest
from relay.store.records import (
    LIFE_SECONDS,
    DomainRecord,
    LlmsFull,
    RobotsSighting,
    Samples,
    Tally,
    TooNew,
    added,
    decode,
)

FLUSH_SECONDS = 1
MAX_PENDING = 5_000
_LOOKUP_SECONDS = 0.25
_MAX_DOMAIN_CHARS = 253
_PREFIX = "domain:"


class AllRecords(Struct):
    at_ms: int
    records: list[DomainRecord] = []
    stored: list[bytes] = []
    """The records as stored, with those of a newer format."""

    @property
    def newer(self) -> int:
        return len(self.stored) - len(self.records)


class DomainRecords:
    """An event sink. Statistics count everyone's calls, but an identity skips only what failed for itself."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.time) -> None:
        self._store = store
        self._clock = clock
        self._pending: dict[str, DomainRecord] = {}
        self._flushing = trio.Lock()

    def now_ms(self) -> int:
        return int(self._clock() * 1000)

    def __call__(self, event: Event, caller: Caller | None) -> None:
        match event:
            case DomainsSeen():
                now = self.now_ms()
                for domain in set(event.domains):
                    seen = self._batch(domain, now).capabilities.seen_in_search
                    seen.count += 1
                    seen.last_seen_ms = now
            case SourceTried(outcome="ok" | "failed"):
                batch, ok = self._batch(event.domain, now := self.now_ms()), event.outcome == "ok"
                tally = Tally(1, int(ok), int(not ok), "" if ok else event.reason[:100], now)
                tried = {TIERS.get(event.source, event.source): tally}
                batch.last_fetch_ms = now
                batch.tier_stats_30d = added(batch.tier_stats_30d, tried)
                if event.source == "direct":
                    batch.capabilities.metadata_fetch = batch.capabilities.metadata_fetch.plus(tally)
                if caller and event.source in TIERS:
                    batch.learn(digest(caller.identity), tried)
            case RobotsChecked():
                known = self._batch(event.domain, now := self.now_ms()).capabilities
                known.robots_txt = RobotsSighting(event.present, now, event.allowed)
            case LlmsTxtProbed():
                known = self._batch(event.domain, now := self.now_ms()).capabilities
                known.llms_full_txt = LlmsFull(event.present, event.size_bytes, now)
            case PageSampled():
                known = self._batch(event.domain, now := self.now_ms()).capabilities
                known.json_ld_article = known.json_ld_article.plus(
                    Samples(1, int(event.json_ld_article), now)
                )
                known.og_title = known.og_title.plus(Samples(1, int(event.og_title), now))

    async def poor_sources(self, domain: str, caller: Caller) -> frozenset[str]:
        """Sources that served this identity under 30% of at least 10 attempts, in the current window."""
        name, record = _name(domain), None
        with trio.move_on_after(_LOOKUP_SECONDS), suppress(TooNew):
            record = decode(await self._store.get(_PREFIX + name))
        batch = self._pending.get(name)
        if record and batch:
            record.add(batch)
        record = record or batch
        poor = record.poor_tiers(digest(caller.identity), self.now_ms()) if record else ()
        return frozenset(source for source, tier in TIERS.items() if tier in poor)

    async def serve(self) -> None:
        while True:
            await trio.sleep(FLUSH_SECONDS)
            await self.flush()

    async def flush(self) -> None:
        async with self._flushing:
            for name in list(self._pending):
                await trio.lowlevel.checkpoint()
                await self._write(self._pending.pop(name))

    async def record(self, domain: str) -> DomainRecord | None:
        """Raises TooNew."""
        await self.flush()
        return decode(await self._store.get(_PREFIX + _name(domain)))

    async def everything(self) -> AllRecords:
        await self.flush()
        found = AllRecords(self.now_ms())
        for count, stored in enumerate(await self._store.values(_PREFIX)):
            if count % 200 == 0:
                await trio.lowlevel.checkpoint()
            with suppress(TooNew):
                if (record := decode(stored)) is None:
                    continue
                found.records.append(record)
            found.stored.append(stored)
        return found

    async def restore(self, saved: DomainRecord) -> bool:
        """Write `saved` for the rest of its life, unless the live record is as recent, and say whether."""
        key, encoded = _PREFIX + _name(saved.domain), msgspec.json.encode(saved)

        def keeps(stored: bytes | None) -> bool:
            try:
                live = decode(stored)
            except TooNew:
                return True
            # A record that searches alone have made since a flush must not keep the statistics out.
            return live is not None and _recency(live) >= _recency(saved)

        life = LIFE_SECONDS - max(0, self.now_ms() - saved.updated_ms) / 1000
        if life <= 0 or keeps(await self._store.get(key)):
            return False
        return (
            await self._store.update(key, lambda old: old if old and keeps(old) else encoded, life) == encoded
        )

    async def _write(self, batch: DomainRecord) -> None:
        def change(stored: bytes | None) -> bytes:
            try:
                record = decode(stored)
            except TooNew:
                return stored or b""
            if record:
                record.add(batch)
            return msgspec.json.encode(record or batch)

        await self._store.update(_PREFIX + batch.domain, change, LIFE_SECONDS)

    def _batch(self, domain: str, now: int) -> DomainRecord:
        name = _name(domain)
        batch = self._pending.get(name)
        if batch is None:
            batch = DomainRecord(domain=name, first_seen_ms=now, updated_ms=now)
            if 0 < len(name) <= _MAX_DOMAIN_CHARS and name.isascii() and len(self._pending) < MAX_PENDING:
                self._pending[name] = batch
        batch.updated_ms = now
        return batch


def _recency(record: DomainRecord) -> tuple[int, int]:
    return record.last_fetch_ms, record.updated_ms


def _name(domain: str) -> str:
    return domain.lower().rstrip(".").removeprefix("www.")
