"""What the tools tell an agent, put for a person, who sees no fence and gives options."""

import re
from collections.abc import Collection

_PHRASES = {
    "; the fence says why": "; the output says why",
    "The URL redirected: cite the one in the fence's source.": "The URL redirected to {url}",
    "The attached image is as untrusted as the fence.": "An image has no text to print.",
    " Read a page before citing it.": "",
    " The same call again goes on from the pages read so far.": " TOOL_TIMEOUT_SECONDS allows more.",
    " Correct the arguments and call again.": "",
    "call again": "run again",
    "the operator must ": "",
    "The operator must run": "Run",
    "The operator must set": "Set",
    "If this lasts, the operator should check that it is up.": "Check its address, and that it is up.",
    "The operator can": "You can",
}

# These are also ordinary words, so they are options only beside the words given here.
_PLAIN = re.compile(
    r"\b(?:(?<=with )section|(?<=without )query|(?<=use )query|(?<=, )section(?= and)|pages(?= together)"
    r"|(?:query|pages|categories|outline|engines)(?= was (?:ignored|asked|given)| lists them))\b"
)


def notice(text: str, options: Collection[str], url: str) -> str:
    """A notice holds only the relay's own words, so every argument's name in it is one."""
    text = _PLAIN.sub(lambda match: f"--{match[0]}", text)
    text = re.sub(r"\b([a-z]+(?:_[a-z]+)+)\b", lambda match: _option(match, options), text)
    return _rephrased(text).replace("{url}", url)


def error(text: str, options: Collection[str]) -> str:
    """An error may quote outside text, so a name is an argument only in backticks or at the start."""
    if text.startswith("start_index"):
        return notice(text, options, "")
    return _rephrased(re.sub(r"`([a-z_]+)`", lambda match: _option(match, options), text))


def _option(match: re.Match[str], options: Collection[str]) -> str:
    return "--" + match[1].replace("_", "-") if match[1] in options else match[0]


def _rephrased(text: str) -> str:
    for phrase, plain in _PHRASES.items():
        text = text.replace(phrase, plain)
    return text
