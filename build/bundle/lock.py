"""Writes conda.lock anew, with the newest builds."""

import json
import tempfile
from pathlib import Path

from bundle.inputs import BUILD, CONDA_PLATFORMS, GLIBC_MINOR, PYTHON, micromamba

# Python's package asks for these, but the relay loads none of them. Its certificates are certifi's.
_UNUSED = (
    "kernel-headers",
    "ld_impl",
    "libpython",
    "ncurses",
    "pip",
    "python_abi",
    "readline",
    "tk",
    "tzdata",
    "_openmp_mutex",
    "libgomp",
    "ca-certificates",
)


def write() -> None:
    lines = [
        "# From conda-forge, by `python build/dist.py lock`: architecture, name, version, build, SHA-256."
    ]
    for architecture, platform in CONDA_PLATFORMS.items():
        specs = [f"python={PYTHON}=*_cp*{PYTHON[-1]}", f"sysroot_{platform}=2.{GLIBC_MINOR}", "libstdcxx"]
        with tempfile.TemporaryDirectory() as root:
            plan = json.loads(micromamba(architecture, Path(root), "--dry-run", "--json", *specs))
        lines += sorted(
            " ".join([architecture, *(package[key] for key in ("name", "version", "build", "sha256"))])
            for package in plan["actions"]["LINK"]
            if not package["name"].startswith(_UNUSED)
        )
    (BUILD / "conda.lock").write_text("\n".join(lines) + "\n")
