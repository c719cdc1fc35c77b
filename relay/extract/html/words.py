"""The words of many short strings at once, as numbers: a word's first eight bytes are its key."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from msgspec import Struct

Array: TypeAlias = np.ndarray

_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_LETTERS = bytes(byte if byte > 127 or chr(byte).isalpha() else 0 for byte in range(256))


class Words(Struct):
    keys: Array
    owners: Array
    """For each word, which string it is from."""
    count: int
    """Of strings."""


def key(word: str) -> int:
    return int.from_bytes(word.encode()[:8], "little")


def split_words(strings: Sequence[str]) -> Words:
    """Words are runs of letters, in ASCII lower case. A capital after a small letter starts a new one."""
    source = "\0".join(("", *strings, "\0" * 8)).encode(errors="replace")
    letters = source.translate(_LETTERS)
    codes = np.frombuffer(letters, np.uint8)
    is_letter = codes > 0
    joined = is_letter[:-1] & is_letter[1:] & ((codes[:-1] < 97) | (codes[1:] > 90))
    starts = (is_letter[1:] > joined).nonzero()[0] + 1
    lengths = (is_letter[:-1] > joined).nonzero()[0] + 1 - starts
    windows: Array = np.ndarray(len(letters) - 7, "<u8", letters.lower(), strides=(1,))
    borders = (np.frombuffer(source, np.uint8) == 0).nonzero()[0][: len(strings) + 1]
    firsts = starts.searchsorted(borders)
    owners = np.arange(len(strings)).repeat(firsts[1:] - firsts[:-1])
    return Words(windows[starts] & _FIRST_BYTES.take(lengths, mode="clip"), owners, len(strings))
