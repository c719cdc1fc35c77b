"""Settings of the store that replicas share."""

from dataclasses import dataclass

from relay.settings.table import Group


@dataclass(frozen=True)
class ValkeySettings(Group):
    """Valkey and domain records"""
