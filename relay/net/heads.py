"""Reads a response's head as leniently as a browser does.

h11 refuses a whole response for one header line such as `X Powered By: PHP`. Browsers skip the line, so
sites never notice. Here such lines are mended or dropped before h11 sees them.
"""

import re

import httpcore

from relay.net.paced_stream import PacedStream

_MAX_HEAD_BYTES = httpcore.AsyncHTTP11Connection.MAX_INCOMPLETE_EVENT_SIZE
_END = re.compile(rb"\n\r?\n")
_INTERIM = re.compile(rb"HTTP/1\.[01] 1")
_NAME = rb"[-!#$%&'*+.^_`|~0-9a-zA-Z]++"
_SPACED_NAME = re.compile(rb"\n(%s)[ \t]++:" % _NAME)
_BAD_LINE = re.compile(rb"\n(?!%s:|[ \t]|\r?\n|\Z)[^\n]*+(?:\n[ \t][^\n]*+)*+" % _NAME)


class LenientHeads(httpcore.AsyncNetworkStream):
    def __init__(self, wire: PacedStream) -> None:
        self._wire = wire
        self._head_is_next = False
        self._after_head = b""

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:  # noqa: ASYNC109
        self._head_is_next = True
        await self._wire.write(buffer)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:  # noqa: ASYNC109
        if not self._head_is_next:
            return await self._wire.read(max_bytes)
        data, self._after_head, searched = self._after_head, b"", 0
        while not (end := _END.search(data, searched)):
            searched = max(0, len(data) - 2)
            is_http = b"HTTP/".startswith(data[:5])
            if not is_http or len(data) > _MAX_HEAD_BYTES or not (more := await self._wire.read(max_bytes)):
                # h11 will say what is wrong.
                self._head_is_next = False
                return data
            data += more
        head, rest = data[: end.end()], data[end.end() :]
        if _BAD_LINE.search(head):
            head = _BAD_LINE.sub(b"", _SPACED_NAME.sub(rb"\n\1:", head))
        if _INTERIM.match(head):
            self._after_head = rest
            return head
        self._head_is_next = False
        return head + rest

    async def aclose(self) -> None:
        self._wire.close()
