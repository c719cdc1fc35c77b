"""A page as it is cached."""

from typing import Literal

from msgspec import Struct, field

from relay.document import Document, SourceName
from relay.policy.urls import Url

Shortfall = Literal["not_waited", "fixed_wait", "no_adblock", "not_selected"]


class FetchedPage(Struct, kw_only=True, omit_defaults=True):
    chain: list[str]
    """Every URL that was asked for, from the caller's to the final one."""
    document: Document
    version: str
    """The SHA-256 of the text, or of the image."""
    image: bytes | None = None
    from_cache: bool = False
    fetched_at: float = 0
    """When its source gave this text, in Unix time."""
    cache_age: int | None = None
    """Seconds since then, if this call took the text from the cache."""
    source: SourceName = "direct"
    private: bool = False
    """Read with a login of the operator's, so it is served only to whoever read it."""
    login: str = ""
    """The tag of the policy's credential that it was read with."""
    policy_digest: str = field(default="", name="outlook")
    """If it was got by errands, which `chain` does not list: stands for the rules that admitted them."""
    failed: list[SourceName] = []
    """Sources that were asked first, in vain."""
    shortfalls: list[Shortfall] = []
    """What was asked for or set up, but not done."""
    archived: int = 0
    """The day on which an archive made this copy, as YYYYMMDD."""
    indexed: int = 0
    """When the offline index took this text, in Unix time."""

    @property
    def url(self) -> str:
        return self.chain[-1]


class ReadOptions(Struct, frozen=True, kw_only=True):
    """What a caller asks of a page, besides its URL."""

    refresh: bool = False
    target_selector: str = ""
    wait_for_selector: str = ""
    profile: str = ""
    """The domain profile whose blocks apply."""
    crawling: bool = False
    """List its links, and take it only from the live site."""
    errand: Url | None = None
    """The caller's own URL, while the relay asks for others of its own choosing in order to serve it."""
