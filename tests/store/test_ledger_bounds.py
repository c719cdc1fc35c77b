"""The ledger at its limits, in memory and in Valkey."""

from types import SimpleNamespace

import pytest

from relay.evidence.ledger import Ledger
from tests.evidence.test_ledger import ALICE, URL, show
from tests.store.support import opened


@pytest.fixture(params=["memory", "valkey"])
def backend(request):
    return {"CACHE_URL": request.getfixturevalue("valkey").url} if request.param == "valkey" else {}


class Metered:
    """Counts the bytes that pass through a store."""

    def __init__(self, store, meter):
        self.store, self.meter = store, meter

    def __getattr__(self, name):
        async def call(*arguments):
            result = await getattr(self.store, name)(*arguments)
            self.meter.append(len(result) if isinstance(result, bytes) else 0)
            return result

        return call


async def test_many_sources_are_kept_and_cost_a_call_no_more_than_a_hundred(backend, events):
    meter, costs, count = [], [], 500 if backend else 5000
    async with opened(**backend) as stores:
        names = ("books", "rows", "texts", "long_texts", "seen")
        ledger = Ledger(SimpleNamespace(**{n: Metered(getattr(stores, n), meter) for n in names}), 50, events)
        for number in range(count):
            meter.clear()
            await show(ledger, (0, 10), url=f"{URL}{number:04}", version=f"{number:04}")
            costs.append((len(meter), sum(meter)))
    # Another replica, which has no copies, finds them too.
    async with opened(**backend) as fresh:
        ledger = Ledger(fresh, 50, events) if backend else ledger
        book = await ledger.book(ALICE)
        for number in range(0, count, 50):
            found = await ledger.find(ALICE, book, f"{URL}{number:04}")
            assert await ledger.text(ALICE, found.versions[0]) == ("x" * 1000, [(0, 1000)])
    assert (len(book.urls), book.elided, book.incomplete) == (50, count - 50, False)
    assert costs[-1][0] == costs[100][0] and costs[-1][1] < 1.01 * costs[100][1]


@pytest.mark.parametrize("name", ["texts", "long_texts", "rows"])
async def test_one_identity_s_reads_evict_only_its_own(backend, name, monkeypatch):
    monkeypatch.setattr("relay.store.stores.MB", 1000)
    async with opened(**backend) as stores:
        store = getattr(stores, name)
        await store.put("text:2:alice:first", b"shown", 60)
        for number in range(100):
            await store.put(f"text:2:bob:{number}", bytes(5000), 60)
            await store.touch("text:2:bob:0", 60)
    async with opened(**backend) as fresh:
        store = getattr(fresh, name) if backend else store
        found = [await store.get(f"text:2:{key}") for key in ("alice:first", "bob:0", "bob:1", "bob:99")]
    assert found == [b"shown", bytes(5000), None, bytes(5000)]
