"""What a response's headers say about asking again (RFC 9110 and 9111)."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_MAX_VALIDATOR_CHARS = 500
_NO_STORE = re.compile(r"(?:^|[,;\s])no-store\s*(?:[,;]|$)", re.IGNORECASE)


def conditions_for(headers: Mapping[str, str]) -> dict[str, str]:
    """Request headers that let the server answer 304, "unchanged", instead of sending this response again."""
    usable = (name for name in CONDITIONS if 0 < len(headers.get(name, "")) <= _MAX_VALIDATOR_CHARS)
    return {CONDITIONS[name]: headers[name] for name in usable}


def forbids_storing(headers: Mapping[str, str]) -> bool:
    return bool(_NO_STORE.search(headers.get("cache-control", "")))


def retry_after(headers: Mapping[str, str]) -> int | None:
    """Seconds, whether the server gave a number or a date."""
    value = headers.get("retry-after", "")
    if value.isdecimal():
        return int(value) if len(value) < 8 else None
    if (then := _unix_time(value)) is None:
        return None
    # By the server's own clock, which may not agree with ours.
    return max(0, round(then - (_unix_time(headers.get("date", "")) or time.time())))


def _unix_time(date: str) -> float | None:
    try:
        return mktime_tz(parts) if (parts := parsedate_tz(date[:100])) else None
    except (ValueError, OverflowError):
        return None
