"""Settings of the sources that a page is asked from."""

from dataclasses import dataclass

from relay.settings.table import Group


@dataclass(frozen=True)
class SourceSettings(Group):
    """Sources of pages"""
