"""Operators that draw the parts of a PDF page, for `support.pdf`."""

import pypdfium2

from relay.extract.jobs import Extract
from relay.extract.page_markers import marker
from relay.extract.pdf.page import read_page
from tests.extract.support import read, shown

FULL = "The harbour master keeps a record of every tide and then has to"
PROSE = [
    "The lock was drained on Monday so",
    "that engineers could look at the gates",
    "for the first time in nineteen years and",
    "found the oak sound above the water",
    "but soft enough below it to be cut out.",
]
MORE = [
    "Boat owners have been told to expect",
    "a closure from November until March",
    "although those who are moored above",
    "the weir may stay where they are for",
    "as long as the pumps keep working.",
]


def text_of(body, **options):
    return read(body, **options).text.removeprefix(marker(1, 1) + "\n\n")


def page_of(body):
    with pypdfium2.PdfDocument(body) as document:
        return read_page(document[0], Extract(body=body))


def lines(*texts, top=700, x=72):
    return "".join(shown(text, x, top - 14 * index) for index, text in enumerate(texts))


def bold(text, x=72, y=700, size=12):
    return shown(text, x, y, size).replace("/F1", "/F2")


def cells(rows, columns=(72, 192, 312, 432), top=700, step=14):
    return "".join(
        shown(text, x, top - step * number)
        for number, row in enumerate(rows)
        for x, text in zip(columns, row, strict=False)
        if text
    )


def rule(x0, y0, x1, y1):
    return f"{x0} {y0} m {x1} {y1} l S\n"


def grid(xs, ys):
    return "".join(rule(x, ys[0], x, ys[-1]) for x in xs) + "".join(rule(xs[0], y, xs[-1], y) for y in ys)


def box(x, y, width, height, colour="0.9 g"):
    return f"q {colour} {x} {y} {width} {height} re f Q\n"


def picture(x, y, width, height):
    return f"q {width} 0 0 {height} {x} {y} cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 40> EI Q\n"
