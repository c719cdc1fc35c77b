"""Characters that a model reads but a person does not see."""

import re
import unicodedata

# Controls and Unicode's default-ignorable code points.
_INVISIBLE = (
    "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\ufffe\uffff"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
# Spelt with a star, the pattern starts with a plain set, for which `re` scans several times faster.
_RUN = re.compile(f"{_INVISIBLE}{_INVISIBLE}*")
_PLAIN = b"\t\n\r" + bytes(range(0x20, 0x7F))
# Colours, cursor moves, titles and links of ECMA-48, of which a terminal shows no part.
_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[()][0-9A-B])"
)
# The only tag sequences that fonts draw: the flags of England, Scotland and Wales.
_FLAGS = frozenset(
    "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f"
    for region in ("gbeng", "gbsct", "gbwls")
)
# Arabic and its neighbours, the scripts of India, Myanmar, Khmer and Mongolian.
_SHAPED = re.compile("[\u0600-\u0dff\u1000-\u109f\u1780-\u18af\ufb50-\ufdff\ufe70-\ufefc]")
_EMOJI = re.compile(
    "[\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u2bff\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
)


def _is_spelling(before: str, run: str, after: str) -> bool:
    """Whether `run` changes how its neighbours are drawn."""
    if run in ("\u200c", "\u200d") and _SHAPED.match(before):
        return True
    if run in ("\u200d", "\ufe0f\u200d"):
        return bool(_EMOJI.match(before) and _EMOJI.match(after))
    if run in ("\ufe0e", "\ufe0f"):
        return bool(_EMOJI.match(before)) or after == "\u20e3"
    if len(run) > 1:
        return before == "\U0001f3f4" and run in _FLAGS
    if "\u180b" <= run <= "\u180f":
        return "\u1820" <= before <= "\u18af"
    return "\U000e0100" <= run <= "\U000e011f" and unicodedata.name(before, "").startswith("CJK")


def strip_invisible(text: str) -> tuple[str, int]:
    """`text` without its invisible characters, and how many there were."""
    if text.isascii() and text.isprintable():
        return text, 0
    # Most text is nearly all plain ASCII, which is quicker to delete than to search.
    rest = text.encode(errors="replace").translate(None, _PLAIN).decode()
    if not _RUN.search(rest):
        return text, 0

    def replace(match: re.Match[str]) -> str:
        start, end = match.span()
        return match[0] if start and _is_spelling(text[start - 1], match[0], text[end : end + 1]) else ""

    clean = _RUN.sub(replace, _TERMINAL_CODE.sub("", text) if "\x1b" in text else text)
    return clean, len(text) - len(clean)
