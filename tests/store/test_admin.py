"""clear_cache and domain_stats."""

import pytest

from relay.caller import Caller
from relay.settings import load
from relay.store.cache import Cache
from relay.store.single_flight import SingleFlight
from tests.store.support import ALICE, BOB, PATIENT, opened, tried
from tests.support.app import running

ADMIN = Caller(identity="root", admin=True)
NAMESPACES = {"search", "fetch", "robots", "llms", "crawl"}


@pytest.mark.parametrize(
    ("target", "cleared"),
    [
        ("search", {"search"}),
        ("fetch", {"fetch", "robots", "llms"}),
        ("crawl", {"crawl"}),
        ("all", NAMESPACES),
    ],
)
async def test_a_target_covers_its_namespaces_for_one_identity(backend, events, nursery, target, cleared):
    async def produce():
        return 1, 60

    async def misses(caller):
        return {name for name in NAMESPACES if not (await cache.fetch(name, "k", caller, produce, int))[1]}

    async with opened(**backend) as stores:
        cache = Cache(load({}), stores.cache, SingleFlight(nursery), events)
        assert await misses(ALICE) == await misses(BOB) == NAMESPACES
        assert await cache.clear(target, ALICE) == len(cleared)
        assert (await misses(ALICE), await misses(BOB)) == (cleared, set())


async def test_only_an_admin_clears_a_shared_cache(origin):
    url = origin.page("/a", "Page.", "text/plain")
    async with running(origin, MCP_TOOLS="all", CACHE_SHARED=True) as relay:
        await relay.read(url, ALICE)
        refused = await relay.call("clear_cache", ALICE, target="fetch")
        assert refused.is_error
        assert "MCP_ADMIN_IDENTITIES" in refused.content
        await relay.read(url, BOB)
        assert origin.hits("/a") == 1
        assert (await relay.call("clear_cache", ADMIN, target="fetch")).json["cleared"] >= 1
        await relay.read(url, BOB)
        assert origin.hits("/a") == 2


async def test_statistics_are_for_admins(backend):
    async with running(MCP_TOOLS="all", **backend, **PATIENT) as relay:
        for outcome in ["ok"] + ["failed"] * 9:
            relay.app.emit(tried(outcome, domain="xn--bcher-kva.example"), ALICE)
        assert (await relay.call("domain_stats", ALICE)).is_error
        totals = (await relay.call("domain_stats", ADMIN)).json
        counts = {"attempts": 10, "ok": 1, "fail": 9, "success_rate": 0.1}
        assert totals["tiers"] == {"tier3": counts}
        assert totals["worst"] == [{"domain": "xn--bcher-kva.example", **counts}]
        one = (await relay.call("domain_stats", ADMIN, hostname="https://Bücher.example/page")).json
        assert one["tier_stats_30d"]["tier3"]["last_fail_reason"] == "timeout"
        assert not (await relay.call("domain_stats", ADMIN, hostname="example.net")).json["found"]


@pytest.mark.parametrize("tool", ["clear_cache", "domain_stats"])
async def test_each_says_when_it_reached_only_memory(valkey, tool):
    valkey.kill()
    async with running(MCP_TOOLS="all", CACHE_URL=valkey.url) as relay:
        assert "Valkey is unavailable" in (await relay.call(tool, ADMIN)).preamble
