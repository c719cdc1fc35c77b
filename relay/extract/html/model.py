"""The learned part: weights for words, then a small neural network. `build/train` makes the file that holds them."""

from importlib.resources import files

import numpy as np
from msgspec import Struct, msgpack

from relay.extract.html import features
from relay.extract.html.features import Context
from relay.extract.html.shape import Shape
from relay.extract.html.words import Array, Words

FILE = "weights.msgpack"


def sigmoid(values: Array) -> Array:
    result: Array = 0.5 + 0.5 * np.tanh(values / 2)
    return result


def squash(values: Array) -> Array:
    """Brings counts and shares to like scales."""
    result: Array = np.copysign(np.log1p(np.abs(values)), values)
    return result


class Network(Struct):
    layers: list[Array]
    biases: list[Array]

    def predict(self, table: Array) -> Array:
        rows = squash(table).T @ self.layers[0] + self.biases[0]
        for layer, bias in zip(self.layers[1:], self.biases[1:], strict=True):
            rows = np.maximum(rows, 0) @ layer + bias
        return sigmoid(rows[:, 0])


class Vocabulary(Struct):
    keys: Array
    """Sorted. The first is 0, which stands for every unknown word."""
    weights: Array
    """A row for each of the two kinds of span that these words describe."""

    def find(self, words: Words) -> tuple[Array, Array]:
        """Each word's place in `keys`, and for each string a scale that evens out their lengths."""
        places = self.keys.searchsorted(words.keys, "right") - 1
        places *= self.keys[places] == words.keys
        return places, 1 / np.sqrt(np.bincount(words.owners, minlength=words.count) + 1)


class Priors(Struct):
    names: Vocabulary
    openings: Vocabulary
    kinds: Array
    """For each of `names`, the bits of its `lexicon.KINDS`."""
    basics: Array

    def describe(self, context: Context) -> tuple[Array, bool]:
        shape = context.shape
        scores: list[Array] = []
        kinds = np.zeros(shape.names.count, np.int64)
        for vocabulary, words in ((self.names, shape.names), (self.openings, shape.opening)):
            places, scale = vocabulary.find(words)
            scores += (
                np.bincount(words.owners, row[places], words.count) * scale for row in vocabulary.weights
            )
            if words is shape.names:
                np.bitwise_or.at(kinds, words.owners, self.kinds[places])
        priors = [
            each.spread(score, context.count)
            for each, score in zip(features.spans(shape), scores, strict=True)
        ]
        guess = sigmoid(sum(priors) + (self.basics[:, None] * features.basics(shape)).sum(0))
        return features.describe(context, kinds, scores, priors, guess), bool(
            (kinds & features.SITE_PARTS).any()
        )


class Model(Struct):
    priors: Priors
    network: Network
    cross_validated: dict[str, float] = {}
    """The F1 by page type that the trainer measured."""
    credit: str = "Trained on the development split of WCXB v1.0, Murrough Foley, 2026, CC BY 4.0."

    def predict(self, shape: Shape) -> tuple[Array, bool]:
        """Each block's chance of being main content, and whether the page names any part as furniture."""
        table, furnished = self.priors.describe(Context(shape))
        return self.network.predict(table), furnished


def encode(model: Model) -> bytes:
    return msgpack.encode(model, enc_hook=lambda array: (array.dtype.str, array.shape, array.tobytes()))


def decode(data: bytes) -> Model:
    return msgpack.decode(
        data, type=Model, dec_hook=lambda _, parts: np.frombuffer(parts[2], parts[0]).reshape(parts[1])
    )


# Read on import, since a locked-down worker cannot open a file.
SHIPPED = decode(files(__package__).joinpath(FILE).read_bytes())
