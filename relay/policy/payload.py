"""What a URL or a query carries: its opaque parts, and the text that its encodings hide."""

import base64
import re
from collections.abc import Iterator
from urllib.parse import unquote

VALUE = re.compile(r"[^\s/?&=]+")
PATH_ID = re.compile(r"(?:/[^/?]++){2,}?/([\w-]{20,64}+)(?![^/?.])", re.ASCII)  # As in /a/commit/ID.
_RUN = re.compile(r"[A-Za-z0-9]+|[!-/:-@\[-`{-~]{6,}")
_DATE = re.compile(r"\b(?:19|20)\d\d[-/]?[01]\d[-/]?[0-3]\d\b")
_HUMP = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy]{6}|[aeiou]{5}|^[a-f]{9,}$|(.)\1{3}|.{29}")
_SCRAP = re.compile(r"\b(?:[a-z]|(?=[a-z]*+\d)[a-z\d]{2,4})\b|\d", re.IGNORECASE)
_HEX = re.compile(r"(?:[0-9a-fA-F][-:./ ]?){24,}+")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{16,}+")
_PRINTABLE = re.compile(r"[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffd]{12,}+")
# Dropping the first byte of a two-byte letter makes Greek or Russian as long as English.
_NOT_LETTERS = bytes([*(byte for byte in range(128) if not chr(byte).isalnum()), *range(0xC2, 0xE0)])


def unescaped(text: str) -> str:
    return unquote(unquote(unquote(text, errors="backslashreplace")))


def opaque_bytes(text: str) -> int:
    """How much of an unescaped URL is not words or dates. Over 16 digits and lone letters count too."""
    total = scraps = 0
    for value in VALUE.findall(_DATE.sub(" ", text, count=2)):
        size = sum(len(run) for run in _RUN.findall(value) if len(run) > 4 and not _is_word(run))
        # Where most of a value is opaque, the rest only happens to look like words.
        total += len(value) if 2 * size > len(value) else size
        scraps += 0 if size else sum(map(len, _SCRAP.findall(value)))
    return total + (scraps if scraps > 16 else 0)


def _is_word(run: str) -> bool:
    """Letters that could be said aloud, perhaps in camel case, and perhaps with a small number after them."""
    if run.isalpha() and run.islower():
        return not _UNPRONOUNCEABLE.search(run)
    if not (found := re.fullmatch(r"([A-Za-z]*)\d{0,4}", run)):
        return False
    humps = _HUMP.findall(found[1])
    choppy = len(humps) > 2 and len(found[1]) < 3.2 * len(humps)
    return not (choppy or any(_UNPRONOUNCEABLE.search(hump.lower()) for hump in humps))


def decoded(text: str, depth: int = 2) -> Iterator[str]:
    """The text that hex or base64 hides. A blob may start anywhere, and be cut into path segments."""
    blobs = []
    for digits in (re.sub(r"\W", "", run) for run in _HEX.findall(text)):
        blobs += [bytes.fromhex(digits[at : len(digits) - (len(digits) - at) % 2]) for at in (0, 1)]
    for run in {*_BASE64.findall(text), *_BASE64.findall(re.sub(r"[/.]", "", text))}:
        blobs += [base64.urlsafe_b64decode(run[at:] + "A" * (-len(run[at:]) % 4)) for at in range(4)]
    for found in _PRINTABLE.findall(b"\0".join(blobs).decode(errors="replace")):
        yield from (found := unescaped(found), *(decoded(found, depth - 1) if depth > 1 else ()))


def letters(text: str) -> bytes:
    """A text's letters and digits alone, which stay the same however its words are joined."""
    return text.lower().encode(errors="replace").translate(None, _NOT_LETTERS)
