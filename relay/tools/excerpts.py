"""Parts of a page, as a caller names them and as a reply shows them."""

import re
from collections.abc import Sequence

from relay.document import Heading, Passage
from relay.errors import BadArgument
from relay.evidence.shown import Range, merged
from relay.extract.definitions import is_term
from relay.extract.page_markers import page_spans

_PAGES = re.compile(r"(\d{1,6})?(?:(-|–|\.\.|to)(\d{1,6})?)?")


def render(text: str, passages: Sequence[Passage]) -> str:
    parts = [passage.label + text[passage.start : passage.stop] for passage in passages]
    return "".join([part if part.endswith("\n\n") else part + "\n\n" for part in parts[:-1]] + parts[-1:])


def outline_line(heading: Heading) -> str:
    size = heading.stop - heading.start
    sign = "-" if is_term(heading) else "#" * heading.level
    return f"{sign} {heading.title} [offset {heading.start}, {size} chars]"


def page_numbers(wanted: Sequence[str], page_count: int) -> list[int]:
    """The pages in a list such as 3, 7-9, 12-, in order. All of them, if it is empty."""
    spans = [] if wanted else [(1, page_count + 1)]
    for item in wanted:
        found = _PAGES.fullmatch(item.replace(" ", "").lower())
        if not found or not (found[1] or found[3]):
            problem = "takes numbers and ranges, such as 3 or 7-9,12."
            raise BadArgument("pages", f"`pages` {problem}", for_person=f"--pages {problem}")
        first = int(found[1] or 1)
        last = min(int(found[3] or page_count) if found[2] else first, page_count)
        if not 1 <= first <= last:
            raise BadArgument("pages", f"There are no pages {item}: the PDF has pages 1 to {page_count}.")
        spans.append((first, last + 1))
    return [number for span in merged(spans) for number in range(*span)]


def page_ranges(text: str, wanted: Sequence[str], page_count: int) -> list[Range]:
    """The offsets of those pages."""
    numbers = set(page_numbers(wanted, page_count))
    if not (ranges := merged((start, stop) for page, start, stop in page_spans(text) if page in numbers)):
        raise BadArgument(
            "pages", f"Page {min(numbers)} lies past the text that is kept (MAX_EXTRACTED_CHARS)."
        )
    return ranges
