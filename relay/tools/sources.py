"""searxng_session_sources: the URLs fetched in a conversation, for an agent to cite exactly."""

from typing import Annotated

import msgspec
from msgspec import Meta

from relay.caller import Caller
from relay.events import Emit
from relay.events.calls import SourcesListed
from relay.evidence.conversation import scope_of
from relay.evidence.fence import fitting
from relay.evidence.ledger import Ledger
from relay.evidence.notices import Say, those_that_apply
from relay.evidence.rows import LedgerRow
from relay.tools.arguments import Arguments
from relay.tools.tool import Tool, ToolReply

_SOURCE = "mcp-searxng-relay:session-history"
_MAX_ROWS = 400
"""More would not fit in a reply."""
_DOUBT = "A URL that is absent may still have been fetched."
_EMPTY = (
    "Nothing was fetched in this conversation. Some clients start a new one for each call: "
    "what earlier calls fetched is then not listed."
)


class SourcesArguments(Arguments, frozen=True, kw_only=True):
    since_seq: Annotated[int, Meta(ge=0, description="Only sources with a higher seq")] = 0


def session_sources(ledger: Ledger, emit: Emit) -> Tool[SourcesArguments]:
    async def run(arguments: SourcesArguments, caller: Caller) -> ToolReply:
        book = await ledger.book(caller)
        urls = book.urls[-_MAX_ROWS:]
        found = await ledger.rows(caller, urls)
        book.incomplete |= len(found) < len(urls)
        rows = [_describe(row) for row in reversed(found) if row.seq > arguments.since_seq]
        if len(rows) == len(urls):
            book.elided += len(book.urls) - len(urls)

        def render(count: int) -> str:
            note = (
                {"note": _DOUBT, "incomplete": True}
                if book.incomplete
                else {}
                if book.seq
                else {"note": _EMPTY}
            )
            listed = {
                "scope": scope_of(caller),
                "elided": book.elided + len(rows) - count,
                "sources": rows[:count],
            }
            return msgspec.json.encode(note | listed).decode()

        count = len(rows)
        while (fits := fitting(content := render(count), _SOURCE)) < len(content):
            count = min(count - 1, count * fits // len(content) + 1)
        elided = book.elided + len(rows) - count
        emit(SourcesListed(count, elided), caller)
        notices = those_that_apply({Say.SOURCES_ELIDED: elided, Say.SOURCES_INCOMPLETE: book.incomplete})
        return ToolReply(content=content, kind="data", source=_SOURCE, notices=notices)

    return Tool(
        name="searxng_session_sources",
        title="List sources",
        description=(
            "The exact URLs fetched in this conversation, newest first, with how much of each you read "
            "(full, partial, metadata, image, none). Before citing, copy URLs from it."
        ),
        arguments=SourcesArguments,
        run=run,
        open_world=False,
    )


def _describe(row: LedgerRow) -> dict[str, object]:
    version = row.deepest if row.depth == "partial" else None
    fields = {
        "url": row.url,
        "requested_url": row.requested_url,
        "title": row.title,
        "read": row.depth,
        "error": row.error,
        "chars_read": version and version.shown,
        "total_chars": version and version.total,
        "seq": row.seq,
    }
    return {name: value for name, value in fields.items() if value}
