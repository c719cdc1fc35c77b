"""Checks citations against the ledger. It fetches nothing."""

import difflib
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from relay.caller import Caller
from relay.errors import BadArgument
from relay.evidence.ledger import Book, Ledger, Row, Version
from relay.extract.jobs import MatchQuotes, QuoteMatch
from relay.policy.urls import parse_url, redact
from relay.sandbox.pool import Pool

Status = Literal["verified", "not_shown", "quote_not_found", "read", "snippet_only", "not_fetched", "unknown"]

MAX_PASSAGE_CHARS = 400
_COMPARED_URL_CHARS = 300


class Citation(Struct, frozen=True, kw_only=True):
    url: Annotated[str, Meta(max_length=20_000)]
    quote: Annotated[str, Meta(max_length=10_000)] = ""


class Verdict(Struct, kw_only=True, omit_defaults=True):
    url: str
    status: Status
    final_url: str = ""
    """The URL to cite, if it is not `url`."""
    depth: str = ""
    offset: int | None = None
    page: int = 0
    source_text: str = ""
    """What a quote with an ellipsis was taken from."""
    closest: str = ""
    nearest_url: str = ""
    reason: str = ""


class Checker:
    def __init__(self, ledger: Ledger, pool: Pool) -> None:
        self._ledger = ledger
        self._pool = pool

    async def check(self, citations: Sequence[Citation], since_seq: int, caller: Caller) -> list[Verdict]:
        book = await self._ledger.book(caller)
        rows = [row for row in book.rows if row.seq > since_seq]
        by_url = {url: row for row in rows for url in (row.requested_url, *row.aliases) if url}
        by_url |= {row.url: row for row in rows}
        verdicts = []
        quoted: defaultdict[str, list[tuple[str, Verdict]]] = defaultdict(list)
        for citation in citations:
            url = _canonical(citation.url)
            verdict = Verdict(url=redact(citation.url), status="unknown")
            verdicts.append(verdict)
            row = by_url.get(url)
            if row is None or not (row.versions or row.depth != "none"):
                await self._unread(verdict, url, row, rows, book, caller)
                continue
            verdict.final_url = "" if row.url == url else row.url
            if citation.quote:
                quoted[row.url].append((citation.quote, verdict))
            elif row.depth == "none":
                verdict.status, verdict.reason = (
                    "not_shown",
                    "It was fetched, but none of it was shown to you.",
                )
            else:
                verdict.status, verdict.depth = "read", row.depth
        for url, quotes in quoted.items():
            await self._check_quotes(by_url[url], quotes, book, caller)
        return verdicts

    async def _unread(
        self, verdict: Verdict, url: str, row: Row | None, rows: list[Row], book: Book, caller: Caller
    ) -> None:
        if book.may_have_lost(url):
            verdict.reason = "The record of it may have been dropped. Read it again to check."
            return
        verdict.status = "snippet_only" if await self._ledger.was_listed(caller, url) else "not_fetched"
        if row:
            verdict.reason = row.error
        if verdict.status == "not_fetched":
            read = {
                other.url[:_COMPARED_URL_CHARS]: other.url for other in rows[-200:] if other.depth != "none"
            }
            near = difflib.get_close_matches(url[:_COMPARED_URL_CHARS], read, 1, 0.75)
            verdict.nearest_url = read[near[0]] if near else ""

    async def _check_quotes(
        self, row: Row, quotes: list[tuple[str, Verdict]], book: Book, caller: Caller
    ) -> None:
        """The best outcome over the versions of the text that this caller has had, newest first."""
        forgotten = row.forgot or book.may_have_lost(row.url)
        for _, verdict in quotes:
            verdict.status = "quote_not_found"
        for version in reversed(row.versions):
            if not (quotes := [pair for pair in quotes if pair[1].status != "verified"]):
                return
            if (text := await self._ledger.text(caller, version.hash)) is None:
                forgotten = True
                continue
            job = MatchQuotes(
                text=text, paged=version.paged, shown=version.ranges, quotes=[q for q, _ in quotes]
            )
            for (_, verdict), match in zip(quotes, await self._pool.run(job, caller), strict=True):
                _enter(verdict, match, text, version)
        for _, verdict in quotes:
            if forgotten and verdict.status != "verified":
                verdict.status = "unknown"
                verdict.reason = "Some of what you were shown has been dropped. Read it again to check."


def _enter(verdict: Verdict, match: QuoteMatch, text: str, version: Version) -> None:
    if match.found == "shown":
        verdict.status, verdict.offset, verdict.page, verdict.closest = (
            "verified",
            match.start,
            match.page,
            "",
        )
        verdict.source_text = _shown_part(text, match, version) if match.elided else ""
    elif match.found == "elsewhere" and verdict.status == "quote_not_found":
        verdict.status, verdict.offset, verdict.page, verdict.closest = (
            "not_shown",
            match.start,
            match.page,
            "",
        )
    elif match.stop and verdict.offset is None:
        verdict.offset, verdict.page, verdict.closest = (
            match.start,
            match.page,
            _shown_part(text, match, version),
        )


def _shown_part(text: str, match: QuoteMatch, version: Version) -> str:
    """A check must not show what the ledger says was never shown."""
    stop = next((min(stop, match.stop) for start, stop in version.ranges if start <= match.start < stop), 0)
    part = text[match.start : stop]
    return part if len(part) <= MAX_PASSAGE_CHARS else part[:MAX_PASSAGE_CHARS] + "…"


def _canonical(url: str) -> str:
    try:
        return str(parse_url(url))
    except BadArgument:
        return url
