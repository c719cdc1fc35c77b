"""Settings of crawls."""

from dataclasses import dataclass

from relay.settings.table import Group


@dataclass(frozen=True)
class CrawlSettings(Group):
    """Crawling"""
