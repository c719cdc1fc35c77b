"""RELAY_IMAGE names the image that `make image` built."""

import os
import subprocess
import tarfile
import threading
import urllib.request
from contextlib import suppress

import httpx2
import pytest
import trio
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from relay.settings.tls import CACHE_DIR
from tests.executable.documents import serve_documents
from tests.support.process import TOKEN, free_port, wait_until
from tests.support.searxng import Searxng

IMAGE = os.environ.get("RELAY_IMAGE")
pytestmark = pytest.mark.skipif(not IMAGE, reason="RELAY_IMAGE is not set")
LOCKED = "--read-only --read-only-tmpfs=false --cap-drop=ALL --security-opt=no-new-privileges --memory=512m"
# Podman's own limits are above what a nested host may grant.
LIMITS = "--ulimit=nofile=1024:1024 --ulimit=nproc=1024:1024"


def podman(*arguments):
    return subprocess.check_output(["podman", *arguments], stderr=subprocess.STDOUT, text=True).strip()


@pytest.fixture
def container(origin):
    port = free_port()
    name = f"relay-test-{port}"
    with Searxng() as searxng:
        settings = {"MCP_HOST": "127.0.0.1", "MCP_PORT": port, "MCP_AUTH_TOKEN": TOKEN}
        settings |= {"SEARXNG_URL": searxng.url, "FETCH_ALLOWED_HOSTS": origin.address}
        settings["EXTRACT_SANDBOX"] = "required"
        options = [
            *LOCKED.split(),
            *LIMITS.split(),
            *(f"--env={key}={value}" for key, value in settings.items()),
        ]
        options += ['--health-cmd=["/relay", "--healthcheck"]', "--health-interval=disable"]

        def healthy():
            assert podman("inspect", "--format={{.State.Running}}", name) == "true", podman("logs", name)
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                return True

        try:
            podman("run", "--detach", "--pull=never", "--network=host", f"--name={name}", *options, IMAGE)
            wait_until(healthy)
            yield name, f"http://127.0.0.1:{port}/mcp"
        finally:
            podman("rm", "--force", "--ignore", "--time=0", name)


def test_its_user_owns_the_acme_cache_the_audit_folder_and_nothing_else():
    name = podman("create", "--pull=never", IMAGE).splitlines()[-1]
    try:
        with (
            subprocess.Popen(["podman", "export", name], stdout=subprocess.PIPE) as export,
            tarfile.open(fileobj=export.stdout, mode="r|") as files,
        ):
            owned = {file.name: file.mode & 0o777 for file in files if file.uid == 1001}
    finally:
        podman("rm", name)
    assert owned == {CACHE_DIR.lstrip("/"): 0o755, "var/lib/relay": 0o755}


async def test_it_serves_locked_down_passes_its_probe_and_drains(container, origin):
    name, url = container
    podman("healthcheck", "run", name)
    assert podman("inspect", "--format={{.Config.User}}", name) == "1001:1001"
    release = threading.Event()
    slow = origin.route(
        "/slow", lambda exchange: release.wait(60) and exchange.send("<p>Late but whole.</p>")
    )

    def stop_during_the_call():
        wait_until(lambda: origin.hits("/slow"))
        with subprocess.Popen(["podman", "stop", "--time=60", name]):
            wait_until(lambda: "draining" in podman("logs", name))
            release.set()

    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).content[0].text

        assert "https://example.com/widgets" in await call("searxng_web_search", query="widgets")
        for page, words in serve_documents(origin).items():
            assert words in await call("searxng_read_url", url=page)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(trio.to_thread.run_sync, stop_during_the_call)
            assert "Late but whole." in await call("searxng_read_url", url=slow)
    assert podman("inspect", "--format={{.State.ExitCode}}", name) == "0"
