import struct

import pytest

from tests.extract.binary_files import biff, wide, xls, xls_number, xlsb
from tests.extract.files import odf, xlsx
from tests.extract.support import read

TABLE = "| Town | Sum |\n| --- | --- |\n| Zürich | 1,50 |\n| Genève | 007 |"


@pytest.mark.parametrize(
    ("code", "figure", "text"),
    [
        ("General", 2019.0, "2019"),
        ("General", 0.1 + 0.2, "0.3"),
        ("General", 12345678901234567890, "12345678901234567890"),
        ("0.00", 1.2345, "1.2345"),
        ("0%", 0.073, "7.3%"),
        ('0"%"', 7, "7 %"),
        ("dd/mm/yyyy", 45356, "2024-03-05"),
        ("[$-409]mmm\\-yy;@", 45356.5, "2024-03-05 12:00:00"),
        ("h:mm AM/PM", 0.75, "18:00:00"),
        ("[h]:mm", 1.5, "36:00:00"),
        ("00000\\-0000", 21340001, "02134-0001"),
        ('"$"#,##0_);[Red]\\("$"#,##0\\)', -5, "-$5"),
        ("#,##0.00\\ [$€-407]", 5, "5 €"),
        ('0.0 "days"', 3, "3 days"),
        ('0.0,,"M"', 2500000, "2500000"),
    ],
)
def test_numbers_keep_their_meaning(code, figure, text):
    assert read(xlsx({1: {"A": figure}}, code=code)).text == f"## S\n\n{text}"


def test_dates_from_1904_on_a_hidden_sheet():
    body = xlsx({1: {"A": 1}}, code="yyyy", state="veryHidden", book='<workbookPr date1904="1"/>')
    assert read(body).text == "## S (hidden sheet)\n\n1904-01-02"


def test_a_title_and_merged_headings():
    rows = {
        1: {"A": "Sales"},
        3: {"A": "Town", "B": "Year"},
        4: {"B": 2023, "C": 2024},
        5: {"A": "Bern", "C": 7},
    }
    merges = "".join(f'<mergeCell ref="{each}"/>' for each in ("A1:C1", "A3:A4", "B3:C3"))
    assert read(xlsx(rows, f"<mergeCells>{merges}</mergeCells>")).text == (
        "## S\n\nSales\n\n| Town | Year / 2023 | Year / 2024 |\n| --- | --- | --- |\n| Bern |  | 7 |"
    )


def test_percentages_in_binary_workbooks():
    assert read(xlsb([[(0.0731, 1), (0.5, 0)]])).text == "## S\n\n| 7.31% | 0.5 |\n| --- | --- |"
    # The size of a file once decided whether its formats were read.
    assert read(xls(xls_number(0, 0, 0.0731, 1) + biff(0xFFF, bytes(8000)) * 700)).text == "## S\n\n7.31%"


def test_each_kind_of_cell_in_xls():
    # The second string goes on in the next record, where its characters are wider.
    strings = biff(0xFC, struct.pack("<8xHB1sHB2s", 1, 0, b"a", 4, 0, b"Zu")) + biff(
        0x3C, b"\1" + wide("東京")
    )
    cells = [
        biff(0xFD, struct.pack("<3HI", 0, 0, 0, 1)),
        biff(0xBD, struct.pack("<HHHiHIH", 0, 1, 0, -150 << 2 | 3, 0, 0x3FF80000, 2)),
        biff(0x205, struct.pack("<3HBB", 0, 3, 0, 7, 1)),
        biff(6, struct.pack("<3H6xH8x", 0, 4, 0, 0xFFFF)) + biff(0x207, b"\2\0\0ok"),
        biff(6, struct.pack("<3HBxB3xH8x", 0, 5, 0, 1, 1, 0xFFFF)),
    ]
    assert "| Zu東京 | -1.5 | 1.5 | #DIV/0! | ok | TRUE |" in read(xls(b"".join(cells), strings)).text


@pytest.mark.parametrize(
    ("filled", "line"),
    [(lambda row: 0, "| v |"), (lambda row: row % 188, "- H187: v")],
    ids=["after", "between"],
)
def test_empty_cells_use_none_of_the_limit(filled, line):
    lines = [[f"H{column}" for column in range(188)]]
    lines += (["v" * (column == filled(row)) for column in range(188)] for row in range(1000))
    document = read("\n".join(map(",".join, [*lines, ["last"]])), "text/csv", max_chars=15_000)
    assert (document.cut, line in document.text.split("\n"), "last" in document.text) == (False, True, True)


def test_a_sparse_sheet_is_not_named_by_the_headings_of_groups():
    lines = [["Income"] + [""] * 99 + ["Costs"], [f"H{column}" for column in range(188)]]
    lines += [[""] * 100 + ["7"]] * 50
    assert read("\n".join(map(",".join, lines)), "text/csv").text.endswith("\n- H100: 7")


def test_a_missing_sheet_is_named():
    body = xlsx({1: {"A": 1}}).replace(b"xl/s.xml", b"xl/t.xml")
    assert read(body).text == "## S\n\n[Not read: this sheet, which is missing from the file]"


def test_far_cells_cost_nothing():
    body = xlsx({1: {"A": "a", "XFD": "b"}, 1048576: {"XFD": 1}})
    assert read(body).text == "## S\n\n| a | b |\n| --- | --- |\n|  | 1 |"


@pytest.mark.parametrize(("content", "cut"), [("", False), ("<text:p>x</text:p>", True)])
def test_repeated_cells_do_not_blow_up(content, cut):
    cell = f'<table:table-cell table:number-columns-repeated="999999999">{content}</table:table-cell>'
    row = f'<table:table-row table:number-rows-repeated="999999999">{cell}</table:table-row>'
    document = read(odf("spreadsheet", f'<table:table table:name="S">{row}</table:table>'), max_chars=100_000)
    assert (document.cut, len(document.text)) == (cut, 100_000 if cut else 4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        'Town,Sum\nZürich,"1,50"\nGenève,007',
        "Town;Sum\r\nZürich;1,50\r\n;\r\n\r\nGenève;007\r\n",
        "Town\tSum\t\rZürich\t1,50\t\rGenève\t007\t\r",
        'sep=|\n"Town"| "Sum"\nZürich|1,50\nGenève|007',
    ],
)
def test_csv_as_people_save_it(text, encoding):
    assert read(text.encode(encoding), "text/plain", url="https://example.org/a.CSV?raw=1").text == TABLE


def test_csv_values_stay_in_their_cells():
    assert read('a,b\n"x|y\nz",1e5', "text/csv").text.endswith("| x\\|y<br>z | 1e5 |")


def test_csv_with_an_open_quote_comes_as_it_is():
    assert read('a,b\n"1,2\n3,4', "text/csv").text == '```csv\na,b\n"1,2\n3,4\n```'


def test_a_cut_csv_has_no_half_value():
    document = read("a,b\n1,2\n3,4567", "text/csv", cut=True)
    assert (document.text[-9:], document.cut) == ("| 1 | 2 |", True)
