"""What every backend must do."""

import pytest
import trio

from relay.server.ratelimit import Buckets
from tests.store.support import opened


@pytest.fixture(params=["cache", "books"])
async def store(request, backend):
    async with opened(**backend) as stores:
        yield getattr(stores, request.param)
        assert stores.health() == "up"


async def test_any_bytes_come_back(store):
    assert await store.get("k") is None
    for value in (b"", bytes(range(256)), b"x" * 3_000_000):
        await store.put("k é\r\n", value, 60)
        assert await store.get("k é\r\n") == value
    await store.put("k é\r\n", b"gone", 0)
    assert await store.get("k é\r\n") is None


async def test_entries_expire_when_they_were_last_told_to(store):
    await store.put("kept", b"1", 60)
    await store.put("put", b"1", 0.01)
    await store.update("updated", lambda _: b"1", 0.01)
    await store.put("touched", b"1", 60)
    assert await store.touch("touched", 0.01)
    await trio.sleep(0.05)
    assert [await store.get(key) for key in ("kept", "put", "updated", "touched")] == [b"1", None, None, None]
    assert not await store.touch("put", 60)


async def test_concurrent_updates_each_see_the_one_before(store):
    seen = []

    async def count():
        seen.append(int(await store.update("n", lambda old: b"%d" % (int(old or 0) + 1), 60)))

    async with trio.open_nursery() as nursery:
        for _ in range(200):
            nursery.start_soon(count)
    assert sorted(seen) == list(range(1, 201))


async def test_a_prefix_is_text_and_not_a_pattern(store):
    for key in ("a*[1]:x", "a*[1]:y", "ab1:x"):
        await store.put(key, key.encode(), 60)
    assert sorted(await store.values("a*[1]:")) == [b"a*[1]:x", b"a*[1]:y"]
    assert await store.delete("a*[1]:") == 2
    assert await store.values("a") == [b"ab1:x"]
    assert await store.gap("ab1:x") == 0


async def test_the_cache_stays_within_its_bytes(backend):
    async with opened(CACHE_MAX_BYTES=1000, **backend) as stores:
        for key in "abca":
            await stores.cache.put(f"c:{key}", b"x" * 300, 60)
        await stores.cache.put("c:d", b"x" * 300, 60)
        await stores.cache.put("c:e", b"x" * 1001, 60)
        assert [key for key in "abcde" if await stores.cache.get(f"c:{key}")] == ["a", "c", "d"]


@pytest.mark.parametrize("junk", [b"\xff", b"1 2 3", b"nan nan", b"-inf 0"])
async def test_a_corrupt_bucket_starts_afresh(backend, junk):
    async with opened(**backend) as stores:
        await stores.limits.put("rate:call:alice", junk, 60)
        buckets = Buckets(stores.limits, "call", 0.001, 2, stores.now)
        assert [bool(await buckets.take("alice")) for _ in range(3)] == [False, False, True]
