import os
import shutil
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from relay.sandbox import lockdown
from tests.access.conftest import policy
from tests.support.app import running
from tests.support.web import web

__all__ = ["policy", "web"]

LONG_WAITS = (
    "relay.browser.render.PAGE_SECONDS",
    "relay.browser.render.CAPTURE_SECONDS",
    "relay.browser.render.SELECTOR_SECONDS",
    "relay.browser.traffic.DATA_SECONDS",
    "relay.browser.tab._FRAME_SECONDS",
    "relay.browser.tab._HUNG_SECONDS",
)


@pytest.fixture(scope="session")
def chromium():
    program = shutil.which("chromium-headless-shell")
    if not program or lockdown.available() != lockdown.FULL:
        pytest.skip("needs chromium-headless-shell, seccomp and Landlock")
    return program


@pytest.fixture(scope="session")
def frameworks():
    if not (prefix := os.environ.get("RELAY_WEB_APPS")):
        pytest.skip("RELAY_WEB_APPS is not set")
    return prefix


@pytest.fixture
def browsing(chromium, monkeypatch):
    """As `running`, with the browser, and with more patience than a busy machine could need."""
    for name in LONG_WAITS:
        monkeypatch.setattr(name, 100)

    @asynccontextmanager
    async def start(*origins, **environ):
        settings = {"FETCH_BROWSER": chromium, "TOOL_TIMEOUT_SECONDS": 200, "FETCH_URL_PROVENANCE": "off"}
        async with running(*origins, **settings | environ) as relay:
            yield relay

    return start


@pytest.fixture
def shared_folder():
    """Unlike `tmp_path`, one that the browser's user could enter."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o777)
        yield folder
