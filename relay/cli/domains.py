"""`relay domains`: show, save and restore the domain records in Valkey."""

from argparse import Namespace
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import TypeVar

import msgspec
import trio

from relay.caller import Caller
from relay.cli import terminal
from relay.errors import Unavailable
from relay.events import Event
from relay.events.storing import ValkeyLost
from relay.policy.urls import parse_url
from relay.settings import BadSettings, Settings, load
from relay.store import snapshots
from relay.store.statistics import describe, overview
from relay.store.stores import Stores, open_stores
from relay.store.valkey_connection import ValkeyDown

T = TypeVar("T")


def show(options: Namespace, environ: Mapping[str, str]) -> int:
    host = parse_url(options.host).host

    async def work(stores: Stores) -> object:
        record = await stores.domains.record(host)
        return record and describe(record, stores.domains.now_ms())

    found = _with_valkey(_settings(environ), work)
    if found is None:
        raise Unavailable("no_record", f"There is no record of {host}. A search or a read makes one.")
    terminal.show(msgspec.json.format(msgspec.json.encode(found)).decode())
    return 0


def snapshot(options: Namespace, environ: Mapping[str, str]) -> int:
    settings = _settings(environ)
    everything = _with_valkey(settings, lambda stores: stores.domains.everything())
    if everything.stored:
        path = snapshots.write(_folder(settings), everything.stored, settings.valkey.snapshot_retention)
        terminal.show(f"Wrote {len(everything.stored)} records to {path}")
    else:
        # After a flush, an empty snapshot would displace the one that is needed.
        terminal.show("Valkey holds no domain records, so no snapshot was written.")
    if settings.telemetry.metrics_url:
        from relay.telemetry.otel import export_gauges

        totals = overview(everything.records, everything.at_ms)
        ratios = {tier: counts["success_rate"] for tier, counts in totals.tiers.items()}
        export_gauges(settings.telemetry, totals.domains_tracked, totals.domains_failing, ratios)
    return 0


def restore(options: Namespace, environ: Mapping[str, str]) -> int:
    settings = _settings(environ)
    path = Path(options.file) if options.file else snapshots.newest(_folder(settings))
    records = snapshots.read(path)

    async def work(stores: Stores) -> int:
        return sum([await stores.domains.restore(record) for record in records])

    restored = _with_valkey(settings, work)
    terminal.show(f"Restored {restored} of {len(records)} records from {path}")
    if restored < len(records):
        terminal.show("The others have a live record that is as recent, or are over 90 days old.")
    return 0


def _settings(environ: Mapping[str, str]) -> Settings:
    settings = load(environ)
    if not settings.valkey.url:
        raise BadSettings(
            [
                "CACHE_URL: set it to the Valkey that your relays share. Without one, domain records live "
                "in a running relay's memory, where only its domain_stats tool can show them."
            ]
        )
    return settings


def _folder(settings: Settings) -> Path:
    return Path(settings.valkey.snapshot_dir).expanduser()


def _with_valkey(settings: Settings, work: Callable[[Stores], Awaitable[T]]) -> T:
    """Memory must not stand in here, so any failure of Valkey ends the command."""

    def fail(event: Event, caller: Caller | None) -> None:
        if isinstance(event, ValkeyLost):
            failures.append(event.error)

    async def main() -> T:
        async with open_stores(settings, fail) as stores:
            return await work(stores)

    failures: list[str] = []
    result = trio.run(main)
    if failures:
        raise ValkeyDown(failures[0])
    return result
