"""Score the document readers on the files in RELAY_CORPUS/documents, and time them."""

import json
import os
import re
import time
import unicodedata
from pathlib import Path

from relay.errors import Unreadable
from relay.extract.handlers import preload
from relay.extract.jobs import Extract
from relay.extract.read import extract

REFUSALS = {"password": "password", "no_text": "scanned"}
RUNS = 3


def normal(text, ignore_spaces):
    """The form in which expect.json says that phrases are compared."""
    text = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", unicodedata.normalize("NFKC", text))
    text = re.sub(
        r"[*_`\\\u200e\u200f\u202a-\u202e]|</?(?:u|b|i|sup|sub)>", "", re.sub(r"\||<br>", " ", text)
    )
    return ("" if ignore_spaces else " ").join(text.split())


def read(body):
    """The document or the refusal, from the bytes alone."""
    try:
        return extract(Extract(body=body, content_type="application/octet-stream"))
    except Unreadable as refusal:
        return refusal


def faults(result, expected):
    refusal = result.code if isinstance(result, Unreadable) else None
    if not refusal and result.scanned_pages and not result.text:
        refusal = "scanned"
    if refusal or "refusal" in expected:
        return [] if refusal == REFUSALS.get(expected.get("refusal")) else [f"refusal: {refusal}"]
    squeeze = expected.get("ignore_spaces", False)
    text = normal(result.text, squeeze)

    def has(phrase):
        return normal(phrase, squeeze) in text

    found = []
    start = 0
    for phrase in expected.get("in_order", ()):
        at = text.find(normal(phrase, squeeze), start)
        if at < 0:
            found.append(f"{'out of order' if has(phrase) else 'missing'}: {phrase}")
        start = max(start, at + 1)
    groups = [*([each] for each in expected.get("anywhere", ())), *expected.get("one_of", ())]
    groups += ([f"{name} (hidden sheet)"] for name in expected.get("hidden_sheets", ()))
    found += (f"missing: {' or '.join(group)}" for group in groups if not any(map(has, group)))
    return found + [f"present: {phrase}" for phrase in expected.get("absent", ()) if has(phrase)]


def expectations(corpus):
    return json.loads((corpus / "documents/expect.json").read_bytes())["files"]


def report(corpus=None):
    """Print a line for each file and the totals. Returns how many files pass, and how many there are."""
    corpus = Path(corpus or os.environ["RELAY_CORPUS"])
    preload()
    files = expectations(corpus)
    passed = pages = 0
    spent = {"pdf": [], "other": []}
    for name, expected in files.items():
        body = (corpus / "documents" / name).read_bytes()
        times = []
        for _ in range(RUNS):
            started = time.process_time()
            result = read(body)
            times.append((time.process_time() - started) * 1000)
        found = faults(result, expected)
        passed += not found
        if not isinstance(result, Unreadable):
            pages += result.metadata.page_count
            spent["pdf" if result.kind == "pdf" else "other"].append(min(times))
        print(f"{name:42} {min(times):7.1f} ms  {'; '.join(found) or 'ok'}")
    print(f"Documents: {passed} of {len(files)} meet their expectations (model-labelled)")
    print(f"CPU, best of {RUNS}: {sum(spent['pdf']) / pages:.1f} ms a PDF page over {pages} pages;", end=" ")
    print(f"{sum(spent['other']) / len(spent['other']):.1f} ms a file over {len(spent['other'])} other files")
    return passed, len(files)
