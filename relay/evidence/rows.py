"""One source in one conversation: what a call did with it, and the row that adds those up."""

from typing import Literal

from msgspec import Struct

from relay.evidence.shown import Range, merged

Depth = Literal["full", "partial", "metadata", "image", "none"]

MAX_VERSIONS = 4
MAX_RANGES = 256


class Visit(Struct, kw_only=True):
    """One call's dealings with one URL."""

    url: str
    requested_url: str = ""
    title: str = ""
    from_cache: bool = False
    cache_age: int | None = None
    error: str = ""
    gave: Literal["text", "metadata", "image", "nothing"] = "nothing"
    text: str = ""
    """The whole text, of which `ranges` were shown."""
    version: str = ""
    """The SHA-256 of the text or image."""
    ranges: list[Range] = []
    selector: str = ""
    whole: bool = True
    """False if the text itself was cut or limited by a selector."""
    paged: bool = False
    growing: str = ""
    """Names a text that OCR is adding to. Its versions count as one: they agree on all that was shown."""
    ocr_pages: list[int] = []
    images: list[str] = []
    """The SHA-256 of each picture that was shown."""
    private: bool = False
    """It was read with a login that can be withdrawn, so nothing is kept of it but what was shown."""
    inside: bool = False
    """It is not public, so the exfiltration guard keeps its text from outside sites."""


class Version(Struct, array_like=True):
    hash: str
    selector: str
    total: int
    whole: bool
    ranges: list[Range]
    """Empty if the text was fetched, but only its metadata or a summary was shown."""
    paged: bool = False
    shown_at: float = 0
    """When any of it was last shown."""
    ocr_pages: list[int] = []

    @property
    def shown(self) -> int:
        return sum(stop - start for start, stop in self.ranges)

    @property
    def complete(self) -> bool:
        return self.whole and self.shown == self.total


class LedgerRow(Struct, omit_defaults=True):
    url: str
    requested_url: str = ""
    moved_to: str = ""
    """Where this URL last redirected."""
    title: str = ""
    error: str = ""
    metadata: bool = False
    image: bool = False
    versions: list[Version] = []
    """Oldest first."""
    forgot: bool = False
    """Versions or ranges were dropped at their limits."""
    seq: int = 0
    fetches: int = 0
    fetched_at: float = 0
    shown_at: float = 0

    @property
    def fetched(self) -> bool:
        return bool(self.versions) or self.depth != "none"

    @property
    def deepest(self) -> Version | None:
        shown = (version for version in self.versions if version.ranges)
        return max(shown, key=lambda version: (version.complete, version.shown), default=None)

    @property
    def depth(self) -> Depth:
        if version := self.deepest:
            return "full" if version.complete else "partial"
        return "image" if self.image else "metadata" if self.metadata else "none"


def enter(row: LedgerRow, visit: Visit, total: int, now: float) -> None:
    """`total` is the length of the visit's text."""
    row.fetched_at = now
    row.fetches += 1
    row.error = visit.error[:300]
    row.title = visit.title[:200] or row.title
    if visit.requested_url not in ("", row.url):
        row.requested_url = visit.requested_url
    row.metadata |= visit.gave == "metadata"
    row.image |= visit.gave == "image"
    if visit.ranges or visit.gave in ("metadata", "image"):
        row.shown_at = now
    if total:
        _add_ranges(row, visit, total, now)


def _add_ranges(row: LedgerRow, visit: Visit, total: int, now: float) -> None:
    version = next(
        (known for known in row.versions if (known.hash, known.selector) == (visit.version, visit.selector)),
        Version(visit.version, visit.selector, total, visit.whole, [], visit.paged),
    )
    if total >= version.total:
        version.total, version.whole, version.ocr_pages = total, visit.whole, visit.ocr_pages
    version.ranges = merged([*version.ranges, *visit.ranges])
    if visit.ranges:
        version.shown_at = now
    if len(version.ranges) > MAX_RANGES:
        version.ranges = sorted(sorted(version.ranges, key=lambda span: span[0] - span[1])[:MAX_RANGES])
        row.forgot = True
    row.versions = [*(known for known in row.versions if known is not version), version]
    if len(row.versions) > MAX_VERSIONS:
        # The deepest read stays, so that no later call can un-read a source.
        spare = [known for known in row.versions[:-1] if known is not row.deepest]
        row.versions.remove(dropped := min(spare, key=lambda known: bool(known.ranges)))
        row.forgot |= bool(dropped.ranges)
