"""crawl_site."""

import re
from typing import Annotated
from urllib.parse import unquote

from msgspec import Meta

from relay.caller import Caller
from relay.evidence.fence import fitting
from relay.evidence.notices import Notice, Say, those_that_apply
from relay.policy.urls import Url, parse_url
from relay.research.frontier import CrawlPlan
from relay.research.manifest import CrawlManifest, ManifestEntry, Manifests
from relay.settings.crawl import MAX_PAGES, CrawlSettings
from relay.tools.arguments import UrlArguments
from relay.tools.pages import ago
from relay.tools.tool import Tool, ToolReply


class CrawlArguments(UrlArguments, frozen=True, kw_only=True):
    url: Annotated[str, Meta(description="Page or sitemap to start from")]
    max_pages: Annotated[int, Meta(ge=1, le=MAX_PAGES)] | None = None
    query: Annotated[str, Meta(max_length=1000, description="Rank the pages by this")] = ""
    include_path: Annotated[str, Meta(max_length=500, description="Only this path prefix, like /docs")] = ""
    exclude_path: Annotated[str, Meta(max_length=500, description="Skip this path prefix")] = ""
    same_domain_only: bool = True
    bfs: Annotated[bool, Meta(description="Follow links, not only the sitemap")] | None = None

    def extras(self) -> list[str]:
        """The site may see `include_path`: a crawl that finds no page under it requests that path."""
        return [unquote(part) for part in _prefix(self.include_path, parse_url(self.url)).split("/") if part]


def crawl_site(manifests: Manifests, settings: CrawlSettings) -> Tool[CrawlArguments]:
    async def run(arguments: CrawlArguments, caller: Caller) -> ToolReply:
        start = parse_url(arguments.url)
        plan = CrawlPlan(
            start=start,
            max_pages=arguments.max_pages or settings.max_pages,
            follow_links=settings.follow_links if arguments.bfs is None else arguments.bfs,
            max_depth=settings.max_depth,
            same_site=arguments.same_domain_only,
            include=_prefix(arguments.include_path, start),
            exclude=_prefix(arguments.exclude_path, start),
            words=tuple(re.findall(r"[a-z0-9]{4,}", arguments.query.lower())[:10]),
            keep_seconds=settings.ttl,
        )
        manifest = await manifests.of(plan, arguments.query, caller)
        content, shown, shortened = _listing(manifest.entries, str(start))
        notices = _notices(manifest, plan, arguments.query)
        if shortened:
            notices.append(Say.SNIPPETS_SHORTENED())
        if left_out := len(manifest.entries) - len(shown):
            notices.append(Say.PAGES_LEFT_OUT(n=left_out))
        return ToolReply(
            content=content,
            source=str(start),
            notices=notices,
            seen=[entry.url for entry in shown],
            cache_age=manifest.cache_age,
            data={"url": str(start), "pages": manifest.entries, "report": manifest.report},
        )

    return Tool(
        name="crawl_site",
        title="Crawl a site",
        description=(
            f"List a site's pages ({settings.max_pages} by default) with titles and snippets, from its "
            "sitemap and links. Reading them afterwards is served from the cache."
        ),
        arguments=CrawlArguments,
        run=run,
        # With the default timeout that is under a minute, after which many clients give up.
        timeout_factor=2,
    )


def _prefix(path: str, start: Url) -> str:
    """The path as it stands in a URL, whether it was given as `docs`, `/docs/*` or a whole URL."""
    if not path:
        return ""
    return parse_url(path.rstrip("*") if "://" in path else "/" + path.strip("*").lstrip("/"), start).path


def _listing(entries: list[ManifestEntry], source: str) -> tuple[str, list[ManifestEntry], bool]:
    """The text, the entries in it, and whether it was cut to fit. Snippets are cut before any page is."""
    for chars in (None, 100, 50, 0):
        blocks = [_block(number, entry, chars) for number, entry in enumerate(entries, 1)]
        text = "\n\n".join(blocks)
        if (room := fitting(text, source)) == len(text):
            return text or "No pages found.", entries, chars is not None
    count = text[: room + 2].count("\n\n")
    return "\n\n".join(blocks[:count]), entries[:count], True


def _block(number: int, entry: ManifestEntry, chars: int | None) -> str:
    title = " ".join(entry.title.split()) or "(no title)"
    snippet = entry.snippet[:chars]
    return f"{number}. {title}\nURL: {entry.url}" + (f"\nSnippet: {snippet}" if snippet else "")


def _notices(manifest: CrawlManifest, plan: CrawlPlan, query: str) -> list[Notice]:
    report, matching = manifest.report, manifest.matching
    notices = those_that_apply(
        {
            Say.PAGES_LISTED: len(manifest.entries),
            Say.PATHS_TOO_NARROW: not manifest.entries and (plan.include or plan.exclude),
            Say.EARLIER_CRAWL: manifest.from_cache,
            Say.PAGES_UNRANKED: query and manifest.entries and matching is None,
            Say.CRAWL_OUT_OF_TIME: report.out_of_time,
            Say.PAGES_UNREAD: report.unread,
            Say.PAGES_TOO_DEEP: report.too_deep,
            Say.PAGES_FAILED: report.failed,
            Say.PAGES_REFUSED: report.refused,
            Say.SITEMAP_FAILED: report.sitemap_failed,
            Say.BY_FIRECRAWL: report.by_firecrawl,
            Say.FIRECRAWL_FAILED: report.firecrawl_failed,
        }
    )
    if manifest.cache_age is not None:
        notices.append(Say.PAGES_CACHED(ago=ago(manifest.cache_age)))
    if matching is not None:
        notices.append(Say.PAGES_RANKED(n=matching))
    return notices
