"""The parts of a text that a caller was shown."""

import re
from collections.abc import Iterable, Sequence

from relay.extract.page_markers import MARKER

Range = tuple[int, int]

BLANK = " "
_EDGE_CHARS = 2


def merged(ranges: Iterable[Range]) -> list[Range]:
    joined: list[Range] = []
    for start, stop in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(stop, joined[-1][1]))
        else:
            joined.append((start, stop))
    return joined


def shown_only(text: str, ranges: Sequence[Range], paged: bool) -> str:
    """`text` with the rest blanked, so that offsets and page numbers hold."""
    markers = [marker.span() for marker in MARKER.finditer(text)] if paged else []
    parts, at = [], 0
    for start, stop in merged([*ranges, *markers]):
        parts += [_blanked(text[at:start]), text[start:stop]]
        at = stop
    return "".join([*parts, _blanked(text[at:])])


def _blanked(gap: str) -> str:
    """Its edges keep their shape: a word or number that a window cut in two must not look whole."""
    if (inner := len(gap) - 2 * _EDGE_CHARS) > 0:
        gap = gap[:_EDGE_CHARS] + BLANK * inner + gap[-_EDGE_CHARS:]
    return re.sub(r"\w", "0", gap)
