"""Compiles build/launcher/ into static programs, and packs the tree into one of them."""

import hashlib
import os
import struct
import subprocess
import tarfile
from pathlib import Path, PurePosixPath

import zstandard

from bundle import tree
from bundle.archives import Files, Package
from bundle.inputs import BUILD, Inputs

_LEVELS = {"x86_64": 12, "aarch64": 17}
"""The quickest that leave room under the size limit. On aarch64, conda-forge's SQLite brings ICU along."""
_WINDOW_LOG = 26
"""Unpacking holds this much (64 MiB) in memory."""
_BLOCK = 4096


class Compiler:
    def __init__(self, inputs: Inputs, architecture: str, work: Path) -> None:
        self._architecture = architecture
        self._cache = inputs.cache / "zig"
        self._work = work / "launcher"
        self._zig_wheel, folder = inputs.tool("ziglang")
        self._zig = folder / "ziglang"
        self._zstd = inputs.source("zstandard")
        tree.write({path.name: path.read_bytes() for path in (BUILD / "launcher").iterdir()}, self._work)
        with tarfile.open(self._zstd.path) as archive:
            for member in archive:
                path = PurePosixPath(member.name)
                if path.parent.name == "zstd" and (content := archive.extractfile(member)):
                    (self._work / path.name).write_bytes(content.read())

    def packages(self) -> list[Package]:
        """Of the compiler's wheel, musl and the compiler's runtime are linked in."""
        zig = {name: (self._zig / name).read_bytes() for name in ("LICENSE", "lib/libc/musl/COPYRIGHT")}
        zstd = {"zstd/LICENSE": (self._work / "LICENSE").read_bytes()}
        return [
            Package(source, f"pkg:pypi/{source.pin.name}@{source.pin.version}", licence, texts, {})
            for source, licence, texts in [(self._zig_wheel, "MIT", zig), (self._zstd, "BSD-3-Clause", zstd)]
        ]

    def _link(self, *arguments: str) -> bytes:
        command = [str(self._zig / "zig"), "cc", "-target", f"{self._architecture}-linux-musl", "-static"]
        command += ["-O2", "-s", "-DNDEBUG", "-Wall", "-ffunction-sections", "-Wl,--gc-sections"]
        command += [
            f'-DCERTIFICATES="{tree.SITE}/certifi/cacert.pem"',
            "-o",
            "program",
            "enter.c",
            *arguments,
        ]
        # The C library is compiled once and kept; our own objects are not, as they hold the payload.
        caches = {"ZIG_GLOBAL_CACHE_DIR": str(self._cache), "ZIG_LOCAL_CACHE_DIR": str(self._work / "cache")}
        subprocess.run(command, cwd=self._work, env=caches, check=True)
        return (self._work / "program").read_bytes()

    def python(self) -> bytes:
        return self._link("unpacked.c")

    def entry(self, root: str) -> bytes:
        return self._link(f'-DROOT="{root}"', "unpacked.c")

    def executable(self, files: Files) -> bytes:
        # Files of a kind compress best side by side.
        names = sorted(files, key=lambda name: (PurePosixPath(name).suffix, name))
        index = b"".join(
            struct.pack("<IH", len(files[name]), 0o500 if tree.is_program(name) else 0o400)
            + name.encode()
            + b"\0"
            for name in names
        )
        contents = b"".join(files[name] for name in names)
        build = hashlib.sha256(index + contents).hexdigest()[:24]
        # zstd gives the same bytes for any number of threads above none.
        parameters = zstandard.ZstdCompressionParameters.from_level(
            _LEVELS[self._architecture],
            window_log=_WINDOW_LOG,
            enable_ldm=True,
            write_checksum=True,
            job_size=1 << 25,
            overlap_log=5,
            threads=os.cpu_count() or 1,
        )
        compressed = zstandard.ZstdCompressor(compression_params=parameters).compress(contents)
        tree.write({"index": index, "contents": compressed}, self._work)
        megabytes = (len(contents) + _BLOCK * len(names)) // 10**6
        # Only the decompressor is linked; leaving out the slowest parts of the rest saves compiling them.
        strategies = ("DFAST", "GREEDY", "LAZY", "LAZY2", "BTLAZY2", "BTOPT", "BTULTRA")
        options = [f"-DZSTD_EXCLUDE_{name}_BLOCK_COMPRESSOR" for name in strategies]
        options += [f'-DBUILD="{build}"', f"-DUNPACKED_MB={megabytes}"]
        return self._link(*options, "main.c", "payload.c", "zstd.c")
