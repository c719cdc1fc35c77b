import random
import re

import pytest

from tests.extract.pdf_pages import PROSE, bold, box, cells, grid, lines, rule, text_of
from tests.extract.support import pdf, shown

TIDES = [["Port", "High", "Low"], ["Dover", "6.7", "0.8"], ["Leith", "5.5", "0.9"], ["Oban", "4.0", "0.7"]]


def rows_of(body):
    found = (line for line in text_of(body).split("\n") if line.startswith("| ") and "| --- |" not in line)
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in found]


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


@pytest.mark.parametrize(
    "drawn",
    [
        "",
        grid([68, 188, 308, 400], [711, 697, 683, 669, 655]),
        "".join(rule(68, y, 400, y) for y in (711, 697, 655)),
        box(68, 697, 332, 14) + box(68, 669, 332, 14),
        "".join(f"{x} {y} 120 14 re S " for x in (68, 188, 308) for y in (697, 683, 669, 655)),
    ],
    ids=["plain", "grid", "three rules", "stripes", "boxes"],
)
def test_a_table_reads_the_same_however_it_is_drawn(drawn):
    assert rows_of(pdf(f"BT ET {drawn}{lines(*PROSE, top=620)}{cells(TIDES)}")) == TIDES


@pytest.mark.parametrize("gap", [1, 3, 6, 12, 40])
def test_two_cells_never_fuse(gap):
    xs = [100 + (6.7 + gap) * column for column in range(3)]
    digits = [["9", "0", "4"], ["1", "2", "3"], ["7", "0", "0"]]
    walls = grid([x - gap / 2 for x in (*xs, xs[-1] + 6.7 + gap)], [711, 697, 683, 669])
    assert rows_of(pdf(cells(digits, xs) + walls))[-3:] == digits
    if gap > 1:
        assert re.findall(r"\d+", text_of(pdf(cells(digits, xs)))) == list("904123700")


def test_every_value_keeps_its_row_and_column_whatever_the_order_of_drawing():
    chance = random.Random(4)
    for _ in range(40):
        table = [["Port", "North", "South", "West"]]
        for port in ("Dover", "Leith", "Oban", "Hull", "Wick", "Rye"):
            values = [str(chance.randrange(10 ** chance.randint(1, 5))) for _ in range(3)]
            values[chance.randrange(3)] *= chance.random() < 0.6
            table.append([port, *values])
        pitch = chance.choice([42, 60, 110])
        drawn = [
            shown(text, 72 + pitch * column + (34 - 6.672 * len(text)) * text.isdigit(), 700 - 15 * row)
            for row, texts in enumerate(table)
            for column, text in enumerate(texts)
        ]
        chance.shuffle(drawn)
        assert rows_of(pdf("".join(drawn))) == table


@pytest.mark.parametrize("drawn", ["", grid([68, 128, 308, 400], [711, 697, 683, 655, 641])])
def test_a_wrapped_cell_stays_in_its_row(drawn):
    rows = [
        ["Item", "Work", "Cost"],
        ["A1", "Paint beams", "400"],
        ["A2", "Replace both gates with", "86,000"],
        ["", "green oak", ""],
        ["A3", "New ladder", "900"],
    ]
    assert rows_of(pdf(cells(rows, (72, 132, 312)) + drawn))[2:] == [
        ["A2", "Replace both gates with green oak", "86,000"],
        ["A3", "New ladder", "900"],
    ]


@pytest.mark.parametrize("drawn", ["", rule(150, 711, 250, 711) + rule(290, 711, 390, 711)])
def test_each_column_has_the_name_of_its_group(drawn):
    rows = [["Port", "High", "Low", "High", "Low"], ["Dover", "6.7", "0.8", "5.3", "2.1"]]
    rows += [["Leith", "5.5", "0.9", "4.4", "2.0"], ["Oban", "4.0", "0.7", "2.9", "1.8"]]
    page = shown("Spring", 181, 714) + shown("Neap", 325, 714) + cells(rows, (72, 152, 222, 292, 362)) + drawn
    assert rows_of(pdf(page))[0] == ["Port", "Spring / High", "Spring / Low", "Neap / High", "Neap / Low"]


def test_a_cell_that_spans_rows_is_repeated():
    rows = [["Coast", "Port", "High"], ["South", "Dover", "6.7"], ["", "Rye", "7.7"], ["West", "Oban", "4.0"]]
    drawn = grid([68, 188, 308, 400], [711, 697, 669, 655]) + rule(188, 683, 400, 683)
    assert rows_of(pdf(cells(rows) + drawn))[2] == ["South", "Rye", "7.7"]


def test_labels_in_a_column_without_rules_keep_their_rows():
    drawn = grid([68, 188, 308, 400], [711, 697, 655]) + rule(188, 683, 400, 683) + rule(188, 669, 400, 669)
    assert rows_of(pdf(cells(TIDES) + drawn)) == TIDES


def test_a_table_that_goes_on_over_a_page_gets_its_header_again():
    rest = [["Hull", "7.5", "0.6"], ["Wick", "3.5", "0.5"], ["Rye", "7.7", "0.4"]]
    assert rows_of(pdf(cells(TIDES), cells(rest))) == [*TIDES, TIDES[0], *rest]
    assert rows_of(pdf(cells(TIDES), cells([TIDES[0], *rest]))) == [*TIDES, TIDES[0], *rest]
    assert rows_of(pdf(cells(TIDES), bold("Other ports", y=720) + cells(rest)))[4] == ["", "", ""]


def test_values_that_share_a_cell_are_kept_apart_and_that_is_said():
    text = text_of(
        pdf(cells(TIDES) + shown("12", 240, 672) + grid([68, 188, 308, 400], [711, 697, 683, 669, 655]))
    )
    assert r"| Leith | 5.5 \| 12 | 0.9 |" in text
    assert "in doubt" in text


def test_a_currency_sign_stays_with_its_amount():
    rows = [["Dues", "$", "1,200"], ["Fuel", "", "300"], ["Total", "$", "1,500"]]
    assert rows_of(pdf(cells(rows, (72, 200, 240))))[1:] == [
        ["Dues", "$ 1,200"],
        ["Fuel", "300"],
        ["Total", "$ 1,500"],
    ]


def test_a_bar_chart_is_no_table():
    page = "".join(shown(str(10 * step), 72, 500 + 30 * step) for step in range(6)) + rule(95, 500, 400, 500)
    for at, value in enumerate((12, 47, 31, 22, 39)):
        page += box(110 + 55 * at, 500, 40, 3 * value) + shown(str(value), 120 + 55 * at, 504 + 3 * value)
    assert rows_of(pdf(page)) == []


def test_contents_and_lists_are_no_tables():
    contents = [
        ["The old harbour", "3"],
        ["Gates and sluices", "9"],
        ["Paying for it all", "14"],
        ["What comes next", "20"],
    ]
    assert text_of(pdf(cells(contents, (72, 400)))).startswith("The old harbour 3\nGates and sluices 9\n")
    steps = [["1.", "Drain the lock"], ["2.", "Lift the gates"], ["3.", "Fill it again"]]
    assert text_of(pdf(cells(steps, (72, 100)))) == "1. Drain the lock\n2. Lift the gates\n3. Fill it again"


def test_a_wide_table_of_narrow_cells(corpus):
    head, *rows = rows_of((corpus / "documents/pdf/table-wide.pdf").read_bytes())
    maryland = dict(zip(head, next(row for row in rows if row[0] == "Maryland"), strict=True))
    assert [maryland[name] for name in ("*Other", "**Multiple", "Admin")] == ["96", "9", "0"]
    assert (maryland["Handgun"], maryland["Redemption / Handgun"]) == ("3,220", "72")


def test_no_text_is_lost_in_a_grid_with_rules_missing_at_random():
    for seed in range(300):
        chance = random.Random(seed)
        xs, ys, page, names = range(72, 472, 80), range(700, 580, -20), "BT ET ", []
        for x in xs:
            for y in ys:
                page += rule(x - 4, y + 14, x + 76, y + 14) * (chance.random() < 0.7)
                page += rule(x - 4, y + 14, x - 4, y - 6) * (chance.random() < 0.7)
                if chance.random() < 0.6:
                    names.append(chance.choice(["Q{}Z", "q{}z", "7{:02}7"]).format(len(names)))
                    page += shown(names[-1], x, y + chance.choice([0, 0, 0, -4]))
        text = text_of(pdf(page))
        assert [name for name in names if name not in text] == [], seed


def test_the_names_of_rows_may_stand_outside_the_rules():
    assert rows_of(pdf(cells(TIDES) + grid([188, 308, 400], [711, 697, 683, 669, 655]))) == TIDES


def test_a_heading_parts_two_tables_with_the_same_columns():
    text = text_of(pdf(cells(TIDES) + bold("Neaps", y=635, size=18) + cells(TIDES, top=612)))
    assert "| Oban | 4.0 | 0.7 |\n\n# Neaps\n\n| Port | High | Low |" in text


def test_a_label_that_begins_above_its_numbers_is_theirs():
    rows = [*TIDES, ["Mouth of the river", "", ""], ["at the old ferry", "3.1", "0.4"]]
    assert rows_of(pdf(cells(rows)))[-2:] == [
        TIDES[-1],
        ["Mouth of the river at the old ferry", "3.1", "0.4"],
    ]


@pytest.mark.parametrize(
    "rows",
    [
        [["Port", "High"], ["Dover", "6.7 (0.2)"], ["Leith", "5.5 (0.1)"]],
        [
            ["Said", "Meant"],
            ["slack water", "no current"],
            ["spring tide", "wide range"],
            ["neap tide", "low range"],
        ],
    ],
)
def test_lines_between_two_rules_may_be_several_rows(rows):
    assert rows_of(pdf(cells(rows) + grid([68, 188, 308], [711, 697, 711 - 14 * len(rows)]))) == rows


def test_a_long_label_among_an_invoices_totals_stays_in_its_row():
    page = grid((66, 130, 330, 420, 500), (714, 696, 678)) + grid((420, 500), (678, 660, 642, 624))
    page += cells(
        [("Count", "Item", "Price", "Sum"), ("2", "Rope", "$50", "$100")], (72, 136, 336, 426), step=18
    )
    page += shown("Subtotal", 368, 664) + shown("Balance brought over", 298, 646) + shown("Due", 390, 628)
    page += lines("$100", top=664, x=426) + shown("$500", 426, 646) + shown("$600", 426, 628)
    assert [row[-1] for row in rows_of(pdf(page)) if "Balance brought over" in row] == ["$500"]


def test_a_line_that_repeats_the_cells_above_it_is_a_row():
    rows = [
        ("Common stock of no par value", "TIDE", "London"),
        ("2.125% Notes due 2031", "TIDE", "London"),
        ("3.125% Notes due 2038", "TIDE", "London"),
        ("2.625% Notes due 2043", "TIDE", "London"),
    ]
    columns = (72, 300, 400)
    page = cells([("Class", "Symbol", "Exchange")], columns, top=720) + cells(rows, columns)
    assert rows_of(pdf(page))[1:] == list(map(list, rows))


def test_bold_labels_with_their_values_are_rows_between_two_rules():
    left = [("Name", "Ann Reed"), ("Town", "Dover"), ("Berth", "North"), ("Club", "Harrow")]
    right = [("Make", "Westerly"), ("Model", "Centaur"), ("Rig", "Sloop"), ("Hull", "Blue"), ("Keel", "Twin")]
    page = grid((66, 186, 306, 426, 540), (728, 712, *range(638, 520, -14)))
    page += cells([("Owner", "Entry", "Boat", "Entry")], top=716)
    for x, pairs in ((72, left), (312, right)):
        for row, (label, value) in enumerate(pairs):
            page += bold(label, x, 700 - 14 * row) + shown(value, x + 120, 700 - 14 * row)
    page += cells([("Fee", str(each), "Tax", "2") for each in range(8)], top=627)
    assert rows_of(pdf(page))[1:6] == [
        [*one, *other] for one, other in zip([*left, ("", "")], right, strict=True)
    ]


def test_a_numbered_heading_between_a_rule_and_a_table_stays_out_of_it():
    page = rule(66, 775, 402, 775) + bold("4.2.1", 72, 750, 14) + bold("Tides", 130, 750, 14)
    page += shown("These are the heights.", 72, 725) + grid([68, 188, 308, 400], [711, 697, 683, 669, 655])
    assert rows_of(pdf(page + cells(TIDES) + lines(*PROSE, top=620))) == TIDES


def test_prose_between_a_grid_and_the_rules_of_notes_stays_out_of_it():
    page = (
        rule(78, 780, 410, 780)
        + rule(78, 580, 410, 580)
        + grid([68, 188, 308, 400], [711, 697, 683, 669, 655])
    )
    page += (
        bold("4.2.1", 82, 750, 14) + bold("Tides", 130, 750, 14) + shown("These are the heights.", 82, 725)
    )
    assert rows_of(pdf(page + cells(TIDES) + lines(*PROSE[:3], top=630))) == TIDES
