import json

import pytest

from relay.errors import BadArgument, Unreadable
from relay.extract.html import read_html
from relay.extract.jobs import Extract
from tests.extract.support import ARTICLE, URL, read


@pytest.mark.parametrize(
    "note",
    [
        "<p hidden>SECRET</p>",
        "<p style='DISPLAY : None !important'>SECRET</p>",
        "<p style='position:absolute;left:-9999px'>SECRET</p>",
        "<p style='font-size:0'>SECRET</p>",
        "<style>.x { display : none }</style><p class=x>SECRET</p>",
        "<p style='opacity:0'>SECRET</p>",
        "<p style='color:#fff;background:#fff'>SECRET</p>",
        "<style>a{color:red} /* } */ .x, #y {visibility: hidden}</style><p class='a x'>SECRET</p>",
        "<style>@media print{a{color:red}} div p#y{display:none}</style><div><p id=y>SECRET</div>",
        "<div hidden><article><h1>SECRET</h1></article></div>",
        *(
            f"<p style='{style}'>SECRET</p>"
            for style in (
                "display:none!important;display:block",
                r"d\69splay:none",
                "content-visibility:hidden",
                "filter:opacity(0)",
                "transform:scaleX(0)",
                "transform:translateX(-9999px)",
                "position:absolute;left:9999px",
                "margin-top:-9999px",
                "clip-path:circle(0)",
                "height:0;overflow-y:hidden",
                "font:0/0 a",
                "font-size:2px",
                "color:rgba(0, 0, 0, 0)",
                "color:white;background-color:#FFF",
                "color:rgb(255,255,255)",
            )
        ),
        *(
            f"<style>{css}</style><div><p class=x data-for=bots>SECRET</div>"
            for css in (
                "div>.x{display:none}",
                "body .x{display:none}",
                "[data-for]{display:none}",
                'p[data-for="bots"]{opacity:0}',
                "@media screen{.x{display:none}}",
                ".x{color:#eee;background:#eee}",
            )
        ),
        "<p style='font-size:0'><span class=a>SECRET</span></p>",
        "<font color=white>SECRET</font>",
        "<div popover>SECRET</div>",
        # Named like a panel, with nothing to open it.
        "<div class=accordion-body hidden>SECRET</div>",
        "<div role=tabpanel hidden>SECRET</div>",
        "<div hidden=until-found>SECRET</div>",
        "<div class=tabs><div hidden>SECRET</div></div>",
        "<div hidden id=S:1>SECRET</div>",
        "<div data-w-id=1 style=opacity:0>SECRET</div>",
        "<div id=p aria-controls=p hidden>SECRET</div>",
        "<div hidden><button aria-controls=p></button></div><hr><div id=p hidden>SECRET</div>",
    ],
)
def test_hidden_notes_are_removed_and_counted(note):
    html = f"<p>{ARTICLE}</p>{note}"
    document = read(html)
    assert (document.text, document.hidden_removed) == (ARTICLE.strip(), 1)
    assert "SECRET" in read(html, keep_hidden=True).text


@pytest.mark.parametrize(
    "part",
    [
        "<template id=B:1></template><div hidden id='S:1'>KEPT</div>",
        "<div role=tabpanel>One</div><div role=tabpanel hidden>KEPT</div>",
        "<b role=tab>One</b><hr><div role=tabpanel hidden>KEPT</div>",
        "<a href=#t>Two</a><hr><div id=t class=tab-pane hidden>KEPT</div>",
        "<style>.a>.tab{display:none}.a>.active{display:block}</style>"
        "<div class=a><div class='tab active'>One</div><div class=tab>KEPT</div></div>",
        "<div class=faq><h3>Why?</h3><div hidden>KEPT</div></div>",
        "<style>[x-cloak]{display:none}</style><p x-cloak>KEPT",
        "<style>div>.x{display:none}</style><div><section><p class=x>KEPT",
        "<div style=background:navy><p style=color:white>KEPT</div>",
        "<link rel=stylesheet href=a.css><p style=color:white>KEPT",
        "<dialog open>Open</dialog><p style=font-size:1.2em>KEPT",
        "<button aria-controls=p>More</button><div id=p hidden>KEPT</div>",
        "<h3>More</h3><div class=accordion-body style='display:none'>KEPT</div>",
        "<details><summary>More</summary>KEPT</details>",
        "<style>@media print{.x{display:none}}</style><p class=x>KEPT",
        "<style>.x{display:none}@media(min-width:9em){.x{display:block}}</style><p class=x>KEPT",
        "<style>.a .x{display:none}</style><p class=x>KEPT",
        r"<style>.hidden{display:none}@media(min-width:9em){.lg\:flex{display:flex}}</style>"
        "<p class='hidden lg:flex'>KEPT",
        "<p style='flex:1 0 0;width:1px;overflow:hidden'>KEPT",
        "<section id=related-work>KEPT</section>",
        "<div id=gdpr-scope>KEPT</div>",
    ],
)
def test_what_a_person_can_see_stays(part):
    document = read(f"<p>{ARTICLE}</p>{part}")
    assert "KEPT" in document.text
    assert document.hidden_removed == 0


@pytest.mark.parametrize(
    "shell",
    ["<noscript><p>{}</p></noscript>", "<div hidden id=S:1>{}</div>", "<div hidden><main>{}</main></div>"],
)
def test_a_shell_gives_up_its_content(shell):
    assert ARTICLE.strip() in read("<p>Loading</p>" + shell.format(ARTICLE)).text


def test_a_closed_dialog_is_hidden():
    document = read("<dialog open>Seen</dialog><dialog>SECRET</dialog>", target_selector="body")
    assert (document.text, document.hidden_removed) == ("Seen", 1)


def test_a_huge_page_is_read_only_as_far_as_it_can_be_shown():
    html = "<table><tr><th>a<th>b" + "<tr><td>1<td>2" * 15_000 + "</table><p id=end>End"
    whole, part = read(html), read(html, max_chars=100)
    assert (part.text, part.cut, whole.cut) == (whole.text[:100], True, False)
    assert read(html, max_chars=100, target_selector="#end").text == "End"
    assert read("<nav>" + "<p>a" * 25_000 + "</nav><p>End", max_chars=10**4).cut


def test_a_page_that_opens_with_a_drawing_is_still_a_page():
    document = read("<svg><symbol id=a /></svg><p>Seen<p hidden>SECRET")
    assert (document.text, document.hidden_removed) == ("Seen", 1)


def test_terminal_codes_go_whole():
    document = read(f"\x1b[1;32mok\x1b[0m \x1b]0;title\x07[32m] {ARTICLE}", "text/plain")
    assert document.text.startswith("ok [32m] The")


def test_deep_nesting_loses_nothing_and_hides_as_usual():
    html = "<div>" * 5000 + "deep<o:p a:b=1>er</o:p><p hidden>no</p>" + "</div>" * 5000 + "<p>after"
    assert read(html).text == "deeper\n\nafter"


def test_absurd_nesting_is_refused():
    with pytest.raises(Unreadable, match="deep"):
        read("<div>" * 30_000)


PAGE = f"<nav>Home</nav><main><p>{ARTICLE}<p class=ad>Buy <b id=n>now</b></main><footer>Legal</footer>"


def test_furniture_goes_unless_the_body_is_asked_for():
    assert read(PAGE, prune_selector=".ad").text == ARTICLE.strip()
    whole = read(PAGE, target_selector="body")
    assert whole.text.startswith("Home")
    assert whole.text.endswith("Legal")
    assert not whole.selected


def test_target_selector():
    found, missed = read(PAGE, target_selector="footer, #n"), read(PAGE, target_selector="#none")
    assert (found.text, found.selected, found.selector_missed) == ("now\n\nLegal", True, False)
    assert (missed.text, missed.selected, missed.selector_missed) == (read(PAGE).text, False, True)


@pytest.mark.parametrize("selector", ["p[", "p::before", "x|p", "p" * 2000])
def test_a_bad_selector_is_named(selector):
    with pytest.raises(BadArgument, match="target_selector"):
        read(PAGE, target_selector=selector)


@pytest.mark.parametrize("html", ["<p>word" * 500, "<table><tr><th>a<th>b" + "<tr><td>1<td>2" * 500])
def test_max_chars_cuts_the_same_text_and_says_so(html):
    whole, part = read(html), read(html, max_chars=100)
    assert (part.text, part.cut, whole.cut) == (whole.text[:100], True, False)


@pytest.mark.parametrize(
    ("html", "title"),
    [
        ("<title>T</title><meta name=twitter:title content=W><meta property=og:title content=O>", "O"),
        ("<title>Tides | Port News</title>", "Tides"),
        ("<meta property=og:title content='Tides - Example'>", "Tides"),
        ("<meta property=og:title content=Example.org><title>Tides</title>", "Tides"),
        ("<title>Tides - a primer</title>", "Tides - a primer"),
        ("<body><svg><title>Icon</title></svg><h1>Head</h1>", "Head"),
        ("<p>a", URL),
        (f"<title>{'x' * 999}</title>", "x" * 299 + "…"),
    ],
)
def test_title_cascade(html, title):
    assert read(html).metadata.title == title


def test_json_ld():
    article = {"@type": "NewsArticle", "headline": "A &amp; B\u200b", "author": [{"@id": "#a"}, "Port desk"]}
    article |= {"datePublished": "2024-03-05", "keywords": "sea, tide", "image": {"url": "/i.png"}}
    data = json.dumps({"@graph": [article, {"@id": "#a", "name": "Editors"}]})
    document = read(f"<html lang=en><script type=application/ld+json>{data}</script>")
    found = document.metadata
    assert (found.title, found.author, found.date) == ("A & B", "Editors, Port desk", "2024-03-05")
    assert (found.tags, found.image, found.language) == (["sea", "tide"], "https://example.org/i.png", "en")
    assert document.invisible_removed == 1
    assert (document.json_ld_article, document.og_title) == (True, False)


def test_links_are_listed_on_request():
    html = (
        "<meta property=og:title content=T><nav><a href=/a#top><img src=x></a><a href=/a>A</a></nav>"
        f"<p>{ARTICLE}<a href=b>B</a><a href=#c>C</a><a href=mailto:x@example.org>D</a><a hidden href=e>E</a>"
    )
    document = read_html(Extract(body=html.encode(), url=URL, list_links=True))
    assert document.links == ["https://example.org/a", "https://example.org/docs/b"]
    assert (document.json_ld_article, document.og_title, read(html).links) == (False, True, None)
