"""Settings of the model that expands queries and summarises."""

from dataclasses import dataclass

from relay.settings.table import Group


@dataclass(frozen=True)
class LlmSettings(Group):
    """Language model"""
