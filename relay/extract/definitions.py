"""Defined terms, signatures and options. Markdown has no sign for them, yet each is a section."""

import re
from collections.abc import Iterable, Iterator

from relay.document import Heading

TERM_LEVEL = 7
"""The level of a term that no other term holds: one below the least of headings."""

Definition = tuple[int, int, int]
"""Where its terms start, where its description starts, and where that stops."""

_CODE_OR_LINE = re.compile(
    r"""^(`{3,}+|~{3,}+)[^`\n]*\n(?s:.*?)(?:^\1|\Z)
    | (?<=\n\n)(?:
        (?P<heading>\#{1,6}\ )
      | (?P<term>
          `?--?[\w\[][^\n]{0,200}                                # --message=<msg>
        | (?:\*[a-z ]{1,30}\*\ )*+@?[\w.\\]{1,100}+\([^\n]{0,1000}  # *class* str(object)
        | (?:\*[a-z ]{1,30}\*\ )++[\w.\\]{1,100}+                # *exception* KeyError
        | [\w\\]{1,60}+(?:\.[\w\\<>*-]{1,60}+)++                 # sys.argv
        | `[^`\n]{1,100}`(?:\ \([^\n]{1,60}\))?                  # `work_mem` (`integer`)
      )(?<![.:,;])(?=\n\n)
    )""",
    re.MULTILINE | re.VERBOSE,
)


def is_term(section: Heading) -> bool:
    return section.level >= TERM_LEVEL


def recognised(text: str) -> Iterator[Definition]:
    """For a web page of which only the text was kept. Each description runs to the next term or heading."""
    start = described = 0
    for match in _CODE_OR_LINE.finditer(text):
        if match["term"] and start and match.start() == described:
            described = match.end() + 2
        elif match["term"] or match["heading"]:
            if start:
                yield start, described, match.start()
            start, described = match.start() if match["term"] else 0, match.end() + 2
    if start:
        yield start, described, len(text)


def nested(definitions: Iterable[tuple[str, int, int]]) -> list[Heading]:
    """Sections from titles with their offsets, in order. A method ranks below its class."""
    found: list[Heading] = []
    around: list[int] = []
    for title, start, stop in definitions:
        while around and around[-1] <= start:
            around.pop()
        found.append(Heading(TERM_LEVEL + len(around), title, start, stop))
        around.append(stop)
    return found
