"""Makes what an engine wrote safe to list: it can start no line of its own and hide nothing."""

import html
import re
from urllib.parse import quote

from relay.errors import BadArgument
from relay.extract.invisible import strip_invisible
from relay.policy.urls import parse_url

MAX_URL_CHARS = 2_000

_TAG = re.compile(r"<(/?)([a-z][a-z0-9]*+)((?:[\s/][^<>]*+)?)>", re.IGNORECASE)
_BREAKS = frozenset(("br", "hr", "p", "div", "li", "tr", "td", "th", "dt", "dd"))
# With its semicolon only: `?a=1&copy=2` holds no copyright sign.
_ENTITY = re.compile(r"&#?\w{1,32};")
_WEB_URL = re.compile(r"\s*https?://", re.IGNORECASE)


class Cleaner:
    """Takes values of any JSON type, since engines fill SearXNG's fields as they please."""

    def __init__(self) -> None:
        self.invisible = 0

    def line(self, value: object, limit: int) -> str:
        if not isinstance(value, str | int | float):
            return ""
        whole = str(value)
        plain = len(whole) <= limit and whole.isascii() and whole.isprintable()
        if plain and not ("<" in whole or "&" in whole or "  " in whole):
            return whole.strip()
        # Markup and white space can take up most of a text; reading no further bounds the work.
        text = whole[: limit * 8]
        unread = len(whole) > len(text)
        if "<" in text:
            text = _without_tags(text)
        if "&" in text:
            text = _ENTITY.sub(lambda match: html.unescape(match[0]), text)
        text = " ".join(self._visible(text).split())
        return text[: limit - 1] + "…" if unread or len(text) > limit else text

    def code(self, line: str, limit: int) -> str:
        """Its indentation and anything that looks like markup are part of it."""
        text = " ".join(self._visible(line[:limit]).splitlines())
        return text[: limit - 1] + "…" if len(line) > limit else text

    def _visible(self, text: str) -> str:
        if not (text.isascii() and text.isprintable()):
            # JSON can carry half a surrogate pair, which UTF-8 cannot.
            text, removed = strip_invisible(text.encode(errors="replace").decode())
            self.invisible += removed
        return text


def _without_tags(text: str) -> str:
    """A lone `<div>` or `vector<int>` stays: it is what the page is about."""
    closed = {name.lower() for slash, name, _ in _TAG.findall(text) if slash} | {"br"}

    def replace(match: re.Match[str]) -> str:
        name = match[2].lower()
        if name not in closed and '="' not in match[3] and "='" not in match[3]:
            return match[0]
        return " " if name in _BREAKS else ""

    return _TAG.sub(replace, text)


def web_url(value: object) -> str:
    """An http or https URL in visible ASCII, less any user name and password; empty if it is none."""
    if not isinstance(value, str) or not _WEB_URL.match(value):
        return ""
    try:
        url = str(parse_url(value))
    except BadArgument:
        return ""
    # A parsed URL keeps a route, but not an anchor.
    if "#" not in url and (fragment := value.strip().partition("#")[2][:MAX_URL_CHARS]):
        url += "#" + quote(fragment, "%/:?@!$&'()*+,;=", errors="replace")
    return url if len(url) <= MAX_URL_CHARS else ""
