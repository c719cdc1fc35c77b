"""Domain records as an operator reads them."""

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from relay.document import TIERS
from relay.store.records import DomainRecord, Tally

MAX_LISTED = 20


class Overview(Struct):
    domains_tracked: int
    domains_failing: int
    """Those whose sources together served under 30% of at least 10 attempts."""
    seen_but_never_fetched: int
    tiers: dict[str, dict[str, float]]
    worst: list[dict[str, object]]


def overview(records: Sequence[DomainRecord], now_ms: int) -> Overview:
    tiers: dict[str, list[Tally]] = {}
    failing = []
    for record in records:
        windows = record.windows(now_ms)
        for tier, tally in windows.items():
            tiers.setdefault(tier, []).append(tally)
        if (total := _total(list(windows.values()))).poor:
            failing.append((record.domain, total))
    failing.sort(key=lambda item: (-item[1].fail, item[0]))
    return Overview(
        len(records),
        len(failing),
        sum(bool(each.capabilities.seen_in_search.count and not each.last_fetch_ms) for each in records),
        {tier: _counts(_total(tallies)) for tier, tallies in sorted(tiers.items())},
        [{"domain": domain, **_counts(total)} for domain, total in failing[:MAX_LISTED]],
    )


def describe(record: DomainRecord, now_ms: int) -> dict[str, object]:
    tiers = dict.fromkeys(sorted(TIERS.values()), Tally()) | record.tier_stats_30d
    known = record.capabilities
    llms_full = known.llms_full_txt and known.llms_full_txt.present
    return {
        "domain": record.domain,
        "first_seen": _date(record.first_seen_ms),
        "last_fetch": _date(record.last_fetch_ms),
        "preferred_strategy": "llms_full_txt" if llms_full else None,
        "tier_stats_30d": {tier: _window(tally, now_ms) for tier, tally in tiers.items()},
        "capabilities": msgspec.to_builtins(known)
        | {"metadata_fetch": _window(known.metadata_fetch, now_ms)},
    }


def _window(tally: Tally, now_ms: int) -> object:
    if not tally.current(now_ms):
        return "window expired" if tally.attempts else "no data"
    return msgspec.to_builtins(tally) | _counts(tally)


def _total(tallies: list[Tally]) -> Tally:
    attempts, ok = sum(tally.attempts for tally in tallies), sum(tally.ok for tally in tallies)
    return Tally(attempts, ok, attempts - ok)


def _counts(tally: Tally) -> dict[str, float]:
    rate = round(tally.ok / tally.attempts, 3)
    return {"attempts": tally.attempts, "ok": tally.ok, "fail": tally.fail, "success_rate": rate}


def _date(ms: int) -> str | None:
    return datetime.fromtimestamp(ms // 1000, UTC).isoformat() if ms else None
