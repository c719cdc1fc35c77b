"""Which text of a rendered page a person can see, by its computed style and its place.

Each element passes down what it does to everything inside it: fading it, clipping it, or giving it a
background. Each piece of text is then judged alone, since a child can undo what hides its parent.
"""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from relay.extract.rendered.jobs import TEXT_VIEWPORT
from relay.extract.rendered.snapshot import Box, ComputedStyle, DomNode, Frame

Colour = tuple[float, float, float, float]

_FAINT = 0.06
"""Less opacity than this, or less difference from the background, cannot be read."""
_SPECK = 3
"""Pixels."""
_PEEPHOLE = 60
"""What lies outside a larger box is likely a slide or the rest of an excerpt, which a click brings in."""
_FAR = 5000
_MAX_OVERLAP_CHECKS = 2_000_000
_EVERYWHERE: Box = (-math.inf, -math.inf, math.inf, math.inf)
_WHITE: Colour = (1, 1, 1, 1)
_PICTURES = frozenset({"img", "video", "canvas", "svg", "iframe", "object", "embed"})
_UNDRAWN = frozenset({"head", "script", "style", "noscript", "template", "title", "option", "textarea"})
_NUMBER = re.compile(r"-?[\d.]+(?:e-?\d+)?")
_FILTERED = re.compile(r"opacity\(([\d.]+)\)")
_NO_AREA = re.compile(
    r"inset\((?:[5-9]\d|100)[\d.]*%|(?:circle|ellipse)\(0(?:px|%)|polygon\(([^,]+)(?:, \1)*\)"
)


class _Around(NamedTuple):
    """What a node's ancestors do to it."""

    opacity: float = 1
    clip: Box = _EVERYWHERE
    absolute_clip: Box = _EVERYWHERE
    """An element with `position: absolute` escapes the boxes below its containing one."""
    scrolls: bool = False
    paper: Colour | None = _WHITE
    """None if it is a picture, or unknown."""


def judge(frame: Frame) -> None:
    """Sets `shows` and `has_content` on each node."""
    around: dict[DomNode | None, _Around] = {None: _Around()}
    backdrops = _Backdrops(frame)
    for node in frame.nodes:
        outer = around[node.parent]
        if node.tag:
            around[node] = outer = _inside(node, node.style, outer) if node.style else outer
        if node.tag in _PICTURES or node.text.strip():
            node.has_content = True
            node.shows = bool(node.style and _is_seen(node, node.style, outer, backdrops))
    for node in reversed(frame.nodes):
        if node.parent and node.tag not in _UNDRAWN:
            node.parent.shows |= node.shows
            node.parent.has_content |= node.has_content


def _inside(node: DomNode, style: ComputedStyle, outer: _Around) -> _Around:
    opacity, clip, absolute_clip, scrolls, paper = outer
    # Below the screen, what fades in on scrolling has had no chance to.
    if not (node.box[1] > TEXT_VIEWPORT[1] * 0.7 and style.transition != "0s"):
        opacity *= _opacity(style.opacity, style.filter)
    if style.position in ("absolute", "fixed"):
        clip = absolute_clip if style.position == "absolute" else _EVERYWHERE
        scrolls &= clip is not _EVERYWHERE
    if _is_clipped_away(style.clip if style.position in ("absolute", "fixed") else "", style.clip_path):
        opacity = 0
    if style.content_visibility == "hidden":
        opacity = 0
    if style.display != "inline" and node.tag not in ("html", "body", "#document"):
        across, down = style.overflow_x != "visible", style.overflow_y != "visible"
        if across or down:
            clip, scrolls = _narrowed(clip, node.box, style, across, down), True
    if style.position != "static":
        absolute_clip = clip
    if style.background_image != "none":
        paper = None
    elif (own := _colour(style.paper)) is None or own[3] == 1:
        paper = own
    elif own[3] and paper:
        paper = _over(own, paper)
    return _Around(opacity, clip, absolute_clip, scrolls, paper)


def _narrowed(clip: Box, box: Box, style: ComputedStyle, across: bool, down: bool) -> Box:
    """Only a small box hides what overflows it."""
    edges = list(clip)
    for axis, clips, overflow in ((0, across, style.overflow_x), (1, down, style.overflow_y)):
        size = box[axis + 2] - box[axis]
        if clips and size < (_PEEPHOLE if overflow in ("hidden", "clip") else _SPECK):
            edges[axis], edges[axis + 2] = max(clip[axis], box[axis]), min(clip[axis + 2], box[axis + 2])
    return edges[0], edges[1], edges[2], edges[3]


def _is_seen(node: DomNode, style: ComputedStyle, outer: _Around, backdrops: "_Backdrops") -> bool:
    left, top, right, bottom = node.box
    if style.visibility != "visible" or outer.opacity < _FAINT:
        return False
    if node.tag == "img" and not (right > left and bottom > top):
        # Images are not loaded, so one that states no size has none.
        return _overlap(outer.clip, outer.clip)
    reach = _FAR if outer.scrolls else 0
    if right <= -reach or bottom <= -(math.inf if outer.scrolls else 0):
        return False
    if left > TEXT_VIEWPORT[0] + _FAR and not outer.scrolls and style.white_space == "collapse":
        return False
    # A narrow letter or a comma may be only a pixel wide.
    if bottom - top < _SPECK or not _overlap(outer.clip, outer.clip):
        return False
    clip = outer.clip
    if right <= clip[0] or left >= clip[2] or bottom <= clip[1] or top >= clip[3]:
        return False
    if node.tag:
        return True
    if (right == left and node.text.isascii()) or _pixels(style.font_size) < _SPECK:
        return False
    return _stands_out(node, style, outer, backdrops)


def _stands_out(node: DomNode, style: ComputedStyle, outer: _Around, backdrops: "_Backdrops") -> bool:
    ink = _colour(style.ink)
    if ink is None or style.shadow != "none" or _pixels(style.stroke):
        return True
    if ink[3] * outer.opacity < _FAINT:
        # A gradient shows through clear letters.
        return any(each.style and "gradient" in each.style.background_image for each in _nearest(node))
    return _differ(ink, outer.paper) or backdrops.may_contrast(node, ink)


def _nearest(node: DomNode) -> list[DomNode]:
    found = [node]
    while len(found) < 4 and (parent := found[-1].parent):
        found.append(parent)
    return found


class _Backdrops:
    """White text in a white element is often drawn over a picture or a box that is no ancestor of it."""

    def __init__(self, frame: Frame) -> None:
        self._nodes = frame.nodes
        self._painted: list[tuple[DomNode, Colour | None]] | None = None
        self._checks = _MAX_OVERLAP_CHECKS

    def may_contrast(self, text: DomNode, ink: Colour) -> bool:
        if self._painted is None:
            self._painted = [(node, _paint(node)) for node in self._nodes if _is_painted(node)]
        self._checks -= len(self._painted)
        if self._checks < 0:
            return False
        x, y = (text.box[0] + text.box[2]) / 2, (text.box[1] + text.box[3]) / 2
        behind = {
            node
            for node, paint in self._painted
            if node.box[0] <= x <= node.box[2] and node.box[1] <= y <= node.box[3] and _differ(ink, paint)
        }
        ancestor = text.parent
        while behind and ancestor:
            behind.discard(ancestor)
            ancestor = ancestor.parent
        return bool(behind)


def _is_painted(node: DomNode) -> bool:
    if not (node.tag and node.style and node.style.visibility == "visible"):
        return False
    paint = _paint(node)
    return paint is None or paint[3] > _FAINT


def _paint(node: DomNode) -> Colour | None:
    if node.tag in _PICTURES or not node.style or node.style.background_image != "none":
        return None
    return _colour(node.style.paper)


def _overlap(one: Box, other: Box) -> bool:
    """By more than a speck."""
    across = min(one[2], other[2]) - max(one[0], other[0])
    return across >= _SPECK and min(one[3], other[3]) - max(one[1], other[1]) >= _SPECK


def _differ(ink: Colour, paper: Colour | None) -> bool:
    if paper is None:
        return True
    return max(abs(drawn - under) for drawn, under in zip(_over(ink, paper), paper, strict=True)) >= _FAINT


def _over(top: Colour, under: Colour) -> Colour:
    red, green, blue = (top[3] * top[at] + (1 - top[3]) * under[at] for at in range(3))
    return red, green, blue, under[3]


@lru_cache(4096)
def _colour(text: str) -> Colour | None:
    """None for a colour in another space than sRGB, unless it is clear, white or black."""
    numbers = [float(each) for each in _NUMBER.findall(text.partition("(")[2].replace("display-p3", ""))]
    if len(numbers) not in (3, 4):
        return None
    first, second, third, alpha = (*numbers, 1)[:4]
    if text.startswith("rgb"):
        return first / 255, second / 255, third / 255, alpha
    if text.startswith("color(") or alpha == 0:
        return first, second, third, alpha
    # Lightness comes first in all the others, and a grey has next to nothing after it.
    scale = 1 if text.startswith("ok") else 100
    is_grey = abs(second) < 0.02 * scale and ("lch" in text or abs(third) < 0.02 * scale)
    return (first / scale, first / scale, first / scale, alpha) if is_grey else None


@lru_cache(4096)
def _pixels(length: str) -> float:
    return float(found[0]) if (found := _NUMBER.match(length)) else 0


@lru_cache(4096)
def _opacity(opacity: str, filters: str) -> float:
    return math.prod(map(_pixels, [opacity, *_FILTERED.findall(filters)]))


@lru_cache(4096)
def _is_clipped_away(clip: str, path: str) -> bool:
    if len(edges := [float(each) for each in _NUMBER.findall(clip)]) == 4:
        top, right, bottom, left = edges
        if min(right - left, bottom - top) < _SPECK:
            return True
    return bool(_NO_AREA.match(path))
