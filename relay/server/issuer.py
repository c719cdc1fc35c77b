"""The keys that an OAuth issuer publishes, kept fresh in the background."""

import math
from urllib.parse import urlsplit

import msgspec
import trio

from relay.errors import ServiceTlsFailed, UpstreamError
from relay.events import Emit
from relay.events.serving import IssuerKeysFailed, IssuerKeysLoaded
from relay.net.services import ServiceClient
from relay.policy.trust import as_browsers_do
from relay.settings import Settings, certificates, oauth
from relay.settings.http import secure_url
from relay.settings.oauth import Keys

REFRESH_SECONDS = 300
RETRY_SECONDS = 10
"""Also the least time between two fetches that tokens bring about, since anyone can send a token."""

WAIT_SECONDS = 3
_FETCH_SECONDS = 10
_MAX_BYTES = 1_000_000
_SERVICE = "The OAuth issuer"


class _Metadata(msgspec.Struct):
    issuer: str
    jwks_uri: str


class Issuer:
    def __init__(self, settings: Settings, emit: Emit) -> None:
        self._settings = settings
        self._emit = emit
        self.keys: Keys | None = None
        """The last good ones."""
        self._wanted = trio.Event()
        self._asked_at = -math.inf
        self._fetched = trio.Event()
        """Unset while a fetch is due or running."""

    async def keep_fresh(self) -> None:
        while True:
            pause = REFRESH_SECONDS
            try:
                keys = await self.fetch()
                if self.keys is None or [key.kid for key in keys] != [key.kid for key in self.keys]:
                    self._emit(IssuerKeysLoaded(len(keys)), None)
                self.keys = keys
            except UpstreamError as error:
                self._emit(IssuerKeysFailed(error.message), None)
                pause = RETRY_SECONDS
            self._wanted = trio.Event()
            self._fetched.set()
            with trio.move_on_after(pause):
                await self._wanted.wait()
            self._expect()

    async def look_again(self) -> None:
        """For a token that no known key signed. Returns soon, whatever the issuer does."""
        if self._fetched.is_set():
            if trio.current_time() < self._asked_at + RETRY_SECONDS:
                return
            self._asked_at = trio.current_time()
            self._expect()
            self._wanted.set()
        with trio.move_on_after(WAIT_SECONDS):
            await self._fetched.wait()

    async def fetch(self) -> Keys:
        roots = self._settings.http.oauth_roots
        try:
            trust = as_browsers_do(certificates.trusting(roots)) if roots else None
            with trio.move_on_after(_FETCH_SECONDS):
                async with ServiceClient(self._settings.fetch.user_agent, trust) as client:
                    where = await self._discover(client)
                    reply = await client.request(_SERVICE, "GET", where, max_bytes=_MAX_BYTES)
                    if reply.status != 200:
                        raise ValueError(f"its jwks_uri answered HTTP {reply.status}")
                    return oauth.key_set(reply.body)
        except ValueError as error:
            raise UpstreamError("protocol", f"{_SERVICE}'s keys cannot be had: {error}.") from None
        except ServiceTlsFailed as error:
            raise UpstreamError("tls", f"{error.cause}. A private CA goes in MCP_OAUTH_CA_ROOTS.") from None
        raise UpstreamError("timeout", f"{_SERVICE} gave no keys within {_FETCH_SECONDS} s.")

    async def _discover(self, client: ServiceClient) -> str:
        issuer = self._settings.http.oauth_issuer
        parts = urlsplit(base := issuer.rstrip("/"))
        for url in (
            f"{base}/.well-known/openid-configuration",
            f"{parts.scheme}://{parts.netloc}/.well-known/oauth-authorization-server{parts.path}",  # RFC 8414
        ):
            reply = await client.request(_SERVICE, "GET", url, max_bytes=_MAX_BYTES)
            try:
                found = msgspec.json.decode(reply.body if reply.status == 200 else b"", type=_Metadata)
            except (ValueError, RecursionError):
                continue
            if found.issuer != issuer:
                raise ValueError(
                    f"it calls itself {found.issuer[:200]!r}; MCP_OAUTH_ISSUER must match exactly"
                )
            if not found.jwks_uri.startswith(("https://", f"{parts.scheme}://")):
                raise ValueError("its jwks_uri is not https")
            return secure_url(found.jwks_uri)
        raise ValueError("it has no discovery document; check MCP_OAUTH_ISSUER, or set MCP_OAUTH_JWKS_FILE")

    def _expect(self) -> None:
        if self._fetched.is_set():
            self._fetched = trio.Event()
