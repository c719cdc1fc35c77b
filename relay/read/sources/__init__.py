"""The registry of sources. `contract` says what a source is."""

from relay.read.sources import (
    browser,
    crawl4ai,
    direct,
    firecrawl,
    github,
    hister,
    index,
    kiwix,
    llms_txt,
    reddit,
    wayback,
    youtube,
)
from relay.read.sources.contract import Resources, Source

SOURCES: list[type[Source]] = [
    index.OfflineIndex,
    github.Github,
    llms_txt.LlmsTxt,
    kiwix.Kiwix,
    hister.Hister,
    youtube.Youtube,
    reddit.Reddit,
    direct.Direct,
    browser.Browser,
    firecrawl.Firecrawl,
    crawl4ai.Crawl4ai,
    wayback.Wayback,
]
"""In the order in which they are asked, except that FETCH_TIERS chooses and orders the general ones."""


def enabled_sources(resources: Resources) -> list[Source]:
    general = {kind.name: kind for kind in SOURCES if kind.stage == "general"}
    kinds = [kind for kind in SOURCES if kind.stage != "general"]
    kinds += [general[name] for name in resources.settings.sources.order]
    return [source for kind in kinds if (source := kind(resources)).enabled]


def describe_source(name: str) -> str:
    return next((kind.description for kind in SOURCES if kind.name == name), "another source")
