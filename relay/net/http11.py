"""HTTP/1.1 on one connection. h11 does the protocol; this moves its bytes.

h11 refuses a whole response for one header line such as `X Powered By: PHP`. Browsers skip the line, so
sites never notice. Here such lines are mended or dropped before h11 sees them.
"""

import re
from collections.abc import Sequence

import h11

from relay.net.dialing import PeerFailure
from relay.net.paced_stream import PacedStream, WireError

Headers = Sequence[tuple[bytes, bytes]]

_READ_BYTES = 64 * 1024
_MAX_HEAD_BYTES = 100 * 1024
_SWITCHING_PROTOCOLS = 101
_END = re.compile(rb"\n\r?\n")
_NAME = rb"[-!#$%&'*+.^_`|~0-9a-zA-Z]++"
_SPACED_NAME = re.compile(rb"\n(%s)[ \t]++:" % _NAME)
_BAD_LINE = re.compile(rb"\n(?!%s:|[ \t]|\r?\n|\Z)[^\n]*+(?:\n[ \t][^\n]*+)*+" % _NAME)


class Http11:
    """Raises WireError or PeerFailure. After any exception, close the wire."""

    def __init__(self, wire: PacedStream) -> None:
        self._wire = wire
        self._state = h11.Connection(h11.CLIENT, max_incomplete_event_size=_MAX_HEAD_BYTES)
        self._sent_whole = False

    async def ask(self, method: str, target: str, headers: Headers, body: bytes = b"") -> tuple[int, Headers]:
        """The response's status and headers, whose names are in lower case. `receive` gives its body."""
        try:
            request = self._state.send(h11.Request(method=method, target=target.encode(), headers=[*headers]))
            if body:
                request += self._state.send(h11.Data(body))
            request += self._state.send(h11.EndOfMessage())
        except h11.LocalProtocolError:
            raise PeerFailure("protocol", "was not asked: a request header is not valid in HTTP") from None
        try:
            await self._wire.write(request)
            self._sent_whole = True
        except WireError:
            # A server may answer, and hang up, before it has read all of a request.
            self._sent_whole = False
        rest = b""
        while True:
            head, rest = await self._read_head(rest)
            self._state.receive_data(head)
            event = self._next_event()
            if not isinstance(event, h11.Response | h11.InformationalResponse):
                raise WireError
            if isinstance(event, h11.Response) or event.status_code == _SWITCHING_PROTOCOLS:
                if rest:
                    self._state.receive_data(rest)
                return event.status_code, event.headers

    async def receive(self) -> bytes:
        """The next bytes of the body, or none at its end."""
        while (event := self._next_event()) is h11.NEED_DATA:
            self._state.receive_data(await self._wire.read(_READ_BYTES))
        return bytes(event.data) if isinstance(event, h11.Data) else b""

    def start_over(self) -> bool:
        """Get ready for another request, if the last exchange ended cleanly."""
        state = self._state
        done = self._sent_whole and state.our_state is state.their_state is h11.DONE
        # Bytes beyond the response's end would be taken for the answer to the next request.
        if not done or self._wire.ended or state.trailing_data[0]:
            return False
        state.start_next_cycle()
        return True

    def _next_event(self) -> object:
        try:
            return self._state.next_event()
        except h11.RemoteProtocolError:
            raise WireError from None

    async def _read_head(self, data: bytes) -> tuple[bytes, bytes]:
        """The mended head that starts with `data`, and what came after it."""
        searched = 0
        while not (end := _END.search(data, searched)):
            searched = max(0, len(data) - 2)
            may_be_head = b"HTTP/".startswith(data[:5]) and len(data) <= _MAX_HEAD_BYTES
            if not (may_be_head and (more := await self._wire.read(_READ_BYTES))):
                raise WireError
            data += more
        head = data[: end.end()]
        if _BAD_LINE.search(head):
            head = _BAD_LINE.sub(b"", _SPACED_NAME.sub(rb"\n\1:", head))
        return head, data[end.end() :]
