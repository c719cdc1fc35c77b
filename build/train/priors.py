"""A logistic regression over the words in each block's markup, its opening and its heading."""

from collections import Counter, defaultdict

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from build.train.examples import Example
from relay.extract.html import features
from relay.extract.html.lexicon import KINDS
from relay.extract.html.model import Priors, Vocabulary, sigmoid
from relay.extract.html.words import Array, Words, key

# A word is learned only if this many sites use it.
MIN_HOSTS = {"names": 8, "opening": 15}
PENALTIES = (0.5, 1.0, 0.5, 2.0)


def _vocabulary(examples: list[Example], field: str, given: list[int]) -> Vocabulary:
    by_host = defaultdict(set)
    for each in examples:
        by_host[each.host].update(np.unique(getattr(each.shape, field).keys).tolist())
    counts = Counter(word for found in by_host.values() for word in found)
    keys = sorted({0, *given, *(word for word, count in counts.items() if count >= MIN_HOSTS[field])})
    return Vocabulary(np.array(keys, np.uint64), np.zeros((2, len(keys)), np.float32))


def _bags(vocabulary: Vocabulary, words: Words) -> sparse.csr_array:
    places, scale = vocabulary.find(words)
    values = scale[words.owners] * (places > 0)
    return sparse.csr_array((values, (words.owners, places)), (words.count, len(vocabulary.keys)))


def fit_priors(examples: list[Example]) -> Priors:
    kinds = {key(word): 1 << bit for bit, words in enumerate(KINDS.values()) for word in words.split()}
    names, openings = _vocabulary(examples, "names", list(kinds)), _vocabulary(examples, "opening", [])
    labels = np.concatenate([each.labels for each in examples])
    weights = np.concatenate([each.weights for each in examples])
    basics = np.hstack([features.basics(each.shape) for each in examples]).astype(float)
    firsts = np.cumsum([0, *(len(each.labels) for each in examples)])
    all_spans = [features.spans(each.shape) for each in examples]
    # Each channel is two factors: from words to strings, and from strings to steps in the running sum over blocks.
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

    def loss(theta: Array) -> tuple[float, Array]:
        *parts, dense = np.split(theta, borders)
        jumps = sum(steps @ (bags @ part) for (bags, steps), part in zip(channels, parts, strict=True))
        logits = np.cumsum(jumps)[:-1] + dense @ basics
        errors = weights * (sigmoid(logits) - labels)
        behind = np.append(errors[::-1].cumsum()[::-1], 0)
        gradient = np.concatenate([*(behind @ steps @ bags for bags, steps in channels), basics @ errors])
        value = weights @ (np.logaddexp(0, logits) - labels * logits) + (penalty * theta) @ theta / 2
        return value, gradient + penalty * theta

    theta = minimize(loss, np.zeros(len(penalty)), jac=True, method="L-BFGS-B", options={"maxiter": 40}).x
    *parts, dense = np.split(theta.astype(np.float32), borders)
    names.weights, openings.weights = np.array(parts[:2]), np.array(parts[2:])
    return Priors(names, openings, np.array([kinds.get(word, 0) for word in names.keys.tolist()]), dense)
