"""The small facts beside a text, which are easy to lose or to give to the wrong person."""

import pytest

from tests.extract.pages import ENGLISH, comments, lines, prose, site
from tests.extract.support import read

NAMES = ("ana", "bosun", "cleo", "dirk", "edda", "finn")


def post(n, *, beside="", above="", below="", replies="", attributes="", author=None):
    author = f"<a class=author href=/u/{n}>{NAMES[n]}</a>" if author is None else author
    return (
        f"<li class=post {attributes}><article><header>{author} {beside}</header>{above}"
        f"<div class=date>Jul 1{n}, 2022</div><div class=post-body><p>{ENGLISH.format(n) * 2}</p></div>"
        f"{below}</article>{replies and f'<ol>{replies}</ol>'}</li>"
    )


def thread(posts):
    return read(site(f"<ol class='forum thread topic'>{''.join(posts)}</ol>", title="Late tide")).text


def heads(posts):
    return [line[3:] for line in lines(thread(posts)) if line.startswith("## ")]


@pytest.mark.parametrize(
    "posts",
    [
        [post(0, replies=post(1, replies=post(2)) + post(3)), post(4, replies=post(5))],
        [post(n, attributes=f"data-depth={depth}") for n, depth in enumerate((0, 1, 2, 1, 0, 1))],
    ],
    ids=["nested", "indented"],
)
def test_a_reply_says_whom_it_answers(posts):
    assert [head.partition(" · reply to ")[2] for head in heads(posts)] == [
        "",
        "ana",
        "bosun",
        "ana",
        "",
        "edda",
    ]


def test_unclosed_tags_make_no_replies():
    found = heads(post(n).replace("<li ", "<section ").removesuffix("</li>") for n in range(6))
    assert found == [f"{name} · Jul 1{n}, 2022" for n, name in enumerate(NAMES)]


@pytest.mark.parametrize(
    ("place", "markup", "field"),
    [
        ("beside", "<span class=score>{}2 points</span>", " · 12 points"),
        ("beside", "<span class=user-points>{}2 points</span>", ""),
        (
            "below",
            "<div><button title=upvote></button><div>{}2</div><button title=downvote></button></div>",
            " · 12 votes",
        ),
        ("above", "<div class=score>{}</div>", " · score 1"),
        ("above", "<div>{}.0 star rating</div>", " · 1.0 star rating"),
    ],
)
def test_a_post_has_its_own_figures(place, markup, field):
    assert heads(post(n, **{place: markup.format(n)}) for n in range(6))[1] == f"bosun · Jul 11, 2022{field}"


def test_a_reviews_marks_keep_their_labels_and_are_no_votes():
    marks = "<div><div class=score>8</div><p>Food</p></div><div><div class=score>6</div><p>Service</p></div>"
    assert lines(thread(post(n, above=marks) for n in range(6)))[1:6] == [
        "## ana · Jul 10, 2022",
        "8",
        "Food",
        "6",
        "Service",
    ]


def test_a_label_or_a_count_is_no_author():
    posts = (post(n, author=f"level {n % 2 + 1}", below=f"<p>{n + 2} more replies</p>") for n in range(6))
    text = thread(posts)
    assert ENGLISH.format(5).strip() in text
    assert [
        line for line in lines(text) if line.startswith("## ") and ("level" in line or "more" in line)
    ] == []


def test_a_topic_is_not_given_to_whoever_replied_last():
    text = thread(
        post(
            n, author=f"Most recent by <a href=/u/{n}>{NAMES[n]}</a>", above=f"<a href=/t/{n}>Mooring {n}</a>"
        )
        for n in range(6)
    )
    assert "## bosun" not in text
    assert "Most recent by [bosun]" in text
    assert "Mooring 5" in text


def test_a_date_comes_without_the_links_beside_it():
    posts = (
        post(n).replace(", 2022", ", 2022 | <a href=#a>parent</a> | <a href=#b>next</a>") for n in range(6)
    )
    assert heads(posts)[0] == "ana · Jul 10, 2022"


def test_the_day_of_an_update_is_not_given_as_the_date():
    html = site("<div>Last Updated: January 7, 2025</div>" + prose())
    assert lines(read(html).text)[1] == "Last Updated: January 7, 2025"


def test_a_recipe_has_its_times_and_amounts_but_no_comments():
    facts = [("Prep time", "10 min"), ("Serves", "6"), ("500 g", "mussels"), ("1 tsp", "salt")]
    boxes = "".join(f"<div class=flex><div>{one}</div><div>{other}</div></div>" for one, other in facts)
    head = '<script type=application/ld+json>{"@type": "Recipe"}</script>'
    text = read(site(f"<div class=grid>{boxes}</div><div>{prose()}</div>", head=head, after=comments())).text
    assert lines(text)[1:9] == [each for pair in facts for each in pair]
    assert "reader3" not in text


def test_numbered_steps_have_no_gaps():
    steps = [ENGLISH.format(77) * 2, "Stir.", "Cool.", ENGLISH.format(78) * 2, "Serve."]
    items = "".join(f"<li class=step><div class=words>{step}</div><div class=tip>Pan</div>" for step in steps)
    text = read(site(f"{prose()}<div class=box><ol class=steps>{items}</ol></div>")).text
    assert {"2. Stir.", "3. Cool.", "5. Serve."} <= set(lines(text))


def test_each_item_of_a_list_keeps_its_amount():
    items = "".join(
        f"<li class=row><div class=meta>{n}07</div><div class=what><p>{ENGLISH.format(n)}</p></div>"
        for n in range(1, 5)
    )
    text = read(site(f"{prose()}<div class=box><ul class=rows>{items}</ul></div>{prose(first=7)}")).text
    assert {"- 107", "- 207", "- 307", "- 407"} <= set(lines(text))


def test_an_article_keeps_its_diagrams_and_files_in_boxes():
    labels = "".join(f"<text>{label}</text>" for label in ("Sensor", "Gateway", "Archive"))
    files = "".join(f"<div class=dl><a href=/f/{name}.pdf>Form {name}</a></div>" for name in "ABC")
    boxes = f"<div class=chart><svg viewBox='0 0 600 300'>{labels}</svg></div><div class=files>{files}</div>"
    text = read(site(prose() + boxes + prose(first=7))).text
    for fact in ("Sensor; Gateway; Archive", "/f/A.pdf", "/f/C.pdf"):
        assert fact in text


def test_a_link_to_an_authors_page_names_the_author():
    html = site("<div><a href=/author/ana-reis>Ana Reis</a> / Wire / 5 March 2024</div>" + prose())
    assert lines(read(html).text)[1] == "By Ana Reis · 5 March 2024"


def test_a_tip_beside_its_icon_is_no_table():
    tip = (
        """<table><tr><td rowspan=2><img alt="[Tip]" src=tip.png><th>Tip<tr><td><p>Oil the paddles.</table>"""
    )
    text = read(f"<main><h1>Locks</h1><p>{ENGLISH.format(1) * 3}</p>{tip}</main>").text
    assert "Tip\n\nOil the paddles." in text
    assert "|" not in text
