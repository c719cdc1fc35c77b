"""A small web to search and read."""

import re
from contextlib import asynccontextmanager

from tests.support.app import running
from tests.support.searxng import Searxng, result

QUESTION = "How tall is the lighthouse of Vardø?"
FACT = "The lighthouse of Vardø is 20 metres tall, and was rebuilt in 1959."


def article(name, fact=FACT, filler="Fishing boats come and go with every tide along this coast.", size=300):
    """A long page with `fact` far from its start."""
    paragraphs = [f"<p>{name} {n}. {filler * 3}</p>" for n in range(size)]
    paragraphs.insert(size * 2 // 3, f"<p>{fact}</p>")
    return f"<title>{name}</title><article><h1>{name}</h1>{''.join(paragraphs)}</article>"


@asynccontextmanager
async def web(origin, urls, **environ):
    """A relay whose every search finds `urls`, in that order."""
    with Searxng() as searxng:
        searxng.results = [result(url) for url in urls]
        async with running(
            origin, **{"SEARXNG_URL": searxng.url, "SEARCH_RERANK": "false"} | environ
        ) as relay:
            yield relay


def parts(answer):
    """The reply's parts by heading, told apart as the preamble says to."""
    assert not answer.is_error, answer.content
    mark = re.search(r"#\d{9}", answer.preamble)[0]
    _, *pieces = re.split(rf"^=== (.*) {mark}\n", answer.content, flags=re.MULTILINE)
    return dict(zip(pieces[::2], pieces[1::2], strict=True))
