"""The headings and pages of a document's Markdown, by offset."""

import re
from bisect import bisect_right

from relay.document import Heading
from relay.extract.page_markers import MARKER

MAX_TITLE_CHARS = 120
MAX_HEADINGS = 50_000

_LINE = re.compile(r"^(?:(#{1,6}) +(\S.*)| {0,3}(`{3,}+(?=[^`\n]*$)|~{3,}+)(.*))", re.MULTILINE)
LINK = re.compile(r"!?\[((?:[^\[\]\n\\]|\\.|\[[^\[\]\n]*+\])*+)\]\((?:[^()\s]|\([^()\s]*+\))*+\)")


def headings(text: str) -> list[Heading]:
    found: list[Heading] = []
    unfinished: list[Heading] = []
    fence = ""
    for line in _LINE.finditer(text):
        hashes, title, marks, rest = line.groups()
        if fence:
            fence = "" if marks and marks.startswith(fence) and not rest.strip() else fence
        elif marks:
            fence = marks
        elif len(found) < MAX_HEADINGS:
            while unfinished and unfinished[-1].level >= len(hashes):
                unfinished.pop().stop = line.start()
            unfinished.append(Heading(len(hashes), title_of(title), line.start(), len(text)))
            found.append(unfinished[-1])
    return found


def title_of(markdown: str) -> str:
    return LINK.sub(r"\1", markdown[:2000]).replace("**", "").strip()[:MAX_TITLE_CHARS]


def short_title(title: str) -> str:
    return title if len(title) <= 60 else title[:59] + "…"


class Places:
    """Says where an offset is: under which headings, and on which page."""

    def __init__(self, text: str, paged: bool, sections: list[Heading] | None = None) -> None:
        self.starts = [0]
        """Where a new section or page begins."""
        self._paths: list[tuple[str, ...]] = [()]
        self._pages = [0]
        sections = headings(text) if sections is None else sections
        marks: list[tuple[int, Heading | int | None]] = [(each.start, each) for each in sections]
        # A term may end where no other section starts.
        ends = {each.stop for each in sections} - {each.start for each in sections} - {len(text)}
        marks += ((end, None) for end in ends)
        if paged:
            marks += ((marker.start(), int(marker["page"])) for marker in MARKER.finditer(text))
        above: list[Heading] = []
        for start, mark in sorted(marks, key=lambda mark: mark[0]):
            above = [heading for heading in above if heading.stop > start]
            if isinstance(mark, Heading):
                above.append(mark)
            self.starts.append(start)
            self._paths.append(tuple(heading.title for heading in above))
            self._pages.append(mark if isinstance(mark, int) else self._pages[-1])

    def path(self, offset: int) -> tuple[str, ...]:
        return self._paths[bisect_right(self.starts, offset) - 1]

    def describe(self, offset: int) -> str:
        page = self._pages[bisect_right(self.starts, offset) - 1]
        path = " > ".join(short_title(title) for title in self.path(offset)[-3:])
        return ", ".join(filter(None, (f"page {page}" if page else "", path)))
