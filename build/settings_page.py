"""Prints docs/configuration.md from the table of settings; `make docs` runs it."""

from relay.settings.describe import reference

print("""\
# Configuration

Every setting is an environment variable, and a blank one counts as unset. A bad value stops the start with
every problem listed by name. `relay doctor` checks the settings and tries each service. No service has a
default address: the relay contacts only what you name. Files may be UTF-8 or, with a byte-order mark, UTF-16,
with any line endings, up to 4 MB.

`make docs` writes this page from the declarations in `relay/settings/`.
""")
print("\n".join(reference()).rstrip())
