"""Holds a model's text to the sources that it was given."""

import re
from collections.abc import Sequence

from msgspec import Struct

from relay.extract.invisible import strip_invisible

_NUMBERS = r"\d{1,4}(?:\s?[,;–-]\s?(?:source\s)?\d{1,4}){0,20}"
_CITATION = re.compile(
    rf"(?P<code>```.*?```|`[^`\n]*`)|[\[【]\s?\^?(?:sources?:?\s?)?(?P<numbers>{_NUMBERS})\s?[\]】]",
    re.IGNORECASE | re.DOTALL,
)
_SPAN = re.compile(r"(\d+)(?:\s?[–-]\s?(\d+))?")
_URL = re.compile(r"(?:(?:https?|ftp):[/\\]*|www\.|(?<=[(=\"'])//)(?=[\w\[%])[^\s<>\"'`]+", re.IGNORECASE)
_CLOSERS = ".,;:!?)]*"


class Checked(Struct, frozen=True):
    text: str
    cited: tuple[int, ...]
    removed: int
    """Citations of a source that does not exist, and URLs of pages that were not read."""


def checked(text: str, urls: Sequence[str]) -> Checked:
    """Source number n is `urls[n - 1]`. A false citation becomes `[?]`: its claim has no support."""
    cited: set[int] = set()
    removed = 0

    def citation(match: re.Match[str]) -> str:
        nonlocal removed
        if match["code"]:
            return match[0]
        spans = [(int(first), int(last or first)) for first, last in _SPAN.findall(match["numbers"])]
        real = [n for n in range(1, len(urls) + 1) if any(first <= n <= last for first, last in spans)]
        false = sum(not 1 <= first <= last <= len(urls) for first, last in spans)
        cited.update(real)
        removed += false
        return "".join(f"[{number}]" for number in real) + ("[?]" if false else "")

    def link(match: re.Match[str]) -> str:
        nonlocal removed
        url = match[0].rstrip(_CLOSERS)
        if any(known.startswith(url) and match[0].startswith(known) for known in urls):
            return match[0]
        removed += 1
        return "(link removed)" + match[0][len(url) :]

    # First, since an invisible character could keep either pattern from matching.
    text = _CITATION.sub(citation, _URL.sub(link, strip_invisible(text)[0]))
    return Checked(text, tuple(sorted(cited)), removed)
