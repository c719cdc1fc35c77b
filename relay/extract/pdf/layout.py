"""From a page's lines to paragraphs and tables."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import groupby, pairwise

from relay.extract import markdown
from relay.extract.pdf.line import Line
from relay.extract.pdf.text_layer import ITEM, SPLIT, UNSPACED

_LABEL = re.compile(r"[A-Z][\w ]{1,25}: ")
_BULLET = re.compile(r"[•◦▪■●‣\uf0b7\uf0a7] ?|- ")
_ENDS = tuple(".!?:;{}。")
_LEADER = re.compile(r"(?: ?\.){6,}")
_WORDS = re.compile(r"[^\W\d_]+")
_BROKEN = re.compile(rf"(?<![^\W\d_])([^\W\d_]*+){SPLIT}([^\W\d_]*)")
# A shorter line is more likely a label or a verse than a line that ran out of room.
_MIN_FULL_HEIGHTS = 10
_MAX_HEAD_LINES = 3
_MIN_ALIGNED_ROWS = 4


def blocks(lines: list[Line], max_chars: int) -> Iterator[str]:
    for (level, divided), group in groupby(lines, lambda line: (line.level, bool(line.cells))):
        if level:
            yield from (markdown.heading(level, markdown.escape(line.text)) for line in group)
        elif divided:
            yield from _tabular(list(group), max_chars)
        else:
            yield from map(_paragraph, _runs(list(group)))


def _runs(lines: list[Line]) -> Iterator[list[Line]]:
    """Lines of one size that follow each other down a column, at the usual distance."""
    steps = sorted(
        step
        for above, line in pairwise(lines)
        if 0.7 < (step := (above.bottom - line.bottom) / line.height) < 2.6
    )
    usual = steps[len(steps) // 3] if len(steps) > 2 else 1.3
    run = lines[:1]
    for above, line in pairwise(lines):
        step = (above.bottom - line.bottom) / max(line.height, above.height)
        follows = -0.7 < step < 1.25 * usual and (step < 0.7 or 0.8 < line.height / above.height < 1.25)
        if not follows and not above.text.endswith(SPLIT):
            yield run
            run = []
        run.append(line)
    yield run


def _paragraph(lines: list[Line]) -> str:
    parts = [[lines[0].text]]
    for index, (above, line) in enumerate(pairwise(lines)):
        near = lines[max(index - 2, 0) : index + 3]
        spare = max(each.right for each in near if each.left <= above.right or each is above) - above.right
        word = 1 if UNSPACED.match(line.text) else len(line.text.partition(" ")[0]) + 2
        full = (
            spare < word * (line.right - line.left) / len(line.text)
            and above.right - above.left > _MIN_FULL_HEIGHTS * above.height
        )
        ended = above.text.endswith(_ENDS) and (
            len(parts[-1]) == 1 or line.left > above.left + line.height / 2
        )
        ended = ended or bool(_LABEL.match(line.text))
        if above.text.endswith(SPLIT):
            parts[-1].append(line.text)
        elif full and not ended and not ITEM.match(line.text) and not _LEADER.search(above.text):
            unspaced = UNSPACED.match(above.text[-1]) and UNSPACED.match(line.text)
            tight = unspaced or (above.text[-1] in "-–" and above.text[-2:-1].isdigit())
            parts[-1].append(line.text if tight else " " + line.text)
        else:
            parts.append([line.text])
    return "\n".join(_text("".join(part)) for part in parts)


def _text(text: str) -> str:
    bullet = _BULLET.match(text)
    if ".." in text or ". ." in text:
        text = _LEADER.sub(" …", text)
    if bullet:
        return "- " + markdown.escape(text[bullet.end() :])
    return markdown.paragraph(markdown.escape(text))


def _tabular(lines: list[Line], max_chars: int) -> Iterator[str]:
    # Headings that span columns hide the gaps between them, so they may have to stay outside.
    for skip in range(min(_MAX_HEAD_LINES + 1, len(lines) - 1)):
        body = lines[skip:]
        if rows := _grid(body, _by_gaps(body), max_chars) or _grid(body, _by_fullest(body), max_chars):
            yield _loose(lines[:skip])
            yield markdown.table(rows, max_chars)
            return
    yield _loose(lines)


def _loose(lines: list[Line]) -> str:
    return "\n".join(
        _text(" | ".join(cell.text for cell in line.cells) if len(line.cells) > 2 else line.text)
        for line in lines
    )


def _by_gaps(lines: list[Line]) -> list[float]:
    """Where columns start: after each gap that runs through all the lines."""
    starts: list[float] = []
    edge = float("-inf")
    for cell in sorted((cell for line in lines for cell in line.cells), key=lambda cell: cell.left):
        if cell.left > edge or not starts:
            starts.append(cell.left)
        edge = max(edge, cell.right)
    # A heading set left over figures set right leaves a gap between them, yet they are one column.
    head = {bisect_right(starts, cell.left) for cell in lines[0].cells}
    body = {bisect_right(starts, cell.left) for line in lines[1:] for cell in line.cells}
    kept = starts[:1]
    for column, start in enumerate(starts[1:], 2):
        pair = {column - 1, column}
        apart = len(pair & head) == len(pair & body) == 1 and not pair & head & body
        # The first column often has no heading of its own.
        if not apart or column == 2 or kept[-1] != starts[column - 2] or len(lines) < _MIN_ALIGNED_ROWS:
            kept.append(start)
    return kept


def _by_fullest(lines: list[Line]) -> list[float]:
    """Where columns start: between the cells of the line that has most."""
    cells = max((line.cells for line in lines), key=len)
    return [float("-inf"), *((before.right + cell.left) / 2 for before, cell in pairwise(cells))]


def _grid(lines: list[Line], starts: list[float], max_chars: int) -> list[list[markdown.Cell]]:
    """The cells by column, or nothing unless each has one to itself."""
    size = len(starts) * len(lines)
    if not 6 <= size <= min(max_chars, 2.5 * sum(len(line.cells) for line in lines)):
        return []
    named = all(any(map(str.isalpha, cell.text)) for cell in lines[0].cells)
    rows = []
    for line in lines:
        placed = {
            bisect_right(starts, (cell.left + max(cell.left, cell.right)) / 2) - 1: markdown.escape(cell.text)
            for cell in line.cells
        }
        if len(placed) < len(line.cells):
            return []
        header = named and line is lines[0]
        rows.append([markdown.Cell(placed.get(column, ""), header) for column in range(len(starts))])
    return rows


def mend_hyphens(text: str) -> str:
    """Join a word split at a line's end if the document spells it so elsewhere.

    Otherwise the hyphen stays, since nothing else tells "re-sign" from "resign".
    """
    if SPLIT not in text:
        return text
    tokens = set(text.split())
    broken = {token for token in tokens if SPLIT in token}
    whole = " ".join(tokens - broken).lower()
    known = set(_WORDS.findall(whole))
    words = sorted(known)
    compounds = {pair for token in whole.split() if "-" in token for pair in pairwise(_WORDS.findall(token))}

    def mend(match: re.Match[str]) -> str:
        head, tail = match[1].lower(), match[2].lower()
        stem = head + tail[:3]
        at = bisect_left(words, stem)
        inflected = tail not in known and at < len(words) and words[at].startswith(stem)
        joined = head and tail and (head, tail) not in compounds and (head + tail in known or inflected)
        return match[1] + ("" if joined else "-") + match[2]

    pieces = text.split(" ")
    return " ".join(_BROKEN.sub(mend, piece) if SPLIT in piece else piece for piece in pieces).replace(
        SPLIT, "-"
    )
