"""Trains the main-content model: `RELAY_CORPUS=... python -m build.train`.

The data is the development split of WCXB v1.0 (Murrough Foley, 2026, CC BY 4.0).
"""

import argparse
import os
from pathlib import Path

# Sums then come out the same on every run. It must be set before numpy loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from bench import corpus
from bench.extraction import read_page
from build.train.examples import Example, disguised, example, fold, host
from build.train.network import fit_network
from build.train.priors import fit_priors
from relay.extract.html import model
from relay.extract.html.context import Context
from relay.extract.html.model import Model

FOLDS = 5


def fit(examples: list[Example]) -> Model:
    random = np.random.default_rng(1)
    # The network learns how far to trust the words' weights on hosts that those were not fitted to.
    parts = [fold(f"{each.host}/words", 5) for each in examples]
    rows, tables = [], []
    for part in sorted(set(parts)):
        priors = fit_priors([each for each, own in zip(examples, parts, strict=True) if own != part])
        for each in (each for each, own in zip(examples, parts, strict=True) if own == part):
            for version in (each, disguised(each, random)):
                rows.append(version)
                tables.append(priors.describe(Context(version.shape))[0])
    return Model(fit_priors(examples), fit_network(rows, tables))


def cross_validate(samples: list[corpus.Sample], examples: list[Example]) -> dict[str, float]:
    """The F1 of the product's Markdown, each page read by a model that saw nothing from its host."""
    models = [fit([each for each in examples if fold(each.host, FOLDS) != held]) for held in range(FOLDS)]
    return corpus.f1_by_type(samples, [read_page(each, models[fold(host(each), FOLDS)]) for each in samples])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="skip the cross-validation")
    parser.add_argument("--output", type=Path, default=Path(model.__file__).with_name(model.FILE))
    arguments = parser.parse_args()
    samples = corpus.wcxb()
    examples = [each for each in map(example, samples) if each]
    trained = fit(examples)
    if not arguments.quick:
        trained.cross_validated = cross_validate(samples, examples)
    for name, score in trained.cross_validated.items():
        print(f"{name:15}{score:.3f}")
    arguments.output.write_bytes(model.encode(trained))
    print(f"Wrote {arguments.output} from {len(examples):,} pages.")


if __name__ == "__main__":
    main()
