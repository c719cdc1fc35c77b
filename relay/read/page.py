"""A page as it is cached."""

import hashlib
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from relay.document import Document
from relay.evidence.audit.kept import Original

Shortfall = Literal[
    "not_rendered",
    "page_capped",
    "page_unsettled",
    "requests_refused",
    "requests_failed",
    "never_matched",
    "top_only",
    "not_waited",
    "fixed_wait",
    "no_adblock",
    "not_selected",
    "ocr_failed",
    "pages_at_end",
]


class Image(NamedTuple):
    media_type: str
    data: bytes


class FetchedPage(Struct, kw_only=True, omit_defaults=True):
    chain: list[str]
    """Every URL that was asked for, from the caller's to the final one."""
    document: Document
    version: str
    """The SHA-256 of the text, or of the image or the scan if there is none."""
    image: bytes | None = None
    original: bytes | None = None
    """A PDF's own bytes, if its pages may have to be drawn. Never cached."""
    growing: str = ""
    """Names a text that OCR is adding to. What was shown under this name keeps its offsets."""
    from_cache: bool = False
    fetched_at: float = 0
    """When its source gave this text, in Unix time."""
    cache_age: int | None = None
    """Seconds since then, if this call took the text from the cache."""
    source: str = "direct"
    private: bool = False
    """Read with a login of the operator's, so it is served only to whoever read it."""
    inside: bool = False
    """Not for outsiders: it took a login, or is from an internal host or an indexed folder."""
    login: str = ""
    """The tag of the policy's credential that it was read with."""
    policy_digest: str = field(default="", name="outlook")
    """Set if it took requests that `chain` does not list. It is then served only under the same rules."""
    failed: list[str] = []
    """Sources that were asked first, in vain."""
    shortfalls: list[Shortfall] = []
    """What was asked for or set up, but not done."""
    archived: int = 0
    """The day on which an archive made this copy, as YYYYMMDD."""
    indexed: int = 0
    """When the offline index took this text, in Unix time."""
    conditions: dict[str, str] = {}
    """The headers that ask the site whether it has changed."""
    expires_at: float = 0
    """Set if the cache keeps it past this Unix time, only so that the site can say that it is unchanged."""
    no_store: bool = False
    """The site asks that it not be cached."""
    framed: list[str] = []
    """Every URL that was asked for the frames whose text it includes."""
    body_digest: str = ""
    """If read for the index: equal for bytes that would give the same text."""
    originals: list[Original] | None = None
    """The downloads that it was made from; None unless AUDIT_CONTENT=originals."""

    @property
    def url(self) -> str:
        return self.chain[-1]

    def with_left_out(self) -> "FetchedPage":
        """The page with a longer text: its own, and then what its reader left out."""
        return self.with_document(self.document.with_left_out()) if self.document.left_out else self

    def with_document(self, document: Document) -> "FetchedPage":
        return replace(self, document=document, version=version_of(document.text.encode()))


def version_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
