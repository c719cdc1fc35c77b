from relay.store.memory import MemoryStore


async def test_the_least_recently_used_make_room():
    evicted = []
    store = MemoryStore(max_entries=2, max_bytes=100, on_evict=lambda: evicted.append(1))
    await store.put("a", b"1", 60)
    await store.put("b", b"2", 60)
    await store.get("a")
    await store.put("c", b"3", 60)
    assert [await store.get(key) for key in "abc"] == [b"1", None, b"3"]
    await store.put("d", b"x" * 99, 60)
    assert [await store.get(key) for key in "acd"] == [None, None, b"x" * 99]
    assert len(evicted) == 3


async def test_an_oversized_value_evicts_nothing_but_its_old_self():
    store = MemoryStore(max_entries=5, max_bytes=100)
    await store.put("a", b"1", 60)
    await store.put("b", b"2", 60)
    await store.put("b", b"x" * 200, 60)
    assert [await store.get(key) for key in "ab"] == [b"1", None]
