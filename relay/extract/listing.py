"""Orders a crawl's pages by a query, and finds in each the line that shows why."""

import re

from relay.extract.jobs import Match, RankPages
from relay.extract.terms import bm25, telling_terms, terms

_TITLE_WEIGHT = 3
_SENTENCE_END = re.compile(r"(?<=[.!?]) +|(?<=[。！？])|\n+")
_LINK = re.compile(
    r"!?\[((?:[^\[\]\n]|\[[^\[\]\n]{0,200}+\]){0,200}+)\]\((?:[^()\s]|\([^()\s]*+\)){0,2000}+\)"
)
_CODE_OR_BOLD = re.compile(r"(`[^`]++`)|\*\*")
_LINK_TARGET = re.compile(r"\]\([^()\s]*+\)")
_LINE_MARKS = re.compile(r"\n *(?:(?:#+|[>*-]) +)+")


def plain(markdown: str) -> str:
    """Brackets that make no link stay, as do stars in code: `rows[0]`, `**options`."""
    text = markdown
    if "](" in text:
        # What is left after whole links is the end of one that is very long, or was cut.
        text = _LINK_TARGET.sub("", _LINK.sub(r"\1", text))
    if "**" in text:
        text = _CODE_OR_BOLD.sub(r"\1", text)
    text = text.replace("![", "[")
    return _LINE_MARKS.sub("\n", f"\n{text}")[1:]


def rank_pages(job: RankPages) -> list[Match]:
    query = telling_terms(job.query)
    texts = [plain(text) for _, text in job.pages]
    documents = [
        terms(title) * _TITLE_WEIGHT + terms(text) for (title, _), text in zip(job.pages, texts, strict=True)
    ]
    return [
        Match(score, best_line(text, query, job.snippet_chars) if score else "")
        for text, score in zip(texts, bm25(query, documents), strict=True)
    ]


def best_line(text: str, query: list[str], chars: int) -> str:
    """The sentence that answers best, and what follows it."""
    sentences = [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]
    scores = bm25(query, [terms(sentence, query) for sentence in sentences])
    start = scores.index(max(scores)) if scores else 0
    return " ".join(sentences[start : start + 8])[: chars + 1]
