"""Events of a search."""

from relay.events import Event


class SearxngAnswered(Event, frozen=True):
    level = "debug"
    msg = "searxng round trip"
    seconds: float


class SearchDegraded(Event, frozen=True):
    level = "warn"
    msg = "searxng search was degraded: some engines did not respond"
    unresponsive_engines: tuple[str, ...]
    unresponsive_count: int
    detail: str
    query: str
    results: int
    hint: str = "results are incomplete; check the named engines in your SearXNG instance"


class SearchCompleted(Event, frozen=True):
    msg = "search completed"
    query: str
    page: int
    results: int
    categories: str
    from_cache: bool


class CatalogUnavailable(Event, frozen=True):
    level = "warn"
    msg = "searxng's list of engines could not be read"
    error: str
    hint: str = "let the relay reach /config, so that it can check names of engines and categories"
