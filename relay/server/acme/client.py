"""One order at an ACME CA, from account to certificate: RFC 8555, section 7."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

import msgspec
import trio
from msgspec import Struct

from relay.errors import ServiceFailed, ServiceTlsFailed, UpstreamError
from relay.net.services import ServiceClient, ServiceReply
from relay.server.acme import keys

MAX_REPLY_BYTES = 1_000_000
NONCE_TRIES = 10
FIRST_POLL_SECONDS = 0.25
LAST_POLL_SECONDS = 5.0

_REACH = "From the CA's network, the host's port 443 must lead to this relay, with no TLS proxy between"
_ADVICE = {
    "invalidContact": "Check MCP_TLS_ACME_EMAIL",
    "externalAccountRequired": "The relay has no external account binding; use MCP_TLS_CERT with this CA",
}

Show = Callable[[str, bytes], AbstractContextManager[None]]
"""Serves a host's challenge certificate while it is entered."""


class AcmeError(Exception):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class _Problem(Struct):
    type: str = ""
    detail: str = ""

    @property
    def kind(self) -> str:
        return self.type.rpartition(":")[2]

    def __str__(self) -> str:
        advice = f". {_ADVICE[self.kind]}" if self.kind in _ADVICE else ""
        return f"{self.type[:100]}: {self.detail[:500]}{advice}"


class _Directory(Struct, rename="camel"):
    new_nonce: str
    new_account: str
    new_order: str


class _Order(Struct):
    status: str
    authorizations: list[str] = []
    finalize: str = ""
    certificate: str = ""
    error: _Problem | None = None


class _Challenge(Struct):
    type: str
    url: str
    token: str = ""
    error: _Problem | None = None


class _Authorization(Struct):
    status: str
    challenges: list[_Challenge] = []


T = TypeVar("T")
Pending = TypeVar("Pending", _Order, _Authorization)


class Client:
    """Raises AcmeError. The caller sets the deadline."""

    def __init__(self, services: ServiceClient, account: keys.Key, show: Show) -> None:
        self._services = services
        self._account = account
        self._show = show
        self._signer: dict[str, object] = {"jwk": keys.jwk(account)}
        self._nonce = ""

    async def obtain(self, directory: str, email: str, host: str) -> bytes:
        """A new key and its certificate chain, in PEM."""
        self._directory = _decode(_accepted(await self._send("GET", directory)), _Directory)
        # For a key that the CA knows, this only looks the account up.
        contact = {"contact": [f"mailto:{email}"]} if email else {}
        reply = await self._post(self._directory.new_account, {"termsOfServiceAgreed": True, **contact})
        self._signer = {"kid": reply.headers.get("location", "")}

        reply = await self._post(self._directory.new_order, {"identifiers": [{"type": "dns", "value": host}]})
        url = reply.headers.get("location", "")
        for authorization in _decode(reply, _Order).authorizations:
            await self._authorize(authorization, host)
        order = await self._order(url, "ready", past=("pending",))
        key = keys.new_key()
        await self._post(order.finalize, {"csr": keys.signing_request(key, host)})
        order = await self._order(url, "valid", past=("ready", "processing"))
        return keys.to_pem(key) + (await self._post(order.certificate)).body

    async def _authorize(self, url: str, host: str) -> None:
        state = _decode(await self._post(url), _Authorization)
        if state.status == "pending":
            challenge = next((offer for offer in state.challenges if offer.type == "tls-alpn-01"), None)
            if challenge is None:
                raise AcmeError("the CA offers no tls-alpn-01 challenge for this host")
            with self._show(host, keys.proof(self._account, host, challenge.token)):
                await self._post(challenge.url, {})
                state = await self._poll(url, _Authorization, ("pending", "processing"))
        if state.status != "valid":
            problem = next((offer.error for offer in state.challenges if offer.error), None)
            raise AcmeError(
                f"{problem}. {_REACH}" if problem else f"the authorization is {state.status[:20]}"
            )

    async def _order(self, url: str, wanted: str, past: tuple[str, ...]) -> _Order:
        order = await self._poll(url, _Order, past)
        if order.status != wanted:
            raise AcmeError(str(order.error or f"the order is {order.status[:20]}, not {wanted}"))
        return order

    async def _poll(self, url: str, kind: type[Pending], past: tuple[str, ...]) -> Pending:
        pause = FIRST_POLL_SECONDS
        while (state := _decode(reply := await self._post(url), kind)).status in past:
            await trio.sleep(max(pause, _retry_after(reply)))
            pause = min(2 * pause, LAST_POLL_SECONDS)
        return state

    async def _post(self, url: str, payload: object = None) -> ServiceReply:
        for _ in range(NONCE_TRIES):
            if not self._nonce:
                _accepted(await self._send("HEAD", self._directory.new_nonce))
            header = {"url": url, "nonce": self._nonce, **self._signer}
            reply = await self._send("POST", url, keys.sign(self._account, header, payload))
            if reply.status != 400 or _problem(reply).kind != "badNonce":
                break
        return _accepted(reply)

    async def _send(self, method: str, url: str, message: object = None) -> ServiceReply:
        if not url.lower().startswith("https://"):
            raise AcmeError("the CA left out an address, or named one that is not https")
        headers = {"content-type": "application/jose+json"} if message else {}
        try:
            reply = await self._services.request(
                "The CA", method, url, json=message, headers=headers, max_bytes=MAX_REPLY_BYTES
            )
        except ServiceTlsFailed as error:
            raise AcmeError(f"{error.cause}. Check MCP_TLS_ACME_CA_ROOTS") from None
        except ServiceFailed as error:
            raise AcmeError(f"{error.cause}. Check MCP_TLS_ACME_DIRECTORY") from None
        except UpstreamError as error:
            raise AcmeError(error.message.removesuffix(".")) from None
        self._nonce = reply.headers.get("replay-nonce", "")
        return reply


def _accepted(reply: ServiceReply) -> ServiceReply:
    if not 200 <= reply.status < 300:
        problem = _problem(reply)
        text = str(problem) if problem.type else "check MCP_TLS_ACME_DIRECTORY"
        raise AcmeError(f"the CA answered HTTP {reply.status}: {text}", _retry_after(reply))
    return reply


def _decode(reply: ServiceReply, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(reply.body, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise AcmeError("the reply is not ACME; check MCP_TLS_ACME_DIRECTORY") from None


def _problem(reply: ServiceReply) -> _Problem:
    try:
        return _decode(reply, _Problem)
    except AcmeError:
        return _Problem()


def _retry_after(reply: ServiceReply) -> float:
    wait = reply.headers.get("retry-after", "")
    return float(wait) if wait.isdecimal() else 0
