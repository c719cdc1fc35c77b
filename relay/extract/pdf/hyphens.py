"""Decides, for each word broken at a line's end, whether it has a hyphen of its own."""

import re
from itertools import pairwise

from relay.extract.pdf.model import SPLIT

_WORDS = re.compile(r"[^\W\d_]+")
_BROKEN = re.compile(rf"(?<![^\W\d_])([^\W\d_]*+){SPLIT}(?=([^\W\d_]*))")
# Halves that are usually written with a hyphen.
_HEAD = re.compile("self|well|non|cross|long|short|high|low|full|half|third|two|three|four|five")
_TAIL = re.compile("based|term|related|specific|driven|oriented|level|scale|known|free|up|off|year|old")
# Here a hyphen changes the meaning: "re-sign" is not "resign".
_AMBIGUOUS = re.compile(
    r"(?:re-(?:sign|cover|creat|form|sent|sort|serv|count|leas|treat)|co-op)(?:e?[sd]?|ing)"
)
_ADDRESS = re.compile("[@/]")
_CONJUNCTIONS = frozenset(("and", "or", "und", "oder", "bzw", "och", "og"))


def mend_hyphens(text: str) -> str:
    """The document's spelling elsewhere decides. Else a word is joined unless it seems a compound."""
    if SPLIT not in text:
        return text
    tokens = set(text.lower().split())
    mixed = [token for token in tokens if not token.isalpha() and SPLIT not in token]
    known = tokens.union(_WORDS.findall(" ".join(mixed)))
    compounds = {pair for token in mixed if "-" in token for pair in pairwise(_WORDS.findall(token))}

    def mend(match: re.Match[str]) -> str:
        head, tail = match[1].lower(), match[2].lower()
        if (head, tail) in compounds or not head or not tail:
            return match[1] + "-"
        if head + tail in known:
            return match[1]
        if tail in _CONJUNCTIONS:
            return match[1] + "- "
        is_compound = (
            len(head) < 2
            or match[2][0].isupper() != match[1].isupper()
            or bool(_HEAD.fullmatch(head) or _TAIL.fullmatch(tail) or _AMBIGUOUS.fullmatch(f"{head}-{tail}"))
            or (head in known and tail in known and min(len(head), len(tail)) > 2 and len(head + tail) > 7)
            or match.string.endswith("-", 0, match.start())
            or bool(_ADDRESS.search(match.string, max(match.start() - 80, 0), match.end() + 80))
        )
        return match[1] + "-" * is_compound

    # Only the words around each break are searched, which is many times quicker than all the text.
    parts: list[str] = []
    done = 0
    while (at := text.find(SPLIT, done)) >= 0:
        start, end = max(text.rfind(" ", done, at) + 1, done), text.find(" ", at)
        end = len(text) if end < 0 else end
        parts += text[done:start], _BROKEN.sub(mend, text[start:end])
        done = end
    return "".join(parts) + text[done:]
