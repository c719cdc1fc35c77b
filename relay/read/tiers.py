"""The sources that the settings name, in their order."""

from collections.abc import Awaitable, Callable, Iterator

from relay.document import SourceName
from relay.net.services import ServiceClient
from relay.read.crawl4ai import Crawl4ai
from relay.read.firecrawl import Firecrawl
from relay.read.gate import Gate
from relay.read.parser import Parser
from relay.read.tier import Direct, Tier
from relay.read.wayback import Wayback
from relay.settings.sources import SourceSettings


class Tiers:
    def __init__(self, settings: SourceSettings, services: ServiceClient, gate: Gate, parser: Parser) -> None:
        firecrawl = Firecrawl(settings, services, gate, parser)
        self._services = (
            firecrawl,
            Crawl4ai(settings, services, gate, parser),
            Wayback(settings, gate, parser),
        )
        known: dict[SourceName, Tier] = {each.name: each for each in self._services}
        known["direct"] = Direct(gate, parser)
        self.in_order = [known[name] for name in settings.order]
        self.firecrawl = firecrawl if firecrawl in self.in_order else None

    def checks(self) -> Iterator[tuple[str, Callable[[], Awaitable[str]]]]:
        """For `relay doctor`."""
        return ((each.title, each.diagnose) for each in self._services if each in self.in_order)
