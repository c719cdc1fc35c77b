from pathlib import Path

import pytest
import trio

from relay.caller import Caller
from relay.events.searching import DomainsSeen
from relay.events.sources import LlmsTxtProbed, PageSampled, RobotsChecked
from relay.store.domains import MAX_PENDING, DomainRecords
from relay.store.memory import MemoryStore
from relay.store.records import MAX_LEARNERS, TooNew
from relay.store.statistics import describe, overview
from tests.store.support import ALICE, BOB, opened, tried
from tests.support.clock import Clock

DAY = 86_400
SAMPLE = (Path(__file__).parent / "samples" / "record-1.json").read_bytes()


@pytest.fixture
def clock():
    return Clock(1_800_000_000)


@pytest.fixture
def store(clock):
    return MemoryStore(max_entries=10_000, max_bytes=10**8, clock=clock)


@pytest.fixture
def domains(store, clock):
    return DomainRecords(store, clock)


def attempt(domains, caller=ALICE, source="direct", **outcomes):
    for outcome, times in outcomes.items():
        for _ in range(times):
            domains(tried(outcome, source), caller)


@pytest.mark.parametrize(
    ("outcomes", "poor"),
    [
        ({"failed": 9}, False),
        ({"failed": 10}, True),
        ({"failed": 8, "ok": 2}, True),
        ({"failed": 7, "ok": 3}, False),
        ({"failed": 9, "absent": 20, "refused": 20}, False),
    ],
)
async def test_a_tier_is_poor_under_30_percent_of_ten_attempts(backend, outcomes, poor):
    async with opened(**backend) as stores:
        attempt(stores.domains, source="firecrawl", **outcomes)
        for _ in ("batched", "stored"):
            assert await stores.domains.poor_sources("WWW.example.org", ALICE) == (
                {"firecrawl"} if poor else set()
            )
            await stores.domains.flush()


async def test_an_identity_learns_only_from_its_own_calls(domains):
    attempt(domains, ALICE, failed=50)
    await domains.flush()
    assert await domains.poor_sources("example.org", ALICE) == {"direct"}
    assert await domains.poor_sources("example.org", BOB) == set()
    assert (await domains.record("example.org")).tier_stats_30d["tier3"].fail == 50


async def test_a_window_ends_when_read_and_a_record_after_90_days(domains, clock):
    attempt(domains, failed=10)
    await domains.flush()
    clock.now += 29 * DAY
    assert overview([await domains.record("example.org")], domains.now_ms()).domains_failing == 1
    clock.now += DAY
    record = await domains.record("example.org")
    assert await domains.poor_sources("example.org", ALICE) == set()
    assert overview([record], domains.now_ms()).domains_failing == 0
    tiers = describe(record, domains.now_ms())["tier_stats_30d"]
    assert (tiers["tier3"], tiers["tier1"]) == ("window expired", "no data")
    attempt(domains, ok=1)
    assert (await domains.record("example.org")).tier_stats_30d["tier3"].attempts == 1
    clock.now += 90 * DAY
    assert await domains.record("example.org") is None


async def test_capabilities_add_up_over_batches(domains):
    for present in (False, True):
        domains(DomainsSeen(("example.org", "example.org", "example.net")), None)
        domains(RobotsChecked("example.org", present, allowed=False), ALICE)
        domains(LlmsTxtProbed("example.org", present, 900), ALICE)
        domains(PageSampled("example.org", present, og_title=True), ALICE)
        attempt(domains, source="github", ok=1)
        await domains.flush()
    shown = describe(await domains.record("example.org"), now := domains.now_ms())
    assert (shown["preferred_strategy"], shown["tier_stats_30d"]["github"]["ok"]) == ("llms_full_txt", 2)
    assert shown["capabilities"] == {
        "metadata_fetch": "no data",
        "seen_in_search": {"count": 2, "last_seen_ms": now},
        "robots_txt": {"present": True, "fetched": now, "allows_us": False},
        "llms_full_txt": {"present": True, "size_bytes": 900, "last_checked": now},
        "json_ld_article": {"sampled": 2, "present": 1, "last_sampled_at": now},
        "og_title": {"sampled": 2, "present": 2, "last_sampled_at": now},
    }
    assert overview((await domains.everything()).records, now).seen_but_never_fetched == 1


async def test_batches_and_learners_are_bounded(domains):
    for number in range(MAX_LEARNERS + 5):
        attempt(domains, Caller(identity=str(number)), ok=1)
    domains(DomainsSeen(tuple(f"{number}.test" for number in range(MAX_PENDING + 5))), None)
    assert len((await domains.everything()).records) == MAX_PENDING
    assert len((await domains.record("example.org")).learners) == MAX_LEARNERS


async def test_a_record_of_version_1_opens_and_grows(domains, store):
    await store.put("domain:example.org", SAMPLE, DAY)
    attempt(domains, failed=1)
    assert (await domains.record("example.org")).tier_stats_30d["tier3"].fail == 11
    assert await domains.poor_sources("example.org", ALICE) == {"direct"}


async def test_a_newer_record_is_refused_and_kept(domains, store):
    newer = b'{"format":"searxng-relay-domain","version":2,"anything":[]}'
    await store.put("domain:example.org", newer, DAY)
    attempt(domains, ok=1)
    with pytest.raises(TooNew, match="upgrade"):
        await domains.record("example.org")
    assert await domains.poor_sources("example.org", ALICE) == set()
    assert (await domains.everything()).stored == [newer]


@pytest.mark.parametrize("junk", [b"\xff", b"[]", b'{"schema_version":5}', b'{"a":' * 100_000])
async def test_what_is_no_record_is_replaced(domains, store, junk):
    await store.put("domain:example.org", junk, DAY)
    attempt(domains, ok=1)
    assert (await domains.record("example.org")).tier_stats_30d["tier3"].ok == 1


async def test_a_thousand_concurrent_updates_lose_none(valkey):
    async def update(domains):
        attempt(domains, ok=1)
        await domains.flush()

    async def replica():
        async with opened(CACHE_URL=valkey.url) as stores, trio.open_nursery() as nursery:
            for _ in range(250):
                # Each has its own batch, so that every update is a separate change to the store.
                nursery.start_soon(update, DomainRecords(stores.books))
                await trio.lowlevel.checkpoint()

    async with trio.open_nursery() as replicas:
        for _ in range(4):
            replicas.start_soon(replica)
    async with opened(CACHE_URL=valkey.url) as stores:
        assert (await stores.domains.record("example.org")).tier_stats_30d["tier3"].attempts == 1000


async def test_the_last_batch_is_written_at_exit(valkey):
    async with opened(CACHE_URL=valkey.url) as stores:
        attempt(stores.domains, ok=1)
    assert 89 * DAY < int(valkey.send("TTL", "relay:domain:example.org")[1:]) <= 90 * DAY
