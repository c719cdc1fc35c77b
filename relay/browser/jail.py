"""Takes the network and the relay's files from a process that is about to become Chromium.

Intercepting requests is not enough: WebSocket, WebTransport, WebRTC and prefetching go round it, and so would
code that broke out of Chromium's own sandbox. So the kernel is asked for these, and each of them is required:

1. No root. Chromium's sandbox does not work for root, and root could undo the rest.
2. A network namespace with nothing in it, inside a user namespace.
3. Landlock, which leaves only programs, libraries, fonts and one empty folder.
4. A seccomp filter that gives no network socket, and lets none connect. This also closes the host's Unix
   sockets, which 2 and 3 leave open.
"""

import os
import resource
from collections.abc import Iterator
from pathlib import Path

from relay.sandbox import lockdown, seccomp

NOBODY = 65534

_NEW_USERS, _NEW_NETWORK, _NEW_IPC = 0x10000000, 0x40000000, 0x08000000
_SYSTEM = (
    *(f"{prefix}/{name}" for prefix in ("", "/usr") for name in ("bin", "lib", "lib64")),
    *(f"/usr/share/{name}" for name in ("fonts", "fontconfig", "zoneinfo", "chromium")),
    *(f"/etc/{name}" for name in ("ld.so.cache", "fonts", "chromium.d")),
    "/usr/local/share/fonts",
    "/var/cache/fontconfig",
    "/sys/devices/system/cpu",
    "/nix/store",
    "/dev/urandom",
)
# Not the program's whole folder, which could be somebody's home.
_BESIDE_THE_PROGRAM = (
    "*chrom*",
    "*.pak",
    "*.so",
    "*.so.*",
    "icudtl.dat",
    "*snapshot*.bin",
    "vk_*",
    "locales",
)


class CannotJail(Exception):
    """Says what the host lacks, and what to change."""


def enter(program: str, folder: str, process_memory: int) -> None:
    """For good. Afterwards only `folder` can be written to."""
    if lockdown.available() != lockdown.FULL:
        raise CannotJail("this host lacks seccomp or Landlock. Use Linux 5.13 or newer, with Landlock on")
    # When the host runs out of memory, the browser should go before the relay does.
    Path("/proc/self/oom_score_adj").write_text("900")
    _leave_root(folder)
    _leave_network()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
    if ceiling == resource.RLIM_INFINITY or ceiling > process_memory:
        resource.setrlimit(resource.RLIMIT_DATA, (process_memory, process_memory))
    if not (
        lockdown.forbid_new_privileges()
        # Chromium's sandbox writes to /proc/self. Landlock still hides other processes' memory and files.
        and lockdown.landlock([*_SYSTEM, *_own_files(program)], writable=[folder, "/dev/null", "/proc"])
        and lockdown.apply_filter(seccomp.without_network(os.uname().machine))
    ):
        raise CannotJail("the kernel refused seccomp or Landlock. Allow both in the container's profile")


def _own_files(program: str) -> Iterator[str]:
    path = Path(program).resolve()
    yield str(path)
    for pattern in _BESIDE_THE_PROGRAM:
        yield from (
            str(each) for each in path.parent.glob(pattern) if each.is_file() or each.name == "locales"
        )


def _leave_root(folder: str) -> None:
    if 0 not in os.getresuid():
        return
    try:
        os.chown(folder, NOBODY, NOBODY)
        os.setgroups([])
        os.setresgid(NOBODY, NOBODY, NOBODY)
        os.setresuid(NOBODY, NOBODY, NOBODY)
    except OSError:
        raise CannotJail("the relay is root but cannot become `nobody`. Run it as another user") from None
    # The change of user has given /proc/self to root.
    lockdown.reveal()


def _leave_network() -> None:
    user, group = os.getuid(), os.getgid()
    try:
        if (failure := lockdown.libc("unshare", _NEW_USERS | _NEW_NETWORK | _NEW_IPC)) < 0:
            raise OSError(-failure, os.strerror(-failure))
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        # Chromium's sandbox needs this call. A container's filter may deny it, and Chromium would only abort.
        os.chroot("/")
    except OSError as error:
        raise CannotJail(
            f"this host denies user namespaces or chroot inside them ({error.strerror}). "
            "docs/browser.md lists what to allow on a host and in a container"
        ) from None
    lockdown.drop_capabilities()
