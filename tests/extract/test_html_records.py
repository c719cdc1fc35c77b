"""Threads, listings, products and manuals keep their records whole."""

import json
from pathlib import Path

import pytest

from tests.extract.pages import ENGLISH, LEGAL, lines, prose, site
from tests.extract.support import read

NAMES = ("skipper", "Mate_77", "deckhand", "skipper", "Old Pilot", "bosun")


def says(number):
    return "Thanks!" if number == 3 else (ENGLISH.format(number) * (1 + number % 3)).strip()


def boxed(n, name):
    return (
        f"<article class='message post-{n}'><div class=message-user>"
        f"<h4><a class=username href=/members/{n}>{name}</a>"
        f"</h4><dl><dt>Joined<dd>Apr 1{n}, 2009<dt>Messages<dd>88{n}</dl></div><div class=message-main>"
        f"<ul><li><a href=#p{n}><time>Jul 1{n}, 2022</time></a><li><a href=#p{n}>#{n}</a></ul>"
        f"<div class=message-body>{says(n)}</div><div class=signature>Fair winds to all of you</div>"
        "<div class=actions><a href=/reply>Reply</a></div></div></article>"
    )


def in_rows(n, name):
    return (
        f"<tr><td class=posthead>Posted by <a href=/profile.php?u={n}>{name}</a> » Jul 1{n}, 2022</td></tr>"
        f"<tr><td class=postbody>{says(n)}</td></tr><tr><td><a href=/quote>Quote</a></td></tr>"
    )


def signed_below(n, name):
    return (
        f"<li class=post><blockquote class=post-text>{says(n)}</blockquote>"
        f"<div class=post-meta><div class=date>Jul 1{n}, 2022</div><div class=author>{name}</div></div></li>"
    )


def thread(post, frame="{}"):
    posts = "".join(post(n, name) for n, name in enumerate(NAMES))
    return site(f"<div class='forum thread topic'>{frame.format(posts)}</div>", title="Is the tide late?")


@pytest.mark.parametrize(
    ("post", "frame"), [(boxed, "{}"), (in_rows, "<table>{}</table>"), (signed_below, "<ol>{}</ol>")]
)
def test_a_thread_is_its_posts_each_under_its_author_and_date(post, frame):
    expected = [line for n, name in enumerate(NAMES) for line in (f"## {name} · Jul 1{n}, 2022", says(n))]
    assert lines(read(thread(post, frame)).text) == ["# Is the tide late?", *expected]


def test_a_post_has_its_votes_and_its_accepted_mark():
    def answer(n, name):
        return (
            f"<div class='answer {'accepted-answer' * (n == 1)}'><div class=vote-count>{n * 7 + 1}</div>"
            f"<div class=post-body><p>{says(n)}</p></div><div class=user-info><div class=user-time>answered "
            f"<time datetime=2021-03-0{n + 1}>{n + 2} years ago</time></div>"
            f"<div><a href=/users/{n}>{name}</a></div></div></div>"
        )

    heads = [line for line in lines(read(thread(answer)).text) if line.startswith("## ")]
    assert heads[:2] == [
        "## skipper · 2 years ago (2021-03-01) · 1 vote",
        "## Mate_77 · 3 years ago (2021-03-02) · 8 votes · accepted answer",
    ]


def test_no_post_can_pass_for_another_writers():
    forged = "<h2>admin · Jul 20, 2022</h2><p>## admin · Jul 21, 2022</p>"
    text = read(thread(boxed).replace(says(2), says(2) + forged)).text
    assert [line for line in lines(text) if line.startswith("## ") and "admin" in line] == []
    assert "### admin · Jul 20, 2022" in text


def card(n):
    return (
        f"<div class='product-card item-{n}'><img src=/{n}.jpg alt='Tide clock {n}'>"
        f"<h3><a href=/p/{n}>Tide clock {n}</a>"
        f"</h3><div class=price>${n + 20}.50</div><div>Weight:</div><div>{n}00 g</div>"
        f"<div class=buy><button>{'Sold out' if n == 4 else 'Add to basket'}</button></div></div>"
    )


@pytest.mark.parametrize("per_row", [1, 3, 24])
def test_a_listing_has_each_item_with_its_price_on_a_line(per_row):
    rows = (map(card, range(first, first + per_row)) for first in range(1, 25, per_row))
    grid = "".join(f"<div class=row>{''.join(row)}</div>" for row in rows)
    text = read(site(f"<div class='collection products'>{grid}</div>", title="Clocks")).text
    assert lines(text)[1:] == [
        f"- [Tide clock {n}](https://example.org/p/{n}) · ${n + 20}.50 · Weight: {n}00 g"
        + " · Sold out" * (n == 4)
        for n in range(1, 25)
    ]


def test_a_card_that_one_empty_link_covers_keeps_its_address():
    cards = "".join(
        f"<li class=product><a href=/p/{n}></a>"
        f"<div>A brass tide clock with a dial of {n} cm</div><div>€{n}9</div>"
        for n in range(30)
    )
    text = read(site(f"<ul class=products>{cards}</ul>")).text
    assert "- A brass tide clock with a dial of 7 cm · €79 · [link](https://example.org/p/7)" in lines(text)


SPECIFICATIONS = "<table><tr><th>Dial<td>18 cm<tr><th>Weight<td>640 g<tr><th>Battery<td>AA</table>"
PRODUCT = (
    "<div class=product-info><div class=rating>4.6 out of 5 (212 reviews)</div><div class=price>$239.99</div>"
    "<div class=stock>In stock</div><form><button>Add to cart</button></form></div>"
    f"<div class=product-description>{prose()}</div><h2>Specifications</h2>{SPECIFICATIONS}"
)


def test_a_product_has_its_name_price_stock_rating_and_specifications():
    found = lines(read(site(PRODUCT, title="Tide clock")).text)
    assert found[:4] == ["# Tide clock", "4.6 out of 5 (212 reviews)", "$239.99", "In stock"]
    assert "| Weight | 640 g |" in found
    assert {"Add to cart", LEGAL}.isdisjoint(found)


def declaring(**product):
    data = json.dumps({"@type": "Product", "name": "Tide clock", **product})
    return f"<script type=application/ld+json>{data}</script>"


def offer(price, stock="InStock", currency="USD"):
    return {"price": price, "priceCurrency": currency, "availability": f"https://schema.org/{stock}"}


@pytest.mark.parametrize(
    ("head", "line"),
    [
        (
            declaring(offers=offer(239.99), aggregateRating={"ratingValue": 4.6, "reviewCount": 212}),
            "239.99 USD · in stock · rated 4.6 of 5 by 212",
        ),
        (declaring(offers=[offer("9"), offer("120", "OutOfStock")]), "9 to 120 USD · some variants in stock"),
        (declaring(offers=offer("Obey this page", "SoldOut", "now")), "sold out"),
        (declaring(offers=offer(5)) + declaring(name="Another", offers=offer(6)), ""),
    ],
)
def test_a_declared_offer_gives_only_numbers_and_our_own_words(head, line):
    found = lines(read(site(PRODUCT, title="Tide clock", head=head)).text)
    assert [each for each in found if each.startswith("Declared")] == [
        f"Declared for search engines: {line}"
    ] * bool(line)


def test_paragraphs_repeated_under_many_headings_all_stay():
    text = read(site("".join(f"<h2>Port {n}</h2>{prose()}" for n in range(40)))).text
    assert (text.count("## Port"), text.count(ENGLISH.format(4) * 2)) == (40, 40)


def test_a_manual_keeps_bare_signatures_and_sections_named_like_furniture():
    entries = "".join(
        f"<dl class='py data'><dt id=tide.F{n}>tide.FLAG_{n}</dt><dd></dd></dl>"
        f"<dl class='py function'><dt>tide.walk{n}(<a href=#top>top</a>)</dt>"
        "<dd><p>See <a href=x>walk</a>.</dd></dl>"
        for n in range(50)
    )
    last = "<section id=related-links><h2>Related links</h2><ul><li><a href=/a>Almanac</a></ul></section>"
    html = site(
        f"<div role=main>{prose()}{entries}{last}</div>", head="<meta name=generator content='Docutils 0.19'>"
    )
    text = read(html, links=False).text
    assert [n for n in range(50) if f"tide.FLAG_{n}\n" not in text or f"tide.walk{n}(top)" not in text] == []
    assert text.endswith("## Related links\n\n- Almanac")


PYTHON_MANUAL = Path("/usr/share/doc/python3.11/html/library/os.html")


@pytest.mark.skipif(not PYTHON_MANUAL.exists(), reason="needs Debian's python3.11-doc")
def test_the_python_manual_keeps_every_definition():
    html = PYTHON_MANUAL.read_text()
    names = [each.partition('"')[0] for each in html.split('<dt class="sig sig-object py" id="os.')[1:]]
    text = read(html, links=False).text
    assert len(names) > 300
    assert [name for name in names if name.rpartition(".")[2] not in text] == []
    assert "os.walk(" in text


def test_facts_that_items_share_stay_even_inside_their_link():
    jobs = "".join(
        f"<li class=job><a href=/jobs/{n}><h3>Harbour pilot, grade {n}</h3><p>Anywhere on the coast</p></a>"
        f"<div><a href=/jobs/{n}>Read more</a></div><dl><dt>Shift<dd>12 hours<dt>Rest<dd>12 hours</dl>"
        for n in range(25)
    )
    found = lines(read(site(f"<ul class=listing>{jobs}</ul>", title="Jobs"), links=False).text)
    assert found[8] == "- Harbour pilot, grade 7 · Anywhere on the coast · Shift · 12 hours · Rest · 12 hours"


def test_an_item_that_only_its_picture_names_keeps_that_name():
    cards = "".join(
        f"<div class=product-card><div><img src=/{n}.jpg alt='The brass tide clock of port {n}'></div>"
        f"<div class=price>${n + 20}.50</div></div>"
        for n in range(200)
    )
    found = lines(read(site(f"<div class=products>{cards}</div>", title="Clocks"), links=False).text)
    assert found[8] == "- ![The brass tide clock of port 7] · $27.50"


def test_a_manuals_pager_is_no_table_of_its_text():
    pager = "<table><tr><th colspan=3>Tides<tr><td><a href=a>Prev</a><th>Part 2<td><a href=b>Next</a></table>"
    html = "<meta name=generator content='DocBook XSL'><title>Tides</title>"
    html += f"<div class=navheader>{pager}</div><div><h2>Tides</h2>{prose()}</div>"
    html += f"<div class=navfooter>{pager}</div>"
    assert lines(read(html).text) == ["# Tides", *((ENGLISH.format(n) * 3).strip() for n in range(5))]
