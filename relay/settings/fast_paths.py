"""Settings of the sources that serve particular sites."""

from dataclasses import dataclass

from relay.settings.table import Group


@dataclass(frozen=True)
class FastPathSettings(Group):
    """Fast paths"""
