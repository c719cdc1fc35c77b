from relay.caller import Caller
from relay.events.sources import SourceTried
from relay.settings import load
from relay.store.stores import open_stores

ALICE, BOB = Caller(identity="alice"), Caller(identity="bob")

PATIENT = {
    "CACHE_COMMAND_TIMEOUT_MS": "60000",
    "CACHE_CONNECT_TIMEOUT_MS": "60000",
    "TOOL_TIMEOUT_SECONDS": "480",
}
"""So that a loaded machine is not taken for a slow Valkey."""


def opened(emit=lambda *_: None, **environ):
    return open_stores(load(PATIENT | {name: str(value) for name, value in environ.items()}), emit)


def tried(outcome, source="direct", domain="example.org"):
    return SourceTried(f"https://{domain}/", domain, source, outcome, "timeout", 0.1)
