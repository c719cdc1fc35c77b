"""From spans to phrases, which end at a wide gap or a rule, and from phrases to rows."""

import re
from bisect import bisect_left
from operator import attrgetter

from msgspec.structs import replace

from relay.extract.pdf.model import RuledLine, Span, around
from relay.extract.pdf.spelling import RIGHT_TO_LEFT

# In ems: the least gap between words, between figures that may be two cells, and between any two cells.
WORD_GAP = 0.12
FIGURE_GAP = 0.45
CELL_GAP = 0.75

FIGURE = re.compile(
    r"[(\[<>≤≥~*±+−–-]{0,2} ?[$€£¥]? ?[−–-]?[.,]?\d[\d.,:/ ]*+(?:[%‰)\]*†‡€$£ ]|\^\w+){0,4}+[a-zA-Z]?"
)
"""A number, with the signs that tables put around one."""
BULLETS = "•◦▪▫■□●○‣∙·➢➤►▶✓✔❖◆♦\uf000-\uf8ff"
ITEM = re.compile(rf"[{BULLETS}]|(?:[-–*o]|\(?(?:\d{{1,3}}|[a-zA-Z]|[ivx]{{2,4}}|[IVX]{{2,4}})[.)])(?: |$)")
"""What opens an item of a list."""
LABEL = re.compile(r"[A-Z][\w .#/-]{1,25}: ")
"""What opens a field of a form."""
_EXPONENT = re.compile(r"[−–-]?\d")
_USUAL_GAP = 0.35
_SAMPLES = 16
_SLICE = 3.0
_MAX_SIZE = 50
_FAR = float("inf")

by_left = attrgetter("left")


def find_phrases(spans: list[Span], walls: list[RuledLine]) -> list[Span]:
    """Joins neighbours, in whatever order they were drawn."""
    places = [wall.at for wall in walls]
    stretch = _stretch(spans)
    groups: list[list[Span]] = []
    # For each thin slice of the page's height, the phrase that has got furthest to the right.
    latest: dict[int, list[Span]] = {}
    for span in sorted(spans, key=by_left):
        middle = (span.top + span.bottom) / 2
        # A note's number may be raised by more than its own height.
        reach = (1.1 if len(span.text) < 6 else 0.45) * (span.size if span.size < _MAX_SIZE else _MAX_SIZE)
        start = span.left - CELL_GAP * stretch * span.size
        chosen, over, nearest = None, None, _FAR
        for index in range(int((middle - reach) / _SLICE), int((middle + reach) / _SLICE) + 1):
            if index in latest and (last := (group := latest[index])[-1]).right > start:
                offset = abs((last.top + last.bottom) / 2 - middle)
                if offset > 1 and len(group) > 1:
                    # The last one may be raised, and this one back on the line.
                    offset = min(offset, abs((group[-2].top + group[-2].bottom) / 2 - middle))
                if offset < nearest and _goes_on(
                    last, span, offset, stretch if 0 <= span.order - last.order <= 1 else 1
                ):
                    chosen, nearest = group, offset
                elif last.right > span.right and offset < 0.6 * last.size:
                    over = group
        if chosen is None and over and len(span.text) < 6 and _fills_hole(span, over):
            continue
        if chosen and chosen[-1].text == span.text and _is_copy(chosen[-1], span):
            continue
        if chosen is None or (walls and _is_walled(chosen[-1], span, walls, places)):
            chosen = []
            groups.append(chosen)
        chosen.append(span)
        latest[int(middle / _SLICE)] = chosen
    return [join(_in_reading_order(group)) if len(group) > 1 else group[0] for group in groups]


def _stretch(spans: list[Span]) -> float:
    """How much wider than usual the page's word gaps are. OCR boxes the ink alone, which leaves wide ones."""
    gaps = []
    for at in range(1, len(spans), 1 + len(spans) // _SAMPLES):
        last, span = spans[at - 1], spans[at]
        if len(span.edges) > 6 or span.fixed_pitch:
            gaps.append(0.0)
        elif span.text[0].islower() and 0 < (gap := (span.left - last.right) / span.size) < 1.5:
            gaps += [gap] * (abs(span.top - last.top) < span.size / 2)
    usual = sorted(gaps)[len(gaps) // 2] if len(gaps) > 3 else 0
    return min(max(usual / _USUAL_GAP, 1), 1.9)


def _fills_hole(span: Span, group: list[Span]) -> bool:
    """Puts a subscript or a sign that is drawn after its line into the room that was left for it."""
    host = group[-1]
    at = bisect_left(host.edges, (span.left + span.right) / 2)
    if at % 2 or not 0 < at < len(host.edges) or host.edges[at] < span.right - 0.1 * host.size:
        return False
    before, after = split(host, at // 2)
    after.attached = False
    group[-1:] = before, span, after
    return True


def _is_copy(last: Span, span: Span) -> bool:
    """Drawn again for a shadow, or to look bold."""
    return last.text == span.text and span.left - last.left < min(
        0.15 * span.size, (last.right - last.left) / 2
    )


def _goes_on(last: Span, span: Span, offset: float, stretch: float) -> bool:
    small, large = (last.size, span.size) if last.size < span.size else (span.size, last.size)
    gap = span.left - last.right
    is_raised = (
        span.size < 0.85 * last.size and span.bottom < last.bottom and -0.1 * large < gap < 0.3 * large
    )
    if (
        offset > (0.7 if is_raised else 0.48) * large
        or large > 2.2 * small
        or gap > CELL_GAP * stretch * large
    ):
        return False
    if gap < -0.3 * large:
        return _is_copy(last, span) or (offset > 0.1 * large and gap > -large)
    if gap <= FIGURE_GAP * large:
        return True
    if last.text[-1] in "0123456789%)" and FIGURE.fullmatch(span.text.partition(" ")[0]):
        return False
    if stretch > 1:
        return gap <= CELL_GAP * large or not (FIGURE.fullmatch(span.text) or FIGURE.fullmatch(last.text))
    # A stretched line has all its gaps wide. One wide gap among narrow ones parts two cells.
    edges = span.edges[1:3] if len(span.edges) > 2 else last.edges[1:3]
    return len(edges) < 2 or edges[1] - edges[0] > 0.6 * gap or last.text[-1] in ".,:;?!”)"


def _is_walled(last: Span, span: Span, walls: list[RuledLine], places: list[float]) -> bool:
    middle = (span.top + span.bottom) / 2
    near = walls[bisect_left(places, last.right - 1) : bisect_left(places, span.left + 1)]
    return any(wall.start < middle < wall.end and wall.end - wall.start > span.size for wall in near)


def join(spans: list[Span]) -> Span:
    """Spans of one line, given in reading order, as one. It looks like the one that takes up most room."""
    if len(spans) == 1:
        return spans[0]
    main = last = spans[0]
    text, edges = [last.text], list(last.edges)
    left, right, plain = last.left, last.right, 0 if last.bold else len(last.text)
    has_edges, has_marks, fixed_pitch, gapped = bool(edges), last.marked, last.fixed_pitch, False
    for span in spans[1:]:
        glue = _glue(last, span, len(text) == 1)
        text += glue, span.text
        has_edges = has_edges and bool(span.edges) and glue != " | "
        if has_edges and glue != " ":
            edges[-1:] = span.edges[1:]
        else:
            edges += span.edges
        if len(span.text) * span.size * span.size > len(main.text) * main.size * main.size:
            main = span
        left, right = span.left if span.left < left else left, span.right if span.right > right else right
        plain += 0 if span.bold else len(span.text)
        has_marks, fixed_pitch = has_marks or span.marked, fixed_pitch and span.fixed_pitch
        gapped = gapped or (span.left - last.right > 3.5 * span.size and len(last.text) > 6)
        last = span
    whole = "".join(text)
    if has_marks:
        text[::2] = [span.marked or span.text for span in spans]
    return replace(
        main,
        left=left,
        right=right,
        text=whole,
        bold=main.bold and (plain < 4 or plain < 0.15 * len(whole)),
        fixed_pitch=fixed_pitch,
        edges=tuple(edges) if has_edges else (),
        marked="".join(text) if has_marks else "",
        attached=False,
        gapped=gapped,
    )


def _in_reading_order(spans: list[Span]) -> list[Span]:
    """From the right in a right-to-left line, but for stretches of other scripts within it."""
    if not RIGHT_TO_LEFT.search("".join([span.text for span in spans])):
        return spans
    backwards = [bool(RIGHT_TO_LEFT.search(span.text)) for span in spans]
    letters = sum(len(span.text) for span, flag in zip(spans, backwards, strict=True) if flag)
    if 3 * letters < sum(len(span.text) for span in spans):
        return spans
    stretches: list[list[Span]] = [[]]
    for span, flag in zip(spans, backwards, strict=True):
        if flag or not any(map(str.isalnum, span.text)):
            stretches += [span], []
        else:
            stretches[-1].append(span)
    return [span for stretch in reversed(stretches) for span in stretch]


def _glue(last: Span, span: Span, opens_line: bool) -> str:
    em = last.size if last.size > span.size else span.size
    gap = (span.left - last.right if span.right > last.left else last.left - span.right) / em
    digits = last.text[-1].isdigit() and span.text[0].isdigit()
    if gap > FIGURE_GAP:
        are_figures = (
            digits and not last.fixed_pitch and FIGURE.fullmatch(last.text) and FIGURE.fullmatch(span.text)
        )
        is_field = gap > 3 and LABEL.match(span.text + " ")
        return " | " if are_figures or is_field or (digits and gap > 2) else " "
    rise = ((last.bottom - 0.2 * last.size) - (span.bottom - 0.2 * span.size)) / em
    if gap < 0.25 and span.size < 0.9 * last.size:
        # So that ten cubed does not read as 103.
        if rise > 0.15 and _EXPONENT.match(span.text):
            return "^"
        if digits and rise < -0.1:
            return "_"
    is_note_number = opens_line and rise < -0.15 and last.size < 0.9 * span.size and len(last.text) < 4
    is_level = -0.1 < rise < 0.1
    overlaps = gap < -0.25 and is_level and last.text[-1].isalnum() and span.text[0].isalnum()
    if is_note_number or overlaps or (digits and not is_level):
        return " "
    return " " if gap > (0.3 if span.attached and span.order == last.order + 1 else WORD_GAP) else ""


def split(span: Span, word: int) -> tuple[Span, Span]:
    """The span before that word, and from it on. It must have `edges`."""
    words, marked, edges = span.text.split(" "), span.marked.split(" "), span.edges
    before, after = (
        replace(span, text=" ".join(words[part]), marked=" ".join(marked[part]) if span.marked else "")
        for part in (slice(word), slice(word, None))
    )
    before.edges, after.edges = edges[: 2 * word], edges[2 * word :]
    before.right, after.left = before.edges[-1], after.edges[0]
    return before, after


def find_rows(phrases: list[Span]) -> list[list[Span]]:
    """Phrases that stand level with each other: from the top, and each row from the left."""
    rows: list[list[Span]] = []
    anchor, size = float("-inf"), 0.0
    for phrase in sorted(phrases, key=lambda phrase: phrase.top + phrase.bottom):
        middle = (phrase.top + phrase.bottom) / 2
        drop = middle - anchor
        if drop > 0.8 * size or drop > 0.8 * phrase.size or 0.42 * size < drop > 0.42 * phrase.size:
            rows.append([phrase])
            anchor, size = middle, phrase.size
        else:
            rows[-1].append(phrase)
            if phrase.size > size:
                anchor, size = middle, phrase.size
    for row in rows:
        if len(row) > 1:
            row.sort(key=by_left)
    return rows


def join_turned(spans: list[Span]) -> list[Span]:
    """Text that runs across the page's is joined in the order of drawing."""
    joined = [replace(span, marked="") for span in spans[:1]]
    for span in spans[1:]:
        last = joined[-1]
        gap = max(span.top - last.bottom, last.top - span.bottom)
        if gap < CELL_GAP * span.size and abs(span.left - last.left) < span.size / 2:
            last.text += ("" if span.attached else " ") + span.text
            last.left, last.top, last.right, last.bottom = around([last, span])
        else:
            joined.append(replace(span, marked=""))
    # So that the names of a table's columns make one row, however long each is.
    for span in joined:
        span.top = max(span.top, span.bottom - span.size)
    return joined


def with_markers(row: list[Span]) -> list[Span]:
    """The bullet or number of an item is part of its text, not a column."""
    joined = row[:1]
    for at, span in enumerate(row[1:], 1):
        marker, rest = joined[-1], row[at + 1 :]
        if (
            len(marker.text) < 7
            and span.left - marker.right < 3.5 * span.size
            and not FIGURE.fullmatch(span.text)
        ):
            is_item = ITEM.fullmatch(marker.text) and not any(
                FIGURE.fullmatch(each.text) for each in rest[:1]
            )
            # Further along a row, what looks like one may end a line of the column before.
            if (is_item and (at == 1 or abs(span.order - marker.order) < 8)) or (
                at == 1 and not rest and marker.text.isdecimal() and len(span.text) > 30
            ):
                joined[-1] = join([marker, span])
                continue
        joined.append(span)
    return joined
