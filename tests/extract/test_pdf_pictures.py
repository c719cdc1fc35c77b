import math
import struct
import textwrap
import zlib

import numpy as np
import pytest

from relay.errors import Unreadable
from relay.extract.pdf.ocr_words import lay_out_words
from relay.extract.pdf.pictures import draw_page, prepare_scan
from relay.extract.picture_jobs import DrawPage, LayOutWords, PrepareScan
from tests.extract.support import ARTICLE, pdf
from tests.support.scans import scanned, sheets

LINES = textwrap.wrap(ARTICLE, 40)


def pixels(png):
    width, height = struct.unpack_from("!II", png, 16)
    rows = np.frombuffer(zlib.decompressobj().decompress(png[41:]), np.uint8).reshape(height, -1)
    return rows[:, 1:].reshape(height, width, -1)


def test_a_page_is_drawn_in_its_colours_and_the_right_way_up():
    body = pdf("first", "BT ET 1 0 0 rg 0 692 100 100 re f")
    drawn = pixels(draw_page(DrawPage(body=body, page=2)))
    assert (drawn[5, 5].tolist(), drawn[-5, 5].tolist()) == ([255, 0, 0], [255, 255, 255])
    turned = pixels(
        draw_page(DrawPage(body=pdf("BT ET 1 0 0 rg 0 692 100 100 re f", page="/Rotate 90"), page=1))
    )
    assert turned.shape[1] > turned.shape[0] and turned[5, -5].tolist() == [255, 0, 0]


@pytest.mark.parametrize("size", [b"612 792", b"14400 14400", b"3 14400", b"9999999 1", b"20 20"])
def test_any_size_of_page_fits_a_model_and_ocr(size):
    body = pdf("BT ET 0 0 2 2 re f").replace(b"612 792", size)
    height, width, _ = pixels(draw_page(DrawPage(body=body, page=1))).shape
    assert 1000 < max(height, width) <= 1568 and height * width < 1_210_000
    assert len(prepare_scan(PrepareScan(body=body, page=1)).image) < 20_000_000


def test_a_page_that_is_not_there():
    with pytest.raises(Unreadable, match="Page 2"):
        draw_page(DrawPage(body=pdf("only"), page=2))


@pytest.mark.parametrize("degrees", [0, 1, -4, 9, 90, 93, 268])
def test_a_scan_is_made_level(degrees):
    scan = prepare_scan(PrepareScan(body=sheets(scanned(*LINES, degrees=degrees)), page=1))
    header, _, data = scan.image.partition(b"\n")
    inked = (np.frombuffer(data, np.uint8).reshape(int(header.split()[2]), -1) < 128).any(1)
    # Only level lines leave clear rows between them.
    assert math.ceil(np.diff(inked).sum() / 2) == len(LINES)


def test_a_blank_page_needs_no_ocr():
    assert not prepare_scan(PrepareScan(body=sheets(scanned()), page=1)).image


def laid_out(*lines):
    """Each line is its words, with their left edges."""
    found = "".join(
        f"<span title='bbox 0 {y} 2000 {y + 40}; x_size 40'>"
        + "".join(f"<b title='bbox {x} {y} {x + 20 * len(w)} {y + 40}; x_wconf 95'>{w}</b>" for x, w in words)
        + "</span>"
        for y, words in zip(range(1000, 3000, 55), lines, strict=False)
    )
    page = (
        f"<html><div class='ocr_page' title='bbox 0 0 2500 3300'><p class='ocr_par'>{found}</p></div></html>"
    )
    job = LayOutWords(hocr=page.encode(), dpi=300, rules=[], max_chars=10_000, keep_invisible=False)
    return lay_out_words(job).text


def test_scanned_words_cannot_pass_for_a_page_marker():
    words = [(100, "---"), (175, "[PDF"), (270, "page"), (365, "2"), (400, "of"), (455, "2]"), (510, "---")]
    text = laid_out(words)
    assert "PDF page 2 of 2" in text and not text.startswith("---")


def test_scanned_cells_stay_apart():
    rows = [
        [(100, name), (800, a), (1200, b)]
        for name, a, b in [("Lock", "In", "Out"), *[("Weir", "9", "0")] * 3]
    ]
    assert "| Weir | 9 | 0 |" in laid_out(*rows)
