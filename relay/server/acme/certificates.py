"""Keeps a valid certificate for each host, and picks the one that a handshake gets."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import trio

from relay.events import Emit
from relay.events.serving import (
    AcmeEnabled,
    CertificateFailed,
    CertificateNotSaved,
    CertificateReady,
    CertificateRequested,
    CertificateWaiting,
)
from relay.net.services import ServiceClient
from relay.server.acme.cache import CertificateFolder
from relay.server.acme.client import AcmeError, Client
from relay.server.client_hello import ClientHello
from relay.server.faults import fault
from relay.server.tls import ACME_PROTOCOL, NoCertificate
from relay.settings.certificates import Pair, server_context, trusting
from relay.settings.tls import TlsSettings

ORDER_SECONDS = 300.0
RETRY_SECONDS = (15.0, 60.0, 240.0, 960.0, 3600.0)
"""Five tries in the first hour, which is how many failed validations Let's Encrypt allows a host."""
MAX_RETRY_AFTER_SECONDS = 86_400.0
SAVE_RETRY_SECONDS = 600.0
CLOCK_SECONDS = 600.0
"""How often a long wait looks at the date, since trio's clock stops while a machine is suspended."""


class AcmeCertificates:
    def __init__(self, settings: TlsSettings, user_agent: str, emit: Emit) -> None:
        self._settings = settings
        self._user_agent = user_agent
        self._emit = emit
        self._cache = CertificateFolder(settings.cache, settings.directory)
        self._trust = trusting(settings.roots) if settings.roots else None
        self._pairs = {host: pair for host in settings.domains if (pair := self._cache.load(host))}
        self._proofs: dict[str, ssl.SSLContext] = {}
        # One order at a time, so that the hosts do not race to open the account.
        self._ordering = trio.Lock()

    def __call__(self, greeting: ClientHello) -> ssl.SSLContext:
        host = greeting.server_name
        if host not in self._settings.domains:
            raise NoCertificate("the client asked for no host in MCP_TLS_ACME_DOMAINS")
        if greeting.protocols == (ACME_PROTOCOL.encode(),):
            if host not in self._proofs:
                raise NoCertificate("no ACME challenge is open for this host")
            return self._proofs[host]
        if host not in self._pairs:
            raise NoCertificate("this host has no certificate yet; see the `acme:` lines")
        return self._pairs[host].context

    async def maintain(self) -> None:
        """Start it once the port is open, since the CA calls back."""
        settings = self._settings
        trust = f"{settings.roots}, for ACME only" if settings.roots else "process trust store"
        self._emit(AcmeEnabled(settings.directory, settings.domains, str(settings.cache), trust), None)
        async with trio.open_nursery() as nursery:
            for host in settings.domains:
                nursery.start_soon(self._keep_valid, host)

    async def _keep_valid(self, host: str) -> None:
        if pair := self._pairs.get(host):
            self._emit(CertificateReady(host, pair.expires.isoformat(), from_cache=True), None)
            await _sleep_until(_renewal(pair))
        while True:
            pair, pem = await self._insist(host)
            if pair.not_yet_valid and (old := self._pairs.get(host)) and not old.expired:
                self._emit(CertificateWaiting(host, pair.starts.isoformat()), None)
                await _sleep_until(min(pair.starts, old.expires))
            self._pairs[host] = pair
            self._emit(CertificateReady(host, pair.expires.isoformat(), from_cache=False), None)
            # A CA that backdates by much would otherwise be asked again at once, for ever.
            now = datetime.now(UTC)
            renewal = max(_renewal(pair), now + (pair.expires - now) / 2)
            await self._save(host, pem, until=renewal)
            await _sleep_until(renewal)

    async def _save(self, host: str, pem: bytes, *, until: datetime) -> None:
        while (left := (until - datetime.now(UTC)).total_seconds()) > 0:
            pause = min(left, SAVE_RETRY_SECONDS)
            try:
                self._cache.store(host, pem)
                return
            except OSError as error:
                self._emit(CertificateNotSaved(host, str(error.strerror), pause), None)
            await trio.sleep(pause)

    async def _insist(self, host: str) -> tuple[Pair, bytes]:
        pauses = iter(RETRY_SECONDS)
        while True:
            pause = next(pauses, RETRY_SECONDS[-1])
            try:
                return await self._order(host)
            except AcmeError as error:
                reason, pause = str(error), max(pause, min(error.retry_after, MAX_RETRY_AFTER_SECONDS))
            except OSError as error:
                reason = f"cannot write to MCP_TLS_ACME_CACHE_DIR or a temporary file: {error.strerror}"
            except ValueError as error:
                reason = f"the certificate is unusable: {error}"
            except Exception as error:
                # The certificate in use may be good for weeks: that is no reason to stop serving.
                self._emit(fault(error), None)
                reason = "a fault in the relay"
            self._emit(CertificateFailed(host, reason, pause), None)
            await trio.sleep(pause)

    async def _order(self, host: str) -> tuple[Pair, bytes]:
        async with self._ordering, ServiceClient(self._user_agent, self._trust) as services:
            self._emit(CertificateRequested(host), None)
            client = Client(services, self._cache.account, self._show)
            with trio.move_on_after(ORDER_SECONDS):
                pem = await client.obtain(self._settings.directory, self._settings.email, host)
                return self._cache.check(host, pem), pem
        raise AcmeError(f"the CA did not finish within {ORDER_SECONDS:g} s")

    @contextmanager
    def _show(self, host: str, pem: bytes) -> Iterator[None]:
        with self._cache.as_file(pem) as path:
            self._proofs[host] = server_context(path, path, ACME_PROTOCOL)
        try:
            yield
        finally:
            del self._proofs[host]


def _renewal(pair: Pair) -> datetime:
    return pair.expires - (pair.expires - pair.starts) / 3


async def _sleep_until(moment: datetime) -> None:
    while (seconds := (moment - datetime.now(UTC)).total_seconds()) > 0:  # noqa: ASYNC110
        await trio.sleep(min(seconds, CLOCK_SECONDS))
