"""Finds each pinned input in the cache, downloads those that are missing, and checks every hash."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1]
PYTHON = "3.13"
GLIBC_MINOR = 34
"""conda-forge's next glibc, 2.39, refuses x86 processors without AVX2."""
CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


class BuildError(Exception):
    pass


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    hashes: tuple[str, ...]
    marker: str = ""
    build: str = ""


@dataclass(frozen=True)
class Input:
    pin: Pin
    path: Path
    sha256: str


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def requirements(lock: Path) -> list[Pin]:
    pins = []
    for line in lock.read_text().replace("\\\n", " ").splitlines():
        if line.strip() and not line.lstrip().startswith("#"):
            requirement, *hashes = map(str.strip, line.split("--hash=sha256:"))
            wanted, _, marker = requirement.partition(";")
            name, version = wanted.strip().split("==")
            pins.append(Pin(name, version, tuple(hashes), marker))
    return pins


def _checked(pin: Pin, path: Path) -> Input:
    found = sha256(path)
    if found not in pin.hashes:
        raise BuildError(
            f"{path} has the SHA-256 {found}, which the lock does not give for {pin.name} {pin.version}. "
            "If the file is damaged, delete it and build again."
        )
    return Input(pin, path, found)


def _holds(path: Path, pin: Pin) -> bool:
    start = "-".join(filter(None, (pin.name.replace("-", "_"), pin.version, pin.build)))
    name = path.name.lower()
    return any(
        name.startswith(form.lower() + ending)
        for form in (start, f"{pin.name}-{pin.version}-{pin.build}")
        for ending in ("-", ".tar.gz", ".conda")
    )


def _gather(pins: list[Pin], folder: Path, download: Callable[[list[Pin], Path], None]) -> list[Input]:
    def find(pin: Pin) -> Path | None:
        return next((path for path in sorted(folder.iterdir()) if _holds(path, pin)), None)

    folder.mkdir(parents=True, exist_ok=True)
    if missing := [pin for pin in pins if not find(pin)]:
        print(f"Downloading {len(missing)} to {folder}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            download(missing, Path(scratch))
            for path in list(Path(scratch).rglob("*")):
                if path.is_file() and any(_holds(path, pin) for pin in missing):
                    path.replace(folder / path.name)
    found = []
    for pin in pins:
        if not (archive := find(pin)):
            raise BuildError(f"{pin.name} {pin.version} was not downloaded")
        found.append(_checked(pin, archive))
    return found


def _pip(*options: str, **environment: str) -> Callable[[list[Pin], Path], None]:
    def download(pins: list[Pin], folder: Path) -> None:
        wanted = folder / "requirements.txt"
        wanted.write_text(
            "".join(f"{p.name}=={p.version} --hash=sha256:{' --hash=sha256:'.join(p.hashes)}\n" for p in pins)
        )
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
        command += ["--no-deps", "--require-hashes", "-r", str(wanted), "-d", str(folder), *options]
        subprocess.run(command, check=True, env=os.environ | environment)

    return download


class Inputs:
    def __init__(self, cache: Path) -> None:
        self.cache = cache
        self._downloads = cache / "downloads"
        self._tools = {pin.name: pin for pin in requirements(BUILD / "tools.lock")}

    def tool(self, name: str) -> tuple[Input, Path]:
        """A wheel for this machine, and the folder that it is unpacked in."""
        host = f"tools-{os.uname().machine}-{sys.implementation.cache_tag}"
        (wheel,) = _gather([self._tools[name]], self._downloads / host, _pip("--only-binary=:all:"))
        folder = self.cache / "tools" / f"{name}-{wheel.sha256[:16]}"
        if not folder.exists():
            partial = folder.with_name(f"{folder.name}.{os.getpid()}")
            with zipfile.ZipFile(wheel.path) as archive:
                for member in archive.infolist():
                    extracted = Path(archive.extract(member, partial))
                    if member.external_attr >> 16 & 0o100:
                        extracted.chmod(0o755)
            partial.rename(folder)
        return wheel, folder

    def source(self, name: str) -> Input:
        # pip runs the build backend of a source archive even to download it. Left to itself, it would
        # fetch the newest one, with no hash.
        backend = os.pathsep.join(str(self.tool(tool)[1].absolute()) for tool in ("setuptools", "packaging"))
        download = _pip(f"--no-binary={name}", "--no-build-isolation", PYTHONPATH=backend)
        return _gather([self._tools[name]], self._downloads / "sources", download)[0]

    def wheels(self, architecture: str) -> list[Input]:
        # pip would judge the markers by the Python that runs it, not by the one that we bundle.
        from packaging.markers import Marker

        version = next(pin.version for pin in conda_pins(architecture) if pin.name == "python")
        target = {"python_version": PYTHON, "python_full_version": version, "platform_machine": architecture}
        target |= {"implementation_name": "cpython", "platform_python_implementation": "CPython"}
        pins = requirements(BUILD / "runtime.lock")
        pins = [pin for pin in pins if not pin.marker or Marker(pin.marker).evaluate(target)]
        platforms = [*(f"manylinux_2_{minor}" for minor in range(GLIBC_MINOR, 4, -1)), "manylinux2014"]
        options = ["--only-binary=:all:", "--implementation=cp", f"--python-version={version}"]
        options += [f"--platform={platform}_{architecture}" for platform in platforms]
        folder = self._downloads / f"wheels-{architecture}-{PYTHON}-2.{GLIBC_MINOR}"
        return _gather(pins, folder, _pip(*options))

    def conda(self, architecture: str) -> list[Input]:
        def download(pins: list[Pin], folder: Path) -> None:
            specs = [f"{pin.name}=={pin.version}={pin.build}" for pin in pins]
            micromamba(architecture, folder, "--download-only", "--no-deps", *specs)

        return _gather(conda_pins(architecture), self._downloads / f"conda-{architecture}", download)


def conda_pins(architecture: str) -> list[Pin]:
    rows = re.findall(
        rf"^{architecture} +(\S+) +(\S+) +(\S+) +(\S+)$", (BUILD / "conda.lock").read_text(), re.M
    )
    return [Pin(name, version, (digest,), build=build) for name, version, build, digest in rows]


def micromamba(architecture: str, root: Path, *arguments: str) -> bytes:
    if not shutil.which("micromamba"):
        raise BuildError("micromamba is needed to download Python and its libraries; put it on PATH")
    command = ["micromamba", "create", "--quiet", "--yes", "--root-prefix", str(root), "--name", "bundle"]
    command += [
        "--override-channels",
        "--channel",
        "conda-forge",
        "--platform",
        CONDA_PLATFORMS[architecture],
    ]
    environment = os.environ | {"CONDA_PKGS_DIRS": str(root / "pkgs")}
    return subprocess.check_output([*command, *arguments], env=environment)
