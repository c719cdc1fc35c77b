"""What a response's headers say about asking again (RFC 9110 and 9111)."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Self

from msgspec import Struct

_MAX_VALIDATOR_CHARS = 500
_NO_STORE = re.compile(r"(?:^|[,;\s])no-store\s*(?:[,;]|$)", re.IGNORECASE)


class Validators(Struct, frozen=True, omit_defaults=True):
    """What lets the server of `url` answer 304, "unchanged", instead of sending it again."""

    url: str
    etag: str = ""
    last_modified: str = ""

    @classmethod
    def of(cls, url: str, headers: Mapping[str, str]) -> Self | None:
        etag, last_modified = headers.get("etag", ""), headers.get("last-modified", "")
        usable = 0 < len(etag) + len(last_modified) <= _MAX_VALIDATOR_CHARS
        return cls(url, etag, last_modified) if usable else None

    def as_headers(self) -> dict[str, str]:
        fields = {"if-none-match": self.etag, "if-modified-since": self.last_modified}
        return {name: value for name, value in fields.items() if value}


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
