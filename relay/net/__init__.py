"""The two ways out: a guarded client for callers' URLs, a plain one for the operator's services."""

import sys

# httpx loads its own command line, with click, pygments and rich, unless we make that import fail.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
