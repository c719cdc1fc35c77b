"""Each tool's arguments and rendering, and the one path that every call takes."""
