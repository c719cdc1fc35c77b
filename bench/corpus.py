"""The labelled web pages under RELAY_CORPUS, and how an extraction of them is scored."""

import os
import re
import sys
import tarfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import msgspec

_WORD = re.compile(r"\w+")


class Sample(msgspec.Struct):
    id: str
    url: str
    title: str | None = None
    author: str | list[str] | None = None
    date: str | None = None
    type: str = ""
    text: str | None = None
    wanted: list[str] = msgspec.field(default=[], name="with")
    unwanted: list[str] = msgspec.field(default=[], name="without")
    body: bytes = b""


def folder() -> Path:
    if not os.environ.get("RELAY_CORPUS"):
        sys.exit("Set RELAY_CORPUS to the folder that holds the evaluation data.")
    return Path(os.environ["RELAY_CORPUS"])


def pages(name: str) -> list[Sample]:
    """The pages of `pages/NAME.tar.xz`."""
    files = {}
    with tarfile.open(folder() / "pages" / f"{name}.tar.xz", "r|xz") as archive:
        for member in archive:
            if file := archive.extractfile(member):
                files[member.name] = file.read()
    samples = msgspec.json.decode(files["index.json"], type=list[Sample])
    for sample in samples:
        sample.body = files[f"html/{sample.id}.html"]
    return samples


def wcxb() -> list[Sample]:
    """WCXB's development pages, without those that have no main text."""
    return [sample for sample in pages("wcxb-dev") if sample.text]


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def word_f1(output: str, truth: str) -> float:
    found, wanted = Counter(words(output)), Counter(words(truth))
    return 2 * (found & wanted).total() / (found.total() + wanted.total() or 1)


def f1_by_type(samples: Sequence[Sample], outputs: Sequence[str]) -> dict[str, float]:
    """The mean F1 of all pages, and of each type's."""
    scores: dict[str, list[float]] = {"all": []}
    for sample, output in zip(samples, outputs, strict=True):
        score = word_f1(output, sample.text or "")
        scores["all"].append(score)
        scores.setdefault(sample.type, []).append(score)
    return {name: fmean(scores[name]) for name in sorted(scores)}


def snippet_scores(samples: Sequence[Sample], outputs: Sequence[str]) -> dict[str, float]:
    found = wrong = wanted = 0
    for sample, output in zip(samples, outputs, strict=True):
        found += sum(snippet in output for snippet in sample.wanted)
        wrong += sum(snippet in output for snippet in sample.unwanted)
        wanted += len(sample.wanted)
    return {
        "precision": found / (found + wrong or 1),
        "recall": found / wanted,
        "F1": 2 * found / (found + wrong + wanted),
    }
