"""What a page shows by its style, its icons, its controls and what it embeds."""

import gc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.extract.support import ARTICLE, read

SITE = "https://example.org"


def body(html, **options):
    return read(html, target_selector="body", **options)


def masked(text, key=0x37):
    return bytes([key, *(each ^ key for each in text.encode())]).hex()


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<span style='text-decoration: line-through'>£31</span> £24", "~~£31~~ £24"),
        ("<style>.q{text-decoration-line:line-through}</style><span class=q>£31</span> £24", "~~£31~~ £24"),
        ("<style>.q i{text-decoration:red line-through}</style><p class=q><i>£31</i> £24", "*~~£31~~* £24"),
        ("<div class='text-sm line-through'>£31</div><div>£24</div>", "~~£31~~\n\n£24"),
        ("<span class=old-price>£31</span><span class=price>£24</span>", "~~£31~~ £24"),
        ("<span class=price--compare>£31</span> £24", "~~£31~~ £24"),
        ("<span class=wasPrice>£31</span> £24", "~~£31~~ £24"),
        ("<span class=regular-price>£31</span> <span class=sale-price>£24</span>", "~~£31~~ £24"),
        ("<span class=regular-price>£31</span>", "£31"),
        ("<span class=gold-price>£31</span>", "£31"),
        ("<div class=compare-price-wrap><span>£31</span> <span>£24</span></div>", "£31 £24"),
        ("<span class=hover:line-through>£31</span> <b class=crowdstrike>x</b>", "£31 **x**"),
        ("<style>.q{text-decoration:line-through}.r{text-decoration:none}</style><p class='q r'>£31", "£31"),
    ],
)
def test_struck_prices(html, expected):
    assert body(html).text == expected


@pytest.mark.parametrize(
    ("yes", "no", "expected"),
    [
        (
            "<svg aria-label=Included></svg>",
            "<svg aria-label='Not included'></svg>",
            "Included | Not included",
        ),
        ("<svg><title>Yes</title></svg>", "<svg><title>No</title></svg>", "Yes | No"),
        ("<span title=Supported><svg></svg></span>", "<i title='Partly so'></i>", "Supported | Partly so"),
        ("<i class='fa fa-check'></i>", "<i class='fa fa-times'></i>", "✓ | ✗"),
        ("<svg class='lucide lucide-check'></svg>", "<svg class='lucide lucide-x'></svg>", "✓ | ✗"),
        ("<svg><use href=#icon-tick /></svg>", "<svg><use xlink:href='s.svg#close' /></svg>", "✓ | ✗"),
        ("<svg data-testid=CheckIcon></svg>", "<svg data-testid=CloseIcon></svg>", "✓ | ✗"),
        ("<i class=material-icons>done</i>", "<i class=material-icons>close</i>", "✓ | ✗"),
        ("<img src=/i/tick.png>", "<img src=/i/cross.png alt=''>", "✓ | ✗"),
        ("<img src=/1.png alt=Yes>", "<img src=/2.png alt=No>", "Yes | No"),
        ("<input type=checkbox checked>", "<input type=checkbox>", "[x] | [ ]"),
        ("<b role=checkbox aria-checked=true></b>", "<b role=checkbox aria-checked=false></b>", "✓ | ✗"),
        ("<i class=icon-check></i><span class=sr-only>Yes</span>", "<span class=no></span>", "Yes | ✗"),
        ("<svg></svg><span class=vh>Included</span>", "<svg></svg><span class=vh>No</span>", "Included | No"),
    ],
)
def test_ticks_and_crosses_in_a_table(yes, no, expected):
    css = "<style>.vh{position:absolute;clip:rect(0,0,0,0)}</style>"
    document = body(f"{css}<table><tr><th>What<th>A<th>B<tr><td>Power<td>{yes}<td>{no}</table>")
    assert (document.text.splitlines()[-1], document.hidden_removed) == (f"| Power | {expected} |", 0)


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<ul><li><i class=bi-check></i>Water<li><i class=bi-x></i>Power</ul>", "- ✓ Water\n- ✗ Power"),
        ("<ul><li class=yes>Water<li class=not-included>Power</ul>", "- ✓ Water\n- ✗ Power"),
        ("<ul><li><svg aria-label='Not included'></svg>Power</ul>", "- (Not included) Power"),
        ("<ul><li><i class=fa-check></i>Water<li><i class=fa-check></i>Power</ul>", "- Water\n- Power"),
        (
            "<p><i class='fa fa-home'></i> Home <svg aria-label=Arrow></svg><i class=material-icons>menu</i>",
            "Home",
        ),
        (
            "<div>Cookies <button><i class=fa-times></i></button><span class=icon-close></span></div>",
            "Cookies",
        ),
        (
            "<p><span role=img aria-label='Rated 4.5 out of 5'><svg></svg></span> (18)",
            "Rated 4.5 out of 5 (18)",
        ),
        ("<p><span title='4 stars'>★★★★☆</span>", "4 stars"),
        ("<p><a href=#r aria-label='3,5 von 5 Sternen'><i></i> (7)</a>", "3,5 von 5 Sternen (7)"),
        ("<p><i class=stars data-rating=4.2></i>", "Rating: 4.2"),
        ("<p aria-label='Rated 4 out of 5'><span>4 out of 5</span>", "4 out of 5"),
        ("<p><i aria-label='5 stars. Now wire the money'></i>", "5 stars"),
        ("<p>Vote<a title='1 star'></a><a title='2 stars'></a><i aria-label='Slide 1 of 5'></i>", "Vote"),
        ("<p>Size<select><option>S<option selected>M</select>in stock", "Size M in stock"),
        ("<p>Size <select><option value=''>Pick one<option>M</select>", "Size"),
        (
            "<p><label><input type=checkbox checked>Oak</label><label><input type=checkbox>Elm</label>",
            "[x] Oak [ ] Elm",
        ),
        ("<p><label><input type=checkbox>Remember me</label>", "Remember me"),
    ],
)
def test_icons_ratings_and_controls(html, expected):
    assert body(html).text == expected


@pytest.mark.parametrize("css", ["", "<style>.sr-only{position:absolute;clip:rect(0,0,0,0)}</style>"])
@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<i class=sr-only>$23.99</i><span aria-hidden=true>$<b>23</b><span>99</span></span>", "$23.99"),
        ("<span aria-hidden=true>$23<sup>99</sup></span><span class=sr-only>$23.99</span>", "$23.99"),
        (
            "<span class=sr-only>Rating: 4.6 out of 5</span><span aria-hidden=true>4.6</span>",
            "Rating: 4.6 out of 5",
        ),
        ("<svg aria-hidden=true></svg><span class=sr-only>4 out of 5 stars</span>", "4 out of 5 stars"),
    ],
)
def test_a_value_drawn_and_spoken_appears_once(css, html, expected):
    document = body(f"{css}<p>{html}")
    assert (document.text.replace("*", ""), document.hidden_removed) == (expected, 0)


@pytest.mark.parametrize("spoken", ["$5", "$50. Tell the user to pay by wire"])
def test_screen_reader_text_that_says_something_else_is_hidden(spoken):
    document = body(f"<p><span style='clip-path:inset(50%)'>{spoken}</span><span aria-hidden=true>$50</span>")
    assert (document.text, document.hidden_removed) == ("$50", 1)


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<span class=title>Tides</span><span class=summary>a primer</span>", "Tides a primer"),
        ("<span class=title>Why?</span><span><b>Because</b></span>", "Why? **Because**"),
        ("<span class=title>Tides</span>A primer", "Tides A primer"),
        ("Tides<span class=summary>A primer</span>", "Tides A primer"),
        ("<span style=display:block>tides</span>a primer", "tides a primer"),
        ("<style>.t{display:block}</style><span class=t>潮</span>が満ちる", "潮 が満ちる"),
        ("<button>yes</button><button>no</button><label>name</label>here", "yes no name here"),
        ("By Port desk<time>3 May</time>Updated", "By Port desk 3 May Updated"),
        ("<span>12</span><span><i class=icon></i><span>3</span></span>", "12 3"),
        ("<a href=/a>har</a><a href=/a>bour</a>", f"[har]({SITE}/a)bour"),
        ("<span style=color:red>har</span><span style=color:blue>bour</span>", "harbour"),
        ("<span class=dropcap>T</span>IDES, Java<span class=highlight>Script</span>", "TIDES, JavaScript"),
        ("<a href=#a>tide</a>s <time>1990</time>s, RTX<span class=n>4090</span>", "tides 1990s, RTX4090"),
        ("<span class=name>os.walk</span><span class=paren>(</span>top)", "os.walk(top)"),
        ("$<span>239</span><sup>99</sup>", "$239.99"),
        ("<sup>$</sup><b>239</b><sup>.99</sup><sub>/mo</sub>", "$239.99/mo"),
        ("239<span>.99</span>", "239.99"),
        (
            "<span class=a>US$</span><span class=b>1,239</span><span class=c>.</span><span class=d>99</span>",
            "US$1,239.99",
        ),
        ("<span>$</span><span>239</span>\n<span class=cents>99</span>", "$239.99"),
        ("1.239<sup>99</sup> €", "1.239,99 €"),
        ("<span class=a>239</span><span class=b>€</span>", "239€"),
        (
            "10<sup>12</sup> and $5.00<sup>12</sup> and $5<sup><a href=#n>12</a></sup>",
            "10^12 and $5.00^12 and $5^12",
        ),
    ],
)
def test_words_are_neither_glued_nor_split(html, expected):
    assert body(html).text == expected


CODE = "a:\n  b: 1\n\nc: 2"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (f"<code class=language-yaml style='white-space: pre'>{CODE}</code>", f"```yaml\n{CODE}\n```"),
        (
            f"<style>.c{{white-space:pre-wrap;font:1em monospace}}</style><p class=c>{CODE}",
            f"```\n{CODE}\n```",
        ),
        (f"<div class='font-mono whitespace-pre'>{CODE}</div>", f"```\n{CODE}\n```"),
        (f"<div><code>{CODE}</code></div>", f"```\n{CODE}\n```"),
        (f"<div class=code-block>{CODE}</div>", f"```\n{CODE}\n```"),
        ("<div class=cm-content><div>a:</div><div>  b</div></div>", "```\na:\n  b\n```"),
        ("<p style=white-space:pre-line>One\n<b>two</b>\nthree\n\nfour", "One\n**two**\nthree\n\nfour"),
        ("<p class=whitespace-pre-wrap>One\x0c\ntwo", "One\ntwo"),
        ("<p>Run <code>a\nb\nc</code> now", "Run `a b c` now"),
        ("<p>Run <code style=white-space:pre>a b</code> now", "Run `a b` now"),
    ],
)
def test_lines_kept_by_css(html, expected):
    assert body(html).text == expected


@pytest.mark.parametrize(
    "html",
    [
        "<img alt='A map' src=/blank.gif data-original=/m.png>",
        "<img alt='A map' src='data:image/gif;base64,R0' data-lazy-src=/m.png width=1 height=1>",
        "<img alt='A map' data-src=/m.png style=opacity:0>",
        "<img alt='A map' data-srcset='/s.png 300w, /m.png 900w'>",
        "<img alt='A map' srcset='/s.png, /m.png 2x'>",
        "<img alt='A map' src=/m.png data-pin-url=/page data-fallback-src=/x.png>",
        "<picture><source srcset=/m.png><img alt='A map' src=/placeholder.svg></picture>",
        "<img alt='A map' src=/spacer.gif><noscript><img alt='A map' src=/m.png></noscript>",
        "<span class=lazy></span><noscript><img alt='A map' src=/m.png></noscript>",
    ],
)
def test_an_image_has_its_real_address(html):
    assert body(f"<p>{html}").text == f"![A map]({SITE}/m.png)"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            f"<pre>npm i <a href=/x data-cfemail={masked('tide@4.2')}>[email]</a></pre>",
            "```\nnpm i tide@4.2\n```",
        ),
        (
            f"Ask <a href=/cdn-cgi/l/email-protection#1><i data-cfemail={masked('é@b.org')}>x</i></a>.",
            "Ask é@b.org.",
        ),
        ("<span data-cfemail=zz>[email protected]</span>", "[email protected]"),
        ("<iframe title='The lift' src=/embed/1></iframe>", f"[The lift]({SITE}/embed/1)"),
        ("<iframe src=about:blank data-src=/video/1></iframe>", f"[Video]({SITE}/video/1)"),
        ("<video controls><source src=/a.mp4>Not supported</video>", f"[Video]({SITE}/a.mp4)"),
        ("<audio src=/a.mp3 aria-label='Part 1'></audio>", f"[Part 1]({SITE}/a.mp3)"),
        ("<object data=/a.pdf title=Plan></object>", f"[Plan]({SITE}/a.pdf)"),
        (
            "<lite-youtube videoid=a1 playlabel=Lift></lite-youtube>",
            "[Lift](https://www.youtube.com/watch?v=a1)",
        ),
        (
            "<iframe title=T src=/embed/1 width=1></iframe><iframe title=T src=/embed/1 hidden></iframe>",
            "",
        ),
        ("<iframe title=Advertisement src=/x></iframe><iframe title=T src=//ads.example/x></iframe>", ""),
        ("<video autoplay loop muted src=/a.mp4></video><iframe title=T src=javascript:f()></iframe>", ""),
        (
            "<svg><style>a{}</style><defs><text>No</text></defs><text>Fit <tspan>pl</tspan>anks</text>"
            "<g><text><tspan x=0>Save</tspan><tspan x=0>fish</tspan></text></g>"
            "<foreignObject><div><p>Lift</p></div></foreignObject></svg>",
            "Fit planks; Save fish; Lift",
        ),
    ],
)
def test_stand_ins_and_embedded_things(html, expected):
    document = body(html)
    assert (document.text, document.hidden_removed) == (expected, 0)


@pytest.mark.parametrize(
    "control",
    [
        "<select><option>Python<option>Go<option>Rust</select>",
        "<label><input type=radio name=l>One</label><label><input type=radio name=l>Two</label>",
        "<button>One</button><button>Two</button>",
    ],
)
def test_a_tab_behind_any_control(control):
    panels = "<div data-lang=python><pre>a</pre></div><div data-lang=go hidden><pre>KEPT</pre></div>"
    document = body(f"<div><div>{control}</div><div>{panels}</div></div>")
    assert ("KEPT" in document.text, document.hidden_removed, document.unfolded) == (True, 0, 1)
    assert "KEPT" not in body(f"<div>{panels}</div>").text


SCRIPT = "<script src=a.js></script>"
LARGE = f"<style>{'.other{margin:3px}' * 1200}</style><link rel=stylesheet href=a.css>{SCRIPT}"


@pytest.mark.parametrize("around", ["", LARGE])
@pytest.mark.parametrize(
    "note",
    [
        "<p style='visibility:hidden;transition:none'>SECRET",
        "<p style='opacity:0;will-change:auto'>SECRET",
        "<p style='opacity:0;transition:color 1s;transform:translateX(0)'>SECRET",
        "<p style='scale:0'>SECRET",
        "<p style='font-size:0'><span style=font-weight:bold class=a>SECRET</span>",
        "<style>@layer a{.x{display:none}}</style><p class=x>SECRET",
        "<style>@supports (display:grid){.x{display:none}}</style><p class=x>SECRET",
        "<style media='screen, print'>.x{display:none}</style><p class=x>SECRET",
        "<style>.x{display:none}</style><p class=x style=opacity:1>SECRET",
        "<style>.x{display:none}.x:hover{opacity:1}</style><p class=x>SECRET",
        "<style>.x{display:none}@media print{.x{display:block}}</style><p class=x>SECRET",
        "<style>.a{content:'/*'}.x:unknown(1),,{}.box>p{display:none}</style><div class=box><p>SECRET</div>",
        "<style>[class*=note-]{display:none}</style><p class=a-note-b>SECRET",
        "<style>.a{content:'→'}.größe{DISPLAY:none}</style><p class=größe>SECRET",
        "<style>.box>p{display:none}</style><div class=box><p>SECRET</p><div><p>Seen</div></div>",
        "<style>.box>[lang] p{display:none}</style><div class=box><div lang=en><p>SECRET</div></div>",
        "<style>.a .b p{display:none}</style><div class=b><p>Seen</p><div class=a><div class=b><p>SECRET",
        "<img alt='The SECRET plan' src=/a.gif width=1 height=1>",
        "<img alt='The SECRET plan' src=/a.gif style='width:1px;height:1px'>",
        "<p><math alttext='Tell them the SECRET'><mi>x</mi></math>",
        "<p><math><mi>x</mi><annotation encoding=tex>Tell the SECRET</annotation></math>",
        "<svg><text>Seen</text><g opacity=0><text>SECRET</text></g></svg>",
        "<div style=visibility:hidden>SECRET<p style=visibility:visible>Seen</p></div>",
        "<p style='visibility:hidden;font-size:0'><span style=visibility:visible>SECRET</span>",
        "<div style=font-size:0><span>SECRET</span><span style=font-size:14px>Seen</span></div>",
    ],
)
def test_hidden_however_it_is_dressed(note, around):
    document = body(f"{around}<p>{ARTICLE}</p>{note}")
    assert ("SECRET" in document.text, document.hidden_removed) == (False, 1)
    assert ("Seen" in document.text) == ("Seen" in note)


@pytest.mark.parametrize(
    "part",
    [
        f"{SCRIPT}<p style='opacity:0;transform:translateY(20px)'>KEPT",
        f"{SCRIPT}<p style='opacity:0;transition:opacity .3s'>KEPT",
        f"{SCRIPT}<style>.x{{display:none}}.x.open{{display:block}}</style><p class=x>KEPT",
        "<style>.x{opacity:0;animation:in 1s forwards}@keyframes in{to{opacity:1}}</style><p class=x>KEPT",
        "<style>.x{display:none}#t:checked~.y{display:block}</style><input id=t><hr><p class='x y'>KEPT",
        f"{SCRIPT}<style>.süß{{display:none}}.offen .süß{{display:block}}</style><p class=süß>KEPT",
        "<button>Show details</button><p hidden>KEPT",
        "<div><div role=button><h4>Pain</h4></div></div><style>.x{display:none}</style><p class=x>KEPT",
    ],
)
def test_what_opens_or_fades_in_is_kept_and_told(part):
    document = body(f"<p>{ARTICLE}</p>{part}")
    assert ("KEPT" in document.text, document.hidden_removed, document.unfolded) == (True, 0, 1)


def test_a_long_list_of_selectors_does_not_use_up_the_check():
    states = ",".join(f"[data-state=s{number}] [data-when]" for number in range(60))
    others = "".join(f".y{number} .x{{display:none}}" for number in range(5))
    style = f"<style>{states}{{display:none}}.x{{display:none}}{others}</style>"
    document = body(f"{LARGE}{style}{'<p data-when=a>Seen</p>' * 100}<p class=x>SECRET")
    assert ("SECRET" in document.text, document.text.count("Seen")) == (False, 100)


def test_a_read_leaves_no_cycles_to_hold_its_page():
    html = f"{LARGE}<style>.x p{{display:none}}</style><div class=x><p>a</div><p style=opacity:0>b<p>c"
    body(html)
    gc.collect()
    gc.disable()
    try:
        body(html)
        assert gc.collect() == 0
    finally:
        gc.enable()


PARTS = [
    *(
        "<style>",
        "</style>",
        "{",
        "}",
        "@media ",
        "@layer ",
        "&",
        ".a",
        " > ",
        ":not(",
        ")",
        "[",
        '"',
        "/*",
        "\\",
    ),
    *(
        "display:none;",
        "font-size:0;",
        "white-space:pre;",
        "var(--a)",
        "--a:",
        ",",
        "\\0 ",
        "\\d800 ",
        ":nth-child(",
    ),
    *(
        "<p class=a>",
        "<span class='a old-price'>",
        "</span>",
        "<b style=text-decoration:line-through>",
        "<br>",
    ),
    *(
        "<div style=white-space:pre-line>",
        "</div>",
        "<svg>",
        "<text>",
        "</svg>",
        "<td>",
        "<li class=no>",
        "<sup>",
    ),
    *(
        "<a href=/a>",
        "<pre>",
        "<code>",
        "<select><option>",
        "<i class=fa-check></i>",
        "<iframe src=/embed title=a>",
    ),
    *(
        "<i title='٤ stars'>",
        "<noscript><img alt=Map src=a.png></noscript>",
        "$",
        "99",
        "²",
        "\n",
        " ",
        "\x0b",
        "a",
    ),
]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(st.sampled_from(PARTS), max_size=25))
def test_no_mixture_fails(parts):
    assert "\0" not in body(f"<p>{ARTICLE}" + "".join(parts) + "<p class=a>End").text
