import ctypes
import os
import platform
import secrets
import socket
from pathlib import Path

import pytest

from relay.caller import Caller
from relay.errors import Unavailable, Unreadable
from relay.extract.jobs import Extract
from relay.sandbox import lockdown, seccomp
from relay.sandbox.limits import MIB
from tests.sandbox.rig import needs_full, probe, running


@needs_full
async def test_a_worker_reaches_no_file_socket_or_process(tmp_path):
    file = tmp_path / "file"
    file.write_text("kept")
    ours = ctypes.create_string_buffer(8)
    async with running(sandbox="required") as pool:
        assert await pool.protections() == lockdown.FULL
        worker = await probe(pool, "pid")
        for action in [
            ("read", str(file)),
            ("write", str(file)),
            ("write", str(tmp_path / "new")),
            ("remove", str(file)),
            ("stat", str(file)),
            ("socket", int(socket.AF_INET)),
            ("socket", int(socket.AF_UNIX)),
            ("fork",),
            ("exec",),
            ("set_limit",),
            ("signal", pool.parent_pid),
            ("signal", os.getpid()),
            ("signal_thread", pool.parent_pid),
            ("read", f"/proc/{os.getpid()}/environ"),
            ("read", f"/proc/{os.getpid()}/mem"),
            ("peek", os.getpid(), ctypes.addressof(ours)),
        ]:
            assert await probe(pool, "attempt", *action) == "EPERM", action
        assert await probe(pool, "attempt", "clone3") == "ENOSYS"
        assert await probe(pool, "in_thread") == ["ran"]
        assert await probe(pool, "pid") == worker
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


@needs_full
async def test_landlock_holds_by_itself(tmp_path):
    file = tmp_path / "file"
    file.touch()
    async with running(handlers="tests.sandbox.landlock_host") as pool:
        assert await probe(pool, "attempt", "stat", str(file)) == "done"
        for action in [("read", str(file)), ("remove", str(file)), ("read", f"/proc/{os.getpid()}/environ")]:
            assert await probe(pool, "attempt", *action) == "EACCES", action


@needs_full
@pytest.mark.skipif(platform.machine() != "x86_64", reason="x32 is an ABI of x86_64")
async def test_an_x32_call_ends_the_worker():
    async with running() as pool:
        with pytest.raises(Unreadable, match="crashed"):
            await probe(pool, "x32")


async def test_a_worker_inherits_nothing(monkeypatch, tmp_path):
    monkeypatch.setenv("RELAY_TEST_SECRET", "hunter2")
    with (tmp_path / "log").open("w") as log:
        os.set_inheritable(log.fileno(), True)
        async with running() as pool:
            assert await probe(pool, "environment") == {}
            assert await probe(pool, "open_descriptors") == [0, 1, 2, 3]
            assert not {"trio", "mcp", "httpx", "relay.settings"} & set(await probe(pool, "modules"))


def memory_of(pid):
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, mode = line.split()[:2]
            if mode.startswith("rw"):
                start, end = (int(edge, 16) for edge in span.split("-"))
                yield os.pread(memory.fileno(), end - start, start)


@needs_full
async def test_a_workers_memory_holds_no_secret_and_no_other_identitys_job(monkeypatch):
    in_environment, in_memory, anns, bobs = (secrets.token_hex(16) for _ in range(4))
    monkeypatch.setenv("RELAY_TEST_SECRET", in_environment)
    async with running() as pool:
        await probe(pool, "attempt", "read", anns, identity="ann")
        await probe(pool, "attempt", "read", bobs, identity="bob")
        worker = await probe(pool, "pid", identity="bob")
        try:
            memory = b"".join(memory_of(worker))
        except PermissionError:
            pytest.skip("only a privileged user can read a worker's memory")
        assert {os.readlink(f"/proc/{worker}/fd/{number}") for number in range(3)} == {os.devnull}  # noqa: PTH115
    assert [text for text in (in_environment, in_memory, anns, bobs) if text.encode() in memory] == [bobs]


async def test_a_bare_host_still_works_with_what_it_has():
    async with running(handlers="tests.sandbox.bare_host", memory=100 * MIB, retire_growth=999 * MIB) as pool:
        assert await pool.protections() == ("rlimits",)
        assert await probe(pool, "attempt", "read", __file__) == "EMFILE"
        assert await probe(pool, "attempt", "socket", int(socket.AF_INET)) == "EMFILE"
        with pytest.raises(Unreadable, match="more memory"):
            await probe(pool, "hoard_and_sleep", 120 * MIB)


async def test_required_refuses_a_bare_host():
    async with running(handlers="tests.sandbox.bare_host", sandbox="required") as pool:
        assert await pool.protections() == ("rlimits",)
        with pytest.raises(Unavailable, match="does not offer seccomp, landlock, no_new_privs"):
            await probe(pool, "pid")


async def test_the_banner_agrees_with_a_real_worker_that_runs_the_real_handlers():
    async with running(handlers="relay.extract.handlers") as pool:
        assert await pool.protections() == lockdown.available()
        job = Extract(body="Привет, мир".encode("koi8-r"), content_type="text/plain; charset=koi8-r")
        assert (await pool.run(job, Caller())).text == "Привет, мир"


def verdict(machine, arch, number, *args):
    """Interpret the filter, so that the table of a machine that we are not on is checked too."""
    words = [number, arch, 0, 0, *(half for arg in args for half in (arg & 0xFFFFFFFF, arg >> 32))]
    steps = iter(seccomp.INSTRUCTION.iter_unpack(seccomp.program(machine, pid=77)))
    value = 0
    for operation, if_true, if_false, operand in steps:
        if operation == 0x06:
            return {0x7FFF0000: "allow", 0x80000000: "kill", 0x50001: "EPERM", 0x50026: "ENOSYS"}[operand]
        if operation == 0x20:
            value = words[operand // 4]
        elif operation == 0x54:
            value &= operand
        else:
            holds = value == operand if operation == 0x15 else value >= operand
            for _ in range(if_true if holds else if_false):
                next(steps)
    raise AssertionError("the filter has no verdict")


def test_the_aarch64_filter():
    arch, thread = 0xC00000B7, 0x3D0F00
    openat, read, tgkill, socket_, clone, execve, prlimit = 56, 63, 131, 198, 220, 221, 261
    for call, expected in [
        ((read,), "allow"),
        ((openat,), "EPERM"),
        ((socket_,), "EPERM"),
        ((execve,), "EPERM"),
        ((clone, thread), "allow"),
        ((clone, 17), "EPERM"),
        ((clone, thread | 0x40000000), "EPERM"),
        ((435,), "ENOSYS"),
        ((tgkill, 77), "allow"),
        ((tgkill, 78), "EPERM"),
        ((prlimit, 0, 7, 0), "allow"),
        ((prlimit, 0, 7, 1 << 32), "EPERM"),
        ((prlimit, 78, 7, 0), "EPERM"),
    ]:
        assert verdict("aarch64", arch, *call) == expected, call
    assert verdict("aarch64", 0x40000028, read) == "kill"
