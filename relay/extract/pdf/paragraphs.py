"""From the lines of a column to paragraphs."""

import re
from itertools import pairwise

from relay.extract.pdf.inline import without_last_character
from relay.extract.pdf.model import SPLIT, Paragraph, Span, around
from relay.extract.pdf.phrases import ITEM, LABEL

CAPTION = re.compile(
    r"(?:Table|Tab\.|Figure|Fig\.?|Chart|Exhibit|Graph|Diagram|Plate|Map|Photo|Listing|Algorithm|Tabelle|Abbildung"
    r"|Abb\.|Tableau|Tabla|Cuadro|Figura|Tabella|Tabela|Tabel|Таблица|Рисунок|Рис\.|表|图|図)"
    r"(?::| ?(?:[A-Z]{1,3}[.-]?)?\d| [IVX]+\b| [A-Z][.:])",
    re.IGNORECASE,
)
LEADER = re.compile(r"(?: ?[.·…]){6,}")
UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef]")
"""Chinese and Japanese, which put no space where a line breaks."""
ENDS = tuple(".!?:;{}。")

_HYPHENS = "-\xad‐"
# In ems. A shorter line is more likely a label or a verse than a line that ran out of room.
_MIN_FULL = 8


def usual_step(flows: list[list[Span]]) -> float:
    """From one line of a paragraph to the next, in ems."""
    steps = sorted(
        step
        for lines in flows
        for above, line in pairwise(lines)
        if 0.8 < (step := (line.bottom - above.bottom) / line.size) < 2.8
        and line.text[0].isalpha()
        and not line.text[0].isupper()
    )
    return steps[len(steps) // 2] if len(steps) > 1 else 1.3


def find_paragraphs(lines: list[Span], usual: float) -> list[Paragraph]:
    run, wrapped = lines[:1], [False]
    runs = [(run, wrapped)]
    widest = max([line.right for line in lines])
    for index, (above, line) in enumerate(pairwise(lines)):
        width = above.right - above.left
        runs_on = line.text[0].islower() and not above.text.endswith(ENDS)
        # A line is full if the next word would not have fitted. Within a sentence, nearly full will do.
        needed = _first_word(line) + (0.25 * width if runs_on else 0)
        is_full = width > _MIN_FULL * above.size and (
            widest - above.right < needed or _edge(lines, index) - above.right < needed
        )
        if runs_on and is_full and _is_next_line(above, line, usual):
            run.append(line)
            wrapped.append(line.text[1:2] not in ".) " or not ITEM.match(line.text))
        elif _opens_paragraph(run, line, usual, is_full):
            run, wrapped = [line], [False]
            runs.append((run, wrapped))
        else:
            run.append(line)
            wrapped.append(_wraps(above, line, is_full, not wrapped[-1]))
    return [Paragraph(*around(run), run, wrapped) for run, wrapped in runs]


def _edge(lines: list[Span], index: int) -> float:
    """How far right the lines around one reach, since a picture may narrow the column."""
    own = lines[index]
    return max(
        [line.right for line in lines[max(index - 2, 0) : index + 4] if line.left <= own.right],
        default=own.right,
    )


def _is_next_line(above: Span, line: Span, usual: float) -> bool:
    return (
        above.size == line.size
        and above.level == line.level
        and line.bottom - above.bottom < 1.18 * usual * line.size
    )


def _first_word(line: Span) -> float:
    """Its width, with the space before it."""
    if line.text[0] > "\u2fff" and UNSPACED.match(line.text):
        return line.size
    if line.edges:
        return line.edges[1] - line.edges[0] + 0.6 * line.size
    return len(line.text.partition(" ")[0]) * (line.right - line.left) / len(line.text) + 0.6 * line.size


def _opens_paragraph(run: list[Span], line: Span, usual: float, is_full: bool) -> bool:
    above = run[-1]
    em = max(line.size, above.size)
    step = (line.bottom - above.bottom) / em
    if step * em < 0.7 * min(line.size, above.size) or (step < 0.7 and len(line.text) < 12):
        return False
    goes_on = line.text[0].islower() and is_full
    is_title = (line.bold and above.bold and is_full) or line.size > 15
    if step > max(1.18 * usual, 1.55 if is_title else 0) and not (goes_on and step < 2.1):
        return True
    if above.level != line.level or abs(line.size - above.size) > (0.25 if goes_on else 0.07) * em:
        return True
    if goes_on:
        return False
    if (
        above.bold != line.bold
        and (len(run) < 4 or line.bold)
        and (not is_full or above.text.endswith(ENDS) or len(run) == 1)
    ):
        return True
    if (above.font != line.font or above.colour != line.colour) and len(run) == 1 and not is_full:
        return not ITEM.match(line.text) or not ITEM.match(above.text)
    is_indented = (
        0.7 * em < line.left - above.left < 5 * em and len(run) > 1 and above.left < run[-2].left + 1
    )
    return (
        is_indented
        and above.text.endswith((*ENDS, '"', "”", ")"))
        and not line.fixed_pitch
        and not ITEM.match(line.text)
    )


def _wraps(above: Span, line: Span, is_full: bool, opens: bool) -> bool:
    if is_broken(above.text) and line.text[0].islower():
        return True
    if (
        not is_full
        or ITEM.match(line.text)
        or LABEL.match(line.text)
        or (above.text[-1].isalnum() and LEADER.search(above.text[-16:]))
    ):
        return False
    # A line that ends in a page number or a value, set far off, is full only for that reason.
    if above.gapped and not line.text[0].islower():
        return False
    # Two numbers must not come to stand side by side as if they were one.
    if above.text[-1].isdigit() and line.text[0].isdigit():
        return False
    return not (above.text.endswith(ENDS) and (opens or line.left > above.left + line.size / 2))


def is_broken(text: str) -> bool:
    return text[-1] in _HYPHENS and text[-2:-1].isalpha()


def unwrap(lines: list[Span]) -> str:
    """The marked text of lines that each go on from the last."""
    parts = [lines[0].marked or lines[0].text]
    for above, line in pairwise(lines):
        end = above.text[-1]
        if end in _HYPHENS and is_broken(above.text):
            parts[-1] = without_last_character(parts[-1]) + ("" if end == "\xad" else SPLIT)
        elif not (
            (end in "-–—/" and above.text[-2:-1] not in " ")
            or (end > "\u2fff" and UNSPACED.match(end) and UNSPACED.match(line.text))
        ):
            parts.append(" ")
        parts.append(line.marked or line.text)
    return "".join(parts)
