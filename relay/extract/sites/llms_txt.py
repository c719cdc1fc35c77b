"""Splits llms-full.txt into the pages that it names. A page that gives no URL is never guessed at."""

import re
from bisect import bisect

from relay.errors import BadArgument
from relay.extract.jobs import Extract
from relay.extract.plain import read_plain
from relay.extract.sites.jobs import SplitLlmsTxt, page_key
from relay.policy.urls import parse_url

MAX_PAGES = 20_000

_TITLE = r"\#[ ]++(?P<title>[^\n]++)\n"
_URL = r"(?:Source|URL):[ ]*+<?(?P<url>(?:https?://|/)[^\s>]*+)>?[ ]*+$"
_STYLES = tuple(
    re.compile(pattern, re.MULTILINE | re.IGNORECASE)
    for pattern in (
        r"^<page>\s*+---\n(?:title:[ ]*+(?P<title>[^\n]*+)\n)?(?:[^\n]++\n){0,40}?"
        r"(?:[ ]*+html|url|source_url):[ ]*+(?P<url>(?:https?://|/)\S*+)\n(?:[^\n]++\n){0,40}?---$",
        rf"^{_TITLE}\n?{_URL}",
        r"^\#[ ]++\[(?P<title>[^\]\n]++)\]\((?P<url>(?:https?://|/)[^\s)]*+)\)[ ]*+$",
        rf"^(?P<title>)(?<=---\n){_URL}",
    )
)
_FENCE = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+)([^`\n]*+)$", re.MULTILINE)


def split(job: SplitLlmsTxt) -> dict[str, str]:
    text = read_plain(Extract(body=job.body, content_type=job.content_type, cut=job.cut)).text
    base = parse_url(job.url)
    code = _code_edges(text)
    # One file keeps to one style; a match in any other is part of a page.
    marks = max(
        ([mark for mark in style.finditer(text) if not bisect(code, mark.start()) % 2] for style in _STYLES),
        key=len,
    )
    # The last page of a cut file has lost its end.
    ends = [mark.start() for mark in marks[1:]] + ([] if job.cut else [len(text)])
    pages: dict[str, str] = {}
    for mark, end in zip(marks[:MAX_PAGES], ends, strict=False):
        try:
            url = parse_url(mark["url"], base)
        except BadArgument:
            continue
        body = text[mark.end() : end].strip().removesuffix("</page>").removesuffix("\n---").strip()
        if body and url.host in job.hosts and not url.query and "#" not in mark["url"]:
            title = (mark["title"] or "").strip()
            pages.setdefault(page_key(url.path), f"# {title}\n\n{body}" if title else body)
    return pages


def _code_edges(text: str) -> list[int]:
    """Where code blocks start and end, in turn. One left open must not swallow the pages after it."""
    edges: list[int] = []
    opener: re.Match[str] | None = None
    for fence in _FENCE.finditer(text):
        if opener and not fence[1].startswith(opener[1]):
            continue
        if opener and not fence[2].strip():
            edges += opener.start(), fence.end()
            opener = None
        else:
            opener = fence
    return edges
