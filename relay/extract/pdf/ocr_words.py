"""From the words that OCR found, as hOCR, to Markdown, by the same layout as any other page."""

from lxml import etree

from relay.extract.invisible import strip_invisible
from relay.extract.pdf.headings import mark_headings
from relay.extract.pdf.layout import lay_out
from relay.extract.pdf.model import Drawing, PageContent, RuledLine, Span
from relay.extract.pdf.paragraphs import UNSPACED
from relay.extract.pdf.phrases import FIGURE
from relay.extract.pdf.writing import write_pages
from relay.extract.picture_jobs import LayOutWords, OcrReading

# Tesseract's confidence, out of 100.
_SURE, _NOISE = 70, 35
_USUAL_POINTS = 10
# Tesseract measures from the top of a d to the foot of a p, which is less than the size of the type.
_EM = 1.1
_SAME_RULE_POINTS = 3

_Word = tuple[str, float, list[float]]
"""Its text, its confidence and its box."""


def lay_out_words(job: LayOutWords) -> OcrReading:
    root = etree.fromstring(job.hocr, etree.XMLParser(resolve_entities=False, recover=True))
    lines = [(line, _words(line)) for line in root.iterfind(".//*[@class='ocr_par']/*")]
    counts = [(sum(map(str.isalnum, text)), score) for _, words in lines for text, score, _ in words]
    sure = sum(count for count, score in counts if score >= _SURE)
    unsure = sum(count for count, _ in counts) - sure
    # Specks and drawings come out as lines in which no word is likely.
    lines = [(line, words) for line, words in lines if any(score >= _NOISE for _, score, _ in words)]
    if not lines or not sure:
        return OcrReading("", sure, unsure)
    sizes = sorted(_size(line) for line, words in lines for _ in words)
    body = sizes[len(sizes) // 2]
    scale = 72 / job.dpi if job.dpi else _USUAL_POINTS / body
    sheet = root.find(".//*[@class='ocr_page']")
    assert sheet is not None
    *_, width, height = _property(sheet, "bbox")
    page = PageContent(
        width=width * scale,
        height=height * scale,
        spans=[span for line, words in lines for span in _spans(line, words, body, scale)],
        drawing=Drawing(
            _merged([RuledLine(y * scale, x * scale, end * scale) for x, y, end, _ in job.rules if x != end]),
            _merged([RuledLine(x * scale, y * scale, end * scale) for x, y, _, end in job.rules if y != end]),
        ),
    )
    for order, span in enumerate(page.spans):
        span.order = order
    layouts = [lay_out(page)]
    mark_headings(layouts, [page])
    text = write_pages([page], layouts, [], 1, job.max_chars).partition("\n")[2].strip()
    return OcrReading(text if job.keep_invisible else strip_invisible(text)[0], sure, unsure)


def _property(element: etree._Element, name: str) -> list[float]:
    for part in element.get("title", "").split("; "):
        if part.startswith(f"{name} "):
            return [float(number) for number in part.split()[1:]]
    return []


def _words(line: etree._Element) -> list[_Word]:
    texts = ((word, "".join("".join(map(str, word.itertext())).split())) for word in line)
    # An upright rule is often read as a bar.
    return [
        (text.strip("|"), _property(word, "x_wconf")[0], _property(word, "bbox"))
        for word, text in texts
        if text.strip("|")
    ]


def _size(line: etree._Element) -> float:
    return max([*_property(line, "x_size"), 1])


def _spans(line: etree._Element, words: list[_Word], body: float, scale: float) -> list[Span]:
    """One for each run of words without a wide gap."""
    # Measured sizes waver from line to line, and layout takes any change for a new paragraph.
    ratio = _size(line) / body
    size = _EM * body * scale * (1 if 0.75 < ratio < 1.25 else round(ratio * 4) / 4 or 0.25)
    start, _, end, bottom = _property(line, "bbox")
    slope, rise = _property(line, "baseline") or (0, 0)
    baseline = (bottom + rise + slope * (end - start) / 2) * scale
    spans: list[Span] = []
    before = ""
    for text, _, box in words:
        left, right = box[0] * scale, box[2] * scale
        # Two numbers must stay apart if they may be two cells.
        reach = 0.55 if FIGURE.fullmatch(before) and FIGURE.fullmatch(text) else 1
        last = spans[-1] if spans else None
        if last and max(left - last.right, last.left - right) < reach * size:
            glue = "" if UNSPACED.match(before[-1]) and UNSPACED.match(text) else " "
            last.edges = (*last.edges, left, right) if glue and last.edges and left > last.left else ()
            last.text += glue + text
            last.left, last.right = min(left, last.left), max(right, last.right)
        else:
            top = baseline - 0.8 * size
            spans.append(Span(left, top, right, top + size, text, round(size, 1) or 1, edges=(left, right)))
        before = text
    return spans


def _merged(rules: list[RuledLine]) -> list[RuledLine]:
    """A line on paper is several pixels thick, and was found once for each."""
    kept: list[RuledLine] = []
    for rule in sorted(rules, key=lambda rule: rule.at):
        for other in reversed(kept):
            if rule.at - other.at <= _SAME_RULE_POINTS and rule.start < other.end and other.start < rule.end:
                other.start, other.end = min(other.start, rule.start), max(other.end, rule.end)
                break
        else:
            kept.append(rule)
    return kept
