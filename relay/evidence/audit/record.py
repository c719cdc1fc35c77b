"""A record and its line. Any change but a new optional field needs a new FORMAT, and old lines must open."""

import hashlib
import re
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

FORMAT = 1
MAX_LINE_BYTES = 4_000_000

_DOMAIN = b"SearxngRelayAudit/v1\0"
_SIGNATURE = re.compile(rb',"sig":"([A-Za-z0-9+/]{86}==)"\}')
_SIGNATURE_BYTES = 98


class AuditedSource(Struct, kw_only=True, omit_defaults=True):
    url: str
    """The final URL."""
    requested_url: str = ""
    gave: str
    sha256: str = ""
    """Of the whole text, or of the image."""
    ranges: list[tuple[int, int]] = []
    cache_age_seconds: int | None = None
    """Present if the text came from the cache."""
    error: str = ""


class AuditRecord(Struct, kw_only=True, omit_defaults=True):
    v: int
    seq: int = 0
    time: str
    identity: str
    session: str
    request_id: str = ""
    tool: str
    arguments: dict[str, Any] = {}
    outcome: str
    """`ok`, `refused`, `error` or `cancelled`; `note` for a record of no call."""
    code: str = ""
    error: str = ""
    url: str = ""
    sources: list[AuditedSource] = []
    listed: list[str] = []
    """URLs that the reply named, such as search results."""
    cache_age_seconds: int | None = None
    """Present if that list came from the cache."""
    also_requested: list[str] = []
    """URLs that were asked for on the caller's behalf, of which nothing was returned."""
    reply_sha256: str = ""
    nonce: str = ""
    anonymous_refusals: int = 0
    """Requests without a valid token since this process's last record."""
    turned_away: dict[str, int] = {}
    """In a note: the identity's calls that were turned away without a record of their own, by code."""
    first: bool = False
    """It opened its file."""
    torn: str = ""
    """The hash of the unfinished lines between it and the record before."""
    prev: str = ""
    kid: str = ""


class SealedLine(Struct):
    record: AuditRecord
    signed: bytes
    signature: str


class NewerFormat(Exception):
    pass


class _Versioned(Struct):
    v: int


def line_hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()


def seal(record: AuditRecord, sign: Callable[[bytes], str]) -> bytes:
    """The record's line, without its line feed. The signature covers the very bytes before it."""
    text = msgspec.json.encode(record).decode()
    # JSON leaves raw some characters that end a line in other tools, or steer a terminal.
    if not text.isprintable():
        text = re.sub(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda found: f"\\u{ord(found[0]):04x}", text)
    body = text.encode()[:-1]
    return b'%s,"sig":"%s"}' % (body, sign(_DOMAIN + body).encode())


def unseal(line: bytes) -> SealedLine | None:
    """None if `line` is no whole record. Its signature is not checked. Raises NewerFormat."""
    ending = _SIGNATURE.fullmatch(line[-_SIGNATURE_BYTES:])
    if not ending:
        return None
    try:
        if (version := msgspec.json.decode(line, type=_Versioned).v) > FORMAT:
            raise NewerFormat(
                f"audit format {version} is newer than this relay's {FORMAT}: upgrade the relay"
            )
        record = msgspec.json.decode(line, type=AuditRecord)
    except (ValueError, RecursionError):
        return None
    return SealedLine(record, _DOMAIN + line[:-_SIGNATURE_BYTES], ending[1].decode())


def could_be_torn(fragment: bytes) -> bool:
    """Whether a write that stopped early could have left this. Some file systems leave zeros."""
    text = fragment.rstrip(b"\0")
    return b'{"v":'.startswith(text[:5]) and not _SIGNATURE.search(text)
