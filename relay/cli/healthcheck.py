"""`relay --healthcheck`: the probe for an image that has no curl.

It runs every few seconds, so it reads its few variables itself instead of loading the settings.
"""

import sys
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException

TIMEOUT_SECONDS = 5
_LOOPBACK_FOR = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def main(environ: Mapping[str, str]) -> int:
    def get(name: str) -> str:
        return environ.get(name, "").strip()

    host, port = get("MCP_HOST"), get("MCP_PORT")
    if not port:
        if get("SEARXNG_MCP_TRANSPORT").lower() != "http":
            return _fail("there is no HTTP server to probe: MCP_PORT is not set")
        host, port = host or get("SEARXNG_MCP_HOST"), get("SEARXNG_MCP_PORT") or "3001"
    host = host.strip("[]")
    host = _LOOPBACK_FOR.get(host, host)
    token = get("MCP_HEALTH_TOKEN")
    try:
        if not 0 < int(port) < 65536:
            raise ValueError
        with closing(HTTPConnection(host, int(port), timeout=TIMEOUT_SECONDS)) as connection:
            connection.request(
                "GET", "/health", headers={"Authorization": f"Bearer {token}"} if token else {}
            )
            response = connection.getresponse()
            body = response.read(300).decode("ascii", "replace")
    except ValueError:
        # Its text would quote the token.
        return _fail("the port, the host or MCP_HEALTH_TOKEN is malformed")
    except (OSError, HTTPException) as error:
        return _fail(f"no answer from {host} port {port}: {error!r}")
    return 0 if response.status == 200 else _fail(f"HTTP {response.status} {body!r}")


def _fail(reason: str) -> int:
    print(f"unhealthy: {reason}", file=sys.stderr)
    return 1
