"""Quotes against what the reader makes of real markup."""

import pytest

from relay.extract.handlers import HANDLERS
from relay.extract.jobs import Extract, MatchQuotes
from relay.extract.quotes import match_quotes

STRIKE = "text-decoration: line-through"
LINKED = '<link rel="stylesheet" href="/site.css">'


def read(body, head=""):
    html = f"<html><head>{head}</head><body><article><div>{body}</div></article>"
    job = Extract(body=html.encode(), content_type="text/html; charset=utf-8", url="https://example.org/")
    return HANDLERS[Extract](job).text


def is_verified(quote, text):
    job = MatchQuotes(text=text, paged=False, shown=[(0, len(text))], quotes=[quote])
    return match_quotes(job)[0].found == "shown"


@pytest.mark.parametrize(
    ("old", "head"),
    [
        (f'<span style="{STRIKE}">$20</span>', ""),
        ('<font style="TEXT-DECORATION-LINE:underline line-through">$20</font>', ""),
        (f'<a href="#old" style="{STRIKE}"><span style="{STRIKE}">$</span>20</a>', ""),
        (f'<del style="{STRIKE}">$20</del>', ""),
        ('<span class="was">$20</span>', f"<style>article .was {{{STRIKE}}}</style>"),
        ('<span id="was">$20</span>', f"{LINKED}<style>#was {{{STRIKE}}}</style>"),
        ('<span class="small line-through">$20</span>', LINKED),
    ],
)
def test_a_price_that_css_strikes_out_is_struck(old, head):
    text = read(f"It costs {old} $200 today.", head)
    assert text == "It costs ~~$20~~ $200 today."
    assert is_verified("costs $200", text)
    assert not is_verified("costs $20", text)


def test_a_struck_block_is_struck_to_its_end_and_no_further():
    text = read(f'<div style="{STRIKE}"><p>Open on Monday.</p><p>Open on Friday.</p></div><p>Closed now.</p>')
    assert text == "~~Open on Monday.~~\n\n~~Open on Friday.~~\n\nClosed now."


@pytest.mark.parametrize(
    "css",
    [
        f".price:hover {{{STRIKE}}}",
        f".sale .price {{{STRIKE}}}",
        f"@media print {{.price {{{STRIKE}}}}}",
        f".price {{{STRIKE}}} .price.now {{text-decoration: none}}",
        f".price {{--old-{STRIKE}}}",
    ],
)
def test_a_rule_that_does_not_apply_strikes_nothing(css):
    assert read('It costs <span class="price now">$20</span>.', f"<style>{css}</style>") == "It costs $20."


def test_striking_rules_do_not_crowd_out_one_that_hides():
    css = f".was {{{STRIKE}}}" * 20 + ".was {display: none}"
    assert read('It costs <span class="was">$20</span> $9.', f"<style>{css}</style>") == "It costs $9."


@pytest.mark.parametrize(
    ("body", "true", "false"),
    [
        ("It is worth $5 million in cash.", "worth $5 million", "is worth $5"),
        ("It is worth $5 million in cash.", "worth ... in cash", "worth $5 ... in cash"),
        ("Es kostet 3 Milliarden Euro.", "kostet 3 Milliarden", "Es kostet 3"),
        ("售价为5万元。", "售价为5万元", "售价为5"),
        ("Es sind 1&nbsp;500&nbsp;000 Leute.", "1 500 000 Leute", "500 000 Leute"),
        ("Es sind 1 500 000 Leute.", "Es sind 1 500 000", "Es sind 1 500"),
        ("In 2019 500 people came.", "500 people came", "50 people came"),
        ("It takes 10–20 days.", "takes 10-20 days", "It takes 10"),
        ("It takes 10–20 days.", "10–20 days", "It takes ... 20 days"),
        ("It takes 3 to 6 weeks.", "takes 3 to 6 weeks", "takes 3 ... weeks"),
        ("It rose from 3 to 6 percent in May.", "6 percent in May", "5 percent in May"),
        ("Risk was &lt;5% then.", "Risk was <5%", "Risk was ... 5%"),
        ("Risk was &gt;5% then.", "Risk was >5%", "5% then"),
        ("The dose is 10<sup>3</sup> mg.", "dose is 10³ mg", "dose is 10² mg"),
        ("The limit is 10<sup>−6</sup> mol.", "is 10⁻⁶ mol", "is 10⁶ mol"),
        ("The dose is 10³ mg.", "dose is 10^3 mg", "dose is 103 mg"),
        ("Add H<sub>2</sub>O now.", "Add H₂O now", "Add H²O now"),
        ("Built in 1850.<sup><a href='#n'>[3]</a></sup> It burned.", "in 1850. It burned", "1850.3 It"),
        ("Built then.<sup><a href='/n'>[3]</a></sup> It burned.", "then. It burned", "then.[4] It burned"),
        ("As found<sup>12</sup> in 10<sup>4</sup> cases.", "As found in", "in 10 cases"),
        ("It covers 5 metres<sup>2</sup> in all.", "5 metres² in all", "5 metres in all"),
        ("Set <code>items[3]</code> to zero.", "Set items[3] to zero", "Set items to zero"),
        ("<a href='/a'>Ada Byron</a>'s mother came.", "Ada Byron's mother", "Ada Byron mother came here"),
        ("Il boit de l’<a href='/a'>eau</a> ici.", "de l'eau ici", "de l'air ici"),
        ("この薬は安全ではありません。", "この薬は安全ではありません", "この薬は安全で…"),
    ],
)
def test_a_faithful_quote_is_verified_and_a_misleading_one_is_not(body, true, false):
    text = read(body)
    assert is_verified(true, text)
    assert not is_verified(false, text)
