import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.events import Recorder
from tests.support.origin import Origin

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture
def origin():
    with Origin() as server:
        yield server


@pytest.fixture
def events():
    return Recorder()


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("RELAY_CORPUS"):
        pytest.skip("RELAY_CORPUS is not set")
    return Path(os.environ["RELAY_CORPUS"]).resolve()
