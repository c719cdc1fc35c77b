"""The MCP project's own Node programs against the relay.

They need Node 22.19 or newer on PATH, and RELAY_NODE_TOOLS naming the FOLDER of
`npm install --prefix FOLDER @modelcontextprotocol/conformance@0.2.0-alpha.12
@modelcontextprotocol/inspector@2.12.0`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import process
from tests.support.searxng import Searxng

pytestmark = pytest.mark.skipif(not os.environ.get("RELAY_NODE_TOOLS"), reason="RELAY_NODE_TOOLS is not set")

COMMON = ["tools-list", "dns-rebinding-protection"]
SCENARIOS = {
    "stateful": [
        *COMMON,
        "server-initialize",
        "ping",
        "server-session-lifecycle",
        "server-sse-multiple-streams",
    ],
    "stateless": [*COMMON, "server-initialize", "ping"],
    "2026": [*COMMON, "server-stateless", "http-header-validation", "caching", "server-sse-multiple-streams"],
}
CALLS = ["tools-call-simple-text", "tools-call-image", "tools-call-error", "tools-call-with-progress"]
NOT_APPLICABLE = {
    # The relay has no prompts or resources.
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
    # These call diagnostic tools that demand a capability, stream an elicitation or log.
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
}


def node(folder, program, *arguments):
    path = Path(os.environ["RELAY_NODE_TOOLS"]).resolve() / "node_modules" / ".bin" / program
    options = {"capture_output": True, "text": True, "timeout": 120, "stdin": subprocess.DEVNULL}
    return subprocess.run([path, *arguments], cwd=folder, env=process.environment(HOME=folder), **options)


def conform(folder, mode, scenarios):
    settings = {"MCP_AUTH_TOKEN": "", "MCP_RATE_LIMIT_RPS": 0, "MCP_STATELESS": mode == "stateless"}
    revision = "2026-07-28" if mode == "2026" else "2025-11-25"
    with process.serving_http(**settings) as served:
        for scenario in scenarios:
            options = ["--scenario", scenario, "--spec-version", revision, "-o", folder / scenario]
            done = node(folder, "conformance", "server", "--url", f"{served.url}/mcp", *options)
            reports = list((folder / scenario).rglob("checks.json"))
            assert reports, done.stdout + done.stderr
            checks = [c for c in json.loads(reports[0].read_text()) if c["id"] not in NOT_APPLICABLE]
            assert [check for check in checks if check["status"] in ("FAILURE", "WARNING")] == []
            assert any(check["status"] == "SUCCESS" for check in checks), checks


@pytest.mark.parametrize("mode", SCENARIOS)
def test_conformance(tmp_path, mode):
    conform(tmp_path, mode, SCENARIOS[mode])


@pytest.mark.parametrize("mode", SCENARIOS)
def test_conformance_of_calls(tmp_path, monkeypatch, mode):
    """These scenarios call tools by fixed names, so the real transport serves the stub's."""
    monkeypatch.chdir(Path(__file__).parents[2])
    monkeypatch.setattr(process, "COMMAND", [sys.executable, "-m", "tests.server.stub"])
    conform(tmp_path, mode, CALLS)


def inspect(folder, server, era, tool, **arguments):
    config = folder / "servers.json"
    config.write_text(json.dumps({"mcpServers": {"relay": server}}))
    target = ["--config", config, "--server", "relay", "--protocol-era", era]
    call = ["--method", "tools/call", "--tool-name", tool, "--tool-args-json", json.dumps(arguments)]
    done = node(folder, "mcp-inspector", "--cli", *target, *call)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)["content"][0]["text"]


@pytest.mark.parametrize(("transport", "era"), [("stdio", "legacy"), ("http", "legacy"), ("http", "modern")])
def test_inspector(tmp_path, origin, transport, era):
    page = origin.page("/page", "<h1>Widgets</h1><p>A widget has nine teeth.</p>")
    with Searxng() as searxng:
        settings = {"SEARXNG_URL": searxng.url, "FETCH_ALLOWED_HOSTS": origin.address}
        with process.serving_http(**settings) as served:
            command, *arguments = process.COMMAND
            server = {
                "stdio": {"command": command, "args": arguments, "env": settings},
                "http": {"url": f"{served.url}/mcp", "headers": {"Authorization": f"Bearer {process.TOKEN}"}},
            }[transport] | {"type": transport}
            assert "Widgets: a guide" in inspect(tmp_path, server, era, "searxng_web_search", query="widgets")
            assert "nine teeth" in inspect(tmp_path, server, era, "searxng_read_url", url=page)
            sources = inspect(tmp_path, server, era, "searxng_session_sources")
    assert "<sec:fence" in sources
    # Each run of the inspector is a new conversation, except where the revision has none.
    assert (page in sources) == (era == "modern")
