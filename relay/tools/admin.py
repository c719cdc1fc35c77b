"""clear_cache and domain_stats."""

from typing import Annotated, Literal

from msgspec import Meta

from relay.caller import Caller
from relay.errors import Refused
from relay.evidence.notices import Say, those_that_apply
from relay.policy.urls import parse_url
from relay.store.cache import Cache
from relay.store.statistics import describe, overview
from relay.store.stores import Stores
from relay.tools.arguments import Arguments
from relay.tools.tool import Tool, ToolReply, as_json


class ClearArguments(Arguments, frozen=True, kw_only=True):
    target: Annotated[Literal["search", "fetch", "crawl", "all"], Meta(description="What to forget")] = "all"


class StatsArguments(Arguments, frozen=True, kw_only=True):
    hostname: Annotated[str, Meta(max_length=2048, description="One host; omit it for totals")] = ""


def clear_cache(cache: Cache, stores: Stores) -> Tool[ClearArguments]:
    async def run(arguments: ClearArguments, caller: Caller) -> ToolReply:
        if cache.shared:
            _require_admin(caller, "The cache is shared between identities, so clearing it")
        data = {"target": arguments.target, "cleared": await cache.clear(arguments.target, caller)}
        notices = those_that_apply({Say.CLEARED_LOCALLY: stores.degraded})
        return ToolReply(content=as_json(data), kind="data", notices=notices, data=data)

    return Tool(
        name="clear_cache",
        title="Clear the cache",
        description="Forget your cached searches, pages or crawls, so that the next call gets them afresh.",
        arguments=ClearArguments,
        run=run,
        open_world=False,
        read_only=False,
    )


def domain_stats(stores: Stores) -> Tool[StatsArguments]:
    domains = stores.domains

    async def run(arguments: StatsArguments, caller: Caller) -> ToolReply:
        _require_admin(caller, "These statistics cover every identity's reading, so seeing them")
        data: object
        if arguments.hostname:
            record = await domains.record(host := parse_url(arguments.hostname).host)
            data = (
                {"found": True, **describe(record, domains.now_ms())}
                if record
                else {"found": False, "domain": host}
            )
            newer = 0
        else:
            everything = await domains.everything()
            data, newer = overview(everything.records, domains.now_ms()), everything.newer
        notices = those_that_apply({Say.NEWER_RECORDS: newer, Say.SEEN_LOCALLY: stores.degraded})
        return ToolReply(content=as_json(data), kind="data", notices=notices, data=data)

    return Tool(
        name="domain_stats",
        title="Domain statistics",
        description=(
            "How well each source has served a host in the last 30 days (tier1 Firecrawl, tier2 Crawl4AI, "
            "tier3 direct, tier4 Wayback) and what the host offers; or totals and the failing hosts."
        ),
        arguments=StatsArguments,
        run=run,
        open_world=False,
    )


def _require_admin(caller: Caller, action: str) -> None:
    if not caller.admin:
        raise Refused(
            "not_admin", f"{action} needs an admin. The operator names those in MCP_ADMIN_IDENTITIES."
        )
