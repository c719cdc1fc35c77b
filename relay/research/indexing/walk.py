"""Lists a folder's documents, and opens them without ever leaving it. Blocks."""

import errno
import os
import re
import stat
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from relay.policy import extensions

KEYS = "key files"
NO_TEXT = "images, media and programs"

_KEY_FILES = re.compile(
    r".*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx?|gpg|env|tfstate|tfvars)|\.env(\..*)?|.*\.tfstate\..*"
    r"|id_(rsa|dsa|ecdsa|ed25519)\w*|[._]?(netrc|pgpass|htpasswd|npmrc|pypirc|git-credentials)|kubeconfig"
    r"|(credentials|secrets?|tokens?|client_secret.*)(\.(json|ya?ml|toml|ini|csv))?",
    re.IGNORECASE,
)
_NEVER_ENTERED = frozenset((".git", ".ssh", ".gnupg", ".aws", ".kube", ".docker"))
_FOR_OCR = frozenset(("png", "jpg", "jpeg", "gif", "webp"))
_TOOL_FOLDERS = frozenset(("node_modules", "__pycache__", "__MACOSX", "site-packages"))
# The header alone is also in every manual about keys.
_PRIVATE_KEY = re.compile(
    rb"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n|[\w-]{1,20}: [^\n]{0,80}){1,12}[A-Za-z0-9+/]{60}"
)


@dataclass
class FolderListing:
    """Names are relative to the folder, and those of subfolders end in a slash."""

    files: dict[str, str] = field(default_factory=dict)
    """Each one's size and times."""
    closed: dict[str, str] = field(default_factory=dict)
    """What could not be looked at, and why."""
    empty: list[str] = field(default_factory=list)
    mounts: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def walk(folder: str, hidden: bool, images: bool, is_index: Callable[[str], bool]) -> FolderListing:
    listing, waiting = FolderListing(), [""]
    while waiting:
        inside = waiting.pop()
        path = Path(folder, inside)
        try:
            with os.scandir(path) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            listing.closed[inside] = f"{error.strerror}."
            continue
        if not entries:
            listing.empty.append(inside)
        if inside and os.path.ismount(path):
            listing.mounts.append(inside)
        for entry in entries:
            name = inside + entry.name
            try:
                if is_index(entry.path):
                    continue
                if kind := _skipped_as(entry, hidden, images):
                    listing.skipped[kind] += 1
                elif entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{name}/")
                else:
                    status = entry.stat(follow_symlinks=False)
                    listing.files[name] = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            except OSError as error:
                listing.closed[name] = f"{error.strerror}."
    return listing


def _skipped_as(entry: os.DirEntry[str], hidden: bool, images: bool) -> str:
    name = entry.name
    if name in _NEVER_ENTERED or (not hidden and name.startswith((".", "~$"))):
        return "hidden"
    if entry.is_dir(follow_symlinks=False):
        return "folders of packages" if name in _TOOL_FOLDERS else ""
    if not entry.is_file(follow_symlinks=False):
        return "links and special files"
    if _KEY_FILES.fullmatch(name):
        return KEYS
    extension = extensions.of(name)
    return NO_TEXT if extension in extensions.NOT_INDEXED and not (images and extension in _FOR_OCR) else ""


def holds_key(body: bytes) -> bool:
    return b"PRIVATE KEY" in body and _PRIVATE_KEY.search(body) is not None


def open_inside(folder: str, name: str) -> BinaryIO:
    """Follows no link, not even one that has taken the place of a file or subfolder since the walk."""
    descriptor = os.open(folder, os.O_RDONLY)
    for part in name.split("/"):
        try:
            below = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
        finally:
            os.close(descriptor)
        descriptor = below
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "It is no longer a file")
    return os.fdopen(descriptor, "rb")
