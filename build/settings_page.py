"""Prints docs/configuration.md from the table of settings; `make docs` runs it."""

from relay.settings.describe import reference
from relay.settings.spelling import PROTECTING

print("""\
# Configuration

Every setting is an environment variable, and a blank one counts as unset. A bad value stops the start with
every problem listed by name. `relay doctor` checks the settings and tries each service. No service has a
default address: the relay contacts only what you name. Files may be UTF-8 or, with a byte-order mark, UTF-16,
with any line endings, up to 4 MB.

`make docs` writes this page from the declarations in `relay/settings/`.
""")
print("\n".join(reference()))
print(f"""\
## Misspelt names

A variable is a near miss of a setting if it differs by:

- letter case, separators, spaces, `export`, or the byte-order mark at the start of an env file;
- one letter added, dropped, replaced or swapped, or two in a name of 14 letters or more;
- a likely rewording, while the setting itself is unset: `_FILE` added or dropped, `_PATH` for `_FILE`,
  `_URL` after `PROXY` or `ISSUER`, or a middle word missing from a protecting setting that is not `MCP_*`;
- `RELAY_` or `MCP_` in front of an unset setting or of such a rewording.

A near miss gets a warning that names both spellings. It stops the start if the setting protects something:
{", ".join(f"`{name}`" for name in PROTECTING)}.
Over HTTP, so does any unknown `MCP_TLS_*` or `MCP_OAUTH_*` variable. If the variable belongs to another
program, unset or blank it for the relay. Kubernetes' service variables are never near misses.""")
