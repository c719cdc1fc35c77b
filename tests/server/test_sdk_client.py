"""The official client against every transport and revision."""

import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.types import ElicitResult

from tests.server import stub


@asynccontextmanager
async def connected(serving, transport, mode, **options):
    if transport == "stdio":
        root = Path(__file__).parents[2]
        server = StdioServerParameters(command=sys.executable, args=["-m", "tests.server.stub"], cwd=root)
        async with Client(stdio_client(server, errlog=sys.__stderr__), mode=mode, **options) as client:
            yield client
    else:
        async with (
            serving(MCP_AUTH_TOKENS="", MCP_STATELESS=str(transport == "stateless")) as site,
            Client(f"{site.url}/mcp", mode=mode, **options) as client,
        ):
            yield client


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("transport", ["stdio", "stateful", "stateless"])
async def test_tools_progress_and_consent(serving, transport, mode):
    asked, steps = [], []

    async def answer(context, params):
        asked.append(params.message)
        return ElicitResult(action="accept" if len(asked) == 1 else "decline", content={"allow": True})

    async def progress(done, total, message):
        steps.append((done, total))

    async with connected(serving, transport, mode, elicitation_callback=answer) as client:
        assert client.protocol_version == ("2025-11-25" if mode == "legacy" else "2026-07-28")
        assert client.instructions == stub.Tools.instructions
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == stub.NAMES
        assert tools[0].annotations.read_only_hint

        identity, session, admin = json.loads((await client.call_tool("whoami")).content[0].text)
        assert (identity, admin) == ("local", True)
        assert bool(session) == (transport == "stdio" or (transport, mode) == ("stateful", "legacy"))

        image = (await client.call_tool("test_image_content")).content[1]
        assert (image.data, image.mime_type) == ("iVBORw==", "image/png")
        assert (await client.call_tool("test_error_handling")).is_error
        with pytest.raises(MCPError, match="Unknown tool"):
            await client.call_tool("absent")

        await client.call_tool("test_tool_with_progress", progress_callback=progress)
        answers = json.loads((await client.call_tool("ask")).content[0].text)
        assert steps == [(0, 100), (50, 100), (100, 100)]
        if (transport, mode) == ("stateless", "legacy"):
            assert (answers, asked) == (None, [])
        else:
            assert (answers, asked) == ([True, False], ["First?", "Second?"])
