"""`relay domains`, as a real command."""

import json
from pathlib import Path

import pytest
import trio

from relay.errors import Unavailable
from relay.store import snapshots
from tests.store.support import ALICE, PATIENT, opened, tried
from tests.support.process import run

SAMPLE = Path(__file__).parent / "samples" / "snapshot-1.json"


def learn(valkey, *events):
    async def main():
        async with opened(CACHE_URL=valkey.url) as stores:
            for event in events:
                stores.domains(event, ALICE)

    trio.run(main)


def test_a_snapshot_restores_what_is_missing_and_nothing_newer(valkey, tmp_path, origin):
    def domains(*words, **more):
        settings = PATIENT | {"CACHE_URL": valkey.url, "DOMAIN_DB_SNAPSHOT_DIR": tmp_path / "new"}
        done = run("domains", *words, **settings, **more)
        assert done.returncode == 0, done.stderr
        return done.stdout

    learn(valkey, tried("ok"), tried("ok", domain="example.net"))
    origin.page("/v1/metrics", b"", "application/x-protobuf")
    assert "Wrote 2 records" in domains("snapshot", OTEL_EXPORTER_OTLP_ENDPOINT=origin.url)
    assert b"searxng_domains_tracked" in origin.requests[0].body
    valkey.send("FLUSHALL")
    assert "no snapshot was written" in domains("snapshot")
    learn(valkey, tried("failed", domain="example.net"))
    assert "Restored 1 of 2" in domains("restore")
    rates = [
        json.loads(domains("show", host))["tier_stats_30d"]["tier3"]["ok"]
        for host in ("example.org", "example.net")
    ]
    assert rates == [1, 0]


def test_the_commands_say_what_they_need(valkey, tmp_path):
    unset = run("domains", "show", "example.org")
    assert (unset.returncode, "CACHE_URL" in unset.stderr) == (2, True)
    valkey.kill()
    down = run("domains", "snapshot", CACHE_URL=valkey.url, DOMAIN_DB_SNAPSHOT_DIR=tmp_path)
    assert (down.returncode, "cannot be reached" in down.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


def test_retention_drops_only_older_snapshots(tmp_path):
    (mine := tmp_path / "domains-keep.json").touch()
    written = [snapshots.write(tmp_path, [], retention=2) for _ in range(4)]
    assert set(tmp_path.iterdir()) == {mine, *written[2:]}
    assert snapshots.newest(tmp_path) == written[-1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_snapshot_of_version_1_opens(tmp_path, encoding):
    (path := tmp_path / "copy.json").write_text(SAMPLE.read_text(), encoding, newline="\r\n")
    (record,) = snapshots.read(path)
    assert (record.domain, record.tier_stats_30d["tier3"].fail) == ("example.org", 10)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace('"version": 1', '"version": 2', 1), "upgrade the relay"),
        (lambda text: '"version": 2'.join(text.rsplit('"version": 1', 1)), "upgrade the relay"),
        (lambda text: text.replace("1799000000000", "1799000000"), "first_seen_ms"),
        (lambda text: text[:-20], "cannot be read as a snapshot"),
        (lambda text: '{"format": "other", "version": 1}', "cannot be read as a snapshot"),
    ],
)
def test_a_newer_or_broken_snapshot_is_refused(tmp_path, spoil, message):
    (path := tmp_path / "copy.json").write_text(spoil(SAMPLE.read_text()))
    with pytest.raises(Unavailable, match=message):
        snapshots.read(path)


async def test_a_live_record_is_replaced_only_if_older(backend):
    (saved,) = snapshots.read(SAMPLE)
    async with opened(**backend) as stores:
        saved.updated_ms = saved.last_fetch_ms = stores.domains.now_ms() - 91 * 86_400_000
        assert not await stores.domains.restore(saved)
        saved.updated_ms = saved.last_fetch_ms = stores.domains.now_ms() - 1000
        assert [await stores.domains.restore(saved) for _ in range(2)] == [True, False]
        saved.last_fetch_ms += 1
        assert await stores.domains.restore(saved)
