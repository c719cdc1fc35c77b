import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.process import COMMAND


@pytest.fixture(scope="session")
def executable():
    path = Path(COMMAND[0])
    if len(COMMAND) > 1 or not path.with_name("relay.cdx.json").exists():
        pytest.skip("RELAY_COMMAND does not name dist/relay")
    return path


@pytest.fixture
def place(tmp_path):
    """A folder to unpack in. A copy is too large to leave behind."""
    folder = tmp_path / "place"
    folder.mkdir(0o700)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def privileged():
    if (
        os.geteuid()
        or not shutil.which("unshare")
        or subprocess.run(["unshare", "--mount", "--net", "true"]).returncode
    ):
        pytest.skip("needs root, and namespaces")
