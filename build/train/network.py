"""A small neural network, fitted by AdamW. Dropout keeps it from leaning on any one feature."""

from itertools import pairwise

import numpy as np

from build.train.examples import Example
from relay.extract.html.model import QUESTIONS, Network, sigmoid, squash
from relay.extract.html.words import Array

HIDDEN = 64
STEPS = 6000
BATCH = 256
DROPOUT = 0.15
DECAY = 1.0
RATE = 0.004


def fit_network(examples: list[Example], tables: list[Array]) -> Network:
    random = np.random.default_rng(1)
    rows = np.vstack([squash(table.T) for table in tables])
    labels = np.hstack([each.labels for each in examples], dtype=np.float32).T.copy()
    costs = np.hstack([each.weights for each in examples], dtype=np.float32).T
    weights = costs.sum(1, dtype=float)
    shares = costs / (weights[:, None] + 1e-12).astype(np.float32)
    # Blocks are drawn in proportion to their weight.
    draws = random.choice(len(rows), (STEPS, BATCH), p=weights / weights.sum())
    sample = rows[draws[:400].ravel()]
    mean, spread = sample.mean(0), sample.std(0) + 0.05
    rows -= mean
    rows /= spread
    sizes = list(pairwise((rows.shape[1], HIDDEN, len(QUESTIONS))))
    layers = [(random.normal(size=size) / size[0] ** 0.5).astype(np.float32) for size in sizes]
    biases = [np.zeros(size[1], np.float32) for size in sizes]
    parameters = [*layers, *biases]
    moments = [(np.zeros_like(each), np.zeros_like(each)) for each in parameters]
    masks = (random.random((50 * BATCH, rows.shape[1])) > DROPOUT) / np.float32(1 - DROPOUT)
    for step, drawn in enumerate(draws, 1):
        mask = masks[random.integers(len(masks) - BATCH) :][:BATCH]
        gradients = _gradients(layers, biases, rows[drawn] * mask, labels[drawn], shares[drawn])
        pace = RATE * min(1, step / 100) * (1 - step / STEPS)
        for each, gradient, (first, second) in zip(parameters, gradients, moments, strict=True):
            first += 0.1 * (gradient - first) + 1e-20
            second += 0.01 * (gradient * gradient - second) + 1e-20
            each -= pace * (first / (np.sqrt(second) + 1e-7) + DECAY * each)
            if step % 20 == 0:
                # Subnormal numbers would slow every product down.
                each[np.abs(each) < 1e-10] = 0
    layers[0] /= spread[:, None]
    biases[0] -= mean @ layers[0]
    return Network(layers, biases)


def _gradients(
    layers: list[Array], biases: list[Array], rows: Array, labels: Array, shares: Array
) -> list[Array]:
    inputs = [rows]
    for layer, bias in zip(layers[:-1], biases, strict=False):
        inputs.append(np.maximum(inputs[-1] @ layer + bias, 0))
    errors = [(sigmoid(inputs[-1] @ layers[-1] + biases[-1]) - labels) * shares / len(rows)]
    for layer, outputs in zip(layers[:0:-1], inputs[:0:-1], strict=True):
        errors.insert(0, errors[0] @ layer.T * (outputs > 0))
    return [
        *(each.T @ error for each, error in zip(inputs, errors, strict=True)),
        *(error.sum(0) for error in errors),
    ]
