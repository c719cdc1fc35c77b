import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from relay.settings import Settings, load

DEPLOY = Path(__file__).parents[2] / "deploy"
DECLARED = {
    name for kind in Settings.__annotations__.values() for row in kind.rows().values() for name in row.names
}


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/usr/libexec/podman")
    return path or pytest.skip(f"{name} is not installed")


def run(name, *arguments, cwd=DEPLOY, **environ):
    done = subprocess.run(
        [program(name), *map(str, arguments)],
        cwd=cwd,
        env={"PATH": os.environ["PATH"], **{key: str(value) for key, value in environ.items()}},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def documents(path):
    return list(yaml.safe_load_all((DEPLOY / path).read_text()))


def accepted(environ):
    """The relay's settings, having checked that it knows every one of these variables."""
    assert not set(environ) - DECLARED
    return load(environ)
