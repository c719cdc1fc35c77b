"""A query and a language, spelled the way SearXNG needs them."""

import re

from relay.errors import BadValue

# SearXNG obeys such words wherever they stand: `!!g` and `!!` redirect, `!news` picks engines, and
# `:fr` or `:french` the language. The names depend on the instance, so the shape alone decides.
_COMMAND = re.compile(r'!!.*|![^"\w]*\w[^"]*|:[^\W\d][^"]*')
_LANGUAGE_TAG = re.compile(r"([a-z]{2,3})(?:-([a-z]{4}))?(?:-(?:([a-z]{2})|[0-9]{3}))?")
_REGION_OF_SCRIPT = {"hans": "cn", "hant": "tw"}


def as_text(query: str) -> str:
    """`query` with double quotes around each word that SearXNG could take for a command."""
    return " ".join(f'"{word}"' if _is_command(word) else word for word in query.split())


def _is_command(word: str) -> bool:
    sets_timeout = word[0] == "<" and word[1:].isdigit()
    return sets_timeout or _COMMAND.fullmatch(word) is not None


def past_answerers(query: str) -> str:
    """An answerer knows its queries by their first word, and then lets no engine run."""
    first, space, rest = query.partition(" ")
    return f'"{first}"{space}{rest}'


def language_code(tag: str) -> str:
    """The nearest code that SearXNG accepts, which has no script and no numeric region."""
    tag = tag.strip().lower().replace("_", "-")
    # SearXNG's `auto` means the browser's language. An agent has no browser, so the instance decides.
    if tag in ("", "auto"):
        return ""
    if tag == "any":
        return "all"
    if not (match := _LANGUAGE_TAG.fullmatch(tag)):
        raise BadValue("language", "must be a code such as en, de or pt-BR, or all")
    language, script, region = match.groups()
    region = region or _REGION_OF_SCRIPT.get(script)
    return f"{language}-{region.upper()}" if region else language
