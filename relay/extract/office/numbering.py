"""The labels of numbered paragraphs, by which the text of a contract or a standard refers to them."""

import re

from msgspec import Struct
from msgspec.structs import replace

from relay.extract.markdown import escape
from relay.extract.office.flow import FlowBlock

MAX_LEVELS = 10
_ROMAN = {"M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40}
_ROMAN |= {"X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1}
_PLACE = re.compile(r"%([1-9])")
_MARKDOWN_NUMBER = re.compile(r"\d{1,9}[.)]")


class Level(Struct):
    digits: str = "1"
    """How the first is written: 1, a, A, i or I."""
    template: str = ""
    """Like "%1.%2", or empty for a bullet."""
    start: int = 1


def _spell(number: int, digits: str) -> str:
    if digits in ("a", "A") and 0 < number < 260:
        return chr(ord(digits) + (number - 1) % 26) * ((number + 25) // 26)
    if digits not in ("i", "I") or not 0 < number < 4000:
        return str(number)
    text = ""
    for sign, worth in _ROMAN.items():
        times, number = divmod(number, worth)
        text += sign * times
    return text.lower() if digits == "i" else text


def next_label(levels: dict[int, Level], counts: dict[int, int], depth: int) -> str:
    """Count one more item at `depth`. A bullet has no label."""
    level = levels.get(depth, Level())
    counts[depth] = counts.get(depth, level.start - 1) + 1
    for deeper in range(depth + 1, MAX_LEVELS):
        counts.pop(deeper, None)

    def spell(place: re.Match[str]) -> str:
        outer = levels.get(int(place[1]) - 1, Level())
        return _spell(counts.get(int(place[1]) - 1, outer.start), outer.digits)

    return " ".join(_PLACE.sub(spell, level.template[:100]).split())


def item(inline: str, label: str, depth: int, level: int = 0) -> FlowBlock:
    """A list item, or a heading if it has a `level`."""
    if _MARKDOWN_NUMBER.fullmatch(label) and not level:
        return FlowBlock(inline, marker=label + " ", depth=depth)
    text = f"{escape(label)} {inline}" if label and inline else inline
    return FlowBlock(text, level, "" if level else "- ", depth)


def automatic_level(scheme: str, depth: int, start: int) -> Level:
    """PowerPoint's numbering, whose `scheme` is like arabicPeriod or alphaLcParenR."""
    digits = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}.get(scheme[:7], "1")
    form = "({})" if scheme.endswith("ParenBoth") else "{})" if scheme.endswith("ParenR") else "{}."
    return Level(digits, form.format(f"%{depth + 1}"), start)


class Lists:
    """Word's lists.

    Several can share one definition, and then count on from each other unless they restart.
    """

    def __init__(self) -> None:
        self._shared: dict[object, tuple[dict[int, Level], dict[int, int]]] = {}
        self._lists: dict[object, tuple[dict[int, Level], dict[int, int]]] = {}
        self._restarts: dict[object, list[int]] = {}

    def __contains__(self, key: object) -> bool:
        return key in self._lists

    def define(self, key: object, levels: dict[int, Level]) -> None:
        self._shared[key] = levels, {}

    def add(self, key: object, definition: object, levels: dict[int, Level], starts: dict[int, int]) -> None:
        inherited, counts = self._shared.get(definition, ({}, {}))
        own = inherited | levels
        own |= {depth: replace(own[depth], start=start) for depth, start in starts.items() if depth in own}
        self._lists[key], self._restarts[key] = (own, counts), list(starts)

    def item(self, key: object, inline: str, depth: int, level: int) -> FlowBlock:
        levels, counts = self._lists[key]
        for restarted in self._restarts.pop(key, ()):
            counts.pop(restarted, None)
        return item(inline, next_label(levels, counts, depth), depth, level)
