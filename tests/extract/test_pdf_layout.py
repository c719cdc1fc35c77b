import random

import pytest

from relay.extract.page_markers import MARKER
from relay.extract.pdf.layout import lay_out
from relay.extract.pdf.model import PageContent, Span
from tests.extract.pdf_pages import MORE, PROSE, bold, cells, grid, lines, picture, rule, text_of
from tests.extract.support import pdf, read, shown

FIRST, SECOND = " ".join(PROSE), " ".join(MORE)


@pytest.mark.parametrize("seed", range(4))
def test_columns_and_titles_are_in_reading_order_however_they_are_drawn(seed):
    drawn = cells(zip(PROSE, MORE, strict=True), (72, 310)).splitlines(keepends=True)
    drawn += [shown("The winter works at the weir", 150, 735, 20), shown("Printed for the trust " * 4, y=560)]
    if seed:
        random.Random(seed).shuffle(drawn)
    blocks = text_of(pdf("".join(drawn))).split("\n\n")
    assert blocks[:3] == ["# The winter works at the weir", FIRST, SECOND]


def test_a_sentence_goes_on_in_the_next_column():
    page = lines(*PROSE[:4]) + lines(*MORE[1:], x=310)
    assert text_of(pdf(page)) == " ".join(PROSE[:4] + MORE[1:])


def test_a_table_beside_prose_is_read_by_itself():
    table = [["Port", "High"], ["Dover", "6.7"], ["Leith", "5.5"], ["Oban", "4.0"], ["Hull", "7.5"]]
    text = text_of(pdf(lines(*PROSE) + cells(table, (340, 440))))
    assert text.startswith(f"{FIRST}\n\n| Port | High |\n| --- | --- |\n| Dover | 6.7 |")


@pytest.mark.parametrize("matrix", ["0 1 -1 0 780 0", "0 -1 1 0 -200 790", "-1 0 0 -1 612 792"])
def test_turned_pages_read_as_upright_ones(matrix):
    page = f"BT ET {matrix} cm {cells(zip(PROSE, MORE, strict=True), (72, 310))}"
    assert text_of(pdf(page)) == f"{FIRST}\n\n{SECOND}"


def test_a_stamp_in_the_margin_stays_out_of_the_text():
    stamp = "BT /F1 12 Tf 0 1 -1 0 50 620 Tm (Draft of 3 May) Tj ET"
    assert text_of(pdf(lines(*PROSE) + stamp)) == f"{FIRST}\n\nDraft of 3 May"


def test_running_heads_and_page_numbers_leave_the_sentences():
    pages = [
        shown("Harbour Trust", y=765, size=9)
        + shown(f"Page {number} of 3", 280, 30, 9)
        + shown("Charity 4471", 72, 30, 9)
        + lines(*PROSE[:4])
        for number in (1, 2, 3)
    ]
    words = " ".join(MARKER.sub("", read(pdf(*pages)).text).split())
    sentences = " ".join(PROSE[:4] * 3)
    assert words == f"Harbour Trust {sentences} [At the top or bottom of several pages: Charity 4471]"


@pytest.mark.parametrize("texts", [("Total 41", "Total 42", "Total 43"), ("250", "975", "120")])
def test_numbers_in_the_margin_that_are_not_the_pages_stay(texts):
    text = read(pdf(*(lines(*PROSE) + shown(each, y=40) for each in texts))).text
    assert all(each in text for each in texts)


def test_line_numbers_leave_the_sentences():
    numbers = lines(*map(str, range(41, 51)), x=40)
    assert text_of(pdf(numbers + lines(*PROSE, *MORE))).split() == f"{FIRST} {SECOND}".split()


def test_an_invoice_keeps_each_label_with_its_value():
    page = lines("Harbour Trust", "1 Quay Street", "Dover")
    page += lines("Invoice:", "Date:", "Due:", x=330) + lines("4471", "3 May", "2 June", x=420)
    assert (
        text_of(pdf(page)) == "Harbour Trust\n1 Quay Street\nDover\n\nInvoice: 4471\nDate: 3 May\nDue: 2 June"
    )


def test_each_box_of_a_form_keeps_its_label_with_its_value():
    page, expected = "", []
    for row, wall in enumerate((150, 220, 290, 360, 430)):
        top = 700 - 30 * row
        for x, label, value in ((72, f"Boat {row}", "Heron"), (wall + 4, f"Owner {row}", "Ann Reed")):
            page += shown(label, x, top - 9, 7) + shown(value, x, top - 24)
            expected.append(f"{label} {value}")
        page += rule(wall, top, wall, top - 30)
    assert text_of(pdf(page + grid([68, 540], range(700, 549, -30)))).split("\n") == expected


def test_code_keeps_its_lines_and_indentation():
    code = (shown("if tide:", 90, 600) + shown("sail(1, 2)", 118.8, 586)).replace("/F1", "/F3")
    assert text_of(pdf(lines(*PROSE) + code)).endswith("```\nif tide:\n    sail(1, 2)\n```")


def test_a_tall_initial_belongs_to_its_word():
    page = bold("T", y=672, size=50) + lines(PROSE[0][1:], *PROSE[1:3], x=106) + lines(*PROSE[3:], top=658)
    assert text_of(pdf(page)).startswith("The lock was")


def test_bare_words_with_their_boxes_can_be_laid_out():
    words = []
    for left, column in ((72, PROSE), (330, MORE)):
        for row, line in enumerate(column):
            x = left
            for word in line.split():
                words.append(Span(x, 100 + 14 * row, x + 6 * len(word), 112 + 14 * row, word, 12))
                x += 6 * len(word) + 3
    random.Random(1).shuffle(words)
    assert [block.text for block in lay_out(PageContent(width=612, height=792, spans=words))] == [
        FIRST,
        SECOND,
    ]


def test_vertical_verse_in_two_tiers_is_no_table(corpus):
    assert "|" not in read((corpus / "documents/pdf/japanese-vertical.pdf").read_bytes()).text


def test_an_ocr_layer_with_wide_and_uneven_word_gaps_is_still_prose():
    chance, page = random.Random(2), "BT ET " + picture(0, 0, 612, 792) + "3 Tr "
    for row, line in enumerate(PROSE + MORE):
        gaps = "".join(f"({word}) -{chance.randrange(450, 1000)} " for word in line.split())
        page += f"BT /F1 12 Tf 72 {700 - 14 * row} Td [{gaps}] TJ ET "
    assert text_of(pdf(page)).split() == f"{FIRST} {SECOND}".split()


def test_narrow_justified_columns_are_neither_tables_nor_mixed():
    words = (f"{FIRST} {SECOND} " * 2).split()
    page = "BT ET "
    for at in range(0, len(words) - 2, 3):
        column, row = divmod(at // 3, 12)
        line = words[at : at + 3]
        # In Courier, each letter is 6 points wide. The columns are 140 wide and 12 apart.
        gap = (140 - 6 * len("".join(line))) / 2
        pieces = f" {-100 * gap} ".join(f"({word})" for word in line)
        page += f"BT /F3 10 Tf {20 + 152 * column} {700 - 12 * row} Td [{pieces}] TJ ET "
    assert text_of(pdf(page)).split() == words[: len(words) // 3 * 3]
