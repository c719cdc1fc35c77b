"""An MCP server for auditable web search and reading through your own SearXNG."""

__version__ = "0.2.0"
