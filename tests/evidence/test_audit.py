import base64
import errno
import gzip
import hashlib
import json
import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path

import pytest
import trio
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from relay.caller import Caller
from relay.events.serving import Unauthorized
from relay.evidence.audit.check import BrokenChain, Chain
from relay.evidence.audit.file import AuditFile, head_path
from relay.evidence.audit.log import new_record
from relay.evidence.audit.record import NewerFormat
from relay.evidence.audit.report import Filter
from relay.evidence.fence import Signer
from relay.settings import BadSettings, load
from relay.tools.toolbox import UnknownTool
from tests.support.app import running
from tests.support.origin import Exchange
from tests.support.waiting import until

KEYS = [base64.b64encode(bytes([n]) * 32).decode() for n in (1, 2)]
SIGNERS = [Signer(load({"FENCE_SIGNING_KEY": key}).fence) for key in KEYS]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "audit.log"


def append(log, count, signer=SIGNERS[0]):
    """As a newly started process would."""
    records = [
        new_record(Caller(), "tool", "ok", arguments={"n": n, "text": "é\u2028"}) for n in range(count)
    ]
    return AuditFile(log, signer).append(records)[:2]


def follow(*paths, anchors=(), signers=SIGNERS[:1]):
    return list(Chain([signer.public_key for signer in signers], anchors).follow(paths))


def audited(log, *origins, **more):
    return running(*origins, AUDIT_LOG_FILE=log, FENCE_SIGNING_KEY=KEYS[0], **more)


async def test_every_call_is_on_record_with_what_it_returned(log, origin):
    final = origin.page("/new", "x" * 100, "text/plain")
    origin.page("/old", status=302, headers={"Location": "/new"})
    alice = Caller(identity="alice", session="s1")
    async with audited(log, origin) as relay:
        answer = await relay.read(
            f"http://me:hunter2@{origin.address}/old", alice, start_index=10, max_chars=20
        )
        assert len(follow(log)) == 1
        await relay.read("http://127.0.0.1:1/")
        await relay.read("")
        with pytest.raises(UnknownTool):
            await relay.call("rm_rf", path="/" * 100_000)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(relay.read, origin.route("/hang", Exchange.hang))
            await until(lambda: origin.hits("/hang"))
            nursery.cancel_scope.cancel()
        for _ in range(50):
            relay.app.emit(Unauthorized("mcp", "127.0.0.1", "POST", "/"), None)
    read, *others, note = follow(log)
    assert (read.identity, read.session, read.tool, read.url) == ("alice", "s1", "searxng_read_url", final)
    assert (read.nonce, read.arguments["max_chars"]) == (answer.attributes["nonce"], 20)
    assert read.reply_sha256 == hashlib.sha256(answer.text.encode()).hexdigest()
    assert (read.sources[0].sha256, read.sources[0].ranges) == (
        hashlib.sha256(b"x" * 100).hexdigest(),
        [(10, 30)],
    )
    assert [record.outcome for record in others] == ["refused", "error", "refused", "cancelled"]
    assert others[-1].also_requested == [origin.url + "/hang"]
    assert (note.outcome, note.anonymous_refusals) == ("note", 50)
    assert b"hunter2" not in log.read_bytes() and log.stat().st_size < 30_000
    assert log.stat().st_mode & 0o077 == 0


async def test_when_the_write_fails_so_does_the_call(log, origin, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    first, second = (origin.page(path, "Secret text.", "text/plain") for path in ("/1", "/2"))
    async with audited(log, origin) as relay:
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            answers = [await relay.read(first), await relay.read(second)]
        assert (await relay.sources())["sources"] == []
    assert all(answer.is_error and "audit log" in answer.content for answer in answers)
    assert origin.hits("/2") == 0
    records = follow(log)
    assert [(record.outcome, record.code) for record in records] == [("error", "audit")] * 2 + [("ok", "")]
    assert (records[0].url, records[0].sources[0].ranges) == (first, [])


async def test_a_write_that_ends_too_late_is_corrected(log, origin, monkeypatch):
    stuck, released = threading.Event(), threading.Event()
    async with audited(log, origin) as relay:
        with monkeypatch.context() as patch:
            patch.setattr("relay.evidence.audit.log.WRITE_SECONDS", 0.3)
            patch.setattr(os, "fsync", lambda _: stuck.set() or released.wait(120))
            answer = await relay.read(origin.page("/1", "Secret text.", "text/plain"))
            await until(stuck.is_set)
        released.set()
    records = follow(log)
    assert answer.is_error and len({record.request_id for record in records}) == 1
    assert (records[-1].code, records[-1].nonce, records[-1].sources[0].ranges) == ("audit", "", [])


def test_a_report_on_a_domain_has_the_calls_that_were_turned_away():
    asked = new_record(Caller(), "searxng_read_url", "refused", arguments={"url": "www.evil.example/?d=1"})
    assert [Filter(domain=name).includes(asked) for name in ("evil.example", "other.example")] == [
        True,
        False,
    ]


def test_it_needs_a_supplied_key(log):
    with pytest.raises(BadSettings, match=r"AUDIT_LOG_FILE.*FENCE_SIGNING_KEY"):
        load({"AUDIT_LOG_FILE": str(log)})


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=400)
@given(st.sampled_from(["alter", "delete", "insert", "drop", "swap", "repeat"]), st.integers(0, 5), st.data())
def test_any_tampering_is_caught_and_named(log, how, index, data):
    if not log.exists():
        append(log, 6)
    lines = log.read_bytes().splitlines()
    line, anchors = lines[index], ()
    at = data.draw(st.integers(0, len(line) - 1))
    byte = bytes([data.draw(st.integers(33, 255).filter(lambda value: value != line[at]))])
    if how in ("alter", "delete", "insert"):
        lines[index] = line[:at] + (b"" if how == "delete" else byte) + line[at + (how != "insert") :]
    elif how == "drop":
        del lines[index]
        anchors = [(6, "")] if index == 5 else ()
    elif how == "swap":
        index = min(index, 4)
        other = data.draw(st.integers(index + 1, 5))
        lines[index], lines[other] = lines[other], lines[index]
    else:
        lines.insert(index, line)
    copy = log.with_name("copy.log")
    copy.write_bytes(b"\n".join([*lines, b""]))
    with pytest.raises((BrokenChain, NewerFormat)) as caught:
        follow(copy, anchors=anchors)
    message = str(caught.value)
    assert any(name in message for name in (f"record {index + 1} ", f"line {index + 1}", "format")), message
    assert how != "swap" or "reordered" in message
    assert how != "drop" or "missing" in message


def test_a_record_signed_again_with_another_key_is_not_trusted(log):
    append(log, 2)
    append(log, 1, SIGNERS[1])
    with pytest.raises(BrokenChain, match=r"record 3 .* names key"):
        follow(log)
    assert len(follow(log, signers=SIGNERS)) == 3


@pytest.mark.parametrize(
    "rotate", [os.rename, lambda log, old: shutil.copy(log, old) and os.truncate(log, 0)]
)
def test_the_chain_goes_on_across_rotation_and_restart(log, rotate):
    old, older = log.with_name("audit.log.1"), log.with_name("audit.log.2.gz")
    append(log, 2)
    rotate(log, old)
    older.write_bytes(gzip.compress(old.read_bytes()))
    append(log, 2)
    rotate(log, old)
    append(log, 2)
    assert [record.seq for record in follow(log, old, older)] == [1, 2, 3, 4, 5, 6]
    assert [record.seq for record in follow(log)] == [5, 6]
    with pytest.raises(BrokenChain, match="records 3 to 4 are missing"):
        follow(log, older)


@pytest.mark.parametrize(("lost", "records"), [(1, 3), (2, 2), (60, 2), (250, 2)])
def test_a_torn_last_line_is_survived(log, lost, records):
    append(log, 2)
    head = head_path(log).read_bytes()
    append(log, 1)
    os.truncate(log, log.stat().st_size - lost)
    head_path(log).write_bytes(head)
    assert len(follow(log)) == records
    append(log, 1)
    assert len(follow(log)) == records + 1


def test_a_cut_off_tail_stays_visible_once_the_log_goes_on(log):
    append(log, 4)
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:2]))
    append(log, 1)
    with pytest.raises(BrokenChain, match="records 3 to 4 are missing"):
        follow(log)


def test_a_copy_saved_on_windows_verifies(log):
    append(log, 3)
    log.write_bytes(b"\xef\xbb\xbf" + log.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert len(follow(log)) == 3


def test_format_1_still_opens_and_goes_on(log):
    shutil.copy(Path(__file__).parents[1] / "data/audit-v1.jsonl", log)
    append(log, 1)
    records = follow(log)
    assert [record.outcome for record in records] == ["ok", "refused", "ok"]
    assert records[0].sources[0].ranges == [(0, 19)]


def test_a_newer_format_is_never_written_over(log):
    append(log, 1)
    log.write_bytes(log.read_bytes().replace(b'"v":2', b'"v":3'))
    with suppress(NewerFormat):
        append(log, 1)
    assert [json.loads(line)["v"] for line in log.read_bytes().splitlines()] == [3]
