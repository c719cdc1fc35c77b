"""Takes credentials out of text that is about to be logged, recorded or published.

A URL carries one as `user:password@`, as a parameter, or in its path. No standard says which parameters
are secret, and an auditor needs the others. So a parameter goes if its name says that it is a credential,
or if its name may mean one (`key`, `code`) and its value looks like one. A few kinds of token are known by
their shape, wherever they stand. A URL inside another URL's parameter gets the same treatment.
"""

import re
from typing import Any, TypeVar, cast
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import asdict, replace

from relay.policy.urls import redact

T = TypeVar("T")

REDACTED = "[redacted]"

# Inside another URL, `?`, `&` and `=` are percent-encoded, once more for each level. JSON may escape them.
_PARAMETER = re.compile(
    r"(?P<before>[?&;#~]|\\u0026|%(?:25){0,3}(?:3F|26|3B|23))"
    r"(?P<name>(?:[\w.$\[\]-]|%(?:5[BDF]|2[DE]|[46][1-9A-F]|[57][0-9A])){1,80}+)"
    r"(?P<equals>=|\\u003d|%(?P<level>(?:25){0,3})3D)",
    re.ASCII | re.IGNORECASE,
)
_VALUE = re.compile(r'[^&#\s"<>]*')
_PATH_VALUE = re.compile(r'[^&#\s"<>?;]*')
_CLOSING_PUNCTUATION = "'),.:]}"

# Names are compared in lower case, with `_` between their words.
_WORD_BREAK = re.compile(r"[^A-Za-z0-9]+|(?<=[a-z])(?=[A-Z])")
_SECRET_NAME = re.compile(
    r"(?:token|secret|pass(?:word|wd|phrase|code)|signature|credentials?|authorization|assertion|hmac|jwt"
    r"|sess(?:ion)?_?id|saml_?response|code_verifier|(?:^|_)(?:sig|pwd|pw|otp|bearer)"
    r"|(?:api|app|access|account|auth|client|consumer|license|private|resource|rl|secret|session|shared"
    r"|subscription)_?key(?:_?id)?)_?[0-9]*$"
)
_CURSOR_NAME = re.compile(r"(?:page|paging|pagination|next|continuation|cursor|skip|sync)_?token$")
_DOUBTFUL_NAME = re.compile(r"((?:^|_)(?:key|pass)|auth)$|(?:^|_)(?:code|ticket|session|sid|appid|sas)$")
_ORDINARY_VALUE = re.compile(
    r"(?:[A-Z]?[a-z]{1,15}+[_.:+-]?){1,6}[0-9]{0,2}|[A-Z]{1,10}-[0-9]{1,7}|[0-9-]{1,10}"
)

_KNOWN_SHAPE = re.compile(
    r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.eyJ[\w-]++\.[\w-]*+"
    r"|gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{50,}|glpat-[\w-]{20,}|xox[abeprs]-[0-9][\w-]{20,}|AIza[\w-]{35}",
    re.ASCII,
)
_SECRET_PATH = re.compile(
    r"(hooks\.slack\.com/services/\w+/\w+/|discord(?:app)?\.com/api/webhooks/[0-9]+/"
    r"|api\.telegram\.org/(?:file/)?bot[0-9]+:)[\w-]+",
    re.ASCII,
)


def without_credentials(value: T) -> T:
    """A copy of a string, or of a struct, dict, list or tuple with all the strings in it."""
    clean: Any = value
    if isinstance(value, str):
        clean = value and _text(value)
    elif isinstance(value, list | tuple):
        clean = type(value)(map(without_credentials, value))
    elif isinstance(value, dict):
        clean = dict(map(without_credentials, value.items()))
    elif isinstance(value, Struct):
        clean = replace(value, **{name: without_credentials(item) for name, item in asdict(value).items()})
    return cast(T, clean)


def _text(text: str) -> str:
    if "/" not in text and "?" not in text and "@" not in text:
        return text
    text = _SECRET_PATH.sub(rf"\1{REDACTED}", _KNOWN_SHAPE.sub(REDACTED, redact(text)))
    kept: list[str] = []
    done = position = 0
    while found := _PARAMETER.search(text, position):
        position = found.end()
        name = _WORD_BREAK.sub("_", unquote(found["name"])).strip("_").lower()
        doubtful = _DOUBTFUL_NAME.search(name)
        secret = _SECRET_NAME.search(name) and not _CURSOR_NAME.search(name)
        if not (secret or doubtful):
            continue
        value = _value(found)
        position += len(value)
        if doubtful and not secret:
            # Codes of countries, products and courses are common, so `code` needs a longer value than `key`.
            secret = len(value) >= (6 if doubtful[1] else 16) and not _ORDINARY_VALUE.fullmatch(value)
        if secret and value:
            kept += text[done : found.end()], REDACTED
            done = position
    return "".join([*kept, text[done:]])


def _value(parameter: re.Match[str]) -> str:
    text, start = parameter.string, parameter.end()
    if text.startswith(REDACTED, start):
        return REDACTED
    pattern = _VALUE
    if parameter["equals"].startswith("%"):
        pattern = re.compile(rf'(?:(?!%{parameter["level"]}2[36])[^&#\s"<>])*+')
    elif parameter["before"] == ";" and not text.endswith("&amp", 0, parameter.start()):
        pattern = _PATH_VALUE
    found = pattern.match(text, start)
    return found[0].rstrip(_CLOSING_PUNCTUATION) if found else ""
