"""searxng_verify_citations."""

from typing import Annotated

from msgspec import Meta

from relay.caller import Caller
from relay.evidence.citations import IN_ANOTHER, Checker, Citation, Verdict, is_sound
from relay.evidence.fence import fitting
from relay.evidence.notices import Say, those_that_apply
from relay.tools.arguments import Arguments
from relay.tools.tool import Tool, ToolReply, as_json

MAX_CITATIONS = 100
_SOURCE = "mcp-searxng-relay:citation-check"


class CitationArguments(Arguments, frozen=True, kw_only=True):
    citations: Annotated[list[Citation], Meta(min_length=1, max_length=MAX_CITATIONS)]
    since_seq: Annotated[int, Meta(ge=0, description="Count only sources with a higher seq")] = 0


def verify_citations(checker: Checker) -> Tool[CitationArguments]:
    async def run(arguments: CitationArguments, caller: Caller) -> ToolReply:
        verdicts = await checker.check(arguments.citations, arguments.since_seq, caller)
        sound = sum(map(is_sound, verdicts))
        elsewhere = sum(verdict.reason == IN_ANOTHER for verdict in verdicts)
        whole = content = as_json({"citations": verdicts})
        for length in (2000, 600, 200, 80, 30):
            if fitting(content, _SOURCE) == len(content):
                break
            for verdict in verdicts:
                _shorten(verdict, length)
            content = as_json({"citations": verdicts})
        notices = [Say.CITATIONS_SOUND(n=sound, total=len(verdicts))]
        notices += those_that_apply(
            {Say.SHOWN_ELSEWHERE: elsewhere, Say.VERDICTS_SHORTENED: content != whole}
        )
        return ToolReply(content=content, kind="data", source=_SOURCE, notices=notices)

    return Tool(
        name="searxng_verify_citations",
        title="Verify citations",
        description=(
            "Check URLs and quotes against what you were shown, before citing them. Statuses: verified, "
            "read (no quote), not_shown, quote_not_found, snippet_only, not_fetched, unknown."
        ),
        arguments=CitationArguments,
        run=run,
        open_world=False,
    )


def _shorten(verdict: Verdict, size: int) -> None:
    # A passage is dropped rather than cut, because a part of it could say the opposite of the whole.
    for name in ("source_text", "closest"):
        if len(getattr(verdict, name).encode()) > size:
            setattr(verdict, name, "")
    for name in ("url", "final_url", "nearest_url", "reason"):
        if len(encoded := getattr(verdict, name).encode()) > size:
            setattr(verdict, name, encoded[:size].decode(errors="ignore") + "…")
