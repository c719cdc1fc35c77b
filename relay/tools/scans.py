"""Shows what a PDF has no text for: by OCR where that can be done, and otherwise as pictures."""

from collections.abc import Awaitable, Callable

from relay.caller import Caller
from relay.errors import Refused
from relay.evidence.notices import Say
from relay.read.page import FetchedPage
from relay.read.request import ReadOptions
from relay.scans.pictures import Pictures
from relay.tools.excerpts import page_numbers
from relay.tools.pages import page_list
from relay.tools.pictures import picture_reply
from relay.tools.tool import ToolReply
from relay.tools.views import View

Load = Callable[[ReadOptions], Awaitable[FetchedPage]]
ShowText = Callable[[FetchedPage, View], Awaitable[ToolReply]]


class Scans:
    def __init__(self, pictures: Pictures) -> None:
        self._pictures = pictures

    async def show(
        self, load: Load, options: ReadOptions, view: View, show_text: ShowText, caller: Caller
    ) -> ToolReply:
        if options.pictures and not self._pictures.allowed:
            raise Refused(
                "images_off", "The operator has set FETCH_ALLOW_IMAGES=false. Read the text instead."
            )
        page = await load(options)
        if page.image:
            return await show_text(page, view)
        if page.document.kind != "pdf" or (options.pictures and page.original is None):
            reply = await show_text(page, view)
            reply.notices += [Say.NO_PICTURE()] * options.pictures
            return reply
        asked = page_numbers(view.pages, page.document.metadata.page_count)
        if options.pictures:
            return await self._as_pictures(page, asked, caller)
        return await show_text(page, view)

    async def _as_pictures(self, page: FetchedPage, asked: list[int], caller: Caller) -> ToolReply:
        assert page.original is not None
        drawn, count = (
            await self._pictures.draw(page.original, asked, caller),
            page.document.metadata.page_count,
        )
        reply = picture_reply(page, {f"Page {number} of {count}": each for number, each in drawn.items()})
        if rest := asked[len(drawn) :]:
            reply.notices.append(Say.MORE_PICTURES(pages=page_list(rest)))
        return reply
