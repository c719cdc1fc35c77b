"""Parts of a page, as a caller names them and as a reply shows them."""

import re
from collections.abc import Sequence

from relay.document import Heading, Passage
from relay.errors import BadArgument
from relay.evidence.shown import Range, merged
from relay.extract.page_markers import MARKER

_PAGES = re.compile(r"(\d{1,6})?(?:(-|–|\.\.|to)(\d{1,6})?)?")


def render(text: str, passages: Sequence[Passage]) -> str:
    parts = [passage.label + text[passage.start : passage.stop] for passage in passages]
    return "".join([part if part.endswith("\n\n") else part + "\n\n" for part in parts[:-1]] + parts[-1:])


def outline_line(heading: Heading) -> str:
    size = heading.stop - heading.start
    return f"{'#' * heading.level} {heading.title} [offset {heading.start}, {size} chars]"


def page_ranges(text: str, wanted: Sequence[str], page_count: int) -> list[Range]:
    """The offsets of the pages in a list such as 3, 7-9, 12-."""
    markers = [(int(marker["page"]), marker.start()) for marker in MARKER.finditer(text)]
    stops = [*(start for _, start in markers[1:]), len(text)]
    ranges = []
    for item in wanted:
        found = _PAGES.fullmatch(item.replace(" ", "").lower())
        if not found or not (found[1] or found[3]):
            problem = "takes numbers and ranges, such as 3 or 7-9,12."
            raise BadArgument("pages", f"`pages` {problem}", for_person=f"--pages {problem}")
        first = int(found[1] or 1)
        last = int(found[3] or page_count) if found[2] else first
        if not 1 <= first <= min(last, page_count):
            raise BadArgument("pages", f"There are no pages {item}: the PDF has pages 1 to {page_count}.")
        spans = [
            (start, stop)
            for (page, start), stop in zip(markers, stops, strict=False)
            if first <= page <= last
        ]
        if not spans:
            raise BadArgument("pages", f"Page {first} lies past the text that is kept (MAX_EXTRACTED_CHARS).")
        ranges.append((spans[0][0], spans[-1][1]))
    return merged(ranges)
