import pytest

from tests.extract.support import read

RSS = """<?xml version="1.0" encoding="ISO-8859-1"?><rss><channel><title>Tides & times</title><item>
<title>Caf&eacute; é</title><link>/a?b=1&c=2</link><pubDate>Tue, 05 Mar 2024 10:00:00 +0100</pubDate>
<description><![CDATA[<h1>High</h1><p>At <b>six</b></p>]]></description></item></channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><title>Tides &amp; times</title><entry>
<title>Café é</title>
<link rel="edit" href="/no"/><link href="/a?b=1&amp;c=2"/><updated>2024-03-05T10:00:00+01:00</updated>
<content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><h1>High</h1><p>At <b>six</b></p></div>
</content></entry></feed>"""


@pytest.mark.parametrize("content_type", ["application/xml", "text/html", ""])
@pytest.mark.parametrize("body", [RSS.encode("latin-1"), ATOM], ids=["rss", "atom"])
def test_feeds(body, content_type):
    assert read(body, content_type).text == (
        "# Tides & times\n\n## [Café é](https://example.org/a?b=1&c=2)\n\n2024-03-05T10:00:00+01:00\n\n"
        "### High\n\nAt **six**"
    )


def test_a_cut_feed_gives_its_entries():
    assert "## [Café é]" in read(ATOM[:-20], "application/atom+xml", cut=True).text


@pytest.mark.parametrize("doctype", ['[<!ENTITY e "boom">]', '[<!ENTITY e SYSTEM "missing.txt">]'])
def test_entities_stay_as_written(doctype):
    text = read(f"<!DOCTYPE rss {doctype}><rss><item><title>&e;</title></item></rss>", "text/xml").text
    assert "&e;" in text


@pytest.mark.parametrize(
    ("text", "content_type", "language"),
    [("# note\na:\n  - 010", "application/yaml", "yaml"), ("<a>\n <b>1</b></a>", "text/xml", "xml")],
)
def test_xml_and_yaml_are_fenced_unchanged(text, content_type, language):
    assert read(text, content_type).text == f"```{language}\n{text}\n```"


def test_markdown_has_its_first_heading_as_its_title():
    text = "---\nlayout: doc\n---\n\n> Index\n\n# Tide tables\n\nWords."
    assert read(text, "text/markdown").metadata.title == "Tide tables"
    assert read("# a comment\nls", "text/plain").metadata.title == ""
