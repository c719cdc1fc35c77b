"""Finds the stretches of a page in which text stands side by side, with white space running down between."""

from bisect import bisect_left
from operator import attrgetter

from msgspec import Struct

from relay.extract.pdf.model import Box, Span

MIN_GUTTER = 0.25
"""In ems."""
_FAR = 1e9
_MAX_OPEN = 200

Gap = tuple[float, float]
"""A free stretch of x."""


class Band(Struct, gc=False):
    """Things that no level cut can part."""

    top: float
    bottom: float
    items: list[Box]
    gaps: list[Gap]
    """The free stretches from left to right, including both margins."""


class Gutter(Struct, gc=False):
    left: float
    right: float
    start: int
    stop: int
    """It has things on both sides in the bands `start` and `stop` - 1, and is free in all between."""
    support: float = 0


def find_bands(items: list[Box]) -> list[Band]:
    groups: list[list[Box]] = []
    reach = -_FAR
    for item in sorted(items, key=attrgetter("top")):
        slack = 0.2 * (item.bottom - item.top) if item.bottom - item.top < 15 else 3
        if item.top + slack >= reach:
            groups.append([item])
        else:
            groups[-1].append(item)
        if item.bottom - slack > reach:
            reach = item.bottom - slack
    return list(map(_band, groups))


def _band(items: list[Box]) -> Band:
    first = items[0]
    if len(items) == 1:
        return Band(first.top, first.bottom, items, [(-_FAR, first.left), (first.right, _FAR)])
    items.sort(key=attrgetter("left"))
    gaps, edge, bottom = [], -_FAR, first.bottom
    for item in items:
        if item.left > edge:
            gaps.append((edge, item.left))
        if item.right > edge:
            edge = item.right
        if item.bottom > bottom:
            bottom = item.bottom
    return Band(first.top, bottom, items, [*gaps, (edge, _FAR)])


def find_gutters(bands: list[Band], em: float) -> list[Gutter]:
    """Each gap is followed down the page until something blocks it. The best supported come first."""
    least = MIN_GUTTER * em
    done: list[Gutter] = []
    active: list[Gutter] = []
    for index, band in enumerate(bands):
        if not active and len(band.gaps) < 3:
            continue
        # Far below, another part of the page begins. Two columns rarely both pause for so long.
        if (
            index
            and band.top - bands[index - 1].bottom > (6 if _are_rows(bands[index - 1], band) else 3.2) * em
        ):
            done, active = done + active, []
        following, used = [], set()
        for gutter in active:
            width, at = _widest_overlap(band.gaps, gutter)
            if width < least:
                done.append(gutter)
                continue
            gutter.left, gutter.right = (
                max(gutter.left, band.gaps[at][0]),
                min(gutter.right, band.gaps[at][1]),
            )
            if 0 < at < len(band.gaps) - 1:
                gutter.stop = index + 1
                gutter.support += band.bottom - band.top
                used.add(at)
            following.append(gutter)
        for at, (left, right) in enumerate(band.gaps[1:-1], 1):
            if at not in used and right - left >= least and len(following) < _MAX_OPEN:
                following.append(Gutter(left, right, index, index + 1, band.bottom - band.top))
        active = following
    return sorted(done + active, key=lambda gutter: -gutter.support)


def _widest_overlap(gaps: list[Gap], gutter: Gutter) -> tuple[float, int]:
    widest, place = 0.0, 0
    for at in range(max(bisect_left(gaps, (gutter.left,)) - 1, 0), len(gaps)):
        left, right = gaps[at]
        if left >= gutter.right:
            break
        if right > gutter.left and (width := min(right, gutter.right) - max(left, gutter.left)) > widest:
            widest, place = width, at
    return widest, place


def _are_rows(upper: Band, lower: Band) -> bool:
    """Those of an invoice may be far apart, but end in amounts that line up."""
    last = lower.items[-1]
    is_amount = isinstance(last, Span) and len(last.text) < 20 and last.text[-1].isdigit()
    return (
        is_amount
        and len(lower.gaps) > 2
        and len(upper.gaps) > 2
        and abs(upper.items[-1].right - last.right) < 2
    )


def is_free(band: Band, gutter: Gutter) -> bool:
    needed = min(gutter.right - gutter.left, 5)
    return any(min(right, gutter.right) - max(left, gutter.left) >= needed for left, right in band.gaps)


def shared_gaps(items: list[Box], least: float) -> list[Gap]:
    """The stretches of x between the items that none of them covers."""
    gaps = []
    ordered = sorted(items, key=lambda item: item.left)
    edge = ordered[0].right if ordered else 0
    for item in ordered[1:]:
        if item.left - edge >= least:
            gaps.append((edge, item.left))
        edge = max(edge, item.right)
    return gaps
