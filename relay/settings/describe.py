"""The settings in words: the start-up banner and the reference page."""

from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from relay import __version__
from relay.settings import Settings


def banner(settings: Settings, environ: Mapping[str, str], facts: list[tuple[str, str]]) -> str:
    """What follows from the settings, then each one that has a value. A secret shows only that it is set."""
    rows = [row for group in settings.groups() for row in group.summary()] + facts
    sources = {"SearXNG": settings.searxng.url, "the offline index": settings.index.file}
    searched = " and ".join(name for name, given in sources.items() if given)
    rows.append(("search", searched or "off: set SEARXNG_URL or LOCAL_INDEX"))
    for group in settings.groups():
        for row in group.rows().values():
            name = row.name_in(environ)
            if given := environ.get(name, "").strip():
                rows.append((name, "[set]" if row.secret else _without_password(given)))
            elif row.default:
                rows.append((name, f"{row.default} (default)"))
    width = max(len(name) for name, _ in rows)
    lines = [f"  {name:{width}}  {value if value.isprintable() else ascii(value)}" for name, value in rows]
    return "\n".join([f"searxng-relay {__version__}", *lines, ""])


def reference() -> Iterator[str]:
    """The lines of the tables in docs/configuration.md."""
    for kind in Settings.__annotations__.values():
        yield from (
            f"## {kind.__doc__.splitlines()[0]}",
            "",
            "| Variable | Default | Meaning |",
            "|---|---|---|",
        )
        for row in kind.rows().values():
            names = ", ".join(f"`{name}`" for name in row.names)
            default = f"`{row.default.replace(__version__, 'VERSION')}`" if row.default else ""
            yield f"| {names} | {default} | {row.doc} |"
        yield ""


def names() -> list[str]:
    """Every setting, in each of its spellings."""
    rows = (row for kind in Settings.__annotations__.values() for row in kind.rows().values())
    return [name for row in rows for name in row.names]


def misspelt(environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each variable that is nearly a setting, and that setting. The OpenTelemetry SDK has many of its own."""
    from difflib import get_close_matches

    known = names()
    for name in sorted(environ.keys() - known):
        near = get_close_matches(name.upper(), known, 1, 0.85)
        # As AUDIT_LOG is to AUDIT_LOG_FILE, or MCP_HEALTH_TOKEN_FILE to MCP_HEALTH_TOKEN.
        near = near or [other for other in known if "_" in name and f"{name}_FILE" == other]
        near = near or [other for other in known if name == f"{other}_FILE"]
        if near and not name.startswith("OTEL_") and not environ.get(near[0], "").strip():
            yield name, near[0]


def _without_password(value: str) -> str:
    if "://" not in value:
        return value
    userinfo, _, host = urlsplit(value).netloc.rpartition("@")
    return value.replace(f"{userinfo}@{host}", f"[redacted]@{host}").partition("?")[0] if userinfo else value
