import fcntl
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.process import run, started, wait_until

pytestmark = pytest.mark.usefixtures("executable")


def home(place):
    return place / f"searxng-relay-{os.geteuid()}"


def starts(**settings):
    done = run("--version", **settings)
    assert (done.returncode, done.stderr) == (0, "") and done.stdout.startswith("searxng-relay ")


def refusal(place):
    done = run("--version", RELAY_UNPACK_DIR=place)
    assert (done.returncode, done.stdout) == (126, "") and "RELAY_UNPACK_DIR" in done.stderr
    return done.stderr


def test_first_starts_at_once_share_one_private_copy(place):
    awkward = place / "new" / "a b:c;é"
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: starts(RELAY_UNPACK_DIR=awkward), range(4)))
    (copy,) = home(awkward).iterdir()
    assert not any(path.lstat().st_mode & 0o077 for path in [home(awkward), copy, *copy.rglob("*")])
    sealed = (copy / "unpacked").stat().st_mtime_ns
    assert "seccomp" in run("doctor", RELAY_UNPACK_DIR=awkward).stdout
    assert (copy / "unpacked").stat().st_mtime_ns == sealed


def test_a_start_that_was_killed_and_a_damaged_copy_both_heal(place):
    with started(RELAY_UNPACK_DIR=place):
        wait_until(lambda: list(place.glob("*/*/lib*")))
    starts(RELAY_UNPACK_DIR=place)
    (copy,) = home(place).iterdir()
    deleted, cut, changed, kept = sorted(copy.glob("lib/python*/email/*.py"))[:4]
    before = {path: path.read_bytes() for path in (deleted, cut, changed)}
    inode = kept.stat().st_ino
    for path, content in [(deleted, None), (cut, b"#"), (changed, b"#" * len(before[changed]))]:
        path.unlink()
        if content:
            time.sleep(0.02)  # A file's time moves in ticks.
            path.write_bytes(content)
        starts(RELAY_UNPACK_DIR=place)
        assert path.read_bytes() == before[path]
    assert kept.stat().st_ino == inode


def test_other_builds_go_unless_running_or_started_last(place):
    home(place).mkdir(0o700)
    running, old, last = (home(place) / (digit * 24) for digit in "012")
    for age, folder in enumerate([running, old, last, home(place) / "notes"]):
        (folder / "lib").mkdir(parents=True)
        os.utime(folder, (age, age))
    (place / "outside").write_text("kept")
    (old / "link").symlink_to(place)
    os.utime(old, (1, 1))
    held = os.open(running, os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_SH)
    with started(RELAY_UNPACK_DIR=place) as served:
        wait_until(lambda: "public key" in served.log)
        (copy,) = set(home(place).iterdir()) - {running, last, home(place) / "notes"}
        assert running.exists() and last.exists() and (place / "outside").exists()
        assert subprocess.run(["flock", "--nonblock", copy, "true"]).returncode == 1
    os.close(held)


def test_a_folder_that_others_could_swap_is_refused(place):
    (place / "inner").mkdir(0o700)
    place.chmod(0o777)
    assert "can be written by other users" in refusal(place / "inner")
    place.chmod(0o1777)
    home(place).symlink_to(place / "inner")
    assert "not a folder of this user's alone" in refusal(place)
    home(place).unlink()
    home(place).mkdir()
    home(place).chmod(0o770)
    assert "not a folder of this user's alone" in refusal(place)


def test_a_name_that_the_loader_would_expand_is_refused(place):
    assert "has a $" in refusal(place / "$ORIGIN")


@pytest.mark.usefixtures("privileged")
def test_another_users_folder_is_refused(place):
    home(place).mkdir(0o700)
    os.chown(home(place), 1001, 1001)
    assert "not a folder of this user's alone" in refusal(place)
    os.chown(place, 1001, 1001)
    assert "belongs to another user" in refusal(place)


@pytest.mark.usefixtures("privileged")
@pytest.mark.parametrize(("options", "reason"), [("noexec", "mounted noexec"), ("size=2m", "No space left")])
def test_an_unfit_mount_is_named_or_passed_over(executable, place, options, reason):
    (place / "unfit").mkdir()

    def start(**settings):
        script = f'mount -t tmpfs -o {options} none unfit && exec "$0" --version'
        command = ["unshare", "--mount", "sh", "-c", script, executable]
        settings["PATH"] = os.environ["PATH"]
        return subprocess.run(command, cwd=place, env=settings, capture_output=True, text=True)

    asked = start(RELAY_UNPACK_DIR="unfit")
    assert asked.returncode == 126 and reason in asked.stderr and "RELAY_UNPACK_DIR" in asked.stderr
    assert start(HOME=place / "unfit", TMPDIR=place).returncode == 0 and home(place).exists()


def test_a_damaged_executable_says_so(executable, place):
    data = bytearray(executable.read_bytes())
    data[len(data) // 2] ^= 1
    (place / "relay").write_bytes(data)
    (place / "relay").chmod(0o700)
    done = subprocess.run([place / "relay"], env={"RELAY_UNPACK_DIR": place}, capture_output=True, text=True)
    assert done.returncode == 126 and "damaged" in done.stderr
    assert not list(home(place).iterdir())
