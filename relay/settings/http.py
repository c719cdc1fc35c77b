"""Settings of the HTTP transport."""

from dataclasses import dataclass

from relay.settings.table import Group


@dataclass(frozen=True)
class HttpSettings(Group):
    """HTTP"""
