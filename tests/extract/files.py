"""Small documents of each format, built from their XML."""

import io
import zipfile

OOXML = "http://schemas.openxmlformats.org"
RELATION = f"{OOXML}/officeDocument/2006/relationships"
WORD = f'xmlns:w="{OOXML}/wordprocessingml/2006/main" xmlns:r="{RELATION}"'
WORD += f' xmlns:m="{OOXML}/officeDocument/2006/math"'
SHEET = f'xmlns="{OOXML}/spreadsheetml/2006/main" xmlns:r="{RELATION}"'
SLIDE = (
    f'xmlns:p="{OOXML}/presentationml/2006/main" xmlns:a="{OOXML}/drawingml/2006/main" xmlns:r="{RELATION}"'
)
ODF = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "text", "table", "style")
)


def zipped(parts, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return packed.getvalue()


def relations(**targets):
    """Each keyword is both the id and the type."""
    entries = "".join(
        f'<Relationship Id="{kind}" Type="{RELATION}/{kind}" Target="{target}"'
        + (' TargetMode="External"/>' if kind == "hyperlink" else "/>")
        for kind, target in targets.items()
    )
    return f'<Relationships xmlns="{OOXML}/package/2006/relationships">{entries}</Relationships>'


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{text if text.startswith('<') else run(text)}</w:p>"


def docx(body, prologue="", **parts):
    return zipped(
        {
            "_rels/.rels": relations(officeDocument="word/document.xml"),
            "word/document.xml": f"{prologue}<w:document {WORD}><w:body>{body}</w:body></w:document>",
            "word/_rels/document.xml.rels": relations(
                hyperlink="https://example.org/a", **{name: f"{name}.xml" for name in parts}
            ),
            **{f"word/{name}.xml": f"<w:{name} {WORD}>{xml}</w:{name}>" for name, xml in parts.items()},
        }
    )


def xlsx(rows, after="", code="General", state="visible", book=""):
    """`rows` maps a row's number to its cells by column. Numbers have the format `code`."""

    def cell(place, content):
        if isinstance(content, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{content}</t></is></c>'
        return f'<c r="{place}"><v>{content}</v></c>'

    data = "".join(
        f'<row r="{row}">{"".join(cell(f"{column}{row}", each) for column, each in cells.items())}</row>'
        for row, cells in rows.items()
    )
    return zipped(
        {
            "_rels/.rels": relations(officeDocument="xl/workbook.xml"),
            "xl/workbook.xml": f'<workbook {SHEET}>{book}<sheets><sheet name="S" state="{state}" '
            'r:id="worksheet"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": relations(worksheet="/xl/s.xml", styles="styles.xml"),
            "xl/s.xml": f"<worksheet {SHEET}><sheetData>{data}</sheetData>{after}</worksheet>",
            "xl/styles.xml": f"<styleSheet {SHEET}><numFmts>"
            f"<numFmt numFmtId='164' formatCode='{code}'/></numFmts>"
            "<cellXfs><xf numFmtId='164'/></cellXfs></styleSheet>",
        }
    )


def pptx(shapes):
    kind = "application/vnd.openxmlformats-officedocument.presentationml.presentation.main+xml"
    return zipped(
        {
            "[Content_Types].xml": f'<Types xmlns="{OOXML}/package/2006/content-types">'
            f'<Override PartName="/ppt/presentation.xml" ContentType="{kind}"/></Types>',
            "_rels/.rels": relations(officeDocument="ppt/presentation.xml"),
            "ppt/presentation.xml": f'<p:presentation {SLIDE}><p:sldIdLst><p:sldId id="256" r:id="slide"/>'
            "</p:sldIdLst></p:presentation>",
            "ppt/_rels/presentation.xml.rels": relations(slide="slides/slide1.xml"),
            "ppt/slides/slide1.xml": f"<p:sld {SLIDE}><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:sld>",
        }
    )


def odf(kind, body, styles="", **more):
    content = (
        f"<office:document-content {ODF}><office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    )
    return zipped({"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content, **more})


def epub(*chapters, **more):
    """The chapters are stored last first."""
    numbers = range(len(chapters))
    items = "".join(f'<item id="c{each}" href="c%20{each}.xhtml"/>' for each in reversed(numbers))
    spine = "".join(f'<itemref idref="c{each}"/>' for each in numbers)
    return zipped(
        {
            "META-INF/container.xml": '<container><rootfile full-path="book/a.opf"/></container>',
            "book/a.opf": f"<package><title>Tides</title><creator>Ann</creator>{items}{spine}</package>",
            **{
                f"book/c {each}.xhtml": f"<html><head><title/></head><body>{chapters[each]}</body></html>"
                for each in reversed(numbers)
            },
            **more,
        }
    )


def samples():
    return [
        docx(paragraph("One")),
        xlsx({1: {"A": 45000, "B": "x"}}, code="yyyy"),
        pptx(""),
        odf("text", "<text:p>One</text:p>"),
        epub("<p>One</p>"),
        rb"{\rtf1\ansicpg932 \'93\'8c\u233?}",
        b"a;b\n1;\xe9\n",
        b"<rss><item><pubDate>5 Mar 2024 10:00 GMT</pubDate><description>&lt;p>a</description></item></rss>",
    ]
