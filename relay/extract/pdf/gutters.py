"""Finds the stretches of a page in which text stands side by side, with white space running down between."""

from msgspec import Struct

from relay.extract.pdf.model import Box, Span

MIN_GUTTER = 0.25
"""In ems."""
_FAR = 1e9
_MAX_OPEN = 200


class Band(Struct, gc=False):
    """Things that no level cut can part."""

    top: float
    bottom: float
    items: list[Box]
    gaps: list[tuple[float, float]]
    """The free stretches from left to right, including both margins."""


class Gutter(Struct, gc=False):
    left: float
    right: float
    start: int
    stop: int
    """It has things on both sides in the bands `start` and `stop` - 1, and is free in all between."""
    support: float = 0


def find_bands(items: list[Box]) -> list[Band]:
    bands: list[Band] = []
    reach = -_FAR
    for item in sorted(items, key=lambda item: item.top):
        slack = min(0.2 * (item.bottom - item.top), 3)
        if item.top + slack >= reach:
            bands.append(Band(item.top, item.bottom, [item], []))
        else:
            bands[-1].items.append(item)
            bands[-1].bottom = max(bands[-1].bottom, item.bottom)
        reach = max(reach, item.bottom - slack)
    for band in bands:
        edge = -_FAR
        if len(band.items) > 1:
            band.items.sort(key=lambda item: item.left)
        for item in band.items:
            if item.left > edge:
                band.gaps.append((edge, item.left))
            if item.right > edge:
                edge = item.right
        band.gaps.append((edge, _FAR))
    return bands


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
            width, at = max(
                (min(right, gutter.right) - max(left, gutter.left), at)
                for at, (left, right) in enumerate(band.gaps)
            )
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


def shared_gaps(items: list[Box], least: float) -> list[tuple[float, float]]:
    """The stretches of x between the items that none of them covers."""
    gaps = []
    ordered = sorted(items, key=lambda item: item.left)
    edge = ordered[0].right if ordered else 0
    for item in ordered[1:]:
        if item.left - edge >= least:
            gaps.append((edge, item.left))
        edge = max(edge, item.right)
    return gaps
