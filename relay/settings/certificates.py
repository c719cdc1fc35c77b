"""Certificate files, loaded and tried out. Each function raises ValueError with what is wrong."""

import ssl
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NoReturn

from relay.settings.parse import read_file

_NO_CHECK_TIME = 0x200000
"""OpenSSL's X509_V_FLAG_NO_CHECK_TIME, which `ssl` does not name."""


@dataclass(frozen=True)
class Pair:
    """A certificate and its key, ready to serve."""

    context: ssl.SSLContext
    names: tuple[str, ...]
    starts: datetime
    expires: datetime

    @property
    def expired(self) -> bool:
        return self.expires <= datetime.now(UTC)

    @property
    def not_yet_valid(self) -> bool:
        return datetime.now(UTC) < self.starts


def load_pair(certificate: Path, key: Path) -> Pair:
    context = server_context(certificate, key, "http/1.1")
    try:
        shown = _try_out(context, certificate)
    except OSError as error:
        raise ValueError(f"no client would accept {certificate}: {in_words(error)}") from None
    starts, expires = (
        datetime.fromtimestamp(ssl.cert_time_to_seconds(shown[end]), UTC) for end in ("notBefore", "notAfter")
    )
    return Pair(context, tuple(name for _, name in shown.get("subjectAltName", ())), starts, expires)


def server_context(certificate: Path, key: Path, protocol: str) -> ssl.SSLContext:
    # Without a callback, OpenSSL would ask on the terminal.
    def no_password() -> NoReturn:
        raise ValueError(f"{key} has a passphrase; write a copy without one with `openssl pkey`")

    for path, label in ((certificate, "CERTIFICATE"), (key, "PRIVATE KEY")):
        if f"{label}-----" not in read_file(path):
            raise ValueError(f"{path} holds no PEM {label.lower()}")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.options |= ssl.OP_NO_RENEGOTIATION
    context.set_ciphers("ECDHE+AESGCM:ECDHE+CHACHA20")
    context.set_alpn_protocols([protocol])
    try:
        context.load_cert_chain(certificate, key, no_password)
    except OSError as error:
        reason = getattr(error, "reason", None)
        if reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise ValueError(f"{key} is not the key of the first certificate in {certificate}") from None
        fault = in_words(error) if reason else "one is cut short, damaged, or saved as UTF-16"
        raise ValueError(f"cannot use {certificate} with {key}: {fault}") from None
    return context


def trusting(path: str) -> ssl.SSLContext:
    """A client context that trusts the authorities in this file and no others."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        # Bundles name their authorities in comments, in any script; `cadata` takes only ASCII.
        context.load_verify_locations(cadata=read_file(path).encode("ascii", "ignore").decode() or " ")
    except ssl.SSLError:
        raise ValueError(f"{path} is not a file of whole PEM certificates") from None
    return context


def in_words(error: OSError) -> str:
    reason = getattr(error, "verify_message", None) or getattr(error, "reason", None) or error.strerror
    return str(reason).replace("_", " ").lower()


def _try_out(context: ssl.SSLContext, certificate: Path) -> dict[str, Any]:
    """Shake hands in memory with a client that trusts just this certificate, and return what it saw."""
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trust.check_hostname = False
    trust.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN | _NO_CHECK_TIME
    trust.load_verify_locations(certificate)
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client, server = trust.wrap_bio(down, up), context.wrap_bio(up, down, server_side=True)
    for side in (client, server) * 3:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return client.getpeercert() or {}
