import random

import pytest

from relay.extract.terms import bm25, terms, words

WORDS = "Running runs dying die ponies’ pony… café Cafés Straße østers λόγοι книгами книга 東京 x_2 ½ — a I"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Café’s «crème» x_2…", ["cafe", "s", "creme", "x", "2"]),
        ("Straße Ｃafé", ["strasse", "cafe"]),
        ("Østers café", ["østers", "cafe"]),
    ],
)
def test_words_lose_case_and_accents(text, expected):
    assert words(text) == expected


def test_stemming_only_likely_words_changes_no_score():
    chance = random.Random(1)

    def text(length):
        return " ".join(chance.choices(WORDS.split(), k=length))

    for _ in range(200):
        wanted, texts = terms(text(2)), [text(6) for _ in range(5)]
        quick, full = [terms(each, wanted) for each in texts], [terms(each) for each in texts]
        assert bm25(wanted, quick) == pytest.approx(bm25(wanted, full))
