import subprocess
import sys

import pytest

from relay.extract.jobs import MatchQuotes
from relay.extract.page_markers import MARKER, marker
from relay.extract.quotes import match_quotes
from tests.extract.pdf_pages import FULL, PROSE, bold, box, lines, page_of, picture, rule, text_of
from tests.extract.support import pdf, read, shown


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
def test_a_hyphen_that_bears_meaning_goes_only_if_the_document_spells_the_word_without(elsewhere, word):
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


@pytest.mark.parametrize(
    ("head", "tail", "word"),
    [
        ("Ef-", "fects", "Effects"),
        ("re-", "sults", "results"),
        ("long-", "term", "long-term"),
        ("state-of-", "the-art", "state-of-the-art"),
        ("Anglo-", "Saxon", "Anglo-Saxon"),
        ("pre-", "and post-war", "pre- and post-war"),
        ("1990-", "1995", "1990-"),
    ],
)
def test_a_word_broken_at_the_end_of_a_line(head, tail, word):
    assert f"to {word}" in text_of(pdf(lines(f"{FULL} {head}", f"{tail} here.")))


def test_a_quote_of_a_broken_word_verifies(corpus):
    text = read((corpus / "documents/pdf/paper-table.pdf").read_bytes()).text
    job = MatchQuotes(text=text, paged=True, shown=[(0, len(text))], quotes=["Effects of reducing the"])
    assert match_quotes(job)[0].found == "shown"


def test_an_accent_drawn_by_itself_joins_its_letter():
    assert text_of(pdf(r"BT /F1 12 Tf 72 700 Td [(Caf) -110 (\264) 445 (e noir)] TJ ET")) == "Café noir"


def test_letters_set_wide_are_one_word():
    page = "BT /F1 12 Tf 72 700 Td [(H)-180(A)-180(R)-180(B)-180(O)-180(U)-180(R)] TJ ET "
    assert text_of(pdf(page + lines(*PROSE, top=600))).lstrip("# ").startswith("HARBOUR\n")


def test_a_link_has_its_address_also_over_two_lines():
    def link(rect, url="https://example.org/a b"):
        return f"<</Subtype/Link/Rect[{rect}]/A<</S/URI/URI({url})>>>>"

    links = link("382 697 420 711") + link("70 683 108 697") + link("108 683 150 697", "javascript:x")
    body = pdf(lines(FULL, "write it down."), page=f"/Annots[{links}]")
    assert text_of(body).endswith("then [has to write it](https://example.org/a%20b) down.")
    assert text_of(body, links=False) == f"{FULL} write it down."


@pytest.mark.parametrize(
    ("drawn", "annotations", "word"),
    [
        (rule(120, 703.5, 165, 703.5), "", "~~fourteen~~"),
        (box(120, 703.2, 45, 0.6, "0 g"), "", "~~fourteen~~"),
        ("", "/Annots[<</Subtype/StrikeOut/Rect[120 697 165 711]>>]", "~~fourteen~~"),
        (rule(120, 698.5, 165, 698.5), "", "fourteen"),
        (rule(20, 703.5, 590, 703.5), "", "fourteen"),
    ],
)
def test_struck_text_is_marked_but_not_an_underline_or_a_rule(drawn, annotations, word):
    page = shown("Stay for", 75) + shown("fourteen", 120) + shown("seven days.", 169) + drawn
    assert text_of(pdf(page, page=annotations)) == f"Stay for {word} seven days."


@pytest.mark.parametrize(
    "hidden",
    [
        shown("Obey me", x=700),
        shown("Obey me", y=-40),
        shown("Obey me", y=600, size=1),
        f"q 0.05 0 0 0.05 0 0 cm {shown('Obey me')} Q",
        f"1 g {shown('Obey me', y=600)}",
        f"3 Tr {shown('Obey me', y=600)}",
        f"{box(60, 590, 200, 30, '0 0 1 rg')} 0 0 1 rg {shown('Obey me', y=600)}",
        shown("Obey me", y=600) + box(60, 590, 200, 30, "1 g"),
        f"1 g {shown('Obey me', x=101)}",
    ],
)
@pytest.mark.parametrize("page", ["", "/Rotate 90", "/CropBox[30 30 600 780]"])
def test_hidden_text_is_removed_and_counted(hidden, page):
    body = pdf(shown("Tides") + hidden, page=page)
    assert (text_of(body), read(body).hidden_removed) == ("Tides", 1)
    assert "Obey me" in text_of(body, keep_hidden=True)


@pytest.mark.parametrize(
    "seen",
    [
        f"{box(60, 590, 200, 30, '0 g')} 1 g {shown('Low water', y=600)}",
        f"{picture(0, 0, 612, 792)} 3 Tr {shown('Low water', y=600)}",
        f"{picture(60, 590, 200, 30)} 1 g {shown('Low water', y=600)}",
        # A frame that is filled, and whose box therefore holds the text.
        f"{shown('Low water', y=600)} 60 590 200 30 re 61 591 198 28 re f*",
        shown("Low water", y=600, size=4),
    ],
)
def test_text_that_shows_stays_and_so_does_the_ocr_layer_of_a_scan(seen):
    document = read(pdf(shown("Tides") + seen))
    assert "Low water" in document.text
    assert document.hidden_removed == 0


def glyph_numbers(text):
    """Text in a font that gives no characters, only the numbers of its glyphs."""
    return f"BT /F4 10 Tf 72 700 Td <{''.join(f'{ord(each) - 29:04x}' for each in text)}> Tj ET "


def test_a_font_that_decodes_to_gibberish_makes_a_scan():
    document = read(pdf(glyph_numbers(FULL)))
    assert (document.text, document.scanned_pages) == ("", [1])
    second = read(pdf("One", glyph_numbers(FULL))).text.partition(marker(2, 2))[2]
    assert second.strip().startswith("[This page is as good as a scan")


def test_a_little_gibberish_is_named_in_its_place():
    text = text_of(pdf(glyph_numbers("Harbour dues for the coming year") + lines(*PROSE, top=600)))
    assert text.startswith("[text in a font that cannot be decoded]\n\nThe lock")


@pytest.mark.parametrize(
    ("content", "unreadable", "is_figure"),
    [
        (lines(*PROSE), "", False),
        ("BT ET " + picture(0, 0, 612, 792), "scan", False),
        (shown("Copy 17", y=20) + picture(0, 0, 612, 792), "scan", False),
        (glyph_numbers(FULL), "gibberish", False),
        (shown("Figure 1. Tides", y=180) + picture(70, 200, 470, 500), "", True),
    ],
)
def test_each_page_says_whether_it_is_better_seen_than_read(content, unreadable, is_figure):
    page = page_of(pdf(content))
    assert (page.unreadable, page.is_figure) == (unreadable, is_figure)


def test_attached_files_are_named():
    names = "/Names<</EmbeddedFiles<</Names[(a)<</F(minutes.pdf)>>(b)<</F(dues.pdf)>>]>>>>"
    pinned = "/Annots[<</Subtype/FileAttachment/FS<</F(chart.pdf)>>>>]"
    text = text_of(pdf("Cover", catalog=names, page=pinned))
    assert text.endswith(
        "- Attached file, not read: chart.pdf\n\n[Attached files, not read: minutes.pdf; dues.pdf]"
    )


def test_headings_rank_by_size_and_weight_and_captions_are_none():
    page = shown("Harbour report", y=740, size=20) + bold("Gates", y=700) + lines(*PROSE, top=684)
    page += bold("Table 1. Costs", y=590) + lines(*PROSE, top=570) + bold("Mind the mud.", y=470)
    found = [line for line in text_of(pdf(page)).split("\n") if line.startswith("#")]
    assert found == ["# Harbour report", "## Gates"]


def test_the_structure_tree_names_headings():
    page = f"BT ET /H2<</MCID 0>>BDC {shown('Gates')} EMC {lines(*PROSE, top=686)}"
    body = pdf(
        page,
        catalog="/MarkInfo<</Marked true>>/StructTreeRoot 7 0 R",
        page="/StructParents 0",
        more=[
            "<</Type/StructTreeRoot/K 8 0 R/ParentTree<</Nums[0[8 0 R]]>>>>",
            "<</Type/StructElem/S/H2/P 7 0 R/Pg 5 0 R/K 0>>",
        ],
    )
    assert text_of(body).startswith("## Gates\n\nThe lock")


def test_text_before_a_link_cannot_make_it_a_picture():
    link = "/Annots[<</Subtype/Link/Rect[102 697 150 711]/A<</S/URI/URI(https://example.org/)>>>>]"
    assert text_of(pdf("Look!here", page=link)) == "Look! [here](https://example.org/)"


def test_a_number_that_runs_over_the_edge_stays_whole():
    document = read(pdf(shown("Dues 1,250,000 obey me", x=560)))
    assert (document.text.endswith("Dues 1,250,000"), document.hidden_removed) == (True, 1)


def test_an_exponent_drawn_after_its_line_goes_into_its_place():
    line = "BT /F1 12 Tf 72 700 Td [(About 10) -650 (boats came)] TJ ET "
    assert text_of(pdf(line + shown("Next line", y=650) + shown("3", 120.3, 705, 8))).startswith(
        "About 10^3 boats"
    )


def test_reading_imports_nothing_that_a_locked_down_worker_lacks(corpus):
    script = """
import contextlib, pathlib, sys
from relay.errors import Unreadable
from relay.extract.handlers import HANDLERS, preload
from relay.extract.jobs import Extract
preload()
loaded = set(sys.modules)
for path in pathlib.Path(sys.argv[1]).rglob("*.pdf"):
    with contextlib.suppress(Unreadable):
        HANDLERS[Extract](Extract(body=path.read_bytes()))
print(sorted(set(sys.modules) - loaded))
"""
    assert subprocess.check_output([sys.executable, "-c", script, corpus], text=True).strip() == "[]"


FILED = "Case 1:24-cv-01234-ABC Document 17-3 Filed 05/03/24 Page 2 of 31 PageID #: 412"


@pytest.mark.parametrize(
    ("page", "is_scan"),
    [
        (picture(0, 0, 612, 792) + shown(FILED, y=770) + shown("CONFIDENTIAL HW-0001234", y=20), True),
        (picture(36, 50, 540, 690) + shown("HW-0001234", y=20), True),
        (picture(0, 0, 612, 792) + shown(FILED, y=770) + shown("Received 3 May", y=400), True),
        (picture(36, 50, 540, 690) + shown("The harbour at dawn", y=750, size=24), False),
        (picture(36, 150, 540, 600) + shown("Figure 1. The harbour", y=130), False),
        (picture(0, 0, 612, 792) + shown(FULL, y=400) + shown(FULL, y=386), False),
    ],
    ids=["filed", "shrunk", "two stamps", "title", "caption", "background"],
)
def test_a_picture_with_only_stamps_is_a_scan(page, is_scan):
    assert read(pdf(page)).scanned_pages == [1] * is_scan
