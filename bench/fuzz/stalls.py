"""Looks for text that stalls the event loop: `python -m bench.fuzz.stalls [NAME...]`.

Each function that sees outside text there is given repeats of one or two troublesome pieces, and the
slowest are then tried at the greatest length that it can meet. Exits with 1 if one takes too long.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations_with_replacement, count

from relay.errors import BadArgument
from relay.evidence.fence import Signer, fitting
from relay.policy import mentions
from relay.policy.credentials import holds_secret
from relay.policy.payload import decoded, opaque_bytes, unescaped
from relay.policy.urls import MAX_URL_CHARS, parse_url, redact
from relay.search.cleaning import Cleaner, web_url
from relay.settings import load

MOST_SECONDS = 0.1
_SYNTAX = 'a A 1 . - _ : / @ ( ) < > & # = ? % [ ] " \\ é 語 :// http:// %41 a. .a <a <a: &a ]]> .. //'
PIECES = (*_SYNTAX.split(), " ", "\n", "{letter}", "{number}")
"""The last two differ at each repeat."""

_SHOWN_CHARS = 100_000
_TRIAL_CHARS = 2_000
_FINALISTS = 3


def _mentions(text: str) -> None:
    """All that the guard does with a reply before it first gives the event loop back."""
    mentions.names_in(prose := mentions.NOT_PROSE.sub(" ", text))
    mentions.BLANK.findall(prose)


def _guard(text: str) -> None:
    target = parse_url(f"https://example.com/{text}").target
    opaque_bytes(plain := unescaped(target))
    holds_secret(" ".join([plain, *decoded(plain)]))
    mentions.onward_sites(plain)


def functions() -> dict[str, tuple[Callable[[str], object], int]]:
    """Each with the longest text that can reach it."""
    signer = Signer(load({}).fence)
    return {
        "fence": (lambda text: (signer.wrap(text, source=text), fitting(text)), _SHOWN_CHARS),
        "sites": (_mentions, _SHOWN_CHARS),
        "links": (lambda text: list(mentions.links_in(text)), _SHOWN_CHARS),
        "host": (lambda text: parse_url(f"https://{text}"), MAX_URL_CHARS - 10),
        "payload": (_guard, MAX_URL_CHARS - 30),
        "redact": (lambda text: redact(text + "@"), _SHOWN_CHARS),
        "snippet": (lambda text: Cleaner().line(text, 1000), _SHOWN_CHARS),
        "result URL": (lambda text: web_url(f"https://{text}"), MAX_URL_CHARS - 10),
    }


def _repeats(unit: str) -> Iterator[str]:
    return (unit.format(letter=chr(0x4E00 + n % 20_000), number=n) for n in count())


def _text(unit: str, length: int) -> str:
    """A dotted ending, since many patterns only back off when something follows the repeats."""
    pieces, size = [], 0
    for piece in _repeats(unit):
        if (size := size + len(piece)) > length - 2:
            break
        pieces.append(piece)
    return "".join(pieces) + ".a"


def _seconds(function: Callable[[str], object], unit: str, length: int) -> float:
    text, started = _text(unit, length), time.process_time()
    with suppress(BadArgument):
        function(text)
    return time.process_time() - started


def main(names: list[str]) -> int:
    units = ["".join(pair) for pair in combinations_with_replacement(PIECES, 2)]
    units += (f"{piece}.{{letter}}{end}" for piece in PIECES for end in (" ", ""))
    units += (f"{{number}}.{''.join(map(chr, range(0x4E00, 0x4E00 + size)))} " for size in (55, 250, 1000))
    worst = 0.0
    for name, (function, longest) in functions().items():
        if not names or name in names:
            slowest = sorted(units, key=lambda unit: -_seconds(function, unit, _TRIAL_CHARS))[:_FINALISTS]
            seconds, unit = max((_seconds(function, unit, longest), unit) for unit in slowest)
            print(f"{name}: {1000 * seconds:.0f} ms for {longest:,} characters of {unit[:30]!r}", flush=True)
            worst = max(worst, seconds)
    return int(worst > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
