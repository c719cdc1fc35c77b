"""What is logged of a call that did nothing: enough to tell what it asked for, and no more."""

from collections.abc import Mapping

from relay.evidence.fence import clipped
from relay.policy.credentials import without_credentials, without_secrets
from relay.policy.urls import MAX_URL_CHARS

_MAX_ARGUMENTS = 8
_NAME_CHARS = 30
_VALUE_CHARS = 300
_TOTAL_CHARS = 500


def brief_arguments(arguments: Mapping[str, object]) -> dict[str, object]:
    kept: dict[str, object] = {}
    room = _TOTAL_CHARS
    for name in sorted(arguments, key=lambda name: name not in ("url", "query")):
        if room <= 0 or len(kept) == _MAX_ARGUMENTS:
            return kept | {"…": "…"}
        value = arguments[name]
        text = brief_text(str(value), min(room, _VALUE_CHARS))
        kept[name := brief_text(name, _NAME_CHARS)] = value if text == str(value) else text
        room -= len(name) + len(text)
    return kept


def brief_text(text: str, most: int = _VALUE_CHARS) -> str:
    # Credentials go first: the short cut could leave half of one, which would no longer be recognised.
    return clipped(without_credentials(without_secrets(text[:MAX_URL_CHARS])), most)
