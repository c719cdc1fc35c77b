"""A read trusts neither another caller's download nor a worker's answer."""

import threading

import pytest
import trio
import trio.testing
from msgspec.structs import replace

from relay.caller import Caller
from relay.events.sources import FetchRequested
from relay.extract.jobs import FindPassages, Outline
from tests.support.app import running
from tests.support.waiting import until

ANN = Caller(identity="ann")


@pytest.mark.parametrize(
    ("other", "downloads"),
    [(replace(ANN, session="another"), 1), (Caller(identity="bob"), 2), (replace(ANN, admin=True), 2)],
    ids=["session", "identity", "admin"],
)
async def test_a_download_in_flight_is_shared_only_with_the_same_identity_and_rights(
    origin, mock_clock, other, downloads
):
    release, contents = threading.Event(), []
    url = origin.route("/a", lambda exchange: release.wait(120) and exchange.send("Tides.", "text/plain"))

    async def read(caller):
        contents.append((await relay.read(url, caller)).content)

    async with running(origin) as relay, trio.open_nursery() as nursery:
        nursery.start_soon(read, ANN)
        nursery.start_soon(read, other)
        await until(lambda: len(relay.events.of(FetchRequested)) == 2)
        await trio.testing.wait_all_tasks_blocked()
        release.set()
    assert ["Tides." in content for content in contents] == [True, True]
    assert origin.hits("/a") == downloads


@pytest.mark.parametrize("offsets", [(-5, 10), (10, 10), (20, 10), (0, 10**6)], ids=str)
@pytest.mark.parametrize(
    "view", [{"query": "spring tides", "max_chars": 1000}, {"section": "Tides"}], ids=str
)
async def test_offsets_that_a_worker_made_up_are_refused(origin, monkeypatch, view, offsets):
    text = "# Tides\n\nSpring tides are highest.\n\n# Boats\n\n" + "Boats leave at dawn.\n\n" * 300
    async with running(origin) as relay:
        honest = relay.app.pool.run

        async def lying(job, caller):
            result = await honest(job, caller)
            if isinstance(job, FindPassages | Outline):
                parts = result if isinstance(job, Outline) else result.passages[0]
                parts[-1] = replace(parts[-1], start=offsets[0], stop=offsets[1])
            return result

        monkeypatch.setattr(relay.app.pool, "run", lying)
        answer = await relay.read(origin.page("/a", text, "text/markdown"), **view)
        assert answer.is_error and "invalid answer" in answer.content
        assert [source["read"] for source in (await relay.sources())["sources"]] == ["none"]
