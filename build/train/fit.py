"""From labelled pages to a model."""

import numpy as np

from bench import corpus
from build.train.examples import Example, disguised, examples_of, fold
from build.train.network import fit_network
from build.train.priors import fit_priors
from relay.extract.html.context import Context
from relay.extract.html.model import Model

CREDIT = (
    "Trained on the development split of WCXB v1.0 (Murrough Foley, 2026, CC BY 4.0), the test pages of "
    "flairNLP/fundus (MIT), WEB-FORUM-52 (Weichselbraun, Brasoveanu, Waldvogel and Odoni, 2020, Apache-2.0) "
    "and part of trafilatura's evaluation set (Adrien Barbaresi and others, Apache-2.0)."
)
_WORD_FOLDS = 3
# The two small sets have what WCXB lacks: other languages and older forums.
_SETS = {"wcxb-dev": 1, "news": 2, "forums": 1, "multilingual": 1}


def training_examples() -> list[Example]:
    """Without the hosts of facts.jsonl, so that it can judge the shipped model."""
    asked = {each.id for each in corpus.facts()}
    held_out = {sample.host for sample in corpus.pages("wcxb-dev") if sample.id in asked}
    examples = []
    for name, weight in _SETS.items():
        for sample in corpus.pages(name):
            for example in () if sample.host in held_out else examples_of(sample):
                example.weights *= weight
                examples.append(example)
    return examples


def fit(examples: list[Example]) -> Model:
    random = np.random.default_rng(1)
    originals = [each for each in examples if each.is_original]
    rows, tables = [], []
    # The network learns how far to trust the words' weights on hosts that those were not fitted to.
    for part in range(_WORD_FOLDS):
        priors = fit_priors([each for each in originals if fold(f"{each.host}/words", _WORD_FOLDS) != part])
        for each in examples:
            if fold(f"{each.host}/words", _WORD_FOLDS) == part:
                for version in (each, disguised(each, random)):
                    rows.append(version)
                    tables.append(priors.describe(Context(version.shape))[0])
    return Model(fit_priors(originals), fit_network(rows, tables), CREDIT)
