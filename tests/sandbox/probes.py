"""Jobs that misbehave on request. The pool under test loads this module in place of the real handlers."""

import ctypes
import errno
import hashlib
import os
import resource
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Any

from relay import errors
from relay.extract.jobs import Job
from relay.sandbox import wire


class Probe(Job[Any], frozen=True, kw_only=True):
    result = Any
    name: str
    args: tuple[Any, ...] = ()
    weight: int = 0

    def size(self):
        return self.weight


class Digest(Job[str], frozen=True, kw_only=True):
    result = str
    first: bytes
    second: bytes = b""


def call_libc(name, *args):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*args) < 0:
        raise OSError(ctypes.get_errno(), name)


def attempt(name, *args):
    """The name of the errno, or "done"."""
    actions = {
        "read": lambda path: Path(path).read_bytes(),
        "write": lambda path: Path(path).write_bytes(b"x"),
        "remove": os.unlink,
        "stat": os.stat,
        "socket": lambda family: socket.socket(family).close(),
        "fork": lambda: os.fork() or os._exit(0),
        "exec": lambda: os.execv(sys.executable, [sys.executable, "-c", ""]),
        "signal": lambda pid: os.kill(pid, 0),
        "signal_thread": lambda pid: call_libc("tgkill", pid, pid, 0),
        "set_limit": lambda: call_libc("setrlimit", resource.RLIMIT_CORE, bytes(16)),
        "clone3": lambda: call_libc("syscall", 435, 0, 0),
        "peek": lambda pid, address: call_libc(
            "process_vm_readv", pid, _iovec(ctypes.addressof(_SCRATCH)), 1, _iovec(address), 1, None
        ),
    }
    try:
        actions[name](*args)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "done"


_SCRATCH = ctypes.create_string_buffer(8)
_KEPT = []


def _iovec(address):
    return (ctypes.c_size_t * 2)(address, len(_SCRATCH))


def in_thread():
    found = []
    thread = threading.Thread(target=found.append, args=("ran",))
    thread.start()
    thread.join()
    return found


def open_descriptors():
    def is_open(number):
        try:
            os.write(number, b"")
        except OSError:
            return False
        return True

    return [number for number in range(256) if is_open(number)]


def spin(seconds=1e9):
    until = time.process_time() + seconds
    while time.process_time() < until:
        pass
    return os.getpid()


def hoard(size):
    _KEPT.append(b"x" * size)
    return os.getpid()


def fail(kind, code, message):
    raise getattr(errors, kind)(code, message)


def forge(kind, payload, length=None):
    os.write(3, wire.REPLY.pack(kind, False, len(payload) if length is None else length) + payload)
    time.sleep(1000)


_PROBES = {
    **{each.__name__: each for each in (attempt, in_thread, open_descriptors, spin, hoard, fail, forge)},
    "pid": os.getpid,
    "sleep": lambda: time.sleep(1000),
    "hoard_and_sleep": lambda size: time.sleep(hoard(size) and 1000),
    "text": lambda length: "x" * length,
    "environment": lambda: dict(os.environ),
    "modules": lambda: list(sys.modules),
    "segfault": lambda: ctypes.string_at(1),
    "abort": os.abort,
    "bug": lambda text: {}[text],
    "x32": lambda: call_libc("syscall", 0x40000000 + 39),
}


def digest(job):
    return hashlib.sha256(job.first + b"|" + job.second).hexdigest() if job.first else 5


HANDLERS = {Probe: lambda job: _PROBES[job.name](*job.args), Digest: digest}


def preload():
    pass
