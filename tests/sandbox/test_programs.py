"""An installed program is locked down like a worker. Ordinary commands stand in for tesseract."""

import shutil
import socket
import subprocess

import pytest

from relay.caller import Caller
from relay.sandbox.pool import ParserFailed
from relay.sandbox.wire import Program
from tests.sandbox.rig import LARGE, background, needs_full, probe, running, state
from tests.support.waiting import until


def program(name, *arguments, files=()):
    system = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache")
    return Program((shutil.which(name) or name, *map(str, arguments)), {}, (*system, *map(str, files)))


async def test_a_program_gets_all_its_input_its_own_files_and_nothing_of_our_environment(tmp_path):
    (tmp_path / "own").write_text("data")
    async with running() as pool:
        assert int(await pool.run_program(program("wc", "-c"), bytes(LARGE), Caller())) == LARGE
        assert await pool.run_program(program("env"), b"", Caller()) == b""
        reading = program("head", tmp_path / "own", files=[tmp_path])
        assert await pool.run_program(reading, b"", Caller()) == b"data"


@needs_full
@pytest.mark.parametrize(
    "words",
    [
        ("head", "{tmp}/secret"),
        ("ls", "{tmp}"),
        ("tee", "{tmp}/data/own"),
        ("tee", "{tmp}/data/new"),
        ("unlink", "{tmp}/data/own"),
        ("bash", "--norc", "-c", ": <>/dev/tcp/127.0.0.1/{port}"),
        ("bash", "--norc", "-c", "(:) || exit 1; :"),
    ],
)
async def test_what_a_program_cannot_do(tmp_path, words):
    own = tmp_path / "data/own"
    own.parent.mkdir()
    for file in (tmp_path / "secret", own):
        file.write_text("kept")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = [word.format(tmp=tmp_path, port=listener.getsockname()[1]) for word in words]
        async with running() as pool:
            with pytest.raises(ParserFailed):
                await pool.run_program(program(*words, files=[own.parent]), b"", Caller())
            # The command itself runs in there, and outside it succeeds.
            assert await pool.run_program(program(words[0], "--version"), b"", Caller())
        assert list(own.parent.iterdir()) == [own] and own.read_text() == "kept"
        subprocess.run(words, input=b"", capture_output=True, check=True)


@pytest.mark.parametrize(
    ("name", "code"),
    [("false", "worker_crashed"), ("/no/such/program", "worker_crashed"), ("yes", "worker_large_reply")],
)
async def test_a_program_that_fails(name, code):
    async with running() as pool:
        with pytest.raises(ParserFailed) as failure:
            await pool.run_program(program(name), b"", Caller())
    assert failure.value.code == code


async def test_programs_hold_up_no_job_and_end_with_their_call():
    async with running() as pool:
        async with background() as start:
            for _ in range(10):
                start(pool.run_program, program("sleep", 1000), b"", Caller(identity="ann"))
            await until(lambda: len(pool.pids) == pool.size)
            programs = pool.pids
            for weight in (0, LARGE):
                await probe(pool, "in_thread", weight=weight)
            assert all(state(pid) not in ("", "Z") for pid in programs)
        await until(lambda: not any(map(state, programs)))
