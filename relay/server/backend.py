"""What a transport needs from the rest of the relay."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from relay.events import Emit
from relay.settings import Settings
from relay.store import Store
from relay.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Backend:
    settings: Settings
    toolbox: Toolbox
    emit: Emit
    limits: Store
    """Rate-limit buckets, and questions that wait for a user's answer."""
    public_key: Mapping[str, str]
    metrics: Callable[[], bytes]
    health: Callable[[], Awaitable[Mapping[str, str]]]
    """The state of `searxng` and `cache`; already cached and bounded in time."""
