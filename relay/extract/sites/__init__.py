"""Jobs that turn what particular sites' APIs send into Markdown."""
