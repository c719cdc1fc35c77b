"""A document's sections, and the way between them and the fragments of URLs."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import islice
from urllib.parse import quote, unquote

from relay.document import Document, Heading
from relay.extract.definitions import is_term, nested, recognised
from relay.extract.outline import MAX_HEADINGS, headings, title_of
from relay.extract.page_markers import MARKER
from relay.extract.section_names import called, names, words_of

_PAGE = re.compile(r"(?:^|&)page=([0-9]{1,9})(?:&|$)")
_MAX_PREFIX_WORDS = 8


class Sections:
    def __init__(self, document: Document) -> None:
        self._text = text = document.text
        self._is_paged = document.kind == "pdf"
        definitions = recognised(text) if document.kind == "html" else iter(())
        terms = nested(
            (title_of(", ".join(filter(None, text[start:described].split("\n")))), start, stop)
            for start, described, stop in islice(definitions, MAX_HEADINGS)
        )
        self.all = sorted(headings(text) + terms, key=lambda each: (each.start, each.level))
        """Headings and terms, in the text's order."""

    def fragment_at(self, offset: int) -> str:
        """A fragment, without its `#`, that selects the least section around `offset`. It may be empty."""
        at = bisect_right(self.all, offset, key=lambda each: each.start) - 1
        while at >= 0 and self.all[at].stop <= offset:
            at = self._parents[at]
        page = bisect_right(self._pages, offset, key=lambda each: each.start) - 1
        if page >= 0 and (at < 0 or self.all[at].start < self._pages[page].start):
            return f"page={self._pages[page].title}"
        return quote(self._fragments[at], "/:@") if at >= 0 else ""

    def named_by(self, fragment: str) -> Heading | None:
        name = unquote(fragment)
        if self._is_paged and (page := _PAGE.search(name)):
            return next((each for each in self._pages if int(each.title) == int(page[1])), None)
        if name in self._fragments:
            return self.all[self._fragments.index(name)]
        return next(iter(called(self.all, name)), None) or self._term_ending(name)

    def _term_ending(self, name: str) -> Heading | None:
        """Generators put a word of their own before a term's name: `GUC-WORK-MEM`, `term-iterator`."""
        words = words_of(name).split()
        terms = {words_of(name): each for each in reversed(self.all) if is_term(each) for name in names(each)}
        endings = (" ".join(words[skip:]) for skip in range(1, min(len(words), _MAX_PREFIX_WORDS)))
        return next((terms[ending] for ending in endings if ending in terms), None)

    @cached_property
    def _fragments(self) -> list[str]:
        """One for each section, and no two alike."""
        taken: dict[str, None] = {}
        repeats: dict[str, int] = {}
        for section in self.all:
            # A fragment that starts with one of these is an app's route.
            fragment = name = next(iter(names(section)), "").lstrip("/!") or "section"
            while fragment in taken:
                repeats[name] = repeats.get(name, 0) + 1
                fragment = f"{name}-{repeats[name]}"
            taken[fragment] = None
        return list(taken)

    @cached_property
    def _parents(self) -> list[int]:
        """For each section, the index of the one around it, or -1."""
        parents: list[int] = []
        for index, section in enumerate(self.all):
            parent = index - 1
            while parent >= 0 and self.all[parent].stop <= section.start:
                parent = parents[parent]
            parents.append(parent)
        return parents

    @cached_property
    def _pages(self) -> list[Heading]:
        markers = list(MARKER.finditer(self._text)) if self._is_paged else []
        stops = [*(marker.start() for marker in markers[1:]), len(self._text)]
        return [
            Heading(0, each["page"], each.start(), stop) for each, stop in zip(markers, stops, strict=False)
        ]
