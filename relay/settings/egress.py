"""Settings that widen what the guarded client may reach."""

from dataclasses import dataclass

from relay.settings.table import Group


@dataclass(frozen=True)
class EgressSettings(Group):
    """Internal hosts and proxies"""
