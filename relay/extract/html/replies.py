"""Which post each post of a nested thread answers. Without that, "I agree" says nothing."""

from itertools import islice

from relay.extract.html.blocks import Node

_DEPTH_ATTRIBUTES = ("depth", "data-depth", "indent", "data-indent")
# How far above a post's text the element may be that also holds its replies, and how far above theirs.
_OWN_LEVELS, _LEVELS = 8, 16
_LONGEST_CHAIN = 3


def answered_posts(bodies: list[Node], frames: list[Node]) -> list[int | None]:
    """For each post, the place of the one that it answers."""
    found = _by_nesting(bodies)
    # Tags that were never closed put every post inside the one before it.
    if len(found) > _LONGEST_CHAIN and found[1:] == list(range(len(found) - 1)):
        return [None] * len(found)
    return found if any(each is not None for each in found) else _by_depth(frames)


def _by_nesting(bodies: list[Node]) -> list[int | None]:
    """A reply lies inside the element of another post, which is built like its own."""
    owners: dict[Node, tuple[int, tuple[int, str, str]]] = {}
    found: list[int | None] = []
    for place, body in enumerate(bodies):
        own = set()
        answered = None
        node = body.parent
        for level in range(_LEVELS):
            if node is None:
                break
            if node not in owners:
                build = (level, node.tag, node.markup[1].strip().partition(" ")[0])
                owners[node] = (place, build)
                # Nameless boxes are alike by chance.
                if level < _OWN_LEVELS and (build[2] or node.tag != "div"):
                    own.add(build)
            elif owners[node][1] in own:
                answered = owners[node][0]
                break
            node = node.parent
        found.append(answered)
    return found


def _by_depth(frames: list[Node]) -> list[int | None]:
    """Other threads are flat lists, in which each post says how far it is indented."""
    above: list[tuple[int, int]] = []
    found: list[int | None] = []
    for place, frame in enumerate(frames):
        values = (
            each.get(name, "") for each in islice(frame.element.iter(), 6) for name in _DEPTH_ATTRIBUTES
        )
        depth = next((int(value) for value in values if value.isdecimal() and len(value) < 4), None)
        if depth is None:
            above.clear()
        while above and depth is not None and above[-1][0] >= depth:
            above.pop()
        # If the post one level up was not found, the one above that is not who was answered.
        found.append(above[-1][1] if above and above[-1][0] + 1 == depth else None)
        if depth is not None:
            above.append((depth, place))
    return found
