"""searxng_read_url, its second signature fetch_url, and searxng_url_metadata."""

import re
from functools import partial
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from relay.caller import Caller
from relay.evidence.fence import fitting
from relay.evidence.notices import Say
from relay.read.excerpts import Excerpter
from relay.read.page import FetchedPage, Image
from relay.read.request import ReadOptions
from relay.research.answering import Read
from relay.tools.arguments import UrlArguments, Words
from relay.tools.pages import caveats, origin_notices, visit
from relay.tools.pictures import picture_reply
from relay.tools.scans import Scans
from relay.tools.tool import Tool, ToolReply, as_json
from relay.tools.views import View, look

MAX_CHARS = 100_000
_DEFAULT_TOKENS = 2_000
_CHARS_PER_TOKEN = 4


class MetadataArguments(UrlArguments, frozen=True, kw_only=True):
    force_refresh: Annotated[bool, Meta(description="Skip the cache")] = False


_Start = Annotated[int, Meta(ge=0, description="Offset to read from")]
_Target = Annotated[str, Meta(max_length=500, description="CSS selector to return; `body` is the whole page")]
_WaitFor = Annotated[str, Meta(max_length=500, description="CSS selector that a renderer waits for")]


class ReadArguments(MetadataArguments, frozen=True, kw_only=True):
    query: Annotated[str, Meta(max_length=2_000, description="Return only the passages that answer this")] = (
        ""
    )
    outline: Annotated[bool, Meta(description="Return the headings")] = False
    section: Annotated[str, Meta(max_length=500, description="Only under this heading")] = ""
    pages: Annotated[Words, Meta(description="Only these PDF pages, as 3,7-9")] = ()
    view: (
        Annotated[Literal["text", "image"], Meta(description="image: a screenshot, or up to 5 PDF pages")]
        | None
    ) = None
    start_index: _Start = 0
    max_chars: Annotated[int, Meta(ge=1, le=MAX_CHARS, description="Default: what fits 40 KB")] | None = None
    target_selector: _Target = ""
    wait_for_selector: _WaitFor = ""
    render: Annotated[bool, Meta(description="Run the page's JavaScript")] = False

    def extras(self) -> list[str]:
        return _names_in(self.wait_for_selector)


class FetchArguments(UrlArguments, frozen=True, kw_only=True):
    domain_profile: Annotated[str, Meta(max_length=100, description="A named set of domain rules")] = ""
    max_tokens: Annotated[int, Meta(ge=1, le=10_000, description="About 4 characters each")] = _DEFAULT_TOKENS
    start_index: _Start = 0
    target_selector: _Target = ""
    wait_for_selector: _WaitFor = ""

    def extras(self) -> list[str]:
        return _names_in(self.wait_for_selector)


def _names_in(selector: str) -> list[str]:
    """A browser looks for this selector in the page, whose scripts can watch it do so."""
    return re.findall(r"[\w-]+", selector)


def read_url(
    load: Read, excerpter: Excerpter, scans: Scans, *, unbounded: bool = False, renders: bool = True
) -> Tool[ReadArguments]:
    """`unbounded` lifts the default window, for a person at a terminal."""

    async def run(arguments: ReadArguments, caller: Caller) -> ToolReply:
        options = ReadOptions(
            refresh=arguments.force_refresh or arguments.view == "image",
            render=arguments.render,
            pictures=arguments.view == "image",
            target_selector=arguments.target_selector,
            wait_for_selector=arguments.wait_for_selector,
        )
        view = View(
            start=arguments.start_index,
            max_chars=arguments.max_chars,
            bounded=not (arguments.max_chars or unbounded),
            query=arguments.query,
            outline=arguments.outline,
            section=arguments.section,
            pages=arguments.pages,
        )
        show_text = partial(_show, options, excerpter, caller)
        return await scans.show(
            lambda how: load(arguments.url, how, caller), options, view, show_text, caller
        )

    return Tool(
        name="searxng_read_url",
        title="Read a URL",
        description=(
            "Read a web page's main content, or a PDF, Office or text file, as Markdown; or view an image. "
            "For a long one, give `query`, or get the `outline` and then a `section`."
        ),
        arguments=ReadArguments,
        unlisted=() if renders else ("render",),
        run=run,
    )


def fetch_url(load: Read, excerpter: Excerpter, scans: Scans) -> Tool[FetchArguments]:
    async def run(arguments: FetchArguments, caller: Caller) -> ToolReply:
        options = ReadOptions(
            profile=arguments.domain_profile,
            target_selector=arguments.target_selector,
            wait_for_selector=arguments.wait_for_selector,
        )
        view = View(
            start=arguments.start_index,
            max_chars=arguments.max_tokens * _CHARS_PER_TOKEN,
            bounded=arguments.max_tokens <= _DEFAULT_TOKENS,
        )
        show_text = partial(_show, options, excerpter, caller)
        return await scans.show(
            lambda how: load(arguments.url, how, caller), options, view, show_text, caller
        )

    return Tool(
        name="fetch_url",
        title="Fetch a URL",
        description="Read a web page's main content, or a PDF, Office or text file, as Markdown.",
        arguments=FetchArguments,
        run=run,
    )


async def _show(
    options: ReadOptions, excerpter: Excerpter, caller: Caller, page: FetchedPage, view: View
) -> ToolReply:
    if page.image:
        return picture_reply(page, {"An image": Image(page.document.image_type, page.image)})
    shown = await look(page, view, excerpter, caller)
    notices, selector = caveats(page), options.target_selector
    if shown.ranges and shown.ranges[-1][1] > len(page.document.text):
        # The ledger keeps the longer text as another view of the page, as it does what a selector matched.
        page, selector = page.with_left_out(), f"{selector} (with what was left out)"
        notices = notices if view.query else caveats(page)
    return ToolReply(
        content=shown.content,
        source=page.url,
        notices=notices + shown.notices,
        visits=[visit(page, "metadata" if view.outline else "text", shown.ranges, selector)],
        data={
            **_metadata(page),
            "total_chars": len(page.document.text),
            "ranges": shown.ranges,
            "text": shown.content,
        },
    )


def url_metadata(load: Read) -> Tool[MetadataArguments]:
    async def run(arguments: MetadataArguments, caller: Caller) -> ToolReply:
        page = await load(arguments.url, ReadOptions(refresh=arguments.force_refresh), caller)
        fields = _metadata(page)
        notices = []
        while fitting(content := as_json(fields), page.url) < len(content):
            del fields[max(fields, key=lambda name: len(str(fields[name])))]
            notices = [Say.FIELDS_LEFT_OUT()]
        return ToolReply(
            content=content,
            kind="data",
            source=page.url,
            notices=origin_notices(page) + notices,
            visits=[visit(page, "metadata")],
            seen=[page.document.metadata.image] if "image" in fields else [],
        )

    return Tool(
        name="searxng_url_metadata",
        title="Get a URL's metadata",
        description=(
            "A URL's title, author, date, language, description and page count, without its text. "
            "A cheap way to choose what to read; reading it afterwards is served from the cache."
        ),
        arguments=MetadataArguments,
        run=run,
    )


def _metadata(page: FetchedPage) -> dict[str, object]:
    return {"url": page.url, **msgspec.to_builtins(page.document.metadata)}
