"""Parsers for the values of settings. Each raises ValueError with what it expected."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

T = TypeVar("T")

MAX_FILE_BYTES = 4_000_000

_BOOLEANS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "off"), False
)
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h|d)")


def optional(parse: Callable[[str], T]) -> Callable[[str], T | None]:
    return lambda text: parse(text) if text else None


def listed(parse: Callable[[str], T]) -> Callable[[str], tuple[T, ...]]:
    return lambda text: tuple(parse(item.strip()) for item in text.split(",") if item.strip())


def boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise ValueError(f"expected true or false, got {text!r}")
    return _BOOLEANS[text.lower()]


def integer(low: int, high: int = 2**53) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9][0-9_]{0,20}", text) or not low <= int(text.replace("_", "")) <= high:
            bounds = f"from {low} to {high}" if high < 2**53 else f"of at least {low}"
            raise ValueError(f"expected a whole number {bounds}, got {text!r}")
        return int(text.replace("_", ""))

    return parse


def number(low: float, high: float = 1e9) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise ValueError(f"expected a number from {low:g} to {high:g}, got {text!r}")
        return value

    return parse


def milliseconds(text: str) -> float:
    """A whole number of milliseconds, as seconds."""
    return integer(1)(text) / 1000


def duration(text: str) -> float:
    """`90s`, `15m` or `1h30m`, as seconds."""
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in _SPAN.findall(text.lower()))
    if _SPAN.sub("", text.lower()) or seconds <= 0:
        raise ValueError(f"expected a duration such as 90s, 15m or 12h, got {text!r}")
    return seconds


def choice(*words: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(f"expected one of {', '.join(words)}; got {text!r}")
        return text.lower()

    return parse


def path(text: str) -> Path:
    """Links stay unresolved: certbot and Kubernetes renew a file by pointing its link elsewhere."""
    # Podman's and Docker's --env-file keep both in the value, and we would create a file of that name.
    if re.search(r"""^(["']).*\1$|\s#\s""", text):
        raise ValueError("write the path without quotes, and any comment on a line of its own")
    return Path(text).expanduser().absolute()


def header_value(text: str) -> str:
    if not re.fullmatch(r"[ -~]*", text):
        raise ValueError("expected printable ASCII, since it is sent in an HTTP header")
    return text


def url(*schemes: str) -> Callable[[str], str]:
    """A service's address, less any trailing slash; empty means off. Never quoted: it may hold a secret."""

    def parse(text: str) -> str:
        if not text:
            return ""
        try:
            parts = urlsplit(text)
            valid = parts.scheme in schemes and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or re.search(r"[\s#]", text):
            raise ValueError(
                f"expected a URL such as {schemes[0]}://host:port (schemes: {', '.join(schemes)})"
            )
        return text.rstrip("/")

    return parse


http_url = url("http", "https")


def read_file(path: str | Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """The text of a file that an operator wrote, however their editor saved it."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise ValueError(f"{path} is larger than {max_bytes} bytes")
    from w3lib.encoding import html_to_unicode

    return html_to_unicode("text/plain; charset=utf-8", data)[1].replace("\r\n", "\n").replace("\r", "\n")
