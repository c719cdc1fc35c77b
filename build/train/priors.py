"""A logistic regression over the words in each block's markup, its opening and its heading."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from build.train.examples import Example
from relay.extract.html import features
from relay.extract.html.lexicon import CUES, KINDS, bits
from relay.extract.html.model import Priors, Vocabulary, sigmoid, softmax
from relay.extract.html.words import Array, Words

# A word is learned only if this many sites use it.
MIN_HOSTS = {"names": 8, "opening": 15}
PENALTIES = (0.5, 1.0, 0.5, 2.0)
TYPE_PENALTY = 0.05


def _vocabulary(examples: list[Example], field: str, given: dict[int, int]) -> Vocabulary:
    by_host = defaultdict(set)
    for each in examples:
        by_host[each.host].update(np.unique(getattr(each.shape, field).keys).tolist())
    counts = Counter(word for found in by_host.values() for word in found)
    keys = sorted({0, *given, *(word for word, count in counts.items() if count >= MIN_HOSTS[field])})
    groups = np.array([given.get(each, 0) for each in keys], np.int32)
    return Vocabulary(np.array(keys, np.uint64), np.zeros((2, len(keys)), np.float32), groups, np.zeros(0))


def _bags(vocabulary: Vocabulary, words: Words) -> sparse.csr_array:
    places, scale = vocabulary.find(words)
    values = scale[words.owners] * (places > 0)
    return sparse.csr_array((values, (words.owners, places)), (words.count, len(vocabulary.keys)))


def _fit_types(examples: list[Example], names: Vocabulary, openings: Vocabulary) -> None:
    """A multinomial regression of the page's type on which words it has."""
    pages = sparse.csr_array(
        np.array(
            [
                np.append(
                    names.presence(names.find(each.shape.names)[0]),
                    openings.presence(openings.find(each.shape.opening)[0]),
                )
                for each in examples
            ]
        )
    )
    types = np.array([each.type for each in examples])
    truth = np.unique(types)[:, None] == types

    def loss(theta: Array) -> tuple[float, Array]:
        chances = softmax(theta.reshape(len(truth), -1) @ pages.T)
        value = -np.log(chances[truth]).sum() + TYPE_PENALTY * theta @ theta / 2
        return value, ((chances - truth) @ pages).ravel() + TYPE_PENALTY * theta

    weights = _minimise(loss, len(truth) * pages.shape[1]).reshape(len(truth), -1)
    names.types, openings.types = np.hsplit(weights, [len(names.keys)])


def _minimise(loss: Callable[[Array], tuple[float, Array]], size: int) -> Array:
    return minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", options={"maxiter": 25}).x.astype(
        np.float32
    )


def fit_priors(examples: list[Example]) -> Priors:
    names, openings = (
        _vocabulary(examples, "names", bits(KINDS)),
        _vocabulary(examples, "opening", bits(CUES)),
    )
    labels = np.hstack([each.labels[:2] for each in examples])
    weights = np.hstack([each.weights[:2] for each in examples])
    basics = np.hstack([features.basics(each.shape) for each in examples]).astype(float)
    firsts = np.cumsum([0, *(len(each.shape.size) for each in examples)])
    all_spans = [features.spans(each.shape) for each in examples]
    # A channel is two factors: words to strings, and strings to steps in a running sum over the blocks.
    channels = []
    for number, (vocabulary, field) in enumerate(((names, "names"), (openings, "opening"))):
        bags = [_bags(vocabulary, getattr(each.shape, field)) for each in examples]
        strings = np.cumsum([0, *(bag.shape[0] for bag in bags)])
        stacked = sparse.vstack(bags, format="csr")
        for channel in (2 * number, 2 * number + 1):
            spans = [each[channel] for each in all_spans]
            columns = np.concatenate([each.string + strings[page] for page, each in enumerate(spans)] * 2)
            rows = [
                getattr(each, edge) + firsts[page]
                for edge in ("start", "end")
                for page, each in enumerate(spans)
            ]
            scale = np.concatenate([each.scale for each in spans])
            steps = (np.append(scale, -scale), (np.concatenate(rows), columns))
            channels.append((stacked, sparse.csr_array(steps, (firsts[-1] + 1, strings[-1]))))
    sizes = [bags.shape[1] for bags, _ in channels]
    borders = np.cumsum(sizes)
    penalty = np.repeat([*PENALTIES, 0.01], [*sizes, len(basics)])

    def loss(theta: Array, labels: Array, weights: Array) -> tuple[float, Array]:
        *parts, dense = np.split(theta, borders)
        jumps = sum(steps @ (bags @ part) for (bags, steps), part in zip(channels, parts, strict=True))
        logits = np.cumsum(jumps)[:-1] + dense @ basics
        errors = weights * (sigmoid(logits) - labels)
        behind = np.append(errors[::-1].cumsum()[::-1], 0)
        gradient = np.concatenate([*(behind @ steps @ bags for bags, steps in channels), basics @ errors])
        value = weights @ (np.logaddexp(0, logits) - labels * logits) + (penalty * theta) @ theta / 2
        return value, gradient + penalty * theta

    fitted = [
        np.split(_minimise(partial(loss, labels=answers, weights=costs), len(penalty)), borders)
        for answers, costs in zip(labels, weights, strict=True)
    ]
    _fit_types(examples, names, openings)
    names.weights = np.array([row for parts in fitted for row in parts[:2]])
    openings.weights = np.array([row for parts in fitted for row in parts[2:4]])
    return Priors(names, openings, np.array([parts[4] for parts in fitted]))
