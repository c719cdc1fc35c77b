"""Reads conda packages and wheels into memory. Nothing in them is run, and no prefix is rewritten."""

import email
import json
import posixpath
import re
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass

import zstandard

from bundle.inputs import PYTHON, Input

Files = dict[str, bytes]
"""Contents by relative path."""

_LICENCE = re.compile(r"(^|/)(licen[cs]e|copying|copyright|notice)", re.I)
_CONDA_WANTED = re.compile(
    rf"bin/python{PYTHON}|lib/python{PYTHON}/.*|(lib|[^/]+/sysroot/(usr/)?lib(64)?)/[^/]+\.so[.\d]*"
    r"|(info|share)/licenses/.*|info/index\.json"
)


@dataclass
class Package:
    source: Input
    purl: str
    licence: str
    licence_texts: Files
    files: Files


def _members(archive: zipfile.ZipFile) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    for name in archive.namelist():
        if name.endswith(".tar.zst"):
            stream = zstandard.ZstdDecompressor().stream_reader(archive.open(name))
            with tarfile.open(fileobj=stream, mode="r|") as tar:
                yield from ((tar, member) for member in tar if _CONDA_WANTED.fullmatch(member.name))


def conda_package(source: Input) -> Package:
    files, links = {}, {}
    with zipfile.ZipFile(source.path) as archive:
        for tar, member in _members(archive):
            if member.issym() or member.islnk():
                base = posixpath.dirname(member.name) if member.issym() else ""
                links[member.name] = posixpath.normpath(posixpath.join(base, member.linkname))
            elif content := tar.extractfile(member):
                files[member.name] = content.read()
    for name, target in links.items():
        while target in links:
            target = links[target]
        if target in files:
            files[name] = files[target]
    pin, index = source.pin, json.loads(files["info/index.json"])
    purl = (
        f"pkg:conda/{pin.name}@{pin.version}?build={pin.build}&channel=conda-forge&subdir={index['subdir']}"
    )
    texts = {name: data for name, data in files.items() if re.match("(info|share)/licenses/", name)}
    return Package(source, purl, index.get("license", ""), texts, files)


def wheel(source: Input) -> Package:
    files = {}
    with zipfile.ZipFile(source.path) as archive:
        for name in archive.namelist():
            path = re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", name)
            if not (name.endswith("/") or re.match(r"[^/]+\.data/", path)):
                files[path] = archive.read(name)
    about = email.message_from_string(
        next(
            data for name, data in files.items() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)
        ).decode()
    )
    classified = [
        line.split(" :: ")[-1] for line in about.get_all("Classifier", []) if line.startswith("License")
    ]
    licence = (
        about["License-Expression"] or ", ".join(classified) or about.get("License", "").partition("\n")[0]
    )
    texts = {n: data for n, data in files.items() if _LICENCE.search(n) and not n.endswith((".py", ".pyi"))}
    return Package(source, f"pkg:pypi/{source.pin.name}@{source.pin.version}", licence, texts, files)
