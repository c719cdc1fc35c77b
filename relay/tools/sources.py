"""searxng_session_sources: the URLs fetched in a conversation, for an agent to cite exactly."""

from typing import Annotated

from msgspec import Meta

from relay.caller import Caller
from relay.events import Emit
from relay.events.calls import SourcesListed
from relay.evidence.conversation import scope_of
from relay.evidence.fence import fitting, timestamp
from relay.evidence.ledger import Ledger
from relay.evidence.notices import Say, those_that_apply
from relay.evidence.rows import LedgerRow
from relay.tools.arguments import Arguments
from relay.tools.tool import Tool, ToolReply, as_json

_SOURCE = "mcp-searxng-relay:session-history"
_MAX_ROWS = 400
"""More would not fit in a reply."""
_NOTE = (
    "URLs are exact as fetched: copy them. One that is absent was not fetched, unless `elided` is above 0."
)
_DOUBT = "URLs are exact as fetched: copy them. One that is absent may still have been fetched."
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
            return as_json(
                {
                    "note": _DOUBT if book.incomplete else _NOTE if book.seq else _EMPTY,
                    **({"incomplete": True} if book.incomplete else {}),
                    "scope": scope_of(caller),
                    "total_fetches": book.seq,
                    "returned": count,
                    "elided": book.elided + len(rows) - count,
                    "sources": rows[:count],
                }
            )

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
            "(full, partial, metadata, image, none). Call it before writing an answer with citations."
        ),
        arguments=SourcesArguments,
        run=run,
        open_world=False,
    )


def _describe(row: LedgerRow) -> dict[str, object]:
    version = row.deepest
    fields = {
        "url": row.url,
        "requested_url": row.requested_url,
        "title": row.title,
        "read": row.depth,
        "outcome": "error" if row.depth == "none" and row.error else "ok",
        "error": row.error,
        "chars_read": version and version.shown,
        "total_chars": version and version.total,
        "fetched_at": timestamp(row.fetched_at),
        "tool": row.tool,
        "from_cache": row.from_cache,
        "seq": row.seq,
        "fetches": row.fetches,
    }
    return {name: value for name, value in fields.items() if value}
