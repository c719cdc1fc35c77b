"""The Chrome DevTools Protocol over a socket: JSON messages, each ended by a NUL.

A page can make Chromium send almost anything, of any size. So messages are decoded into fixed types, and
only small ones. A large reply is handed on as bytes, for a worker to read.
"""

import base64
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import trio
from msgspec import Raw, Struct, json

from relay.errors import UpstreamError

T = TypeVar("T")

MAX_MESSAGE_BYTES = 64_000_000
MAX_DECODED_BYTES = 1_000_000

_PIECE_BYTES = 3 << 16
"""A multiple of 3, so that pieces can be put in base64 one by one."""
_ENDS_BYTES = 200
_REPLY = re.compile(rb'\{"id":(\d{1,15}),')
_PAUSED = re.compile(rb'\{"method":"Fetch.requestPaused","params":\{"requestId":"([\w.-]+)"')
_SESSION = re.compile(rb'"sessionId":"(\w+)"\}\Z')

OVERSIZED_REQUEST = "Relay.oversizedRequest"
"""The event that stands in for a `Fetch.requestPaused` that is too large to decode."""


class BrowserLost(UpstreamError):
    def __init__(self) -> None:
        super().__init__("browser_lost", "The browser stopped while it read the page. Try again.")


class CommandFailed(UpstreamError):
    """Chromium's own words are never passed on, since a page may have chosen them."""

    def __init__(self) -> None:
        super().__init__("browser", "The browser could not read the page. Try another source.")


class _Message(Struct, rename="camel"):
    method: str = ""
    session_id: str = ""
    params: Raw = Raw(b"{}")
    result: Raw = Raw(b"null")


Listener = Callable[[str, str, Raw], None]
"""Takes an event's session, method and parameters."""


def decode(data: Raw | bytes, kind: type[T]) -> T:
    try:
        return json.decode(data, type=kind)
    except (ValueError, RecursionError):
        raise CommandFailed from None


def result_of(reply: bytes, kind: type[T]) -> T:
    if len(reply) > MAX_DECODED_BYTES:
        raise CommandFailed
    return decode(decode(reply, _Message).result, kind)


class Connection:
    def __init__(self, stream: trio.abc.Stream) -> None:
        self.listeners: dict[str, Listener] = {}
        """By session."""
        self.lost = trio.Event()
        self._stream = stream
        self._serials = itertools.count(1)
        self._waiting: dict[int, trio.MemorySendChannel[bytes | UpstreamError]] = {}
        self._unwanted: dict[int, Callable[[bytes], None]] = {}
        self._serving = trio.CancelScope()
        self._outbox, self._outgoing = trio.open_memory_channel[Iterable[bytes]](math.inf)

    async def serve(self) -> None:
        """Until Chromium closes its end."""
        try:
            with self._serving:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._write)
                    with suppress(trio.BrokenResourceError):
                        await self._read()
                    nursery.cancel_scope.cancel()
        finally:
            self.lost.set()
            for serial in list(self._waiting):
                self._answer(serial, BrowserLost())
            await trio.aclose_forcefully(self._stream)

    def abandon(self) -> None:
        """Closing the line has the warden kill Chromium."""
        self.lost.set()
        self._serving.cancel()

    def post(self, session: str, method: str, **params: object) -> int:
        """Sends a command and waits for nothing, so that a cancelled call can use it."""
        serial = next(self._serials)
        self._outbox.send_nowait([_encode(serial, session, method, params) + b"\0"])
        return serial

    async def call(self, session: str, method: str, kind: type[T], **params: object) -> T:
        return result_of(await self.call_raw(session, method, **params), kind)

    async def call_or_undo(self, method: str, undo: Callable[[bytes], None]) -> bytes:
        """For a command that makes something. If the call is cancelled, `undo` is given the reply."""
        serial = self.post("", method)
        try:
            return await self._reply_to(serial)
        except trio.Cancelled:
            self._unwanted[serial] = undo
            raise

    async def call_raw(self, session: str, method: str, **params: object) -> bytes:
        """The whole reply, which may be an error."""
        return await self._reply_to(self.post(session, method, **params))

    async def call_with_body(self, session: str, method: str, body: bytes, **params: object) -> None:
        """Adds `body` to the parameters, in base64, a piece at a time."""
        serial = next(self._serials)
        opening = _encode(serial, session, method, params | {"body": ""}).removesuffix(b'"}}')

        def pieces() -> Iterator[bytes]:
            yield opening
            for start in range(0, len(body), _PIECE_BYTES):
                yield base64.b64encode(body[start : start + _PIECE_BYTES])
            yield b'"}}\0'

        self._outbox.send_nowait(pieces())
        await self._reply_to(serial)

    async def _reply_to(self, serial: int) -> bytes:
        if self.lost.is_set():
            raise BrowserLost
        self._waiting[serial], replies = trio.open_memory_channel[bytes | UpstreamError](1)
        try:
            reply = await replies.receive()
        finally:
            self._waiting.pop(serial, None)
        if isinstance(reply, UpstreamError):
            raise reply
        return reply

    def _answer(self, serial: int, reply: bytes | UpstreamError) -> None:
        if waiting := self._waiting.pop(serial, None):
            waiting.send_nowait(reply)
        elif (undo := self._unwanted.pop(serial, None)) and isinstance(reply, bytes):
            undo(reply)

    async def _write(self) -> None:
        with suppress(trio.BrokenResourceError):
            async for pieces in self._outgoing:
                for piece in pieces:
                    await self._stream.send_all(piece)

    async def _read(self) -> None:
        pieces: list[bytes] = []
        size = 0
        while chunk := await self._stream.receive_some(1 << 18):
            *ended, rest = bytes(chunk).split(b"\0")
            for last in ended:
                self._receive(b"".join([*pieces, last]), size + len(last))
                pieces, size = [], 0
            pieces.append(rest)
            size += len(rest)
            if size > MAX_MESSAGE_BYTES:
                # Its two ends are enough to tell whose it is.
                pieces = [b"".join(pieces[:3])[:_ENDS_BYTES], b"".join(pieces[-2:])[-_ENDS_BYTES:]]

    def _receive(self, data: bytes, size: int) -> None:
        if reply := _REPLY.match(data):
            self._answer(int(reply[1]), data if size <= MAX_MESSAGE_BYTES else _too_large())
        elif size <= MAX_DECODED_BYTES:
            with suppress(CommandFailed):
                event = decode(data, _Message)
                self._tell(event.session_id, event.method, event.params)
        elif (paused := _PAUSED.match(data)) and (session := _SESSION.search(data[-_ENDS_BYTES:])):
            self._tell(session[1].decode(), OVERSIZED_REQUEST, Raw(b'{"requestId":"%s"}' % paused[1]))

    def _tell(self, session: str, method: str, params: Raw) -> None:
        if listener := self.listeners.get(session):
            listener(session, method, params)


def _encode(serial: int, session: str, method: str, params: dict[str, Any]) -> bytes:
    to = {"sessionId": session} if session else {}
    return json.encode({"id": serial, **to, "method": method, "params": params})


def _too_large() -> UpstreamError:
    return UpstreamError(
        "too_large",
        f"The rendered page is over the limit of {MAX_MESSAGE_BYTES:,} bytes. Look for a smaller one.",
    )
