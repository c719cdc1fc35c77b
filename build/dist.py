"""Builds the executable and the image into dist/. Needs Linux, and a network only for missing inputs."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bundle import lock
from bundle.inputs import BUILD, CONDA_PLATFORMS, BuildError, Inputs


def build(options: argparse.Namespace) -> None:
    inputs = Inputs(options.cache.resolve())
    # The build's own libraries are pinned like everything else, so they can be imported only now.
    sys.path[1:1] = [str(inputs.tool(name)[1]) for name in ("packaging", "zstandard")]
    from bundle import products

    with tempfile.TemporaryDirectory(dir=BUILD.parent / ".cache") as work:
        bundle = products.Bundle(inputs, options.arch, Path(work))
        if "executable" in options.what:
            bundle.executable()
        if "image" in options.what:
            bundle.image(options.tag)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="+", choices=["executable", "image", "lock"])
    parser.add_argument("--arch", choices=CONDA_PLATFORMS, default=os.uname().machine)
    parser.add_argument("--cache", type=Path, default=BUILD.parent / ".cache/dist", help="for the inputs")
    parser.add_argument("--tag", default="localhost/searxng-relay:latest", help="of the image")
    options = parser.parse_args()
    if sys.platform != "linux" or os.uname().machine not in CONDA_PLATFORMS:
        sys.exit(f"build: this needs Linux on {' or '.join(CONDA_PLATFORMS)}")
    os.umask(0o022)
    (BUILD.parent / ".cache").mkdir(exist_ok=True)
    try:
        if "lock" in options.what:
            lock.write()
        else:
            build(options)
    except (BuildError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"build: {error}")


if __name__ == "__main__":
    main()
