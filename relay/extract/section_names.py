"""What a section is called, in a URL's fragment and by a caller."""

import difflib
import re
from collections.abc import Sequence

from relay.document import Heading
from relay.errors import BadArgument
from relay.extract.definitions import is_term

_NUMBERING = re.compile(r"^(?:[A-Z]\.)?[\d.]*\d\.?\s+")
_BRACKETS = re.compile(r"\(.*?(?:\)|$)|\[.*?(?:\]|$)")
_OPTION = re.compile(r"--?\w[\w-]*")
_ITALIC_KEYWORDS = re.compile(r"^(?:\*[a-z ]+\* )+")


def names(section: Heading) -> list[str]:
    """The names that a fragment may give, the usual one first. A heading's is the one that GitHub makes."""
    if not is_term(section):
        return [re.sub(r"[^\w -]", "", section.title.lower()).strip().replace(" ", "-")]
    title = _ITALIC_KEYWORDS.sub("", section.title).replace("`", "").replace("\\", "").replace("*", "")
    if title.startswith("-"):
        both = title.replace("[no-]", "") + " " + title.replace("[no-]", "no-")
        options = [match[0] for word in both.split() if (match := _OPTION.match(word))]
        return sorted(dict.fromkeys(options), key=lambda option: not option.startswith("--"))
    spellings = _BRACKETS.sub("", title).split(", ")
    return [name for each in spellings if (name := "-".join(re.split(r" = |: | → ", each)[0].split()))]


def find_section(sections: Sequence[Heading], name: str) -> list[Heading]:
    """The sections that `name` fits best: exactly, by its words, or as a part. `A > B` is B within A."""
    for steps in ([name], name.split(">")):
        found: Sequence[Heading] = sections
        for depth, step in enumerate(steps):
            outer = found[0] if depth and found else None
            inside = [each for each in sections if not outer or outer.start < each.start < outer.stop]
            found = (called(inside, step) or _mentioning(inside, step)) if found else []
        if found:
            return list(found)
    titles = list(dict.fromkeys(section.title for section in sections[:500]))
    near = difflib.get_close_matches(name, titles, 3, 0.5) or titles[:7]
    hint = (
        f"It has, for example: {'; '.join(near)}. The outline lists all."
        if near
        else "It has no headings: use a query."
    )
    raise BadArgument("no_section", f"The document has no such section. {hint}")


def called(sections: Sequence[Heading], name: str) -> list[Heading]:
    """Those whose whole title or name this is. Letter case counts where it can: `-c` is not `-C`."""
    name = name.strip().lstrip("#").strip()
    folded, words = name.casefold(), words_of(name)
    return (
        [each for each in sections if not is_term(each) and each.title.casefold() == folded]
        or [each for each in sections if is_term(each) and name in (each.title, *names(each))]
        or [each for each in sections if words and words in _wordings(each)]
    )


def _wordings(section: Heading) -> list[str]:
    shorter = names(section) if is_term(section) else [_NUMBERING.sub("", section.title)]
    return [words_of(each) for each in (section.title, *shorter)]


def _mentioning(sections: Sequence[Heading], name: str) -> list[Heading]:
    words = words_of(name)
    return [each for each in sections if words and words in words_of(each.title)]


def words_of(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
