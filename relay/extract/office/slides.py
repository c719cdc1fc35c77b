"""What the three formats of presentation have in common."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from relay.extract.office.flow import FlowBlock, flatten
from relay.extract.office.legibility import ShapeBox


class Placed(Struct):
    """What a shape or a group says, and where."""

    blocks: list[FlowBlock]
    box: ShapeBox | None = None
    is_placeholder: bool = False


def in_reading_order(shapes: Iterable[Placed]) -> list[FlowBlock]:
    """From the top, and from the left where shapes are level.

    A file lists them back to front, which says little.

    Placeholders keep their order among themselves, since a layout gives one column and then the other.
    """
    found = [each for each in shapes if any(block.inline or block.rows for block in each.blocks)]
    lines: list[list[tuple[ShapeBox, Placed]]] = []
    for box, shape in sorted(((each.box, each) for each in found if each.box), key=lambda each: each[0].top):
        first = lines[-1][0][0] if lines else box
        if not lines or box.top - first.top > min(first.bottom - first.top, box.bottom - box.top) / 3:
            lines.append([])
        lines[-1].append((box, shape))
    ordered = [shape for line in lines for _, shape in sorted(line, key=lambda each: each[0].left)]
    ordered += (each for each in found if not each.box)
    placeholders = (each for each in found if each.is_placeholder)
    return [
        block for each in ordered for block in (next(placeholders) if each.is_placeholder else each).blocks
    ]


def slide(
    number: int, hidden: bool, title: str, blocks: Iterable[FlowBlock], notes: Iterable[FlowBlock]
) -> Iterator[FlowBlock]:
    yield FlowBlock(f"Slide {number}{' (hidden slide)' * hidden}{': ' if title else ''}{title}", 2)
    yield from blocks
    if text := flatten(notes):
        yield FlowBlock(f"Speaker notes: {text}")
