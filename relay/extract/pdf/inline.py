"""Links and struck text, from the marks that spans carry through layout to Markdown.

Each word is marked by itself, so that a span can be parted or joined at any space.
"""

import re
from itertools import groupby

from relay.extract import markdown
from relay.extract.pdf.model import SPLIT

_MARKED = re.compile("\x01([^\x02]*)\x02([^\x03]*)\x03")
_STRUCK = "~"
_ADDRESS_NOISE = re.compile(rf"^(?:https?://)?(?:www\.)?|[\s{SPLIT}-]|[/.,;]+$")


def mark(text: str, url: str, struck: bool) -> str:
    """`url` has no spaces or control characters."""
    return " ".join(f"\x01{word}\x02{_STRUCK * struck}{url}\x03" for word in text.split(" "))


def without_last_character(marked: str) -> str:
    at = marked.rindex("\x02") - 1 if marked.endswith("\x03") else len(marked) - 1
    return marked[:at] + marked[at + 1 :]


def render(marked: str) -> str:
    if "\x01" not in marked:
        return markdown.escape(marked)
    # Plain text, then a marked word and its target, and so on.
    parts = _MARKED.split(marked)
    pieces = [(parts[0], "")]
    for at in range(1, len(parts), 3):
        word, target, after = parts[at : at + 3]
        goes_on = after in ("", " ", SPLIT) and parts[at + 4 : at + 5] == [target]
        pieces += [(word, target), (after, target if goes_on else "")]
    groups = groupby(pieces, lambda piece: piece[1])
    return "".join(_styled("".join(text for text, _ in group), target) for target, group in groups).rstrip(
        " "
    )


def _styled(text: str, target: str) -> str:
    inline, url = markdown.escape(text), target.removeprefix(_STRUCK)
    if not target and inline.endswith(("!", "\\")):
        # Next to a link, these would make it a picture or undo it.
        return inline + " "
    if url and _ADDRESS_NOISE.sub("", text) != _ADDRESS_NOISE.sub("", url):
        inline = markdown.link(inline, url)
    elif url:
        # An address that is printed needs no label, but line ends may have broken it.
        inline = markdown.escape(text.replace(" ", "").replace(SPLIT, "-"))
    return f"~~{inline}~~" if target.startswith(_STRUCK) else inline
