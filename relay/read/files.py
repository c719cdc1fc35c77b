"""Reads a local file, for the operator's commands. No MCP tool is given one of these."""

import mimetypes
from pathlib import Path

import trio

from relay.caller import Caller
from relay.errors import Unreadable
from relay.read.page import Page, Wanted
from relay.read.parser import Parser

_HEAD_BYTES = 2048


class Files:
    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self._types = mimetypes.MimeTypes()
        self._types.add_type("text/markdown", ".md")

    async def read(self, name: str, wanted: Wanted, caller: Caller) -> Page:
        try:
            url, content_type, body, cut = await trio.to_thread.run_sync(
                self._load, name, abandon_on_cancel=True
            )
        except OSError as error:
            raise Unreadable("file", f"Cannot read {name}: {error.strerror}.") from None
        return await self._parser.page([url], body, content_type, wanted, caller, cut=cut)

    def _load(self, name: str) -> tuple[str, str, bytes, bool]:
        path = Path(name).expanduser().absolute()
        content_type = self._types.guess_type(path.name)[0] or ""
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
            limit = self._parser.limit(content_type, head)
            body = head + file.read(max(0, limit.bytes + 1 - len(head)))
        cut = len(body) > limit.bytes
        if cut and not limit.cut:
            raise Unreadable("too_large", f"{name} is larger than {limit.setting}, {limit.bytes} bytes.")
        return path.as_uri(), content_type, body[: limit.bytes], cut
