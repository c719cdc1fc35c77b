"""What a document holds besides its running text: charts, diagrams, forms, inserted and embedded files."""

import struct

import pytest

from relay.extract.office import objects
from tests.extract.binary_files import (
    biff,
    biff_part,
    compound,
    doc,
    ppt,
    ppt_shape,
    record,
    sprm,
    wide,
    xls,
    xls_number,
    xls_text,
)
from tests.extract.files import (
    DRAWING,
    ODF,
    RELATION,
    docx,
    odf,
    paragraph,
    pptx,
    relations,
    run,
    shape,
    xlsx,
    zipped,
)
from tests.extract.support import read

CHART = "Chart: Rain\n\n| Category | Share |\n| --- | --- |\n| May | 25% |\n| June | 75% |"
FORM = "☒ Gates ☐ Sluices Failing"
CHOICES = ("Good", "Fair", "Failing")
PDF = b"\2\0plan.pdf\0C:\\plan.pdf\0\0\0\3\0" + struct.pack("<IxI", 1, 4) + b"%PDF"


def points(*texts):
    return "".join(f'<pt idx="{index}"><v>{text}</v></pt>' for index, text in enumerate(texts) if text)


def chart(series):
    return (
        f"<chartSpace {DRAWING}><chart><title><tx><rich><a:p>"
        "<a:r><a:t>Rain</a:t></a:r></a:p></rich></tx></title>"
        f"<plotArea><barChart><ser><tx><v>Share</v></tx>{series}</ser>"
        "</barChart></plotArea></chart></chartSpace>"
    )


RAIN = chart(
    f"<cat><strRef><strCache>{points('May', 'June')}</strCache></strRef></cat>"
    f"<val><numRef><numCache><formatCode>0%</formatCode>{points('0.25', '0.75')}</numCache></numRef></val>"
)
DIAGRAM = (
    f"<dataModel {DRAWING}><ptLst><pt modelId='top' type='doc'/>"
    + "".join(
        f"<pt modelId='{each}'><t><a:p><a:r><a:t>{each}</a:t></a:r></a:p></t></pt>"
        for each in ("Fill", "Fish", "Drain")
    )
    + "</ptLst><cxnLst><cxn srcId='top' destId='Fill' srcOrd='1'/>"
    "<cxn srcId='top' destId='Drain' srcOrd='0'/>"
    "<cxn srcId='Drain' destId='Fish'/><cxn type='presOf' srcId='Fish' destId='Fill'/></cxnLst></dataModel>"
)


def with_graphic(kind, content, reference='<chart r:id="part"/>', rows=None):
    graphic = f"<a:graphic><a:graphicData>{reference}</a:graphicData></a:graphic>"
    files = {"part": ("part.xml", content)}
    if kind == "docx":
        return docx(paragraph(f"<w:r><w:drawing>{graphic}</w:drawing></w:r>"), files=files)
    if kind == "pptx":
        return pptx(f"<p:graphicFrame>{graphic}</p:graphicFrame>", files=files)
    files["drawing"] = "drawing.xml", f'<wsDr {DRAWING} xmlns:r="{RELATION}">{graphic}</wsDr>'
    files["other"] = "_rels/drawing.xml.rels", relations(part="part.xml")
    return xlsx(rows or {}, files=files, code="0%")


@pytest.mark.parametrize("kind", ["docx", "pptx", "xlsx"])
def test_charts_and_diagrams(kind):
    assert read(with_graphic(kind, RAIN)).text.endswith(CHART)
    diagram = with_graphic(kind, DIAGRAM, '<relIds r:dm="part"/>')
    assert read(diagram).text.endswith("Diagram:\n\n- Drain\n  - Fish\n- Fill")
    assert "[Not read: a chart, which is damaged" in read(with_graphic(kind, "<broken")).text


def test_a_chart_without_a_copy_of_its_data():
    series = "<cat><numRef><f>'S'!$A$1:$A$2</f></numRef></cat><val><numRef><f>S!B1:B2</f></numRef></val>"
    rows = {1: {"A": "May", "B": 0.25}, 2: {"A": "June", "B": 0.75}}
    assert read(with_graphic("xlsx", chart(series), rows=rows)).text.endswith(CHART)


def test_a_gap_in_a_chart_and_levels_of_categories():
    levels = f"<lvl>{points('Q1', 'Q2', 'Q1')}</lvl><lvl>{points('2023', '', '2024')}</lvl>"
    body = with_graphic(
        "docx", chart(f"<cat>{levels}</cat><val><numLit>{points('1', '', '3')}</numLit></val>")
    )
    assert read(body).text.endswith("| 2023 / Q1 | 1 |\n| 2023 / Q2 |  |\n| 2024 / Q1 | 3 |")


def test_a_chart_of_the_newer_kind():
    data = '<strDim><lvl><pt idx="0">May</pt><pt idx="1">June</pt></lvl></strDim>'
    data += '<numDim><lvl formatCode="0%"><pt idx="0">0.25</pt><pt idx="1">0.75</pt></lvl></numDim>'
    content = (
        f'<chartSpace><chartData><data id="0">{data}</data></chartData>'
        "<chart><title><tx><txData><v>Rain</v></txData></tx>"
        "</title><plotArea><plotAreaRegion><series><tx><txData>"
        '<v>Share</v></txData></tx><dataId val="0"/></series>'
        "</plotAreaRegion></plotArea></chart></chartSpace>"
    )
    assert read(with_graphic("docx", content)).text == CHART


def chart_text(text):
    return biff(0x100D, struct.pack("<HBB", 0, len(text), 0) + text.encode())


TITLE = biff(0x1025) + chart_text("Rain") + biff(0x1027, struct.pack("<3H", 1, 0, 0))


def test_a_chart_in_xls():
    def source(role, column):
        return biff(0x1051, struct.pack("<BB4xHB5H", role, 2, 11, 0x3B, 0, 0, 1, column, column))

    cells = (
        xls_text(0, 0, "May") + xls_number(0, 1, 0.25, 1) + xls_text(1, 0, "June") + xls_number(1, 1, 0.75, 1)
    )
    drawn = biff_part(0x20, biff(0x1003) + chart_text("Share") + source(1, 1) + source(2, 0) + TITLE)
    references = biff(0x1AE, b"\1\0\1\4") + biff(0x17, struct.pack("<4H", 1, 0, 0, 0))
    assert read(xls(cells + drawn, references)).text.endswith(CHART)


def test_a_chart_in_excel_5():
    def book(at):
        return biff_part(5, biff(0x85, struct.pack("<IHB", at, 0, 1) + b"S"), 0x500)

    source = biff(0x1051, struct.pack("<BB4xHBh8x4HBB", 1, 2, 21, 0x3B, -1, 0, 0, 0, 1, 0, 0))
    sheet = biff_part(
        0x10, xls_number(0, 0, 4) + xls_number(1, 0, 9) + biff_part(0x20, biff(0x1003) + source)
    )
    text = read(compound({"Book": book(len(book(0))) + sheet})).text
    assert text.endswith("Chart\n\n| Series 1 |\n| --- |\n| 4 |\n| 9 |")


def test_a_graph_object_on_an_old_slide():
    cells = b"".join(
        biff(0x204, struct.pack("<HH3xBB", row, column, len(text), 0) + text.encode())
        for row, column, text in ((0, 0, "Category"), (0, 1, "Share"), (1, 0, "May"), (2, 0, "June"))
    )
    cells += b"".join(
        biff(3, struct.pack("<HHxHd", row, 1, 9, figure)) for row, figure in ((1, 0.25), (2, 0.75))
    )
    graph = compound({"Workbook": biff_part(5, cells, 0x680) + biff_part(0x8000, TITLE, 0x680)})
    holder = ppt_shape("", more=record(0xF011, record(0xBC1, struct.pack("<I", 1))))
    assert CHART in read(ppt(holder, embedded=graph)).text


@pytest.mark.parametrize(
    ("kind", "holder"),
    [
        ("text", "<text:p>{}</text:p>"),
        ("presentation", "<draw:page>{}</draw:page>"),
        (
            "spreadsheet",
            "<table:table><table:table-row><table:table-cell>{}</table:table-cell>"
            "</table:table-row></table:table>",
        ),
    ],
)
def test_charts_formulas_and_drawings_in_opendocument(kind, holder):
    rows = "".join(
        f"<table-row><table-cell><p>{name}</p></table-cell>"
        f"<table-cell {typed}><p>Share</p></table-cell></table-row>"
        for name, typed in (
            ("", ""),
            ("May", 'value-type="float" value="25"'),
            ("June", 'value-type="float" value="NaN"'),
        )
    )
    parts = {
        "Object 1/content.xml": (
            f"<c {ODF}><body><chart><chart><title><p>Rain</p></title>"
            f"<table>{rows}</table></chart></chart></body></c>"
        ),
        "Object 2/content.xml": '<math xmlns="urn:m"><mfrac><mn>1</mn><mn>2</mn></mfrac></math>',
    }
    shapes = "".join(
        f'<draw:frame><draw:object xlink:href="./Object {each}">'
        "<text:p/></draw:object><draw:image/></draw:frame>"
        for each in (1, 2)
    )
    shapes += (
        "<draw:g><draw:polygon><text:p>Drain</text:p></draw:polygon>"
        "<draw:line><text:p>Fill</text:p></draw:line></draw:g>"
    )
    document = read(odf(kind, holder.format(shapes), **parts))
    assert document.text.endswith(
        "Chart: Rain\n\n|  | Share |\n| --- | --- |\n| May | 25 |\n| June |  |\n\n"
        "$\\frac{1}{2}$\n\nDrain\n\nFill"
    )
    assert not document.pictures_unread


def test_a_diagram_on_an_old_slide():
    package = zipped({"drs/diagrams/data1.xml": DIAGRAM})
    picture = record(0xF122, struct.pack("<HIHI", 0x104, 1, 0x83A9, len(package)), package, instance=2)
    assert (
        read(ppt(ppt_shape("", more=picture))).text == "## Slide 1\n\nDiagram:\n\n- Drain\n  - Fish\n- Fill"
    )


def word_form():
    def field(data, after=""):
        begin = f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>'
        return (
            begin
            + '<w:r><w:instrText>FORM</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'
            + run(after)
        )

    entries = "".join(f'<w:listEntry w:val="{each}"/>' for each in CHOICES)
    return docx(
        paragraph(
            field('<w:checkBox><w:default w:val="1"/></w:checkBox>', " Gates ")
            + field('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>', " Sluices ")
            + field(f'<w:ddList><w:result w:val="2"/>{entries}</w:ddList>')
        )
    )


def old_word_form():
    data, runs = b"", []
    entries = struct.pack("<3H", 0xFFFF, 3, 0) + b"".join(
        struct.pack("<H", len(each)) + wide(each) for each in CHOICES
    )
    for kind, answer, after in (1, 25, " Gates "), (1, 0, " Sluices "), (2, 2, "\r"):
        runs += (
            "\x13FORM",
            ("\x01", sprm(0x6A03, struct.pack("<I", len(data))) + sprm(0x0806, b"\1")),
            "\x15" + after,
        )
        data += bytes(68) + struct.pack("<iH4x4xH20x", -1, answer << 2 | kind, 1) + entries
    return doc(*runs, data=data)


@pytest.mark.parametrize(
    "body",
    [
        word_form(),
        old_word_form(),
        r"{\rtf1{\field{\*\fldinst FORMCHECKBOX{\*\formfield{\ffres25\ffdefres1{\*\ffname a}}}}"
        r"{\fldrslt}} Gates "
        r"{\field{\*\fldinst FORMCHECKBOX{\*\formfield{\ffres0\ffdefres1}}}} Sluices "
        r"{\field{\*\fldinst FORMDROPDOWN{\*\formfield{\ffres2{\*\ffl Good}"
        r"{\*\ffl Fair}{\*\ffl Failing}}}}}}",
        odf(
            "text",
            '<office:forms><form:checkbox form:id="a" form:current-state="checked" form:label="Gates"/>'
            '<form:listbox form:id="b"><form:option form:label="Good" form:selected="true"/>'
            '<form:option form:label="Failing" form:current-selected="true"/></form:listbox></office:forms>'
            '<text:p><draw:control draw:control="a"/>'
            '<fieldmark type="FORMCHECKBOX"/> Sluices<draw:control draw:control="b"/></text:p>',
        ),
        docx(
            paragraph(
                '<w:r><w:sym w:font="Wingdings" w:char="F078"/></w:r>'
                + run(" Gates ")
                + run("o", '<w:rFonts w:ascii="Wingdings"/>')
                + run(" Sluices Failing")
            )
        ),
    ],
    ids=["docx", "doc", "rtf", "odt", "wingdings"],
)
def test_answers_in_forms(body):
    assert read(body).text == FORM


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.html", "<h2>Findings</h2><p>Split</p><p hidden>no</p>", "## Findings\n\nSplit"),
        (
            "a.mht",
            "MIME-Version: 1.0\nContent-Type: text/html; "
            "charset=latin-1\nContent-Transfer-Encoding: quoted-printable\n\n<p>Z=FC=\nrich",
            "Zürich",
        ),
        ("a.txt", "Zürich".encode("utf-16"), "Zürich"),
        ("a.rtf", r"{\rtf1 Split}", "Split"),
        ("a.docx", docx(paragraph("Findings", '<w:outlineLvl w:val="1"/>')), "## Findings"),
        ("a.docx", b"PK broken", "[Not read: an inserted file, word/a.docx]"),
    ],
    ids=["html", "mht", "txt", "rtf", "docx", "damaged"],
)
def test_a_file_inserted_in_word(name, content, text):
    body = docx(
        paragraph("Before") + '<w:altChunk r:id="aFChunk"/>' + paragraph("After"),
        files={"aFChunk": (name, content)},
    )
    assert read(body).text == f"Before\n\n{text}\n\nAfter"


def holding(content, times=1):
    holder = (
        "<w:r><w:object><v:shape><v:imagedata/></v:shape>"
        '<OLEObject ProgID="Some.Kind" r:id="package"/></w:object></w:r>'
    )
    return docx(paragraph(holder) * times + paragraph("After"), files={"package": ("a.bin", content)})


def rtf_holding(native):
    data = struct.pack("<3I", 0x501, 2, 8) + b"Package\0" + struct.pack("<3I", 0, 0, len(native)) + native
    return r"{\rtf1{\object{\*\objdata " + data.hex() + r"}{\result{\pict 00}}}\par After}"


def doc_holding(storage):
    return doc(
        "\x13 EMBED Some.Kind ",
        ("\x14", sprm(0x6A03, struct.pack("<I", 7))),
        "\x01\x15\r",
        "After\r",
        objects={"_7": storage},
    )


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (holding(xlsx({1: {"A": 7}})), "[Embedded object:]\n\nS\n\n7\n\n[End of the embedded object]"),
        (
            rtf_holding(xls(xls_number(0, 0, 7))),
            "[Embedded object:]\n\nS\n\n7\n\n[End of the embedded object]",
        ),
        (
            doc_holding({"Package": docx(paragraph("In"))}),
            "[Embedded object:]\n\nIn\n\n[End of the embedded object]",
        ),
        (holding(compound({"\x01Ole10Native": bytes(4) + PDF})), "[Not read: an embedded object, plan.pdf]"),
        (rtf_holding(PDF), "[Not read: an embedded object, plan.pdf]"),
        (doc_holding({"Equation Native": b"x"}), "[Not read: an equation]"),
        (holding(b"PK broken"), "[Not read: an embedded object, Some.Kind]"),
    ],
    ids=lambda value: "",
)
def test_embedded_objects_are_read_or_named(body, text):
    document = read(body)
    assert (document.text, document.pictures_unread) == (f"{text}\n\nAfter", 0)


def test_a_long_object_cannot_push_the_document_out():
    document = read(holding(docx(paragraph("word " * 100) * 100)), max_chars=10_000)
    assert document.text.startswith(
        "[Embedded object 1 is at the end of the document]\n\nAfter\n\n## Embedded object 1\n\nword"
    )
    assert document.cut


def test_objects_within_objects_end():
    body = docx(paragraph("Deepest"))
    for _ in range(objects.MAX_DEPTH + 1):
        body = holding(body, times=20)
    text = read(body).text
    assert "Deepest" not in text
    assert 0 < text.count("[Not read: an embedded object") < 2 * objects.MAX_OBJECTS


@pytest.mark.parametrize(
    "body",
    [
        docx(
            paragraph(
                '<w:r><w:drawing><wp:inline><wp:docPr descr="A weir"/><pic/></wp:inline></w:drawing></w:r>'
            )
            + paragraph("<w:r><w:pict><v:imagedata/></w:pict></w:r>")
        ),
        pptx('<p:pic><p:nvPicPr><p:cNvPr descr="A weir"/></p:nvPicPr></p:pic><p:pic/>' + shape("")),
        odf(
            "text",
            "<draw:frame><draw:image/><svg:desc>A weir</svg:desc>"
            "</draw:frame><draw:frame><draw:image/></draw:frame>",
        ),
        r"{\rtf1{\*\shppict{\pict{\*\picprop{\sp{\sn wzDescription}"
        r"{\sv A weir}}}00ff}}{\nonshppict{\pict 00}}{\pict 00}}",
    ],
    ids=["docx", "pptx", "odt", "rtf"],
)
def test_pictures_are_counted(body):
    document = read(body)
    assert (document.text.removeprefix("## Slide 1\n\n"), document.pictures_unread) == ("[Image: A weir]", 2)
