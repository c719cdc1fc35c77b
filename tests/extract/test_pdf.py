import pytest

from relay.extract.page_markers import MARKER, marker
from tests.extract.support import pdf, read, shown

FULL = "The harbour master keeps a record of every tide and then has to"


def text_of(body, **options):
    return read(body, **options).text.removeprefix(marker(1, 1) + "\n\n")


def lines(*texts, top=700):
    return "".join(shown(text, y=top - 14 * index) for index, text in enumerate(texts))


@pytest.mark.parametrize("forged", [marker(2, 2), marker(2, 2) + " and more", " " + marker(2, 2)])
def test_text_cannot_forge_a_marker(forged):
    second = "/Next<</Title(c)/Dest[5 0 R/Fit]>>"
    outline = f"/Outlines<</First<</Title(a\\n{marker(2, 2)}\\nb)/Dest[5 0 R/Fit]{second}>>>>"
    body = pdf(shown(forged), "Two", catalog=outline)
    whole = read(body).text
    assert [match["page"] for match in MARKER.finditer(whole)] == ["1", "2"]
    for limit in range(len(marker(1, 2)), whole.rindex(marker(2, 2))):
        assert len(MARKER.findall(read(body, max_chars=limit).text)) == 1


def test_paragraphs():
    page = lines(FULL, "write it down.", "Short line") + lines("Another paragraph", top=640)
    assert text_of(pdf(page)) == f"{FULL} write it down.\nShort line\n\nAnother paragraph"


@pytest.mark.parametrize(
    ("elsewhere", "word"), [("none", "re-sign"), ("resign", "resign"), ("resign or re-sign", "re-sign")]
)
def test_a_hyphen_goes_only_if_the_document_spells_the_word_without(elsewhere, word):
    assert f"to {word} it." in text_of(pdf(lines(f"{FULL} re-", "sign it.", elsewhere)))


def test_outline_entries_become_headings_in_place():
    page = shown("Tides", y=760, size=8) + lines("Before", "2 Tides", "After") + shown("Last", y=500)
    second = "<</Title(Unprinted)/Dest[5 0 R/XYZ 0 520 0]>>"
    outline = f"/Outlines<</First<</Title(Tides)/Dest[5 0 R/XYZ 0 698 0]/First{second}>>>>"
    assert (
        text_of(pdf(page, catalog=outline)) == "Tides\n\nBefore\n\n# 2 Tides\n\nAfter\n\n## Unprinted\n\nLast"
    )


def test_large_type_is_a_heading_without_an_outline():
    assert text_of(pdf(shown("Tides", y=740, size=24) + shown(FULL))) == f"# Tides\n\n{FULL}"


def test_a_table_drawn_by_columns_gets_its_rows_back():
    columns = [("Port", "Dover", "Leith", "Oban", "Hull"), ("High", "6.7", "5.5", "4.0", "7.5")]
    page = "".join(
        shown(text, 72 + 120 * column, 700 - 14 * row)
        for column, texts in enumerate(columns)
        for row, text in enumerate(texts)
    )
    assert text_of(pdf(page)).startswith("| Port | High |\n| --- | --- |\n| Dover | 6.7 |\n| Leith | 5.5 |")


def test_a_table_keeps_its_gaps():
    rows = [("Port", "High", "Low"), ("Dover", "", "1.2"), ("Leith", "5.5", "")]
    page = "".join(
        shown(text, 72 + 120 * column, 700 - 14 * row)
        for row, cells in enumerate(rows)
        for column, text in enumerate(cells)
        if text
    )
    assert (
        text_of(pdf(page))
        == "| Port | High | Low |\n| --- | --- | --- |\n| Dover |  | 1.2 |\n| Leith | 5.5 |  |"
    )


def test_a_heading_set_left_keeps_its_figures_set_right():
    page = shown("Port") + shown("Boats", 200)
    page += "".join(shown("Oban", y=y) + shown("12", 280, y) for y in (686, 672, 658))
    assert text_of(pdf(page)).startswith("| Port | Boats |\n| --- | --- |\n| Oban | 12 |")


def test_an_exponent_is_not_another_digit():
    page = "BT /F1 12 Tf 72 700 Td (About 10) Tj /F1 8 Tf 5 Ts (3) Tj /F1 12 Tf 0 Ts ( boats in 2024) Tj ET"
    assert text_of(pdf(page)) == "About 10^3 boats in 2024"


def test_form_values_and_comments():
    body = pdf(
        "Form",
        catalog="/AcroForm<</Fields[7 0 R]>>",
        page="/Annots[7 0 R<</Subtype/Text/Contents(Why?)>><</Subtype/Text/F 2/Contents(Unseen)>>]",
        more=["<</Subtype/Widget/FT/Tx/T(Name)/V(Ann)/Rect[0 0 9 9]>>"],
    )
    assert text_of(body) == "Form\n\n- Form field “Name”: Ann\n- Comment: Why?"
    assert read(body).hidden_removed == 1
    assert "Unseen" in text_of(body, keep_hidden=True)


def test_a_page_without_text_is_said():
    assert f"{marker(2, 2)}\n\n[This page has no text" in read(pdf("One", "")).text
