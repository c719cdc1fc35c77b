from relay.extract.handlers import HANDLERS
from relay.extract.jobs import Extract, Options

URL = "https://example.org/docs/page.html"
ARTICLE = "The tide comes in twice a day, and the harbour master keeps a record of each. " * 4


def read(body, content_type="text/html", *, cut=False, **options):
    body = body.encode() if isinstance(body, str) else body
    job = Extract(body=body, content_type=content_type, url=URL, cut=cut, options=Options(**options))
    return HANDLERS[Extract](job)


def pdf(*pages):
    """A PDF with one line of text on each page."""
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        "<</Title(Tides)/CreationDate(D:20240305120000Z)>>",
    ]
    for text in pages:
        stream = f"BT /F1 12 Tf 72 700 Td ({text}) Tj ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents {len(objects) + 2} 0 R"
            "/Resources<</Font<</F1 3 0 R>>>>>>",
            f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R/Info 4 0 R>>\n%%EOF".encode()
