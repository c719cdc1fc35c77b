"""The probes with Landlock as the only barrier, to show that it holds by itself."""

from relay.sandbox import lockdown
from tests.sandbox.probes import HANDLERS

__all__ = ["HANDLERS", "preload"]


def preload():
    lockdown._seccomp = lambda **_: False
    lockdown._rlimits = lambda *_: False
