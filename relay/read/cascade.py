"""Asks one source after another for a page, each for a share of the time left."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import trio
from msgspec.structs import replace

from relay.caller import Caller
from relay.document import TIERS, SourceName
from relay.errors import (
    BadArgument,
    HttpStatusError,
    NoThread,
    Refused,
    RelayError,
    Unreadable,
    UpstreamError,
)
from relay.events import Emit
from relay.events.sources import PageSampled, SourceSkipped, SourceTried
from relay.events.steps import ServiceDegraded
from relay.policy.domains import Domains
from relay.policy.urls import Url
from relay.read.gate import Forbidden, Gate
from relay.read.page import FetchedPage, ReadOptions
from relay.read.source import FastPath
from relay.read.tier import NotAsked, Tier
from relay.store.domains import DomainRecords

RENDERERS = ("firecrawl", "crawl4ai")
ASK_THE_URL = ("direct", *RENDERERS)
"""The other sources run errands: they ask for URLs of their own choosing."""

_SHARE = 0.5
_LAST_SHARE = 0.95
"""What is left is for saying why every source failed."""

_BLOCKED = (403, 405, 406, 418, 429, 503, 999)
_GONE = (404, 410)
_NO_BROWSER_NEEDED = re.compile(
    r"\.(pdf|json|xml|ya?ml|toml|csv|txt|md|docx?|xlsx?|pptx?|png|jpe?g|gif|webp)\Z", re.I
)
_WALLS = {
    "challenge": "sent a bot check instead of the page",
    "consent": "sent a consent form instead of the page",
    "script": "sent a page that is empty until its JavaScript runs",
}


class NoContent(RelayError):
    """A page came, but not the one that a person would see."""


class OutOfTime(UpstreamError):
    """A source's share ran out, of a read that had until `ends`. One with longer might succeed."""

    def __init__(self, code: str, message: str, ends: float) -> None:
        super().__init__(code, message)
        self.ends = ends


@dataclass
class _Attempt:
    url: Url
    options: ReadOptions
    caller: Caller
    ends: float
    reasons: dict[SourceName, RelayError] = field(default_factory=dict)
    failed: list[SourceName] = field(default_factory=list)
    last_resort: FetchedPage | None = None

    @property
    def browser_could_help(self) -> bool:
        error = self.reasons.get("direct")
        blocked = isinstance(error, HttpStatusError) and error.status in _BLOCKED
        return error is None or blocked or isinstance(error, NoContent)

    @property
    def site_answered(self) -> bool:
        errors = (error for name, error in self.reasons.items() if name in ASK_THE_URL)
        return any(isinstance(error, NoContent | HttpStatusError) for error in errors)


class Cascade:
    def __init__(
        self,
        fast_paths: Sequence[FastPath],
        tiers: Sequence[Tier],
        gate: Gate,
        domains: Domains,
        records: DomainRecords,
        emit: Emit,
    ) -> None:
        self._fast_paths = fast_paths
        self._tiers = tiers
        self._gate = gate
        self._domains = domains
        self._records = records
        self._emit = emit

    async def read(self, url: Url, options: ReadOptions, caller: Caller, ends: float) -> FetchedPage:
        """`ends` is when the caller will stop waiting, which may be before its call's deadline."""
        attempt = _Attempt(url, options, caller, ends)
        page = await self._by_fast_path(attempt) or await self._by_tier(attempt) or attempt.last_resort
        if page is None:
            raise _summary(attempt.reasons)
        page.failed = [name for name in attempt.failed if name != page.source]
        if options.wait_for_selector and page.source not in RENDERERS:
            page.shortfalls = [*page.shortfalls, "not_waited"]
        if page.document.kind == "html" and not page.private:
            self._emit(PageSampled(url.host, page.document.json_ld_article, page.document.og_title), caller)
        return page

    async def _by_fast_path(self, attempt: _Attempt) -> FetchedPage | None:
        live_only = attempt.options.crawling or self._gate.login(attempt.url, attempt.caller)
        for path in () if live_only else self._fast_paths:
            usable = path.claims(attempt.url, attempt.caller) and not (
                path.stored and attempt.options.refresh
            )
            if usable and (page := await self._try(path, attempt, _SHARE)):
                return page
        return None

    async def _by_tier(self, attempt: _Attempt) -> FetchedPage | None:
        waiting, spare = await self._plan(attempt)
        first = waiting[0] if waiting else None
        while waiting:
            tier = waiting.pop(0)
            if tier is first and tier.name == "wayback":
                # The live sources ask robots.txt themselves. A site that is gone cannot object.
                with attempt.caller.deadline.share(_SHARE), suppress(UpstreamError):
                    await self._gate.obey_robots(attempt.url, attempt.options, attempt.caller)
            alone = tier.name == "direct" and not (waiting or attempt.reasons)
            if page := await self._try(tier, attempt, None if alone else _SHARE if waiting else _LAST_SHARE):
                return page
            if not attempt.browser_could_help:
                waiting = [tier for tier in waiting if tier.name not in RENDERERS]
            if not waiting and not attempt.site_answered:
                waiting, spare = spare, []
        return None

    async def _plan(self, attempt: _Attempt) -> tuple[list[Tier], list[Tier]]:
        """The sources to try, and those skipped by learning, for when the others are down or not allowed."""
        url, options = attempt.url, attempt.options
        tiers = [tier for tier in self._tiers if not (options.crawling and tier.name == "wayback")]
        if len(tiers) < 2:
            return tiers, []
        if _NO_BROWSER_NEEDED.search(url.path):
            tiers.sort(key=lambda tier: tier.name != "direct")
        elif options.wait_for_selector:
            tiers.sort(key=lambda tier: tier.name not in RENDERERS)
        overridden = self._domains.skipped_sources(url)
        poor = await self._records.poor_sources(url.host, attempt.caller)
        kept = [tier for tier in tiers if tier.name not in overridden] or tiers[-1:]
        good = [tier for tier in kept if tier.name not in poor]
        # Learning never takes away the last way to the live page.
        live = [tier for tier in kept if tier.name != "wayback"]
        if not any(tier in good for tier in live):
            good = [tier for tier in kept if tier in good or tier in live[-1:]] or kept[-1:]
        for tier in tiers:
            if tier not in good:
                reason: Literal["low_success_rate", "operator_override"]
                reason = "low_success_rate" if tier in kept else "operator_override"
                self._emit(SourceSkipped(str(url), url.host, tier.name, reason), attempt.caller)
        return good, [tier for tier in live if tier not in good]

    async def _try(
        self, source: Tier | FastPath, attempt: _Attempt, share: float | None
    ) -> FetchedPage | None:
        """None to go on to the next source; raises what is final."""
        url, name = attempt.url, source.name
        started = trio.current_time()

        def tried(outcome: Literal["ok", "failed", "absent", "refused"], reason: str = "") -> None:
            seconds = trio.current_time() - started
            self._emit(SourceTried(str(url), url.host, name, outcome, reason, seconds), attempt.caller)

        try:
            page = await _within(source, attempt, share)
            if page:
                _require_substance(page, attempt)
        except NotAsked as error:
            attempt.reasons[name] = error
        except RelayError as error:
            if _is_final(error, name):
                tried("refused", error.code)
                raise
            attempt.reasons[name] = error
            gone = isinstance(error, HttpStatusError) and error.status in _GONE
            tried("absent" if gone else "failed", error.code)
            if not gone:
                attempt.failed.append(name)
            if name != "direct" and not isinstance(error, NoContent | HttpStatusError | Refused):
                self._emit(ServiceDegraded(name, error.code, error.message), attempt.caller)
        else:
            tried("ok" if page else "absent")
            return page
        return None


async def _within(source: Tier | FastPath, attempt: _Attempt, share: float | None) -> FetchedPage | None:
    options = attempt.options if source.name in ASK_THE_URL else replace(attempt.options, errand=attempt.url)
    if share is None:
        return await source.read(attempt.url, options, attempt.caller)
    started = trio.current_time()
    with attempt.caller.deadline.share(share, at_most=max(0, attempt.ends - started) * share):
        return await source.read(attempt.url, options, attempt.caller)
    waited = trio.current_time() - started
    raise OutOfTime("timeout", f"No answer within {waited:.1f} s. Try again later.", attempt.ends)


def _require_substance(page: FetchedPage, attempt: _Attempt) -> None:
    document = page.document
    empty = not (page.image or document.text.strip()) and (document.kind == "html" or page.source != "direct")
    if not (document.wall or empty):
        return
    # Someone who names the part to return is shown it, with a warning, if nothing better comes.
    insisted = attempt.options.target_selector and not document.selector_missed
    if attempt.last_resort is None and (insisted or (page.source == "direct" and not document.wall)):
        attempt.last_resort = page
    if not document.wall:
        raise NoContent("empty", "The page had no text.")
    said = " – ".join(filter(None, (document.metadata.title, document.metadata.description[:300])))
    raise NoContent(
        document.wall,
        f"The site {_WALLS[document.wall]}{f' ({said})' if said else ''}. Use another source"
        + (", or ask the operator for a browser (FIRECRAWL_URL)." if page.source == "direct" else "."),
    )


def _is_final(error: RelayError, source: SourceName) -> bool:
    if isinstance(error, Forbidden | BadArgument | NoThread):
        return True
    # No other source would make text of the site's own bytes.
    return source in TIERS and isinstance(error, Refused | Unreadable if source == "direct" else Refused)


def _summary(reasons: dict[SourceName, RelayError]) -> RelayError:
    if list(reasons) == ["direct"]:
        return reasons["direct"]
    lead = reasons.get("direct") or next(iter(reasons.values()), None)
    message = "No source could read the page." + "".join(
        f"\n- {name}: {why}" for name, why in reasons.items()
    )
    late = next((why for why in reasons.values() if isinstance(why, OutOfTime)), None)
    if lead and late and not (isinstance(lead, HttpStatusError) and lead.status in _GONE):
        return OutOfTime(lead.code, message, late.ends)
    if isinstance(lead, HttpStatusError):
        return HttpStatusError(lead.status, message)
    return UpstreamError(lead.code if lead else "no_source", message)
