"""The relay beside mcp-searxng, in turn, against the same loopback upstream: `python -m bench.peers`."""
