"""Signs that a font draws without saying which they are."""

import pytest

from tests.extract.pdf_pages import text_of
from tests.extract.support import pdf, shown

MINUS, UNDERSCORE, MACRON, BLOB = (
    (80, 230, 690, 270),
    (0, -120, 700, -80),
    (150, 600, 550, 640),
    (80, 0, 690, 600),
)


def with_sign(before, after, code, ink, turn="", name="Signs"):
    """A line with one glyph whose ink is this box, in a font that gives it a name of no meaning."""
    left, bottom, right, top = ink
    glyph = f"780 0 {left} {bottom} {right} {top} d1 {left} {bottom} {right - left} {top - bottom} re f"
    font = (
        f"/F5<</Type/Font/Subtype/Type3/FontBBox[0 -200 780 800]/FontMatrix[.001 0 0 .001 0 0]/Name/{name}"
        f"/FirstChar {code}/LastChar {code}/Widths[780]/CharProcs<</C0 7 0 R>>"
        f"/Encoding<</Differences[{code}/C0]>>>>"
    )
    line = f"{turn} BT /F1 12 Tf 72 500 Td ({before}) Tj /F5 12 Tf <{code:02x}> Tj /F1 12 Tf ({after}) Tj ET"
    body = pdf(line, more=[f"<</Length {len(glyph)}>>\nstream\n{glyph}\nendstream"])
    return text_of(body.replace(b"/F1 3 0 R", b"/F1 3 0 R" + font.encode()))


@pytest.mark.parametrize("code", [1, 2, 3, 9, 13, ord("2")])
@pytest.mark.parametrize("turn", ["", "0 1 -1 0 612 0 cm", "0 -1 1 0 0 792 cm"])
def test_a_minus_is_known_by_its_shape(code, turn):
    assert with_sign("It fell to ", "0.93 volts", code, MINUS, turn) == "It fell to −0.93 volts"


@pytest.mark.parametrize("ink", [UNDERSCORE, MACRON, BLOB])
@pytest.mark.parametrize("code", [2, 3])
def test_another_sign_of_a_number_leaves_a_mark(ink, code):
    assert with_sign("It was ", "5 volts", code, ink) == "It was \ufffd5 volts"
    assert with_sign("It was 5 ", " 3 volts", code, ink) == "It was 5 \ufffd 3 volts"


def test_a_bullet_before_a_number_leaves_none():
    assert with_sign("", " 5 ports were shut", 3, BLOB) == "5 ports were shut"


def test_the_grave_accent_of_a_rupee_font_is_the_rupee_sign():
    body = pdf(shown("Sales of `67,845 crore"))
    assert "₹" not in text_of(body)
    assert text_of(body.replace(b"/Helvetica/", b"/ITFRupee/")) == "Sales of ₹67,845 crore"
