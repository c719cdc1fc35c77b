"""The two things that the build makes from one tree."""

import hashlib
import os
import runpy
import shutil
import subprocess
from pathlib import Path

from bundle import notices, tree
from bundle.inputs import BUILD, BuildError, Inputs
from bundle.launcher import Compiler

MAX_BYTES = 65_000_000
_IMAGE_ROOT = "/opt/relay"
_EPOCH = "315532800"


class Bundle:
    def __init__(self, inputs: Inputs, architecture: str, work: Path) -> None:
        self._inputs = inputs
        self._architecture = architecture
        self._work = work
        self._dist = BUILD.parent / "dist"
        self._version: str = runpy.run_path(str(BUILD.parent / "relay/__init__.py"))["__version__"]
        self._compiler = Compiler(inputs, architecture, work)
        self._files, self._packages = tree.assemble(inputs, architecture, work)
        self._packages += self._compiler.packages()
        self._files["bin/python"] = self._compiler.python()
        self._files["LICENSES.txt"] = notices.licences(self._packages)
        self._dist.mkdir(exist_ok=True)

    def executable(self) -> None:
        program = self._compiler.executable(self._files)
        if len(program) > MAX_BYTES:
            raise BuildError(f"the executable has {len(program):,} bytes; the limit is {MAX_BYTES:,}")
        made = {
            "relay": program,
            "relay.cdx.json": notices.sbom(
                self._packages, self._version, hashlib.sha256(program).hexdigest()
            ),
            "LICENSES.txt": self._files["LICENSES.txt"],
        }
        sums = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in made.items())
        (self._dist / "relay").unlink(missing_ok=True)
        tree.write(made | {"SHA256SUMS": sums.encode()}, self._dist)
        (self._dist / "relay").chmod(0o755)
        print(f"dist/relay: {len(program):,} bytes, SHA-256 {sums[:64]}")

    def _lay_out_root(self) -> None:
        stage, root = self._work / "stage", self._dist / "rootfs"
        tree.write(self._files, stage / "tree")
        tree.write({"bin/relay": self._compiler.entry(_IMAGE_ROOT)}, stage)
        shutil.copy(BUILD.parent / "pyoxidizer.bzl", stage)
        (pyoxidizer,) = self._inputs.tool("pyoxidizer")[1].glob("*/scripts/pyoxidizer")
        subprocess.run(
            [pyoxidizer, "build", "--var", "ROOT", _IMAGE_ROOT],
            cwd=stage,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        (installed,) = stage.glob("build/**/rootfs")
        shutil.rmtree(root, ignore_errors=True)
        installed.rename(root)
        # What the image's user owns is copied apart, so that the folders above it stay root's.
        owned = [self._dist / "cache/mcp-acme", self._dist / "state/relay"]
        for folder in (root / "var/cache", root / "var/lib", *owned):
            folder.mkdir(parents=True, exist_ok=True)
        # PyOxidizer lets only a program's owner and group run it, and the image's user is neither.
        for path in [root, *root.rglob("*"), *owned, *(folder.parent for folder in owned)]:
            path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)

    def image(self, tag: str) -> None:
        self._lay_out_root()
        platform = {"x86_64": "linux/amd64", "aarch64": "linux/arm64"}[self._architecture]
        command = ["podman", "build", "--quiet", "--layers=false", "--format=oci", "--identity-label=false"]
        command += ["--timestamp", os.environ.get("SOURCE_DATE_EPOCH") or _EPOCH, "--platform", platform]
        command += ["--build-arg", f"VERSION={self._version}", "--tag", tag, "."]
        subprocess.run(command, cwd=BUILD.parent, check=True, stdout=subprocess.DEVNULL)
        digest = subprocess.check_output(
            ["podman", "image", "inspect", "--format={{.Digest}}", tag], text=True
        )
        (self._dist / "image.digest").write_text(digest)
        print(f"{tag}: {digest.strip()}")
