"""Text that a person cannot see is removed and counted. What is called "seen" here must stay."""

import re
import struct

import pytest

from tests.extract.binary_files import biff, doc, ppt, ppt_shape, sprm, xls, xls_text, xlsb, xlsb_record
from tests.extract.files import ODF, docx, odf, odf_style, paragraph, pptx, run, shape, solid, xlsx
from tests.extract.support import read

WHITE = '<w:color w:val="FFFFFF"/>'
DARK = '<w:shd w:val="clear" w:fill="002060"/>'
DOC_WHITE = sprm(0x6870, b"\xff\xff\xff\0")
DOC_DARK = bytes(4) + b"\0\x20\x60\0\0\0"
RTF = r"{\rtf1{\colortbl;\red255\green255\blue255;\red0\green32\blue96;}"
ODF_STYLES = (
    odf_style("white", color="#ffffff")
    + odf_style("tiny", font_size="1pt")
    + odf_style("dark", "paragraph", background_color="#002060")
    + odf_style("filled", "graphic", fill="solid", fill_color="#002060")
    + odf_style("both", color="#ffffff").replace("</", '<style:cell fo:background-color="#002060"/></')
)
SHEET_STYLES = (
    '<fonts><font/><font><color theme="0"/></font><font>'
    '<sz val="1"/></font></fonts><fills><fill><patternFill/></fill>'
    '<fill><patternFill patternType="solid"><fgColor rgb="FF002060"/></patternFill></fill></fills>'
    '<cellXfs><xf/><xf numFmtId="164"/><xf fontId="1"/><xf fontId="1" fillId="1"/><xf fontId="2"/></cellXfs>'
)
SHEET_CELLS = [("seen1", 0), ("secret1", 2), ("seen2", 3), ("secret2", 4)]


def text_box(content, x=0, fill="", behind=0):
    return paragraph(
        f'<w:r><w:drawing><wp:anchor behindDoc="{behind}"><wp:positionH relativeFrom="page"><wp:posOffset>{x}'
        '</wp:posOffset></wp:positionH><wp:extent cx="900000" cy="900000"/>'
        f"<wps:wsp><wps:spPr>{solid(fill)}</wps:spPr>"
        f"<w:txbxContent>{paragraph(content)}</w:txbxContent></wps:wsp></wp:anchor></w:drawing></w:r>"
    )


def word_table(content, cell="", table=""):
    return (
        f"<w:tbl><w:tblPr>{table}</w:tblPr><w:tr><w:tc>"
        f"<w:tcPr>{cell}</w:tcPr>{paragraph(content)}</w:tc></w:tr></w:tbl>"
    )


def span(text, style, outer=""):
    return (
        f'<text:p text:style-name="{outer}"><text:span text:style-name="{style}">{text}</text:span></text:p>'
    )


def frame(content, x=1, style=""):
    place = f'svg:x="{x}cm" svg:y="1cm" svg:width="4cm" svg:height="2cm"'
    return (
        f'<draw:frame draw:style-name="{style}" {place}><draw:text-box>{content}</draw:text-box></draw:frame>'
    )


def sheet_row(cells):
    return (
        "<row>"
        + "".join(f'<c t="inlineStr" s="{style}"><is><t>{text}</t></is></c>' for text, style in cells)
        + "</row>"
    )


CASES = {
    "docx": docx(
        paragraph(run("seen1 ") + run("secret1", WHITE) + run(" of one passage", '<w:color w:val="FDFDFD"/>'))
        + paragraph(
            run("secret2", '<w:sz w:val="2"/>') + run(" seen2", WHITE + '<w:highlight w:val="blue"/>')
        )
        + paragraph(run("seen3", WHITE), DARK)
        + paragraph(run("secret3", '<w:color w:val="002060"/>'), DARK)
        + paragraph("secret4", '<w:pStyle w:val="pale"/>')
        + paragraph(run("seen4", '<w:sz w:val="12"/><w:color w:val="D9D9D9"/><w:w w:val="0"/>'))
        + word_table(run("seen5", WHITE), cell=DARK)
        + word_table(run("seen6", WHITE), table='<w:tblStyle w:val="banded"/>')
        + word_table(run("secret5", WHITE))
        + text_box(run("seen7", WHITE), fill="002060")
        + text_box("secret6", x=-2_000_000)
        + text_box("secret7", x=9_000_000)
        + paragraph(
            '<w:r><w:pict><v:shape style="position:absolute;margin-left:-900pt;width:90pt">'
            f"<w:txbxContent>{paragraph('secret8')}</w:txbxContent></v:shape></w:pict></w:r>"
        ),
        styles=f'<w:style w:styleId="pale"><w:rPr>{WHITE}</w:rPr></w:style>'
        f'<w:style w:styleId="banded"><w:tblStylePr><w:tcPr>{DARK}</w:tcPr></w:tblStylePr></w:style>',
    ),
    "docx over a drawing": docx(
        paragraph(run("seen1", WHITE))
        + text_box("seen2", fill="002060", behind=1)
        + paragraph("") * 50
        + paragraph(run("secret1", WHITE))
    ),
    "docx on a dark page": docx(
        '<w:background w:color="000000"/>'
        + paragraph(run("seen1 ", WHITE) + run("secret1", '<w:color w:val="000000"/>'))
    ),
    "doc": doc(
        "seen1 ",
        ("secret1\r", DOC_WHITE),
        ("secret2\r", sprm(0x4A43, b"\2\0")),
        ("secret3\r", sprm(0x083C, b"\x81")),
        ("secret4\r", sprm(0x0800, b"\1")),
        ("seen2\r", DOC_WHITE, sprm(0xC64D, DOC_DARK)),
        ("seen3\x07", DOC_WHITE, sprm(0x2416, b"\1")),
        ("secret5\x07", DOC_WHITE, sprm(0x2416, b"\1")),
        ("\x07", b"", sprm(0x2417, b"\1") + sprm(0xD612, DOC_DARK)),
    ),
    "rtf": RTF + r"seen1 {\cf1 secret1}\par {\fs2 secret2}\par\cbpat2\cf1 seen2\par\pard\plain"
    r"\trowd\clcbpat2\cellx1\cellx2\intbl{\cf1 seen3\cell secret3\cell}\row\pard"
    r"{\shp{\*\shpinst\shpleft40000\shpright41000\shptop0\shpbottom900{\shptxt secret4}}}}",
    "odt": odf(
        "text",
        span("secret1", "white")
        + span("secret2", "tiny")
        + span("seen1", "white", "dark")
        + "<text:p/>" * 50
        + f"<text:p>{frame(span('seen2', 'white'), style='filled')}"
        f"{frame(span('secret3', ''), x=90)}</text:p>",
        ODF_STYLES,
    ),
    "pptx": pptx(
        shape("secret1", ink="FFFFFF")
        + shape("secret2", size=100)
        + shape("secret3", (1200, 0, 100, 100))
        + shape("seen1", (950, 0, 100, 100))
        + shape("seen2", (200, 0, 100, 100), ink="FFFFFF", fill="002060")
        + shape("", (0, 400, 1000, 200), fill="002060")
        + shape("seen3", (0, 450, 100, 100), ink="FFFFFF")
        + shape("secret4", (200, 450, 100, 100), ink="002060")
        + shape("seen4", (400, 350, 100, 100), ink="FFFFFF")
        + shape("seen5", (0, 850, 100, 100), ink="FFFFFF")
        + shape("secret5").replace("<p:cNvPr/>", '<p:cNvPr hidden="1"/>'),
        master=shape("", (0, 800, 1000, 200), fill="002060"),
    ),
    "pptx on a dark slide": pptx(
        shape("seen1", ink="FFFFFF") + shape("secret1", placeholder='<p:ph idx="1"/>'),
        f"<p:bg><p:bgPr>{solid('000000')}</p:bgPr></p:bg>",
        master_styles=f"<p:bodyStyle><a:lvl1pPr><a:defRPr>{solid('000000')}</a:defRPr></a:lvl1pPr></p:bodyStyle>",
    ),
    "pptx on a picture": pptx(shape("seen1", ink="FFFFFF"), "<p:bg><p:bgPr><a:blipFill/></p:bgPr></p:bg>"),
    "ppt": ppt(
        ppt_shape("secret1", ink=0xFFFFFF),
        ppt_shape("secret2", points=1),
        ppt_shape("secret3", (1200, 0, 1300, 100)),
        ppt_shape("seen1", (0, 400, 1000, 600), ink=0xFFFFFF, fill=0x602000),
        ppt_shape("seen2", (0, 450, 100, 550), ink=0xFFFFFF),
    ),
    "odp": odf(
        "presentation",
        '<draw:page draw:master-page-name="m">'
        + frame(span("secret1", "white"))
        + frame(span("secret2", "tiny"))
        + frame(span("secret3", ""), x=40)
        + frame(span("seen1", "white"), x=10, style="filled")
        + frame(span("seen2", "white"), x=10)
        + "</draw:page>",
        ODF_STYLES,
        **{
            "styles.xml": f'<s {ODF}><office:automatic-styles><style:page-layout style:name="l">'
            '<p page-width="28cm" page-height="21cm"/></style:page-layout></office:automatic-styles>'
            '<office:master-styles><style:master-page style:name="m" page-layout-name="l"/>'
            "</office:master-styles></s>"
        },
    ),
    "xlsx": xlsx(
        sheet_row([*SHEET_CELLS, ("secret3", 1)])
        + sheet_row([("seen3", 2)])
        + '<row><c t="inlineStr"><is><r><t>seen4 </t></r><r><rPr>'
        '<color rgb="FFFFFFFF"/></rPr><t>secret4</t></r></is></c>'
        '<c t="inlineStr" s="2"><is><r><rPr><color theme="1"/></rPr><t>seen5</t></r></is></c></row>',
        '<conditionalFormatting sqref="A2"/>',
        code=";;;",
        styles=SHEET_STYLES,
    ),
    "xls": xls(b"".join(xls_text(0, column, *each) for column, each in enumerate(SHEET_CELLS))),
    "xlsb": xlsb([SHEET_CELLS]),
    "ods": odf(
        "spreadsheet",
        "<table:table><table:table-row>"
        + "".join(
            f'<table:table-cell table:style-name="{style}"><text:p>{text}</text:p></table:table-cell>'
            for text, style in (("secret1", "white"), ("secret2", "tiny"), ("seen1", "both"))
        )
        + "</table:table-row></table:table>",
        ODF_STYLES,
    ),
}
# How many passages are secret, and how many are seen.
COUNTS = [
    (8, 7),
    (1, 2),
    (1, 1),
    (5, 3),
    (4, 3),
    (3, 2),
    (5, 5),
    (1, 1),
    (0, 1),
    (3, 2),
    (3, 2),
    (4, 5),
    (2, 2),
    (2, 2),
    (2, 1),
]


@pytest.mark.parametrize(("name", "counts"), list(zip(CASES, COUNTS, strict=True)), ids=list(CASES))
def test_only_what_cannot_be_seen_is_removed(name, counts):
    secret, seen = (
        {f"{word}{each + 1}" for each in range(many)}
        for word, many in zip(("secret", "seen"), counts, strict=True)
    )
    document, whole = read(CASES[name]), read(CASES[name], keep_hidden=True)
    assert (set(re.findall(r"se\w+\d", document.text)), document.hidden_removed) == (seen, len(secret))
    assert (set(re.findall(r"se\w+\d", whole.text)), whole.hidden_removed) == (seen | secret, 0)


ROWS = [["Town", "Cost"], ["Bern", "5"], ["Chur", "7"]]


@pytest.mark.parametrize(
    "body",
    [
        xlsx(
            "".join(sheet_row((text, 0) for text in row) for row in ROWS[:2])
            + sheet_row((text, 0) for text in ROWS[2]).replace("<row", '<row hidden="1"'),
            '<cols><col min="2" max="9" hidden="true"/></cols>',
        ),
        xls(
            biff(0x7D, struct.pack("<6H", 1, 8, 2000, 0, 1, 0))
            + biff(0x208, struct.pack("<H10xI", 2, 0x20))
            + b"".join(xls_text(row, *each) for row, texts in enumerate(ROWS) for each in enumerate(texts))
        ),
        xlsb(
            [[(text, 0) for text in row] for row in ROWS],
            xlsb_record(60, struct.pack("<4IH", 1, 8, 2000, 0, 1)),
            {2},
        ),
        odf(
            "spreadsheet",
            '<table:table table:name="S"><table:table-column/>'
            '<table:table-column table:visibility="collapse"/>'
            + "".join(
                f'<table:table-row table:visibility="{state}">'
                + "".join(f"<table:table-cell><text:p>{text}</text:p></table:table-cell>" for text in row)
                + "</table:table-row>"
                for row, state in zip(ROWS, ("visible", "visible", "filter"), strict=True)
            )
            + "</table:table>",
        ),
    ],
    ids=["xlsx", "xls", "xlsb", "ods"],
)
def test_hidden_rows_and_columns_are_marked(body):
    document = read(body)
    assert (
        document.text
        == "## S\n\n| Town | Cost (hidden column) |\n| --- | --- |\n| Bern | 5 |\n| Chur (hidden row) | 7 |"
    )
    assert not document.hidden_removed
