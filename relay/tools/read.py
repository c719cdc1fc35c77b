"""searxng_read_url, its second signature fetch_url, and searxng_url_metadata."""

import re
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from relay.caller import Caller
from relay.errors import BadValue
from relay.evidence.fence import fitting
from relay.evidence.notices import Say
from relay.extract.link_views import as_link_list, without_targets
from relay.policy.folders import is_folder_host
from relay.policy.urls import parse_url, without_anchor
from relay.read.excerpts import Excerpter
from relay.read.page import FetchedPage, Image
from relay.read.request import ReadOptions
from relay.research.answering import Read
from relay.tools.arguments import ManyUrlArguments, UrlArguments, Words
from relay.tools.pages import caveats, origin_notices, visit
from relay.tools.pictures import picture_reply
from relay.tools.read_many import Show, read_many
from relay.tools.scans import Scans
from relay.tools.tool import Tool, ToolReply, as_json
from relay.tools.views import Links, View, look, next_page_line

MAX_CHARS = 100_000
_DEFAULT_TOKENS = 2_000
_CHARS_PER_TOKEN = 4
_MAX_FRAGMENT_CHARS = 2_000


_Refresh = Annotated[bool, Meta(description="Skip the cache")]
_Start = Annotated[int, Meta(ge=0, description="Offset to read from")]
_Target = Annotated[str, Meta(max_length=500, description="CSS selector to return; `body` is the whole page")]
_WaitFor = Annotated[str, Meta(max_length=500, description="CSS selector that a renderer waits for")]


class MetadataArguments(UrlArguments, frozen=True, kw_only=True):
    force_refresh: _Refresh = False


class _TextArguments(ManyUrlArguments, frozen=True, kw_only=True):
    start_index: _Start = 0
    target_selector: _Target = ""
    wait_for_selector: _WaitFor = ""

    def extras(self) -> list[str]:
        # A browser looks for this selector in the page, whose scripts can watch it do so.
        return re.findall(r"[\w-]+", self.wait_for_selector)

    def options(self, **more: Any) -> ReadOptions:
        return ReadOptions(
            target_selector=self.target_selector, wait_for_selector=self.wait_for_selector, **more
        )


class ReadArguments(_TextArguments, frozen=True, kw_only=True):
    query: Annotated[str, Meta(max_length=2_000, description="Only the passages that answer this")] = ""
    outline: Annotated[bool, Meta(description="Return the headings")] = False
    section: Annotated[str, Meta(max_length=500, description="Only this heading, term or option")] = ""
    pages: Annotated[Words, Meta(description="Only these PDF pages, as 3,7-9")] = ()
    links: Annotated[Links, Meta(description="none: text only; list: links only, with menus")] | None = None
    view: (
        Annotated[Literal["text", "image"], Meta(description="image: a screenshot, or up to 5 PDF pages")]
        | None
    ) = None
    max_chars: Annotated[int, Meta(ge=1, le=MAX_CHARS, description="Default: what fits 40 KB")] | None = None
    render: Annotated[bool, Meta(description="Run the page's JavaScript")] = False
    force_refresh: _Refresh = False


class FetchArguments(_TextArguments, frozen=True, kw_only=True):
    domain_profile: Annotated[str, Meta(max_length=100, description="A named set of domain rules")] = ""
    max_tokens: Annotated[int, Meta(ge=1, le=10_000, description="About 4 characters each")] = _DEFAULT_TOKENS


class _Reading(Struct):
    load: Read
    excerpter: Excerpter
    scans: Scans

    async def reply(
        self, given: _TextArguments, options: ReadOptions, view: View, caller: Caller
    ) -> ToolReply:
        if not given.urls:
            return await self._shower(given.url, options, caller)(view)
        if options.pictures:
            raise BadValue("view", "can be image only for one URL at a time")
        pages = {url: self._shower(url, options, caller) for url in given.urls}
        return await read_many(pages, given.refused_, view, caller)

    def _shower(self, url: str, options: ReadOptions, caller: Caller) -> Show:
        """However often the page is shown, it is loaded once."""
        loaded: dict[ReadOptions, FetchedPage] = {}
        fragment = "" if without_anchor(url) == url else url.partition("#")[2][:_MAX_FRAGMENT_CHARS]
        show_text = partial(_show, options, self.excerpter, caller)

        async def load(how: ReadOptions) -> FetchedPage:
            if how not in loaded:
                loaded[how] = await self.load(url, how, caller)
            return loaded[how]

        return lambda view: self.scans.show(
            load, options, replace(view, fragment=fragment), show_text, caller
        )


def read_url(
    load: Read, excerpter: Excerpter, scans: Scans, *, unbounded: bool = False, renders: bool = True
) -> Tool[ReadArguments]:
    """`unbounded` lifts the default window, for a person at a terminal."""

    async def run(arguments: ReadArguments, caller: Caller) -> ToolReply:
        options = arguments.options(
            refresh=arguments.force_refresh or arguments.view == "image",
            render=arguments.render,
            pictures=arguments.view == "image",
            name_links=arguments.links == "list",
        )
        view = View(
            start=arguments.start_index,
            max_chars=arguments.max_chars,
            bounded=not (arguments.max_chars or unbounded),
            query=arguments.query,
            outline=arguments.outline,
            section=arguments.section,
            pages=arguments.pages,
            links=arguments.links,
        )
        return await _Reading(load, excerpter, scans).reply(arguments, options, view, caller)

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
        options = arguments.options(profile=arguments.domain_profile)
        view = View(
            start=arguments.start_index,
            max_chars=arguments.max_tokens * _CHARS_PER_TOKEN,
            bounded=arguments.max_tokens <= _DEFAULT_TOKENS,
        )
        return await _Reading(load, excerpter, scans).reply(arguments, options, view, caller)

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
    # The ledger keeps each other text as another view of the page, as it does what a selector matched.
    selector, said = options.target_selector, []
    if view.links == "list":
        if page.indexed and page.document.kind == "html":
            is_file = is_folder_host(parse_url(page.url).host)
            said = [Say.LINKS_OF_FILE() if is_file else Say.LINKS_OF_TEXT()]
        page, selector = page.with_document(as_link_list(page.document)), f"{selector} (links)"
        view = replace(view, fragment="")
    elif view.links == "none":
        page, selector = page.with_document(without_targets(page.document)), f"{selector} (without links)"
    shown, main = await look(page, view, excerpter, caller), len(page.document.text)
    notices = caveats(page)
    if shown.ranges and shown.ranges[-1][1] > main:
        page, selector = page.with_left_out(), f"{selector} (with what was left out)"
        notices = notices if view.query else caveats(page)
    # The address follows the last window, so that the windows before it still join.
    is_last = view.query or any(start < main <= stop for start, stop in shown.ranges)
    ending = next_page_line(page) if is_last else ""
    if ending:
        shown.notices.append(Say.NEXT_PAGE())
    elif page.document.next_page and any(each.kind is Say.MORE_TEXT for each in shown.notices):
        shown.notices += [Say.NEXT_PAGE_LATER()] * (shown.ranges[-1][1] < main)
    record = visit(page, "metadata" if view.outline else "text", shown.ranges, selector)
    record.whole &= view.links != "list"
    return ToolReply(
        content=shown.content + ending,
        source=page.url,
        notices=[*notices, *said, *shown.notices],
        visits=[record],
        seen=[page.document.next_page] if ending else [],
        data={
            **_metadata(page),
            "total_chars": len(page.document.text),
            "ranges": shown.ranges,
            "text": shown.content,
            **({"next_page": page.document.next_page} if page.document.next_page else {}),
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
