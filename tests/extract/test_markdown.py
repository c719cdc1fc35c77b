import pytest

from tests.extract.support import read

LINE = "The tide comes in twice a day, and the harbour master keeps a record of each. " * 2
CASES = [
    ("<ol type=a><li>x<li>y</ol><p>z<ol type=I start=14><li>x</ol>", "a. x\nb. y\n\nz\n\nXIV. x"),
    ("<xmp>a <b>\n  c</xmp>", "```\na <b>\n  c\n```"),
    (
        "port,<span class=n>10</span> 1,<span>000</span> bay<span class=lnum>20</span>",
        "port, 10 1,000 bay 20",
    ),
    ("in 1990<a href=#n>2</a> x<sup><a href=#n>3</a></sup>, see <a href=#n>4</a>", "in 1990^2 x^3, see 4"),
    ("<m:math><m:msup><m:mi>x</m:mi><m:mn>2</m:mn></m:msup></m:math>", "$x^2$"),
    (
        "<math><mi>sin</mi><mi>x</mi><mtext>if </mtext><mn>2</mn><mspace /><mn>3</mn></math>",
        r"$sin x\text{if }2 3$",
    ),
    (
        "<math><mmultiscripts><mi>C</mi><mprescripts /><none /><mn>14</mn></mmultiscripts></math>",
        "${}^{14}C$",
    ),
    ("<math><mfrac linethickness=0><mi>n</mi><mi>k</mi></mfrac></math>", r"$\binom{n}{k}$"),
    ("<span hidden><math alttext=a+b></math></span><img alt=a+b>", "$a+b$"),
    ("<span class=MathJax_Preview>x2</span><script type=math/tex>x^2</script>", "$x^2$"),
    (
        "<table><thead><th>a<th>b</thead><tfoot><tr><td>Sum<td>1</tfoot><tbody><tr><td>x<td>1</table>",
        "| a | b |\n| --- | --- |\n| x | 1 |\n| Sum | 1 |",
    ),
    (
        "<div role=table><div role=row><span role=columnheader>A</span><span role=columnheader>B</span></div>"
        "<div role=row><span role=cell>1</span><span role=cell>2</span></div></div>",
        "| A | B |\n| --- | --- |\n| 1 | 2 |",
    ),
    (
        f"<table><tr><td colspan=2>Top<tr><td>Home<td><font size=2>{LINE}<br><br>{LINE}</font></table>",
        f"Top\n\nHome\n\n{LINE.strip()}\n\n{LINE.strip()}",
    ),
    ("<h2><b>Tides</b> <a href='#t'>¶</a></h2><p>One<p>Two", "## Tides\n\nOne\n\nTwo"),
    ("<p>a<br>b<br> <br>c", "a\nb\n\nc"),
    ("<ul><li>a<ul><li>b</ul><li>c</ul>", "- a\n  - b\n- c"),
    ("<ul><li>a</li><ul><li>b</ul></ul>", "- a\n  - b"),
    ("<ol start=4><li>a<li value=9>b<li><p>c<p>d</ol>", "4. a\n9. b\n10. c\n\n    d"),
    ("<ol reversed><li>a<li>b</ol>", "2. a\n1. b"),
    ("<blockquote><p>a<p>b</blockquote>c", "> a\n>\n> b\n\nc"),
    (
        "<pre><code class=language-py>if a:\n    <span class=hljs-comment># *b* ```</span>\n</code></pre>",
        "````py\nif a:\n    # *b* ```\n````",
    ),
    ("<pre><div>a</div><div><br></div><div>  b</div></pre>", "```\na\n\n  b\n```"),
    ("<pre><span class=linenos>1</span>x = 1</pre>", "```\nx = 1\n```"),
    (
        "10<sup>2</sup> H<sub>2</sub>O x<sup>n+1</sup> 2<sup>3</sup>4 1<sup>st</sup>",
        "10^2 H_2O x^(n+1) 2^(3)4 1st",
    ),
    ("<del>$20</del> <b>$10 </b>now <b>a</b><b>b</b>", "~~$20~~ **$10** now **ab**"),
    (
        "<span>Price</span><span>12</span> <span>W</span><span>ord</span> un<b>tied</b>",
        "Price 12 Word un**tied**",
    ),
    ("<p>snake_case, 2 * 3, [1], a < b, C:\\dir, AT&amp;T", "snake_case, 2 * 3, [1], a < b, C:\\dir, AT&T"),
    ("<p># not *this* [a](b)", "\\# not \\*this* [a\\](b)"),
    ("<code>a_*b*`</code>", "`` a_*b*` ``"),
    ("<a href='../a b'>x</a> <a href='javascript:f()'>y</a>", "[x](https://example.org/a%20b) y"),
    ("<base href='//cdn.example/v/'><a href=a>x</a>", "[x](https://cdn.example/v/a)"),
    ("<a href=/a><div>x</div><div>y</div></a>", "[x](https://example.org/a)\n\ny"),
    ("<img alt='A map' src=/m.png><img src=/n.png>", "![A map](https://example.org/m.png)"),
    ("<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>", "$\\frac{1}{x^2}$"),
    (
        "<span><span style='display:none'><math alttext='E=mc^2'><mi>E</mi></math></span>"
        "<img aria-hidden=true alt='E=mc^2'></span>",
        "$E=mc^2$",
    ),
    (
        "<table><caption>T</caption><tr><th>A<th>B<tr><td><p>a|b<p>c<td><ul><li>d<li>e</ul></table>",
        "T\n\n| A | B |\n| --- | --- |\n| a\\|b<br>c | - d<br>- e |",
    ),
    (
        "<table><tr><th rowspan=2>Port<th colspan=2>Tide<tr><th>High<th>Low"
        "<tr><td rowspan=2>X<td><td>1<tr><td colspan=2>2</table>",
        "| Port | Tide / High | Tide / Low |\n| --- | --- | --- |\n| X |  | 1 |\n| X | 2 | 2 |",
    ),
    (
        "<table><tr><th>A<th>B<tr><td style='visibility:hidden'>x<td>y</table>",
        "| A | B |\n| --- | --- |\n|  | y |",
    ),
    ("<table><tr><td>a<td><h1>T</h1><p>b<tr><td>c<td>d</table>", "# T\n\na\n\nb\n\nc\n\nd"),
    ("<html><body><p>a</p></body></html><p>b", "a\n\nb"),
    ("<title>T</title><main>a</main>", "# T\n\na"),
    ("<ruby>潮<rp>(<rt>しお<rp>)</ruby>が満ちる", "潮が満ちる"),
    ("<p>" + "An <i>ebb</i> <del>tide</del>. " * 9, ("An ebb ~~tide~~. " * 9).strip()),
    ("<ul><li>a</body> b<li>c", "- a b\n- c"),
    ("", ""),
]


@pytest.mark.parametrize(("html", "expected"), CASES)
def test_markup_keeps_its_meaning(html, expected):
    assert read(html).text == expected


def test_link_targets_can_be_left_out():
    assert read("<a href=/a>x</a> <img alt=Map src=/m>", links=False).text == "x ![Map]"


@pytest.mark.parametrize(
    "html",
    [
        "<table>" + "<tr><th colspan=99999 rowspan=99999>a<th colspan=9999>b" * 5,
        "<ul><li>a" * 500,
        "<blockquote>a" * 500,
        f"<a href='/{'x' * 1500}'>" + "<div>a</div>" * 500,
    ],
    ids=["spans", "lists", "quotes", "link"],
)
def test_nothing_multiplies(html):
    assert len(read(html).text) < 10 * len(html) + 5000
