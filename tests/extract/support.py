from relay.extract.handlers import HANDLERS
from relay.extract.jobs import Extract, Options

URL = "https://example.org/docs/page.html"
ARTICLE = "The tide comes in twice a day, and the harbour master keeps a record of each. " * 4
# Bold; typewriter; and one that does not say which characters its glyphs are.
_MORE_FONTS = (
    "/F2<</Type/Font/Subtype/Type1/BaseFont/Helvetica-Bold>>"
    "/F3<</Type/Font/Subtype/Type1/BaseFont/Courier>>"
    "/F4<</Type/Font/Subtype/Type0/BaseFont/Sub/Encoding/Identity-H/DescendantFonts[<</Type/Font/DW 500"
    "/Subtype/CIDFontType2/BaseFont/Sub"
    "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>>>]>>"
)


def read(body, content_type="text/html", *, cut=False, url=URL, **options):
    body = body.encode() if isinstance(body, str) else body
    job = Extract(body=body, content_type=content_type, url=url, cut=cut, options=Options(**options))
    return HANDLERS[Extract](job)


def shown(text, x=72, y=700, size=12):
    """PDF operators that draw one line."""
    return f"BT /F1 {size} Tf {x} {y} Td ({text}) Tj ET\n"


def pdf(*pages, catalog="", page="", more=()):
    """Each page is a line of text, or operators from `shown`. The first page is object 5."""
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
        "<</Title(Tides)/CreationDate(D:20240305120000Z)>>",
    ]
    for text in pages:
        stream = text if "BT " in text else shown(text)
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {len(objects) + 2} 0 R"
            f"/Resources<</Font<</F1 3 0 R{_MORE_FONTS}>>>>{page}>>",
            f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        ]
    objects += more
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R/Info 4 0 R>>\n%%EOF".encode()
