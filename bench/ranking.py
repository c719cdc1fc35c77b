"""How well the embedded ranking orders search results: `python -m bench.ranking`.

RELAY_CORPUS/ranking/rerank.jsonl holds lines of `{query, candidates: [{text, grade}]}`, in an engine's order.
"""

import json
import math
import statistics
import time
from datetime import date
from pathlib import Path

from bench.corpus import folder
from relay.extract.terms import bm25, terms
from relay.search.ranking import fused_scores, ordered, text_of
from relay.search.results import SearchResult

SNIPPET_CHARS = 300


def ndcg(grades: list[int], depth: int = 10) -> float:
    """With linear gains, as trec_eval has it."""

    def gain(order: list[int]) -> float:
        return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(order[:depth], 1))

    return gain(grades) / (gain(sorted(grades, reverse=True)) or 1)


def measure(corpus: Path) -> dict[str, float]:
    """Mean nDCG@10 of three orders, how the queries fared, and the CPU time of ranking one query."""
    scorers = {
        "given": lambda query, texts: [0.0] * len(texts),
        "bm25": lambda query, texts: bm25(terms(query), [terms(text) for text in texts]),
        "embedded": fused_scores,
    }
    cases = [json.loads(line) for line in (corpus / "ranking" / "rerank.jsonl").read_bytes().splitlines()]
    scores: dict[str, list[float]] = {name: [] for name in scorers}
    seconds = dict.fromkeys(scorers, 0.0)
    for case in cases:
        candidates = case["candidates"]
        results = [SearchResult("", str(n), one["text"][:SNIPPET_CHARS]) for n, one in enumerate(candidates)]
        for name, scorer in scorers.items():
            started = time.process_time()
            order = ordered(results, scorer(case["query"], list(map(text_of, results))), 0, date.today())
            seconds[name] += time.process_time() - started
            scores[name].append(ndcg([candidates[int(result.url)]["grade"] for result in order]))
    gains = [ours - given for ours, given in zip(scores["embedded"], scores["given"], strict=True)]
    return {
        "queries": len(cases),
        **{f"ndcg10_{name}": statistics.mean(values) for name, values in scores.items()},
        "gain_standard_error": statistics.stdev(gains) / math.sqrt(len(gains)),
        "queries_better": sum(gain > 0 for gain in gains),
        "queries_worse": sum(gain < 0 for gain in gains),
        "cpu_ms_per_query": 1000 * seconds["embedded"] / len(cases),
    }


def report() -> None:
    for name, value in measure(folder()).items():
        print(f"{name:20} {value:.4g}")


if __name__ == "__main__":
    report()
