import random
import struct
import zipfile
from contextlib import suppress

import pytest

from relay.errors import Unreadable
from relay.extract.office import archive
from tests.extract.binary_files import (
    biff,
    compound,
    doc,
    ppt,
    ppt_shape,
    ppt_table,
    record,
    sprm,
    xls,
    xls_number,
    xlsb,
)
from tests.extract.files import docx, epub, odf, paragraph, pptx, run, samples, shape, zipped
from tests.extract.support import read

MERGED = "| A | B | C |\n| --- | --- | --- |\n| wide | wide | tall |\n| 1 | 2 | tall |"


def test_merged_cells_in_word():
    def row(*cells):
        cells = (f"<w:tc><w:tcPr>{span}</w:tcPr>{paragraph(text)}</w:tc>" for text, span in cells)
        return f"<w:tr>{''.join(cells)}</w:tr>"

    rows = row(("A", ""), ("B", ""), ("C", ""))
    rows += row(("wide", '<w:gridSpan w:val="2"/>'), ("tall", '<w:vMerge w:val="restart"/>'))
    rows += row(("1", ""), ("2", ""), ("", "<w:vMerge/>"))
    assert read(docx(f"<w:tbl>{rows}</w:tbl>")).text == MERGED


def test_merged_cells_on_a_slide():
    def row(*cells):
        cells = (
            f"<a:tc {span}><a:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></a:txBody></a:tc>"
            for text, span in cells
        )
        return f"<a:tr>{''.join(cells)}</a:tr>"

    rows = row(("A", ""), ("B", ""), ("C", ""))
    rows += row(("wide", 'gridSpan="2"'), ("", 'hMerge="1"'), ("tall", 'rowSpan="2"'))
    rows += row(("1", ""), ("2", ""), ("", 'vMerge="1"'))
    frame = (
        "<p:graphicFrame><a:graphic>"
        '<a:graphicData uri="http://schemas.openxmlformats.org/drawingml/2006/table">'
        f"<a:tbl>{rows}</a:tbl></a:graphicData></a:graphic></p:graphicFrame>"
    )
    assert read(pptx(frame)).text == f"## Slide 1\n\n{MERGED}"


def test_merged_cells_on_an_old_slide():
    boxes = {"A": (0, 0, 1, 1), "B": (1, 0, 2, 1), "C": (2, 0, 3, 1), "tall": (2, 1, 3, 3)}
    boxes |= {"2": (1, 2, 2, 3), "1": (0, 2, 1, 3), "wide": (0, 1, 2, 2), "": (0, 1, 3, 1)}
    cells = (ppt_shape(text, [300 * each for each in box]) for text, box in boxes.items())
    assert read(ppt(ppt_table(*cells), ppt_shape("Locks", kind=0))).text == f"## Slide 1: Locks\n\n{MERGED}"


def test_lists_on_an_old_slide():
    from_three = record(0xFAC, struct.pack("<I3H8x", 0x3000000, 1, 3, 3))
    newer = record(0xF011, record(0x1388, record(0x138A, record(0x138B, from_three))))
    body = ppt(ppt_shape("a\rb", bullet=1, more=newer), ppt_shape("c", (0, 500, 100, 600), bullet=1))
    assert read(body).text == "## Slide 1\n\n3. a\n4. b\n- c"


def test_merged_cells_in_old_word():
    def row(*cells):
        edges = struct.pack(f"<B{len(cells) + 1}h", len(cells), 0, *(edge for _, edge, _ in cells))
        defined = edges + b"".join(struct.pack("<H18x", flags) for _, _, flags in cells)
        ending = sprm(0x2417, b"\1") + struct.pack("<HH", 0xD608, len(defined) + 1) + defined
        return "".join(text + "\x07" for text, _, _ in cells), ("\x07", b"", ending)

    body = doc(
        *row(("A", 900, 0), ("B", 1800, 0), ("C", 2700, 0)),
        *row(("wide", 1800, 0), ("tall", 2700, 0x60)),
        *row(("1", 900, 0), ("2", 1800, 0), ("", 2700, 0x20)),
    )
    assert read(body).text == MERGED


def test_old_word_headings_links_and_notes():
    body = doc(
        ("Tides\r", b"", sprm(0x2640, b"\1")),
        '\x13 HYPERLINK "https://example.org/a" \x14See\x15 ',
        ("this", sprm(0x0835, b"\1")),
        "\x02 co\x1fop\x1eerate\r",
        footnote="\x02 Foot\r",
    )
    assert read(body).text == "## Tides\n\n[See](https://example.org/a) **this**[^1] coop-erate\n\n[^1]: Foot"


def test_a_slide_is_read_from_the_top_but_a_layouts_columns_stay_whole():
    columns = "".join(
        shape(text, (x, y, 400, 100), placeholder=f'<p:ph idx="{x + y}"/>')
        for text, x, y in (("For", 0, 200), ("cheap", 0, 400), ("Against", 500, 200), ("slow", 500, 400))
    )
    shapes = (
        shape("right", (500, 795, 100, 100)) + shape("left", (0, 800, 100, 100)) + columns + shape("first")
    )
    body = pptx(
        shapes + shape("Locks", placeholder='<p:ph type="title"/>'),
        master=shape("Trust") + shape("Click to edit", placeholder='<p:ph type="title"/>'),
        master_styles='<p:bodyStyle><a:lvl1pPr><a:buChar char="x"/></a:lvl1pPr></p:bodyStyle>',
    )
    assert read(body).text == (
        "## Slide 1: Locks\n\nfirst\n\n- For\n- cheap\n- Against\n- slow\n\n"
        "left\n\nright\n\nSlide master: Trust"
    )


def test_an_opendocument_presentation():
    def frame(role, content):
        return (
            f'<draw:frame presentation:class="{role}"><draw:text-box>{content}</draw:text-box></draw:frame>'
        )

    bullets = "<text:list><text:list-item><text:p>Drain</text:p></text:list-item></text:list>"
    page = frame("outline", bullets) + frame("title", "<text:p>Locks</text:p>")
    page += frame("page-number", "<text:p>1</text:p>")
    page += f"<presentation:notes>{frame('notes', '<text:p>Slowly</text:p>')}</presentation:notes>"
    page += "<office:annotation><creator>Ann</creator><text:p>Why?</text:p></office:annotation>"
    hidden = '<style:style style:name="h"><p presentation:visibility="hidden"/></style:style>'
    body = odf("presentation", f'<draw:page>{page}</draw:page><draw:page draw:style-name="h"/>', hidden)
    assert read(body).text == (
        "## Slide 1: Locks\n\n- Drain\n\nComment by Ann: Why?\n\n"
        "Speaker notes: Slowly\n\n## Slide 2 (hidden slide)"
    )


@pytest.mark.parametrize(
    "starred", [r"{Before \*\cs7 after}", r"Before {\*\cs7 after}", r"{Before \*\odd1 after}"]
)
def test_a_star_in_rtf_does_not_take_the_sentence(starred):
    styles = r"{\stylesheet{\*\cs7 heading 1 Char;}}{\*\unknown no}"
    assert read(rf"{{\rtf1{styles}{starred}}}").text == "Before after"


def test_rtf_headers_and_symbols():
    body = r"{\rtf1{\fonttbl{\f1\fcharset2 Symbol;}}{\header Draft}{\footer 2}5 {\f1 m}g}"
    assert read(body).text == "5 μg\n\nPage header: Draft"


def test_merged_cells_in_rtf():
    body = (
        r"{\rtf1\trowd\cellx1\cellx2\cellx3\intbl A\cell B\cell C\cell\row"
        r"\trowd\cellx2\clvmgf\cellx3 wide\cell tall\cell\row"
        r"\trowd\cellx1\cellx2\clvmrg\cellx3 1\cell 2\cell\cell\row}"
    )
    assert read(body).text == MERGED


@pytest.mark.parametrize(
    "body",
    [
        docx(
            paragraph(run("Seen") + run("sec", '<w:rStyle w:val="h"/>') + run("ret", "<w:vanish/>"))
            + paragraph("<w:del><w:r><w:delText>gone</w:delText></w:r></w:del>"),
            styles='<w:style w:styleId="h"><w:rPr><w:vanish/></w:rPr></w:style>',
        ),
        odf(
            "text",
            "<text:tracked-changes><text:deletion><text:p>gone</text:p>"
            "</text:deletion></text:tracked-changes>"
            '<text:p>Seen<text:span text:style-name="h">secret</text:span></text:p>',
            '<style:style style:name="h"><style:text-properties text:display="none"/></style:style>',
        ),
        r"{\rtf1 {\deleted gone}Seen{\v secret}}",
        epub("<p hidden>gone</p><p>Seen</p><p style='display:none'>secret</p>"),
    ],
    ids=["docx", "odt", "rtf", "epub"],
)
def test_hidden_and_deleted_text(body):
    document = read(body)
    assert (document.text, document.hidden_removed) == ("Seen", 2)
    kept = read(body, keep_hidden=True)
    assert ("secret" in kept.text, "gone" in kept.text, kept.hidden_removed) == (True, True, 0)


def test_clauses_keep_their_labels():
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="{start}"/><w:numFmt w:val="{form}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (start, form, text) in enumerate([(4, "decimal", "%1"), (1, "lowerRoman", "%1(%2)")])
    )
    numbering = (
        f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    )
    top = '<w:outlineLvl w:val="0"/><w:numPr><w:numId w:val="1"/></w:numPr>'
    inner = '<w:numPr><w:ilvl w:val="1"/><w:numId w:val="1"/></w:numPr>'
    body = "".join(map(paragraph, "abcde", (top, inner, inner, top, inner)))
    assert read(docx(body, numbering=numbering)).text == "# 4 a\n\n- 4(i) b\n- 4(ii) c\n\n# 5 d\n\n- 5(i) e"


def test_notes_comments_links_and_equations():
    marks = '<w:r><w:footnoteReference w:id="7"/><w:commentReference w:id="7"/></w:r>'
    half = "<m:oMath><m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>2</m:t></m:den></m:f></m:oMath>"
    cubed = run("10") + run("3", '<w:vertAlign w:val="superscript"/>')
    body = docx(
        paragraph(f'<w:hyperlink r:id="hyperlink">{run("See")}</w:hyperlink>{marks}')
        + paragraph(half)
        + paragraph(cubed),
        footnotes=f'<w:footnote w:id="7">{paragraph("Foot")}</w:footnote>',
        comments=f'<w:comment w:id="7" w:author="Ann">{paragraph("Why?")}</w:comment>',
    )
    rest = "[^1][^2]\n\n$\\frac{1}{2}$\n\n10^3\n\n[^1]: Foot\n\n[^2]: Comment by Ann: Why?"
    assert read(body).text == "[See](https://example.org/a)" + rest
    assert read(body, links=False).text == "See" + rest


def test_an_equation_on_a_slide():
    half = "<m:oMath><m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>2</m:t></m:den></m:f></m:oMath>"
    shape = f'<p:sp><p:txBody><a:p><x:m xmlns:x="urn:x" xmlns:m="urn:m">{half}</x:m></a:p></p:txBody></p:sp>'
    either = f'<c:AlternateContent xmlns:c="urn:c"><c:Choice>{shape}</c:Choice></c:AlternateContent>'
    assert read(pptx(either)).text == "## Slide 1\n\n$\\frac{1}{2}$"


def test_rtf_characters():
    body = (
        r"{\rtf1\ansicpg1251{\fonttbl{\f1\fcharset128 Mincho;}}{\*\unknown no}{\pict\bin2 }}}"
        r"\'e4\'e0 {\f1\'93\'8c} \u-10179?\u-8704? \{a\}\par # b}"
    )
    assert read(body, "text/plain").text == "да 東 😀 {a}\n\n\\# b"


def test_a_book_in_spine_order():
    document = read(epub("<h1>One</h1>", "<p>Twö</p>"))
    assert (document.text, document.metadata.title, document.metadata.author) == (
        "# One\n\nTwö",
        "Tides",
        "Ann",
    )


def test_reading_stops_at_the_limit():
    document = read(docx(paragraph("word " * 20) * 2000 + "<broken"), max_chars=500)
    assert (len(document.text), document.cut) == (500, True)


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        (xls(b"", book=biff(0x2F, bytes(54))), "password", "password"),
        (zipped({"a.txt": "a"}), "unsupported", "ZIP archive"),
        (zipped({}), "unsupported", "ZIP archive"),
        (compound({"EncryptedPackage": b"x"}), "password", "password"),
        (compound({"Attachment": {"WordDocument": b"x"}}), "unsupported", "compound file"),
        (compound({"WordDocument": b"x"}), "damaged", "damaged"),
        (
            compound({"PowerPoint Document": b"x", "Current User": b"95"}),
            "unsupported",
            "before PowerPoint 97",
        ),
        (odf("text", "", **{"META-INF/manifest.xml": "<m><encryption-data/></m>"}), "password", "password"),
        (
            epub("a", **{"META-INF/encryption.xml": '<e><CipherReference URI="book/c%200.xhtml"/></e>'}),
            "password",
            "DRM",
        ),
        (docx(paragraph("")), "scanned", "no text"),
        (docx(paragraph("a"))[:-30], "damaged", "incomplete"),
        (docx(paragraph("&e;"), '<!DOCTYPE a [<!ENTITY e "x">]>'), "damaged", "entities"),
        (zipped({"_rels/.rels": "<a/>"}, zipfile.ZIP_BZIP2), "damaged", "damaged"),
        ("{\\rtf1" + "{" * 2000, "too_deep", "nests"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_refusals_say_which(body, code, words):
    with pytest.raises(Unreadable, match=words) as raised:
        read(body, "text/plain")
    assert raised.value.code == code


def test_inflation_is_bounded(monkeypatch):
    with pytest.raises(Unreadable, match="inflates"):
        read(zipped({"_rels/.rels": b" " * (archive.MAX_TREE_BYTES + 1)}))
    monkeypatch.setattr(archive, "MAX_INFLATED_BYTES", 50_000)
    with pytest.raises(Unreadable, match="inflates"):
        read(epub(*[" " * 10_000] * 6))


def test_a_false_size_is_not_believed():
    body = bytearray(zipped({"_rels/.rels": "<a/>" + " " * 1_000_000}))
    struct.pack_into("<I", body, body.index(b"PK\x01\x02") + 24, 4)
    with pytest.raises(Unreadable, match="damaged"):
        read(bytes(body))


def test_damage_is_never_our_fault():
    chance = random.Random(1)
    old = [
        doc("One\x02\r", footnote="a"),
        ppt(ppt_table(ppt_shape("a"))),
        xls(xls_number(0, 0, 1)),
        xlsb([[(1, 1)]]),
    ]
    for sample in (samples() + old * 5) * 40:
        body = bytearray(sample)
        body[chance.randrange(len(body))] = chance.randrange(256)
        with suppress(Unreadable):
            assert isinstance(read(bytes(body), "text/csv").text, str)
