"""Settings of HTTPS."""

from dataclasses import dataclass

from relay.settings.table import Group


@dataclass(frozen=True)
class TlsSettings(Group):
    """TLS"""
