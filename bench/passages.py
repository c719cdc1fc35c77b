"""How often `query` puts a question's answer inside 2,000 characters, on SQuAD articles."""

import json
import time
from pathlib import Path

from bench.corpus import folder
from relay.document import Document
from relay.extract.jobs import FindPassages
from relay.extract.passages import find_passages

BUDGET = 2_000


def measure(corpus: Path) -> tuple[float, float, float]:
    """The share answered by the passages and by the head of the page, and CPU ms for each question."""
    passages = head = questions = 0
    started = time.process_time()
    for line in (corpus / "ranking/passages.jsonl").read_text().splitlines():
        article = json.loads(line)
        text = "\n\n".join([f"# {article['title']}", *article["paragraphs"]])
        for question in article["questions"]:
            job = FindPassages(
                documents=[Document(kind="plain", text=text)],
                query=question["question"],
                max_chars=BUDGET,
                max_bytes=5 * BUDGET,
            )
            # An answer counts only where it stands in the paragraph that the question was written for.
            first = text.index(paragraph := article["paragraphs"][question["paragraph"]])
            last = first + len(paragraph)
            shown = [
                text[max(first, found.start) : min(last, found.stop)]
                for found in find_passages(job).passages[0]
            ]
            passages += any(answer in part for answer in question["answers"] for part in shown)
            head += any(answer in text[first : min(last, BUDGET)] for answer in question["answers"])
            questions += 1
    return passages / questions, head / questions, (time.process_time() - started) * 1000 / questions


def report() -> None:
    passages, head, cost = measure(folder())
    print(f"Answer within {BUDGET} characters: query {passages:.1%}, head of the page {head:.1%}")
    print(f"CPU for each question: {cost:.1f} ms")
