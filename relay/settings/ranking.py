"""Settings of how search results are ordered and filtered."""

from dataclasses import dataclass

from relay.settings.table import Group


@dataclass(frozen=True)
class RankingSettings(Group):
    """Ranking and domains"""
