"""Settings of the optional event sinks."""

from dataclasses import dataclass

from relay.settings.table import Group


@dataclass(frozen=True)
class TelemetrySettings(Group):
    """OpenTelemetry and NATS"""
