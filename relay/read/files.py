"""Reads a local file, for the operator's commands. No MCP tool is given one of these."""

import mimetypes
from pathlib import Path
from typing import BinaryIO, NamedTuple

from relay.caller import Caller
from relay.errors import Unreadable
from relay.extract.sniff import HEAD_BYTES
from relay.read.page import FetchedPage
from relay.read.parser import Parser
from relay.read.request import ReadOptions
from relay.threads import in_thread


class FileContent(NamedTuple):
    data: bytes
    content_type: str
    cut: bool


class Files:
    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self._types = mimetypes.MimeTypes()
        self._types.add_type("text/markdown", ".md")

    async def read(self, name: str, options: ReadOptions, caller: Caller) -> FetchedPage:
        def load() -> tuple[str, FileContent]:
            path = Path(name).expanduser().absolute()
            with path.open("rb") as file:
                return path.as_uri(), self.load(file, name)

        try:
            url, body = await in_thread(load, abandon_on_cancel=True)
        except OSError as error:
            raise Unreadable("file", f"Cannot read {name}: {error.strerror}.") from None
        return await self._parser.page([url], body.data, body.content_type, options, caller, cut=body.cut)

    def load(self, file: BinaryIO, name: str) -> FileContent:
        """As much as a download of its kind could be. Blocks."""
        content_type = self._types.guess_type(Path(name).name)[0] or ""
        head = file.read(HEAD_BYTES)
        limit = self._parser.limit(content_type, head)
        data = head + file.read(max(0, limit.bytes + 1 - len(head)))
        cut = len(data) > limit.bytes
        if cut and not limit.cut:
            raise Unreadable("too_large", f"{name} is larger than {limit.setting}, {limit.bytes} bytes.")
        return FileContent(data[: limit.bytes], content_type, cut)
