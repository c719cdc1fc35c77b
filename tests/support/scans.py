"""PDFs whose pages are pictures of text."""

import math
import zlib

import pypdfium2

from tests.extract.support import pdf, shown

_SIDE, _SCALE = 320, 2.5


def scanned(*lines, degrees=0, extra=""):
    """Operators that draw a grey picture of these lines, turned anticlockwise about its middle."""
    cos, sin, middle = math.cos(math.radians(degrees)), math.sin(math.radians(degrees)), _SIDE / 2
    turn = f"{cos:f} {sin:f} {-sin:f} {cos:f} {middle} {middle} cm 1 0 0 1 {-middle} {-middle} cm\n"
    text = "".join(shown(line, 30, 250 - 15 * index) for index, line in enumerate(lines))
    document = pypdfium2.PdfDocument(sheets(f"{turn}{text}{extra} BT ET"))
    bitmap = document[0].render(_SCALE, grayscale=True)
    data = zlib.compress(bitmap.to_numpy().tobytes()).hex()
    header = f"/W {bitmap.width}/H {bitmap.height}/CS/G/BPC 8/F[/AHx/Fl]"
    document.close()
    return f"BT ET q {_SIDE} 0 0 {_SIDE} 0 0 cm BI{header} ID {data}> EI Q\n"


def sheets(*pages):
    """A PDF of small square pages, which OCR reads quickly."""
    return pdf(*pages).replace(b"[0 0 612 792]", b"[0 0 %d %d]" % (_SIDE, _SIDE))
