"""A document's sections, and the way between them and the fragments of URLs.

A section is a heading's or a defined term's. A fragment is first taken as a browser takes it: for an
element's id, a PDF's page, a source file's lines or quoted text. Failing that it is a section's name, which
is all there is to go by in Markdown, in an Office file, and in a web page of which only the text was kept.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate, islice
from urllib.parse import quote, unquote

from relay.document import Document, Heading
from relay.extract.definitions import Definition, is_term, nested, recognised
from relay.extract.jobs import Outline
from relay.extract.outline import MAX_HEADINGS, headings, title_of
from relay.extract.page_markers import MARKER, PAGE_FRAGMENT
from relay.extract.section_names import called, find_section, names, words_of

_LINES = re.compile(r"L([0-9]{1,9})(?:C[0-9]+)?(?:-L?([0-9]{1,9})(?:C[0-9]+)?)?")
_QUOTED = re.compile(r"(?:^|&)text=(?:[^,&]*-,)?([^,&]+)(?:,([^,&-][^,&]*))?")
_BLANK_LINES = re.compile(r"(?:[ >]{0,40}+\n){0,4}+")
_MAX_PREFIX_WORDS = 8
_MAX_QUOTED_WORDS = 12
_TITLE_CHARS = 100
"""An element that is one line no longer than this is a title of what follows it."""


def outline(job: Outline) -> list[Heading]:
    sections = Sections(Document(kind=job.kind, text=job.text, landmarks=job.landmarks))
    if job.fragment:
        return [part] if (part := sections.named_by(job.fragment)) else []
    return find_section(sections.all, job.section) if job.section else sections.all


class Sections:
    def __init__(self, document: Document) -> None:
        self._text = text = document.text
        self._kind, self._landmarks = document.kind, document.landmarks
        self._ids = self._landmarks.ids if self._landmarks else {}
        definitions = [each for each in islice(self._definitions(), MAX_HEADINGS) if each[0] < each[2]]
        self._term_heads = {start: described for start, described, _ in definitions}
        terms = nested(
            (title_of(", ".join(_bare_lines(text[start:described]))), start, stop)
            for start, described, stop in definitions
        )
        found = headings(text)
        starts = {each.start for each in found}
        self.all = sorted(found + [each for each in terms if each.start not in starts], key=_start)
        """Headings and terms, in the text's order."""

    def _definitions(self) -> Iterable[Definition]:
        if self._landmarks:
            at = self._offset
            return ((at(first), at(described), at(stop)) for first, described, stop in self._landmarks.terms)
        return recognised(self._text) if self._kind == "html" else ()

    def fragment_at(self, offset: int) -> str:
        """A fragment, without its `#`, that selects the least section around `offset`. It may be empty."""
        at = self._around(offset)
        page = bisect_right(self._pages, offset, key=_start) - 1
        if page >= 0 and (at < 0 or self.all[at].start < self._pages[page].start):
            return f"page={self._pages[page].title}"
        return quote(self._fragments[at], "/@") if at >= 0 else ""

    def named_by(self, fragment: str) -> Heading | None:
        fragment, _, directive = fragment.partition(":~:")
        if (quoted := _QUOTED.search(directive)) and (part := self._quoting(quoted[1], quoted[2] or "")):
            return part
        if not (name := unquote(fragment)):
            return None
        # GitHub prefixes the ids in what its users write, and a script makes up for that.
        if known := next(
            (each for each in (name, fragment, f"user-content-{name}") if each in self._ids), ""
        ):
            return self._element(*self._ids[known])
        if self._kind == "pdf" and (page := PAGE_FRAGMENT.search(name)):
            return next((each for each in self._pages if int(each.title) == int(page[1])), None)
        if self._kind == "plain" and (lines := _LINES.fullmatch(name)):
            start, stop = self._line_start(int(lines[1]) - 1), self._line_start(int(lines[2] or lines[1]))
            return Heading(0, name, start, stop) if start < stop else None
        if name in self._names:
            return self.all[self._names.index(name)]
        if known := next((each for each in self._ids if each.casefold() == name.casefold()), ""):
            return self._element(*self._ids[known])
        found = called(self.all, name.removeprefix("user-content-"))
        return found[0] if found else None if self._landmarks else self._term_ending(name)

    def _element(self, first: int, last: int) -> Heading | None:
        """What an element stands for: all of a section that it opens, and at least itself."""
        start, stop = self._offset(first), self._offset(last)
        if start >= len(self._text):
            return None
        if (at := self._opened_at(start)) >= 0:
            section = self.all[at]
            return Heading(section.level, section.title, section.start, max(stop, section.stop))
        own = self._text[start : min(stop, start + 2 * _TITLE_CHARS)].strip()
        is_title = len(own) <= _TITLE_CHARS and "\n" not in own and not re.match(r"\||- |\w{1,4}\. ", own)
        if self._text.startswith("| ", start) and stop <= start:
            stop = self._offset(bisect_right(self._line_starts, start))
        elif is_title:
            stop = max(stop, self._next_boundary(start))
        return Heading(0, "", start, stop)

    def _opened_at(self, offset: int) -> int:
        """The section whose heading or terms are at this start of a line, or -1."""
        at = bisect_right(self.all, offset, key=_start) - 1
        start = self.all[at].start if at >= 0 else -1
        return at if offset == start or offset < self._term_heads.get(start, 0) else -1

    def _around(self, offset: int) -> int:
        at = bisect_right(self.all, offset, key=_start) - 1
        while at >= 0 and self.all[at].stop <= offset:
            at = self._parents[at]
        return at

    def _next_boundary(self, offset: int) -> int:
        """Where the section around `offset` ends, or another starts within it."""
        around, following = self._around(offset), bisect_left(self.all, offset + 1, key=_start)
        stop = self.all[around].stop if around >= 0 else len(self._text)
        return min(stop, self.all[following].start) if following < len(self.all) else stop

    def _quoting(self, opening: str, closing: str) -> Heading | None:
        """From the line that has the opening words, to the end of the section that has the closing ones."""
        found: list[int] = []
        for words in filter(None, (words_of(unquote(each)).split() for each in (opening, closing))):
            pattern = re.compile(r"[\W_]{1,20}+".join(words[:_MAX_QUOTED_WORDS]), re.IGNORECASE)
            if match := pattern.search(self._text, found[0] if found else 0):
                found.append(match.start())
            elif not found:
                return None
        start = self._text.rfind("\n", 0, found[0]) + 1 if found else 0
        return Heading(0, "", start, self._next_boundary(found[-1])) if found else None

    def _term_ending(self, name: str) -> Heading | None:
        """Generators put words of their own before a term's name: `GUC-WORK-MEM`, `dict.pop` for `pop`."""
        words = words_of(name).split()
        for skip in range(1, min(len(words), _MAX_PREFIX_WORDS)):
            ending, before = " ".join(words[skip:]), words[skip - 1]
            fitting = [at for at in range(len(self.all)) if self._is_term_called(at, ending)]
            within = [at for at in fitting if self._is_term_called(self._parents[at], before)]
            # `dict.pop` is not the `pop` of some other class, unless nothing else is called so.
            if len(found := within or fitting) == 1:
                return self.all[found[0]]
        return None

    def _is_term_called(self, at: int, words: str) -> bool:
        return at >= 0 and is_term(self.all[at]) and words in map(words_of, names(self.all[at]))

    def _offset(self, line: int) -> int:
        """Where the text goes on from the start of a line, past blank ones."""
        blank = _BLANK_LINES.match(self._text, start := self._line_start(line))
        return blank.end() if blank else start

    def _line_start(self, line: int) -> int:
        starts = self._line_starts
        return starts[max(0, line)] if line < len(starts) else len(self._text)

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self._text.split("\n")[:-1]), initial=0))

    @cached_property
    def _names(self) -> list[str]:
        """One for each section. No two are alike, and none is the id of something else."""
        taken: dict[str, None] = {}
        repeats: dict[str, int] = {}
        for section in self.all:
            unique = name = _name_of(section)
            while unique in taken or unique in self._ids or f"user-content-{unique}" in self._ids:
                repeats[name] = repeats.get(name, 0) + 1
                unique = f"{name}-{repeats[name]}"
            taken[unique] = None
        return list(taken)

    @cached_property
    def _fragments(self) -> list[str]:
        """For each section its id, which a browser finds too, or else its name."""
        ids: dict[int, list[tuple[int, bool, str]]] = {}
        for name, (first, last) in self._ids.items():
            if name[:1] not in "/!" and (at := self._opened_at(self._offset(first))) >= 0:
                beyond = max(0, self._offset(last) - self.all[at].stop)
                # An id with a number is often made by a counter, and changes with the page.
                ids.setdefault(at, []).append((beyond, any(map(str.isdigit, name)), name))
        best = {at: min(found, key=lambda each: each[:2]) for at, found in ids.items()}
        return [
            best[at][2] if at in best and not best[at][0] else name for at, name in enumerate(self._names)
        ]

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
        markers = list(MARKER.finditer(self._text)) if self._kind == "pdf" else []
        stops = [*(marker.start() for marker in markers[1:]), len(self._text)]
        return [
            Heading(0, each["page"], each.start(), stop) for each, stop in zip(markers, stops, strict=False)
        ]


def _start(section: Heading) -> int:
    return section.start


def _name_of(section: Heading) -> str:
    # A fragment that starts with one of these is an app's route.
    name = next(iter(names(section)), "").lstrip("/!")
    return name if words_of(name) else "section"


def _bare_lines(markdown: str) -> list[str]:
    """Without the marks of the quotes and lists around them."""
    return [bare for line in markdown[:2000].split("\n") if (bare := line.lstrip(" >").removeprefix("- "))]
