"""The probes on a host with none of Linux's protections, as macOS is."""

from relay.sandbox import lockdown
from tests.sandbox.probes import HANDLERS

__all__ = ["HANDLERS", "preload"]


def preload():
    lockdown.is_linux = lambda: False
