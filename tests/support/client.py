"""The official MCP client, connected to a real relay process."""

import base64
import re
import tempfile
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.support.app import Answer
from tests.support.process import COMMAND, TOKEN, environment, serving_http


@dataclass
class Agent:
    client: Client
    log_file: Path

    async def call(self, tool, **arguments):
        """The reply, verified under the key in the relay's banner."""
        result = await self.client.call_tool(tool, arguments)
        assert result.structured_content is None
        key = re.search(r"public key +(\S+)", self.log_file.read_text())[1]
        return Answer.of(result.content[0].text, result.is_error, base64.b64decode(key))


@asynccontextmanager
async def connected(transport="stdio", client_options=None, **settings):
    options = client_options or {}
    if transport == "stdio":
        server = StdioServerParameters(command=COMMAND[0], args=COMMAND[1:], env=environment(**settings))
        with tempfile.NamedTemporaryFile("w") as log:
            async with Client(stdio_client(server, errlog=log), **options) as client:
                yield Agent(client, Path(log.name))
    else:
        with serving_http(**settings) as served:
            async with (
                httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60) as http,
                Client(streamable_http_client(f"{served.url}/mcp", http_client=http), **options) as client,
            ):
                yield Agent(client, served.log_file)
