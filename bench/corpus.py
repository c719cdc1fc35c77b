"""The labelled web pages under RELAY_CORPUS, and the scoring functions that stand beside that folder."""

import os
import runpy
import sys
import tarfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import msgspec

# The pages of these sets were saved as UTF-8, whatever they declare.
_RECODED = ("news", "forums", "world")


class Sample(msgspec.Struct):
    id: str
    url: str
    title: str | None = None
    author: str | list[str] | None = None
    date: str | None = None
    type: str = ""
    text: str | None = None
    posts: list[dict[str, str | None]] = []
    wanted: list[str] = msgspec.field(default=[], name="with")
    unwanted: list[str] = msgspec.field(default=[], name="without")
    body: bytes = b""
    content_type: str = "text/html"

    @property
    def host(self) -> str:
        return (urlsplit(self.url).hostname or self.id).removeprefix("www.")


class Fact(msgspec.Struct):
    ask: str
    strings: list[str]
    within: int


class Facts(msgspec.Struct):
    """What a reader came to a page of WCXB for, and some of its boilerplate."""

    id: str
    facts: list[Fact]
    noise: list[str]


def folder() -> Path:
    if not os.environ.get("RELAY_CORPUS"):
        sys.exit("Set RELAY_CORPUS to the folder that holds the evaluation data.")
    return Path(os.environ["RELAY_CORPUS"])


@cache
def page_scores() -> SimpleNamespace:
    return SimpleNamespace(**runpy.run_path(str(folder().resolve().parent / "tools" / "page_scores.py")))


@cache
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
        if name in _RECODED:
            sample.content_type = "text/html; charset=utf-8"
    return samples


def wcxb() -> list[Sample]:
    """WCXB's development pages, without those that have no main text."""
    return [sample for sample in pages("wcxb-dev") if sample.text]


def facts() -> list[Facts]:
    return msgspec.json.Decoder(Facts).decode_lines((folder() / "pages" / "facts.jsonl").read_bytes())
