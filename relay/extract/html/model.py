"""The learned part: weights for words, then a small neural network. `build/train` fits both."""

from importlib.resources import files

import numpy as np
from msgspec import Struct, msgpack

from relay.extract.html import features
from relay.extract.html.context import Context
from relay.extract.html.words import Array, Words

FILE = "weights.msgpack"

QUESTIONS = ("text", "content", "article", "thread", "manual")
"""Asked of each block: is it the running text? Is it content of any sort? Is its page of this type?"""


def sigmoid(values: Array) -> Array:
    result: Array = 0.5 + 0.5 * np.tanh(values / 2)
    return result


def softmax(values: Array) -> Array:
    powers: Array = np.exp(values - values.max(0))
    powers /= powers.sum(0)
    return powers


def squash(values: Array) -> Array:
    """Brings counts and shares to like scales."""
    result: Array = np.abs(values)
    np.copysign(np.log1p(result, result), values, result)
    return result


class Network(Struct):
    layers: list[Array]
    biases: list[Array]

    def predict(self, table: Array) -> Array:
        """A row of chances for each of `QUESTIONS`."""
        rows = squash(table).T @ self.layers[0]
        rows += self.biases[0]
        for layer, bias in zip(self.layers[1:], self.biases[1:], strict=True):
            rows = np.maximum(rows, 0, out=rows) @ layer + bias
        return sigmoid(rows.T)


class Vocabulary(Struct):
    keys: Array
    """Sorted. The first is 0, which stands for every unknown word."""
    weights: Array
    """For the first two `QUESTIONS`, a row for each of the two kinds of span that these words describe."""
    groups: Array
    """The bits that `lexicon` gives each word."""
    types: Array
    """A row of weights for each type of page: article, forum, product and so on."""

    def find(self, words: Words) -> tuple[Array, Array]:
        """Each word's place in `keys`, and for each string a scale that evens out their lengths."""
        places = self.keys.searchsorted(words.keys, "right") - 1
        places *= self.keys[places] == words.keys
        return places, 1 / np.sqrt(np.bincount(words.owners, minlength=words.count) + 1)

    def score(self, words: Words) -> tuple[list[Array], Array, Array]:
        """For each string, its score by each row of `weights` and its words' groups; and the page's types."""
        places, scale = self.find(words)
        groups = np.zeros(words.count, np.int32)
        bits = self.groups[places]
        listed = bits.nonzero()[0]
        np.bitwise_or.at(groups, words.owners[listed], bits[listed])
        scores = [np.bincount(words.owners, row[places], words.count) * scale for row in self.weights]
        return scores, groups, self.types @ self.presence(places)

    def presence(self, places: Array) -> Array:
        """Which words a page has, as a vector no longer than 1."""
        present = np.zeros(len(self.keys), np.float32)
        present[places] = 1
        present[0] = 0
        return present * (np.count_nonzero(present) + 30.0) ** -0.5


class Priors(Struct):
    names: Vocabulary
    openings: Vocabulary
    basics: Array

    def describe(self, context: Context) -> tuple[Array, Array, Array]:
        """The table of features, the `lexicon.KINDS` of each node, and the `lexicon.CUES` of each block."""
        shape = context.shape
        name_scores, kinds, by_names = self.names.score(shape.names)
        opening_scores, cues, by_openings = self.openings.score(shape.opening)
        spans = features.spans(shape)
        text, content = (
            [
                each.spread(scores, context.count)
                for each, scores in zip(spans, (*name_scores[rows], *opening_scores[rows]), strict=True)
            ]
            for rows in (slice(0, 2), slice(2, 4))
        )
        guess, wanted = sigmoid(np.array([sum(text), sum(content)]) + self.basics @ features.basics(shape))
        kinds, types = kinds[shape.markup], softmax(by_names + by_openings)
        scores = name_scores[1][shape.markup]
        return features.describe(context, kinds, scores, cues, text, guess, wanted, types), kinds, cues


class Opinion(Struct):
    text: Array
    """Each block's chance of being running text, as a newspaper or a post has it."""
    content: Array
    """Its chance of being anything that a reader came for: text, but also a price, an author or an item."""
    article: float
    thread: float
    manual: float
    """The chances of the page's being of each type."""
    kinds: Array
    """For each node, the bits of its `lexicon.KINDS`."""
    cues: Array
    """For each block, the bits of the `lexicon.CUES` that it opens with."""


class Model(Struct):
    priors: Priors
    network: Network
    credit: str

    def judge(self, context: Context) -> Opinion:
        table, kinds, cues = self.priors.describe(context)
        text, content, *types = self.network.predict(table)
        votes = (content + 0.05) * np.sqrt(context.weight)
        article, thread, manual = (float(each @ votes / votes.sum()) for each in types)
        return Opinion(text, content, article, thread, manual, kinds, cues)


def encode(model: Model) -> bytes:
    return msgpack.encode(model, enc_hook=lambda array: (array.dtype.str, array.shape, array.tobytes()))


def decode(data: bytes) -> Model:
    return msgpack.decode(
        data, type=Model, dec_hook=lambda _, parts: np.frombuffer(parts[2], parts[0]).reshape(parts[1])
    )


# Read on import, since a locked-down worker cannot open a file.
SHIPPED = decode(files(__package__).joinpath(FILE).read_bytes())
