"""What the shipped model keeps, on pages that it was not trained on."""

import json

import pytest

from relay.extract.html import read_html
from relay.extract.jobs import Extract
from tests.extract.pages import ENGLISH, GERMAN, LEGAL, MENU, prose, site
from tests.extract.support import ARTICLE, URL, read

ROWS = "".join(f"<tr><td>port{n}<td>{n}.5<td>{n * 7}" for n in range(60))
TABLE = f"<table><tr><th>Name<th>High<th>Low{ROWS}</table>"
FILES = "".join(f"<li><a href=port{n}.csv>port{n}-tide-heights.csv</a>" for n in range(60))
CODE = "<pre>" + "".join(f"<div>port{n} = {n}</div>" for n in range(60)) + "</pre>"
README = "".join(f"<h2>Step {n}</h2><p>Run:<pre>make port{n}</pre>" for n in range(60))


@pytest.mark.parametrize(
    "content", [TABLE, f"<ul>{FILES}</ul>", CODE, README], ids=["table", "files", "code", "readme"]
)
@pytest.mark.parametrize(
    "frame",
    [lambda part: f"<h1>Index</h1>{part}", site, lambda part: site(prose() + part + prose(first=5))],
    ids=["bare", "alone", "in prose"],
)
def test_figures_listings_and_code_come_whole(content, frame):
    text = read(frame(content)).text
    assert [n for n in range(60) if f"port{n}" not in text] == []
    assert "Log in" not in text


@pytest.mark.parametrize("name", ["related-work", "comments-on-method", "share-capital", "footer-notes"])
@pytest.mark.parametrize("tag", ["section", "div"])
def test_a_section_is_not_judged_by_its_id(name, tag):
    last = f"<{tag} id={name}><h2>{name.replace('-', ' ')}</h2><p>{GERMAN.format(9)}</{tag}>"
    assert GERMAN.format(9).strip() in read(site(f"<{tag} id=aim><h2>Aim</h2>{prose()}</{tag}>{last}")).text


def test_a_short_page_loses_only_its_furniture():
    assert (
        read(site("<p>Closed.<p><a href=/a>Why</a>"), links=False).text == "# Spring tides\n\nClosed.\n\nWhy"
    )


def test_a_page_of_nothing_but_furniture_is_not_empty():
    assert "Weather" in read(f"<nav><ul>{MENU}</ul></nav>").text


def test_a_page_too_long_to_judge_keeps_all_but_its_furniture():
    text = read(site("<p>a" * 25_000)).text
    assert text.count("\n\na") == 25_000
    assert LEGAL not in text


def test_images_stay_when_they_say_something():
    descriptions = ("Chart of water levels by month", "IMG_0042.jpg", "Share icon", "The harbour master")
    images = "".join(f"<p><img alt='{each}' src=a.png>" for each in descriptions)
    text = read(site(prose() + images + prose(first=5)), links=False).text
    assert [line for line in text.splitlines() if line.startswith("!")] == [
        "![Chart of water levels by month]"
    ]


def json_ld(body):
    data = json.dumps({"@type": "NewsArticle", "articleBody": body}).replace("</", "<\\/")
    return f"<script type=application/ld+json>{data}</script>"


@pytest.mark.parametrize(
    "body", [f"{ARTICLE}\n1 < 2", f"<p>{ARTICLE}</p><p hidden>SECRET</p><p>1 &lt; 2</p>"]
)
def test_json_ld_stands_in_for_a_missing_article(body):
    document = read(json_ld(body) + "<h1>Tides</h1>")
    assert (document.text, document.from_json_ld) == (f"# Tides\n\n{ARTICLE.strip()}\n\n1 < 2", True)


@pytest.mark.parametrize(
    "note",
    [
        json_ld(ARTICLE + "SECRET " * 900),
        f"<noscript>{'SECRET ' * 900}</noscript>",
        f"<div hidden><h1>{'SECRET ' * 900}</h1></div>",
    ],
    ids=["json-ld", "noscript", "hidden"],
)
def test_nothing_unseen_joins_a_visible_article(note):
    document = read(f"<p>{ARTICLE}</p>{note}")
    assert (document.text, document.from_json_ld, document.unfolded) == (ARTICLE.strip(), False, 0)


def test_a_page_that_fades_in_is_read_and_said_to_be():
    document = read(
        f"<nav><ul>{MENU}</ul></nav><div style=opacity:0><h1>T</h1>{prose()}</div><footer>{LEGAL * 3}"
    )
    assert ENGLISH.format(4).strip() in document.text
    assert (document.unfolded, document.hidden_removed) == (1, 0)


def test_closed_panels_are_counted_when_they_are_in_the_text():
    panels = "<b role=tab></b><div role=tabpanel hidden>One</div>"
    panels += "<p>Two <span class=read-more hidden>three</span><button></button>"
    document = read(f"<nav><div class=collapse hidden>Menu</div></nav><p>{ARTICLE}</p>{panels}")
    assert document.text.endswith("One\n\nTwo three")
    assert document.unfolded == 2


@pytest.mark.parametrize(
    ("html", "author", "date"),
    [
        ("<h1>T</h1><p>By Port Desk | <time datetime=2024-03-05>5 March</time>", "Port Desk", "2024-03-05"),
        ("<h1>T</h1><p><a rel=author href=/a>editors</a>", "editors", ""),
        ("<h1>T</h1><p>By noon the tide had turned.", "", ""),
    ],
)
def test_the_byline_fills_in_for_missing_metadata(html, author, date):
    found = read(html).metadata
    assert (found.author, found.date) == (author, date)


LARGE_MENU = f"<nav><ul>{MENU * 3}</ul></nav>"


def test_a_large_menu_goes_unjudged_but_can_be_had():
    html = LARGE_MENU + prose()
    assert "Weather" not in read(html).text
    assert "Weather" in read(html, target_selector="body").text
    assert "Weather" in read(LARGE_MENU).text
    links = read_html(Extract(body=html.encode(), url=URL, list_links=True)).links
    assert "https://example.org/Weather" in links


def test_an_unclosed_menu_does_not_swallow_the_page():
    html = f"<p>{LEGAL * 3}</p><header><ul>{MENU * 3}</ul><div><h1>Tides</h1>{prose()}</div>"
    assert ENGLISH.format(4).strip() in read(html).text
