"""Which link targets a page's text keeps, and which address is its next page."""

import pytest

from relay.extract.jobs import Extract, Options
from relay.extract.read import extract

SITE = "https://example.org"
PROSE = "<p>" + "The lock keeper opens the gates at dawn and closes them at dusk. " * 8 + "</p>"


def read(body, head="", path="/story", selector="main"):
    html = f"<!doctype html><head>{head}</head><body><main>{body}</main>".encode()
    options = Options(target_selector=selector)
    return extract(Extract(body=html, content_type="text/html", url=SITE + path, options=options))


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ('<h2><a href="/story#gates">Gates</a></h2>', "## Gates"),
        ('<a href="/story#/guide">Guide</a>', f"[Guide]({SITE}/story#/guide)"),
        ('<a href="/a?utm_source=x&id=3&fbclid=y#b">A</a>', f"[A]({SITE}/a?id=3#b)"),
        ('<p><a href="/a">Kettle</a><p><a href="/a">Buy</a>', f"[Kettle]({SITE}/a)\n\nBuy"),
        (
            '<p><a href="/a"><img src="k.png" alt="A red kettle"></a><p><a href="/a"><b>Kettle</b></a>',
            f"![A red kettle]\n\n[**Kettle**]({SITE}/a)",
        ),
        ('<a href="/a"><img src="k.png" alt="A red kettle"></a> £9', f"[![A red kettle]]({SITE}/a) £9"),
    ],
)
def test_targets_that_tell_nothing_are_dropped(html, text):
    assert read(html).text == text


def test_far_apart_only_a_repeat_with_the_same_text_loses_its_target():
    others = " ".join(f'<a href="/{n}">{n}</a>' for n in range(5))
    text = read(f'<a href="/a">Kettle</a> {others} <a href="/a">Kettle</a> <a href="/a">Offer</a>').text
    assert text.endswith(f" Kettle [Offer]({SITE}/a)")


def test_selected_links_keep_their_addresses():
    document = read('<p>See <a href="/a">A</a> and <a href="/b"><div>B</div></a>.', selector="a")
    assert document.text == f"[A]({SITE}/a)\n\n[B]({SITE}/b)"


@pytest.mark.parametrize(
    ("path", "head", "pager", "expected"),
    [
        ("/story", '<link rel="next" href="/gates/2">', "", "/gates/2"),
        ("/story", "", '<a rel="next" href="?page=2#top">Next</a>', "/story?page=2"),
        ("/shop?page=2", "", '<a href="?page=1">1</a> 2 <a href="?page=3">3</a>', "/shop?page=3"),
        ("/blog/", "", '<a href="/blog/page/2/">« Older posts</a>', "/blog/page/2/"),
        ("/t.php?t=7", "", '<a href="t.php?t=7&start=20">Nächste Seite</a>', "/t.php?t=7&start=20"),
        ("/story-2.html", "", '<a href="story-3.html">›</a>', "/story-3.html"),
        ("/docs/install", "", '<a href="use">Next: Use</a>', "/docs/use"),
        ("/a.html", '<link rel=search href=s.html><link rel=next href="b.html">', "", "/b.html"),
        ("/shop?page=3", "", '<a href="?page=1">1</a> <a href="?page=2">2</a> 3', ""),
        ("/story", '<link rel="next" href="/another-story">', '<a href="/another-story">Next post</a>', ""),
        ("/story", "", '<a href="/issues/2">2</a>', ""),
        ("/story", '<link rel="next" href="https://example.net/story/2">', "", ""),
        ("/story", "", '<a hidden href="?page=2">Next</a>', ""),
    ],
)
def test_the_next_page(path, head, pager, expected):
    document = read(f"{PROSE}<nav>{pager}</nav>", head, path, selector="")
    assert document.next_page == (expected and SITE + expected)
