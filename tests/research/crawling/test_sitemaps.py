import gzip

import pytest

from relay.errors import Unreadable
from relay.extract.jobs import ReadSitemap
from relay.extract.sitemap import read_sitemap
from relay.policy.focus import Focus

A, B = "https://site.example/a?x=1&y=2", "https://site.example/docs/b"
XML = f"""<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:image="urn:image">
<url><loc>
  {A.replace("&", "&amp;")}
</loc><image:image><image:loc>https://site.example/i.png</image:loc></image:image></url>
<url><loc><![CDATA[{B}]]></loc><lastmod>2024-01-01</lastmod></url></urlset>"""


def pages(body, most=100, max_bytes=10**7, **focus):
    body = body.encode() if isinstance(body, str) else body
    return read_sitemap(ReadSitemap(body=body, max_bytes=max_bytes, focus=Focus(**focus), most=most)).pages


@pytest.mark.parametrize(
    "body",
    [
        XML,
        "\ufeff" + XML,
        "\r\n\r\n" + XML,
        XML.replace("UTF-8", "UTF-16").encode("utf-16"),
        gzip.compress(XML.encode()),
        XML.removesuffix("</url></urlset>"),
        f"\ufeff{A}\r\n\r\n{B} \r\n",
        f"<rss><channel><link>https://site.example/</link><item><link>{A.replace('&', '&#38;')}</link></item>"
        f"<item><link>{B}</link></item></channel></rss>",
        f'<feed><entry><link href="{A.replace("&", "&amp;")}"/><link rel="edit" href="https://x.example/"/>'
        f'</entry><entry><link rel="alternate" href="{B}"/></entry></feed>',
    ],
    ids=["plain", "bom", "blank-lines", "utf-16", "gzip", "cut-off", "list", "rss", "atom"],
)
def test_every_form_gives_the_same_pages(body):
    assert pages(body) == [A, B]


def test_the_entries_that_matter_are_the_ones_kept():
    assert (
        pages(XML, 1, folder="/docs/") == pages(XML, 1, exclude="/a") == pages(XML, 1, words=("docs",)) == [B]
    )


def test_a_dtd_is_refused():
    with pytest.raises(Unreadable):
        pages('<!DOCTYPE u [<!ENTITY e "aaaa">]><urlset><url><loc>https://a.example/&e;</loc></url></urlset>')


def test_inflation_and_entries_are_bounded():
    entries = "".join(f"<url><loc>https://site.example/{number}</loc></url>" for number in range(50_010))
    body = gzip.compress(f"<urlset>{entries}</urlset>".encode(), 1)
    assert len(pages(body, 10**6)) == 50_000
    assert len(pages(body, max_bytes=1000)) < 25
