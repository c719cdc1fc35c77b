"""Asking a proxy for a tunnel. The proxy is always given the name, and resolves it itself."""

from base64 import b64encode
from urllib.parse import unquote, urlsplit

from relay.net.dialing import PeerFailure
from relay.net.http11 import Http11
from relay.net.paced_stream import PacedStream, WireError
from relay.policy.urls import Url
from relay.settings.egress import proxy_address


def parse_proxy(text: str) -> Url:
    """Raises ValueError."""
    text = text if "://" in text else f"http://{text}"
    host, port = proxy_address(text)
    parts = urlsplit(text)
    login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
    return Url(parts.scheme, host, port, "/", login)


def basic(credentials: tuple[str, str]) -> str:
    return "Basic " + b64encode(":".join(credentials).encode(errors="replace")).decode()


def login_headers(proxy: Url) -> dict[str, str]:
    return {"proxy-authorization": basic(proxy.credentials)} if proxy.credentials else {}


def forwards(proxy: Url, url: Url) -> bool:
    """Whether the proxy takes the request itself, with no tunnel (RFC 9112, section 3.2.2)."""
    return url.scheme == "http" and proxy.scheme in ("http", "https")


def refusal(status: int) -> PeerFailure:
    reason = "did not accept the relay's credentials" if status == 407 else "would not or could not connect"
    return PeerFailure("proxy", f"was not reached: the proxy {reason} (HTTP {status})")


async def tunnel(wire: PacedStream, proxy: Url, url: Url) -> None:
    try:
        await (_socks if proxy.scheme.startswith("socks") else _connect)(wire, proxy, url)
    except WireError:
        raise PeerFailure("proxy", "was not reached: the proxy broke off or answered nonsense") from None


async def _connect(wire: PacedStream, proxy: Url, url: Url) -> None:
    authority = f"[{url.host}]:{url.port}" if ":" in url.host else f"{url.host}:{url.port}"
    fields = {"host": authority, **login_headers(proxy)}
    headers = [(name.encode(), value.encode()) for name, value in fields.items()]
    status, _ = await Http11(wire).ask("CONNECT", authority, headers)
    if not 200 <= status < 300:
        raise refusal(status)


async def _socks(wire: PacedStream, proxy: Url, url: Url) -> None:
    from socksio import ProtocolError, socks5

    state = socks5.SOCKS5Connection()

    async def ask(size: int) -> object:
        await wire.write(state.data_to_send())
        reply = await _exactly(wire, size)
        if size == 5:
            # The fourth byte says what kind of address follows, and then comes a port (RFC 1928, section 6).
            reply += await _exactly(wire, {1: 3, 4: 15}.get(reply[3], reply[4]) + 2)
        return state.receive_data(reply)

    methods = socks5.SOCKS5AuthMethod
    try:
        login = [methods.USERNAME_PASSWORD] if proxy.credentials else []
        state.send(socks5.SOCKS5AuthMethodsRequest([methods.NO_AUTH_REQUIRED, *login]))
        method = getattr(await ask(2), "method", None)
        admitted = method == methods.NO_AUTH_REQUIRED
        if proxy.credentials and method == methods.USERNAME_PASSWORD:
            state.send(socks5.SOCKS5UsernamePasswordRequest(*(part.encode() for part in proxy.credentials)))
            admitted = getattr(await ask(2), "success", False)
        if not admitted:
            raise PeerFailure("proxy", "was not reached: the proxy did not accept the relay's credentials")
        state.send(
            socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, (url.host, url.port))
        )
        if getattr(await ask(5), "reply_code", None) != socks5.SOCKS5ReplyCode.SUCCEEDED:
            raise PeerFailure("proxy", "was not reached: the proxy would not or could not connect")
    except ProtocolError:
        raise WireError from None


async def _exactly(wire: PacedStream, size: int) -> bytes:
    data = b""
    while len(data) < size:
        data += await wire.read(size - len(data))
        if wire.ended:
            raise WireError
    return data
