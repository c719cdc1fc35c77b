"""What is asked and what was found. Every text in an answer is one clean, bounded line."""

from typing import Literal

from msgspec import Struct

TimeRange = Literal["day", "week", "month", "year"]

MAX_RESULTS = 50


class Query(Struct, frozen=True):
    text: str
    page: int = 1
    categories: tuple[str, ...] = ()
    engines: tuple[str, ...] = ()
    """When given, only these are asked, whatever the categories."""
    language: str = "all"
    time_range: TimeRange | None = None
    safesearch: int = 0
    sites: tuple[str, ...] = ()
    expand: bool | None = None
    """None leaves it to EXPAND_QUERIES."""
    page_size: int = 10
    """For the offline index. SearXNG's engines choose their own."""


class SearchResult(Struct, frozen=True):
    title: str
    url: str
    snippet: str = ""
    engines: tuple[str, ...] = ()
    published: str = ""
    """YYYY-MM-DD, in the source's own time zone."""
    image: str = ""


class Answer(Struct, frozen=True):
    text: str
    url: str = ""


class Infobox(Struct, frozen=True):
    title: str
    text: str = ""
    facts: tuple[tuple[str, str], ...] = ()
    """Label and value."""
    links: tuple[tuple[str, str], ...] = ()
    """Title and URL."""


class EngineFailure(Struct, frozen=True):
    engine: str
    reason: str


class Found(Struct, frozen=True, kw_only=True):
    results: tuple[SearchResult, ...] = ()
    answers: tuple[Answer, ...] = ()
    infoboxes: tuple[Infobox, ...] = ()
    corrections: tuple[str, ...] = ()
    suggestions: tuple[str, ...] = ()
    unresponsive: tuple[EngineFailure, ...] = ()
    skipped: tuple[str, ...] = ()
    """Engines that did not run, for lack of paging or of a time filter."""
    unknown: tuple[str, ...] = ()
    """Engines or categories asked for that the instance does not have."""
    unchecked: bool = False
    """The instance's list of engines was needed for those two, and could not be had."""
    unusable: int = 0
    """Results left out for lack of an http or https URL."""
    foreign: int = 0
    """Results left out because they came from engines other than those asked for."""
    surplus: int = 0
    """Results, answers, facts and the like beyond the number kept."""
    invisible: int = 0
    """Invisible characters removed."""
    duplicates: int = 0
    """Results merged into another for the same page."""
    off_site: int = 0
    """Results left out because they lie outside `site`."""
    blocked: int = 0
    """Results, answers and links left out because the operator blocks their address."""
    variants: tuple[str, ...] = ()
    """The model's other wordings of the query, whose results are among these."""
    variants_failed: int = 0
    expand_error: str = ""
    rerank_error: str = ""
    web_failed: bool = False
    """SearXNG gave nothing, so these are the offline index's results alone."""
    sure: str = ""
    """The URL of a result from the offline index that holds nearly all of the query."""
    index_outdated: bool = False
    terms_ignored: int = 0
    """Words of the query beyond the number that the offline index searches for."""
    from_cache: bool = False
    fetched_at: float = 0
    """When the engines answered, in Unix time."""
    cache_age: int | None = None
    """Seconds since then, if this call took the results from the cache."""

    @property
    def degraded(self) -> bool:
        """Asking again may give a better answer."""
        return any(
            (self.unresponsive, self.unchecked, self.variants_failed, self.expand_error, self.rerank_error)
        )


def describe(failures: tuple[EngineFailure, ...]) -> str:
    return "; ".join(f"{failure.engine}: {failure.reason}" for failure in failures)
