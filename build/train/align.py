"""Which blocks a page's main text was made from, by aligning the two sequences of words."""

from collections import defaultdict

import numpy as np

from bench.corpus import page_scores
from relay.extract.html.words import Array

_SEED = 3
_MAX_CANDIDATES = 30


def align(blocks: list[str], truth: str) -> Array:
    """For each block, the share of its words that are in `truth`. No word of that is used twice."""
    split = [page_scores().tokens(text) for text in blocks]
    lines = [page_scores().tokens(line) for line in truth.splitlines()]
    page, wanted = [word for each in split for word in each], [word for each in lines for word in each]
    matched, used = np.zeros(len(page), bool), np.zeros(len(wanted), bool)
    for length, here, there in sorted(_common_runs(page, wanted), key=lambda run: -run[0]):
        free = ~(matched[here : here + length] | used[there : there + length])
        if free.sum() >= _SEED:
            matched[here : here + length] |= free
            used[there : there + length] |= free
    counts = np.array([len(each) for each in split])
    ends, sums = counts.cumsum(), np.append(0, matched.cumsum())
    shares: Array = (sums[ends] - sums[ends - counts]) / np.maximum(counts, 1)

    # A line too short to seed a run goes to the equal block that is nearest to aligned text.
    aligned = np.append((shares > 0.5).nonzero()[0], -len(blocks))
    unaligned = defaultdict(list)
    for number in (shares == 0).nonzero()[0]:
        unaligned[tuple(split[number])].append(number)
    position = 0
    for line in lines:
        if line and not used[position : position + len(line)].any() and (equal := unaligned[tuple(line)]):
            nearest = min(equal, key=lambda number: np.abs(aligned - number).min())
            equal.remove(nearest)
            shares[nearest] = 1
        position += len(line)
    return shares


def _common_runs(page: list[str], wanted: list[str]) -> list[tuple[int, int, int]]:
    places = defaultdict(list)
    for there in range(len(wanted) - _SEED + 1):
        places[tuple(wanted[there : there + _SEED])].append(there)
    runs = []
    for here in range(len(page)):
        for there in places.get(tuple(page[here : here + _SEED]), [])[:_MAX_CANDIDATES]:
            if not (here and there and page[here - 1] == wanted[there - 1]):
                length, most = _SEED, min(len(page) - here, len(wanted) - there)
                while length < most and page[here + length] == wanted[there + length]:
                    length += 1
                runs.append((length, here, there))
    return runs
