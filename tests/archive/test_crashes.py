"""`kill -9` at every step that touches the disk, in a process that does what a relay or `erase` does."""

import itertools
import os
import shutil
import signal
import sys
from datetime import UTC, datetime, timedelta

import pytest

from relay.caller import Caller
from relay.evidence.audit.archive import Archive
from relay.evidence.audit.check import Chain
from relay.evidence.audit.erasure import Eraser, read_progress
from relay.evidence.audit.file import AuditFile
from relay.evidence.audit.kept import Kept, Original
from relay.evidence.audit.log import new_record
from relay.evidence.audit.numbers import Numbers
from relay.evidence.audit.originals import set_aside
from tests.support.audit import SIGNER
from tests.support.process import wait_until

STEPS = ("open", "write", "pwrite", "fsync", "rename", "replace", "unlink", "mkdir", "rmdir")

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def killed_at(step, work):
    """Whether `work` got as far as that step. A write is killed halfway."""
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return bool(status)
    steps = itertools.count()

    def dying(name, real):
        def call(*arguments, **options):
            if next(steps) == step:
                if "write" in name:
                    real(arguments[0], arguments[1][: len(arguments[1]) * 2 // 3], *arguments[2:])
                os.kill(os.getpid(), signal.SIGKILL)
            # Only a loss of power would tell, and the steps are many.
            return None if name == "fsync" else real(*arguments, **options)

        return call

    try:
        for name in STEPS:
            setattr(os, name, dying(name, getattr(os, name)))
        work()
    finally:
        os._exit(1 if sys.exception() else 0)


def add(audit, name):
    """A call with a download of its own, and one that everybody shares."""
    bodies = dict(set_aside(data.encode(), Archive(audit.archive)) for data in (f"{name}'s page", "Shared"))
    downloads = [Original("http://a.example/", "", 200, {}, 0, digest) for digest in bodies]
    record = new_record(Caller(identity=name), "tool", "ok")
    AuditFile(audit.log, SIGNER).append([record], [(record, Kept(f"To {name}", (), downloads, bodies))])


def verified(audit):
    """Who has a call on record, with its reply and downloads whole."""
    chain, archive = Chain([SIGNER.public_key]), Archive(audit.archive)
    records = list(chain.follow([path for path in audit.log.parent.glob("audit.log*") if path.is_file()]))
    whole = [record for record in records if record.kept and record.seq not in chain.erased]
    for record in whole:
        assert archive.load(record).text == f"To {record.identity}"
        assert [archive.body(each) for each in record.originals] == [
            f"{record.identity}'s page".encode(),
            b"Shared",
        ]
    return [record.identity for record in whole]


def every_crash(audit, work):
    shutil.copytree(audit.log.parent, start := audit.log.parent.with_name("start"))
    for step in itertools.count():
        shutil.rmtree(audit.log.parent)
        shutil.copytree(start, audit.log.parent)
        if not killed_at(step, work):
            assert step > 20
            return
        yield


@pytest.mark.parametrize(("earlier", "rotated"), [([], False), (["bob"], False), (["bob"], True)])
def test_while_a_call_is_written(audit, earlier, rotated):
    for name in earlier:
        add(audit, name)
    recorded = set()
    for _ in every_crash(audit, lambda: add(audit, "alice")):
        before = verified(audit)
        if rotated:
            audit.rotate("audit.log.1")
        add(audit, "carol")
        assert verified(audit) == [*before, "carol"]
        Eraser(audit.log, SIGNER).erase(Numbers([(1, 1)] * rotated), "identity", Numbers())
        # Nothing is left of a call that has no record by which to erase it.
        assert (b"alice" in audit.everything()) == ("alice" in before)
        recorded.add("alice" in before)
    assert recorded == {True, False}


@pytest.mark.parametrize("by", ["request", "retention"])
def test_while_calls_are_erased(audit, by):
    add(audit, "alice")
    audit.rotate("audit.log.1.gz")
    add(audit, "alice")
    limit = datetime.now(UTC) + timedelta(milliseconds=1)
    # A file's time may lag behind the clock.
    wait_until(lambda: datetime.now(UTC) > limit + timedelta(milliseconds=20))
    add(audit, "bob")

    def erase():
        eraser = Eraser(audit.log, SIGNER)
        eraser.erase(Numbers([(1, 2)]), "identity", Numbers()) if by == "request" else eraser.expire(limit)

    seen = set()
    for _ in every_crash(audit, erase):
        seen.add(left := tuple(verified(audit)))
        Eraser(audit.log, SIGNER).expire(None)
        assert (b"alice" in audit.everything()) == ("alice" in left) and tuple(verified(audit)) == left
    assert seen == {("alice", "alice", "bob"), ("bob",)}


def test_a_relay_finishes_an_interrupted_erasure(audit, origin):
    add(audit, "alice")
    for _ in every_crash(
        audit, lambda: Eraser(audit.log, SIGNER).erase(Numbers([(1, 1)]), "identity", Numbers())
    ):
        if not verified(audit):
            break
    assert "UNFINISHED" in audit.run("verify")
    with audit.relay(origin):
        wait_until(lambda: not read_progress(audit.log).unfinished)
    assert b"alice" not in audit.everything() and "UNFINISHED" not in audit.run("verify")
