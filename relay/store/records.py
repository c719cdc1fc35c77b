"""What is known of one domain, and the format it is stored in."""

from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from relay.document import TIERS
from relay.errors import Unavailable

T = TypeVar("T")
Moment = Annotated[int, Meta(ge=10**12, lt=10**14)]
"""The lower bound refuses a time given in seconds."""

FORMAT = "searxng-relay-domain"
VERSION = 1
WINDOW_MS = 30 * 86_400_000
LIFE_SECONDS = 90 * 86_400
MIN_ATTEMPTS = 10
MIN_SUCCESS = 0.3
MAX_LEARNERS = 32


class Tally(Struct, omit_defaults=True):
    attempts: int = 0
    ok: int = 0
    fail: int = 0
    last_fail_reason: str = ""
    window_start_ms: int = 0

    @property
    def poor(self) -> bool:
        return self.attempts >= MIN_ATTEMPTS and self.ok < MIN_SUCCESS * self.attempts

    def current(self, now_ms: int) -> bool:
        return self.attempts > 0 and now_ms - self.window_start_ms < WINDOW_MS

    def plus(self, later: "Tally") -> "Tally":
        if not self.current(later.window_start_ms):
            return later
        return Tally(
            self.attempts + later.attempts,
            self.ok + later.ok,
            self.fail + later.fail,
            later.last_fail_reason or self.last_fail_reason,
            self.window_start_ms,
        )


class Sightings(Struct):
    count: int = 0
    last_seen_ms: int = 0

    def plus(self, later: "Sightings") -> "Sightings":
        return Sightings(self.count + later.count, max(self.last_seen_ms, later.last_seen_ms))


class Samples(Struct):
    sampled: int = 0
    present: int = 0
    last_sampled_at: int = 0

    def plus(self, later: "Samples") -> "Samples":
        at = max(self.last_sampled_at, later.last_sampled_at)
        return Samples(self.sampled + later.sampled, self.present + later.present, at)


class RobotsSighting(Struct):
    present: bool
    fetched: int
    allows_us: bool


class LlmsFull(Struct):
    present: bool
    size_bytes: int
    last_checked: int


class Capabilities(Struct):
    metadata_fetch: Tally = field(default_factory=Tally)
    seen_in_search: Sightings = field(default_factory=Sightings)
    robots_txt: RobotsSighting | None = None
    llms_full_txt: LlmsFull | None = None
    json_ld_article: Samples = field(default_factory=Samples)
    og_title: Samples = field(default_factory=Samples)


class DomainRecord(Struct, kw_only=True):
    """Every time is in milliseconds since 1970. A record also stands for a batch of changes to one."""

    format: str = FORMAT
    version: int = VERSION
    domain: str
    first_seen_ms: Moment
    updated_ms: Moment
    last_fetch_ms: Annotated[int, Meta(ge=0, lt=10**14)] = 0
    tier_stats_30d: dict[str, Tally] = {}
    capabilities: Capabilities = field(default_factory=Capabilities)
    learners: dict[str, dict[str, Tally]] = {}
    """Each identity's own tallies, by its digest, least recently active first. Only these decide skipping."""

    def windows(self, now_ms: int) -> dict[str, Tally]:
        return {tier: tally for tier, tally in self.tier_stats_30d.items() if tally.current(now_ms)}

    def poor_tiers(self, learner: str, now_ms: int) -> frozenset[str]:
        own = self.learners.get(learner, {})
        return frozenset(
            tier for tier in TIERS.values() if tier in own and own[tier].current(now_ms) and own[tier].poor
        )

    def add(self, later: "DomainRecord") -> None:
        self.updated_ms = max(self.updated_ms, later.updated_ms)
        self.last_fetch_ms = max(self.last_fetch_ms, later.last_fetch_ms)
        self.tier_stats_30d = added(self.tier_stats_30d, later.tier_stats_30d)
        for learner, tallies in later.learners.items():
            self.learn(learner, tallies)
        old, new = self.capabilities, later.capabilities
        self.capabilities = Capabilities(
            old.metadata_fetch.plus(new.metadata_fetch),
            old.seen_in_search.plus(new.seen_in_search),
            new.robots_txt or old.robots_txt,
            new.llms_full_txt or old.llms_full_txt,
            old.json_ld_article.plus(new.json_ld_article),
            old.og_title.plus(new.og_title),
        )

    def learn(self, learner: str, tallies: dict[str, Tally]) -> None:
        self.learners[learner] = added(self.learners.pop(learner, {}), tallies)
        if len(self.learners) > MAX_LEARNERS:
            del self.learners[next(iter(self.learners))]


def added(old: dict[str, Tally], new: dict[str, Tally]) -> dict[str, Tally]:
    return old | {tier: old.get(tier, Tally()).plus(tally) for tier, tally in new.items()}


class TooNew(Unavailable):
    """A later release wrote it, so this one must neither read nor replace it."""


class _Header(Struct):
    format: str
    version: int


def opened(data: bytes | str, kind: type[T], name: str, newest: int) -> T:
    """Decode JSON that names its format and version. Raises TooNew, or ValueError if it is something else."""
    try:
        header = msgspec.json.decode(data, type=_Header)
        if header.format != name:
            raise ValueError(f"its format is not {name}")
        if header.version > newest:
            raise TooNew(
                "newer_format",
                f"A newer relay wrote this ({name} version {header.version}; this relay reads up to "
                f"{newest}). It was left as it is: upgrade the relay to read it.",
            )
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def decode(stored: bytes | None) -> DomainRecord | None:
    """Anything that is no record counts as none. Raises TooNew."""
    try:
        return opened(stored, DomainRecord, FORMAT, VERSION) if stored else None
    except ValueError:
        return None
