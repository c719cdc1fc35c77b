"""Where a page's ids and defined terms came to stand in its Markdown.

The pass that cuts blocks notes the block at each id, and the layout notes the piece of Markdown that each
block went into. This joins the two, and does no work for the blocks that nothing names.
"""

from bisect import bisect_left
from itertools import compress, count, islice

from relay.extract.html.blocks import Node, Page
from relay.extract.html.layout import Layout

MAX_LANDMARKS = 20_000
_MAX_ID_CHARS = 200


class Locator:
    """For a layout that has been written."""

    def __init__(self, page: Page, layout: Layout) -> None:
        self._page, self._layout = page, layout
        self._written = list(compress(count(), map(layout.pieces.__contains__, page.blocks)))

    def ids(self) -> dict[str, tuple[int, int]]:
        found: dict[str, tuple[int, int]] = {}
        for name, start, node in self._page.ids if self._written else ():
            if name in found or len(name) > _MAX_ID_CHARS:
                continue
            if node is not None and node.end > start:
                if lines := self._lines(start, node.end):
                    found[name] = lines
            elif lines := self._lines(start, start + 1):
                found[name] = (lines[0], lines[0])
        return dict(islice(found.items(), MAX_LANDMARKS)) if len(found) > MAX_LANDMARKS else found

    def terms(self) -> list[tuple[int, int, int]]:
        lists: dict[Node, list[list[Node]]] = {}
        for node in self._page.nodes:
            if node.tag == "dt" and node.parent is not None:
                # Terms with nothing between them share one description.
                groups = lists.setdefault(node.parent, [])
                if groups and groups[-1][-1].end == node.start:
                    groups[-1].append(node)
                else:
                    groups.append([node])
        found = []
        for parent, groups in lists.items():
            for group, end in zip(groups, [*(each[0].start for each in groups[1:]), parent.end], strict=True):
                head, body = self._lines(group[0].start, group[-1].end), self._lines(group[-1].end, end)
                # In a table's cell or a listing's item, a term and its description share their lines.
                if head and body and head[1] <= body[0] and not self._is_contents_entry(group[0]):
                    found.append((head[0], body[0], body[1]))
        return sorted(found)[:MAX_LANDMARKS]

    def _is_contents_entry(self, term: Node) -> bool:
        block = self._page.blocks[term.start]
        return block.link_chars >= len(block.text) and not term.markup[2]

    def _lines(self, start: int, end: int) -> tuple[int, int] | None:
        """The lines that hold what was written of `Page.blocks[start:end]`."""
        written, blocks = self._written, self._page.blocks
        first, stop = bisect_left(written, start), bisect_left(written, end)
        if first == stop:
            return None
        opening = self._layout.lines_of(blocks[written[first]])
        closing = self._layout.lines_of(blocks[written[stop - 1]]) if stop > first + 1 else opening
        return min(opening[0], closing[0]), max(opening[1], closing[1])
