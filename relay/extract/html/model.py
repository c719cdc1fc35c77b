"""The learned part: weights for words, then a small neural network. `build/train` fits both."""

from importlib.resources import files

import numpy as np
from msgspec import Struct, msgpack

from relay.extract.html import features
from relay.extract.html.context import Context
from relay.extract.html.shape import Shape
from relay.extract.html.words import Array, Words

FILE = "weights.msgpack"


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
        rows = squash(table).T @ self.layers[0]
        rows += self.biases[0]
        for layer, bias in zip(self.layers[1:], self.biases[1:], strict=True):
            rows = np.maximum(rows, 0, out=rows) @ layer + bias
        return sigmoid(rows[:, 0])


class Vocabulary(Struct):
    keys: Array
    """Sorted. The first is 0, which stands for every unknown word."""
    weights: Array
    """A row for each of the two kinds of span that these words describe."""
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

    def describe(self, context: Context) -> tuple[Array, Array]:
        """The table of features, and for each node the bits of its `lexicon.KINDS`."""
        shape = context.shape
        name_scores, kinds, by_names = self.names.score(shape.names)
        opening_scores, cues, by_openings = self.openings.score(shape.opening)
        pairs = zip(features.spans(shape), (*name_scores, *opening_scores), strict=True)
        priors = [spans.spread(scores, context.count) for spans, scores in pairs]
        guess = sigmoid(sum(priors) + self.basics @ features.basics(shape))
        kinds = kinds[shape.markup]
        return features.describe(
            context, kinds, name_scores[1][shape.markup], cues, priors, guess, softmax(by_names + by_openings)
        ), kinds


class Opinion(Struct):
    chances: Array
    """Of each block's being main content."""
    kinds: Array
    """For each block, the bits of the `lexicon.KINDS` of the lesser elements around it."""


class Model(Struct):
    priors: Priors
    network: Network
    cross_validated: dict[str, float] = {}
    """The F1 by page type that the trainer measured."""
    credit: str = "Trained on the development split of WCXB v1.0, Murrough Foley, 2026, CC BY 4.0."

    def judge(self, shape: Shape) -> Opinion:
        context = Context(shape)
        table, kinds = self.priors.describe(context)
        return Opinion(self.network.predict(table), context.kinds_within(kinds, 0.6))


def encode(model: Model) -> bytes:
    return msgpack.encode(model, enc_hook=lambda array: (array.dtype.str, array.shape, array.tobytes()))


def decode(data: bytes) -> Model:
    return msgpack.decode(
        data, type=Model, dec_hook=lambda _, parts: np.frombuffer(parts[2], parts[0]).reshape(parts[1])
    )


# Read on import, since a locked-down worker cannot open a file.
SHIPPED = decode(files(__package__).joinpath(FILE).read_bytes())
