"""searxng_read_url and searxng_url_metadata."""

from collections.abc import Awaitable, Callable
from typing import Annotated

import msgspec
from msgspec import Meta

from relay.caller import Caller
from relay.errors import BadArgument
from relay.evidence.fence import fitting, notice
from relay.read.page import Page, Wanted
from relay.tools.arguments import UrlArguments
from relay.tools.pages import caveats, visit, window_end
from relay.tools.tool import Reply, Tool, as_json

Load = Callable[[str, Wanted, Caller], Awaitable[Page]]

MAX_CHARS = 100_000


class MetadataArguments(UrlArguments, frozen=True, kw_only=True):
    force_refresh: Annotated[bool, Meta(description="Skip the cache")] = False


class ReadArguments(MetadataArguments, frozen=True, kw_only=True):
    start_index: Annotated[
        int, Meta(ge=0, description="Offset to continue from, as the last reply gave it")
    ] = 0
    max_chars: (
        Annotated[int, Meta(ge=1, le=MAX_CHARS, description="Default: as much as fits 40 KB")] | None
    ) = None
    target_selector: Annotated[
        str, Meta(max_length=500, description="CSS selector of the part to return; `body` for the whole page")
    ] = ""


def read_url(load: Load, *, unbounded: bool = False) -> Tool[ReadArguments]:
    """`unbounded` lifts the default window, for a person at a terminal."""

    async def run(arguments: ReadArguments, caller: Caller) -> Reply:
        wanted = Wanted(refresh=arguments.force_refresh, target_selector=arguments.target_selector)
        page = await load(arguments.url, wanted, caller)
        return _image(page) if page.image else _window(page, arguments, unbounded)

    return Tool(
        name="searxng_read_url",
        title="Read a URL",
        description=(
            "Read a web page's main content, a PDF or a text file as Markdown, or view an image. "
            "A long text comes in windows; the reply says how to continue."
        ),
        arguments=ReadArguments,
        run=run,
    )


def url_metadata(load: Load) -> Tool[MetadataArguments]:
    async def run(arguments: MetadataArguments, caller: Caller) -> Reply:
        page = await load(arguments.url, Wanted(refresh=arguments.force_refresh), caller)
        fields = _metadata(page)
        notices = []
        while fitting(content := as_json(fields), page.url) < len(content):
            del fields[max(fields, key=lambda name: len(str(fields[name])))]
            notices = [notice("Fields too long for one reply were left out.")]
        return Reply(
            content=content, kind="data", source=page.url, notices=notices, visits=[visit(page, "metadata")]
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


def _metadata(page: Page) -> dict[str, object]:
    return {"url": page.url, **msgspec.to_builtins(page.document.metadata)}


def _image(page: Page) -> Reply:
    assert page.image is not None
    kind = page.document.image_type
    return Reply(
        content=f"An image: {kind}, {len(page.image)} bytes, SHA-256 {page.version}",
        source=page.url,
        notices=[notice("The attached image is as untrusted as the fence."), *caveats(page)],
        image=page.image,
        image_type=kind,
        visits=[visit(page, "image")],
        data={"url": page.url, "image_type": kind, "bytes": len(page.image), "sha256": page.version},
    )


def _window(page: Page, arguments: ReadArguments, unbounded: bool) -> Reply:
    text, start = page.document.text, arguments.start_index
    total = len(text)
    if start and start >= total:
        raise BadArgument(
            "past_end",
            f"start_index {start} is past the end: the text has {total} characters. Start again from 0.",
        )
    stop = min(total, start + (arguments.max_chars or total))
    if not (arguments.max_chars or unbounded):
        stop = window_end(text, start, stop, page.url)
    notices = caveats(page)
    if stop < total:
        notices.append(
            notice(
                "Showing chars {start}-{stop} of {total}; call again with start_index={stop} to continue.",
                start=start,
                stop=stop,
                total=total,
            )
        )
    elif start:
        notices.append(notice("Showing chars {start}-{total} of {total}: the end.", start=start, total=total))
    if not text:
        notices.append(notice("The page has no text."))
    return Reply(
        content=text[start:stop],
        source=page.url,
        notices=notices,
        visits=[visit(page, "text", [(start, stop)] if text else [], arguments.target_selector)],
        data={**_metadata(page), "start_index": start, "total_chars": total, "text": text[start:stop]},
    )
