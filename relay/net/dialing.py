"""From a name to an open socket. Resolving and dialling are apart, so that a check fits between them."""

import socket
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from ipaddress import ip_address
from itertools import chain, zip_longest

import trio

from relay.net.slots import Slots
from relay.threads import needing_thread

Resolve = Callable[[str, int], Awaitable[Sequence[str]]]
"""Takes a name and a port, and gives addresses. Raises OSError."""

Dial = Callable[[str, int], Awaitable[trio.SocketStream]]
"""Takes an address, never a name, and a port. Raises OSError."""

CONNECT_SECONDS = 10
"""For each of the look-up, the connection and the handshakes."""

MAX_ADDRESSES_TRIED = 8
LOOKUPS_EACH = 32
_HEAD_START_SECONDS = 0.25  # RFC 8305, section 5


class PeerFailure(Exception):
    """The peer's fault. `what` completes a sentence about the peer, and holds no address."""

    def __init__(self, code: str, what: str) -> None:
        super().__init__(code, what)
        self.code = code
        self.what = what


async def system_resolve(host: str, port: int) -> list[str]:
    found = await needing_thread(partial(trio.socket.getaddrinfo, host, port, type=socket.SOCK_STREAM))
    return [str(entry[4][0]) for entry in found]


class SharedResolver:
    """The system's resolver, for names that callers choose.

    A look-up holds a thread until DNS answers. On trio's common threads, one identity's dead names would
    hold up every other look-up, and the audit log's writes too.
    """

    def __init__(self) -> None:
        self._threads = Slots(4 * LOOKUPS_EACH, each=LOOKUPS_EACH)

    async def resolve(self, identity: str, host: str, port: int) -> list[str]:
        # As bytes, or Python would apply its own, older IDNA rules to a name that is ASCII already.
        ask = partial(socket.getaddrinfo, host.encode(), port, type=socket.SOCK_STREAM)
        return [str(entry[4][0]) for entry in await self._threads.in_thread(identity, ask)]


async def system_dial(address: str, port: int) -> trio.SocketStream:
    sock = trio.socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        await sock.connect((address, port))
        return trio.SocketStream(sock)
    except BaseException:
        sock.close()
        raise


async def look_up(resolve: Resolve, host: str, port: int) -> Sequence[str]:
    try:
        return [str(ip_address(host))]
    except ValueError:
        pass
    with trio.move_on_after(CONNECT_SECONDS):
        try:
            if addresses := await resolve(host, port):
                return list(dict.fromkeys(addresses))
        except OSError as error:
            if error.errno == socket.EAI_AGAIN:
                raise PeerFailure("dns", "could not be looked up: DNS is not answering") from None
        raise PeerFailure("dns", "was not found in DNS")
    raise PeerFailure("dns", f"could not be looked up: DNS gave no answer in {CONNECT_SECONDS} s")


async def dial_any(dial: Dial, addresses: Sequence[str], port: int) -> trio.SocketStream:
    """The first address to answer. Families alternate, as one of them is often unreachable (RFC 8305)."""
    same = [address for address in addresses if (":" in address) == (":" in addresses[0])]
    other = [address for address in addresses if (":" in address) != (":" in addresses[0])]
    ordered = [address for address in chain(*zip_longest(same, other)) if address][:MAX_ADDRESSES_TRIED]
    opened: list[trio.SocketStream] = []
    errors: list[OSError] = []

    async def attempt(address: str, failed: trio.Event) -> None:
        try:
            opened.append(await dial(address, port))
            nursery.cancel_scope.cancel()
        except OSError as error:
            errors.append(error)
            failed.set()

    try:
        with trio.move_on_after(CONNECT_SECONDS) as timeout:
            async with trio.open_nursery() as nursery:
                for address in ordered:
                    failed = trio.Event()
                    nursery.start_soon(attempt, address, failed)
                    with trio.move_on_after(_HEAD_START_SECONDS):
                        await failed.wait()
        if opened:
            return opened.pop()
    finally:
        for spare in opened:
            spare.socket.close()
    if timeout.cancelled_caught:
        raise PeerFailure("connect", f"did not accept a connection within {CONNECT_SECONDS} s")
    refused = any(isinstance(error, ConnectionRefusedError) for error in errors)
    raise PeerFailure("connect", "refused the connection" if refused else "could not be reached")
