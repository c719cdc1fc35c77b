"""What is left out of a search, or put first, for its address."""

from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote

from msgspec.structs import replace

from relay.errors import BadValue
from relay.policy.urls import DEFAULT_PORTS, Url, parse_url
from relay.search.results import Found, Infobox, Record, SearchResult
from relay.settings.domains import DomainList

MAX_SITES = 20

Test = Callable[[Url], bool]
Linking = TypeVar("Linking", SearchResult, Record, Infobox)


def located(url: str) -> Url:
    """A result's URL is canonical already, and parsing it again would double the cost of a cached search."""
    scheme, _, authority, target = url.split("/", 3)
    if "[" in authority:
        return parse_url(url)
    host, _, port = authority.partition(":")
    return Url(scheme[:-1], host, int(port or DEFAULT_PORTS[scheme[:-1]]), "/" + target.partition("#")[0])


class Sites:
    """The `site` argument. Some engines ignore the operator, so it is enforced on their results too."""

    def __init__(self, entries: tuple[str, ...]) -> None:
        names = [word.removeprefix("site:") for entry in entries for word in entry.split() if word != "OR"]
        if len(names) > MAX_SITES:
            raise BadValue("site", f"takes at most {MAX_SITES} domains")
        try:
            self._domains = DomainList(names)
        except ValueError as error:
            raise BadValue("site", f"is wrong: {error}") from None

    @property
    def hosts(self) -> list[str]:
        return [place.partition("/")[0] for place in self._domains.places]

    def includes(self, url: str) -> bool:
        return not self._domains or self._domains.surely_covers(located(url))

    def narrowed(self, text: str) -> str:
        operators = [f"site:{quote(place, '/:')}" for place in self._domains.places]
        if len(operators) > 1:
            return f"{text} ({' OR '.join(operators)})"
        return " ".join([text, *operators])

    def enforced(self, found: Found) -> Found:
        if not self._domains:
            return found
        kept = tuple(result for result in found.results if self.includes(result.url))
        return replace(
            found, results=kept, records=(), off_site=len(found.results + found.records) - len(kept)
        )


def without(found: Found, denied: Test) -> Found:
    """Less every entry that comes from a denied address or points to one."""

    def allowed(url: str) -> bool:
        return not url or not denied(located(url))

    def permitted(entry: Linking) -> Linking:
        links = tuple(link for link in entry.links if allowed(link[1]))
        return entry if links == entry.links else replace(entry, links=links)

    results = tuple(permitted(one) for one in found.results if allowed(one.url) and allowed(one.image))
    # A record that holds a denied address is most likely a copy of that page.
    records = tuple(record for record in found.records if permitted(record) is record)
    answers = tuple(answer for answer in found.answers if allowed(answer.url))
    # An infobox's first link is where its text came from.
    boxes = tuple(permitted(box) for box in found.infoboxes if not box.links or allowed(box.links[0][1]))
    kept = replace(found, results=results, records=records, answers=answers, infoboxes=boxes)
    return replace(kept, blocked=found.blocked + _entries(found) - _entries(kept))


def attributed(found: Found) -> Found:
    """Less the records, answers and infoboxes that name no source, which no allow list can vouch for."""
    answers = tuple(answer for answer in found.answers if answer.url)
    boxes = tuple(box for box in found.infoboxes if box.links)
    records = tuple(record for record in found.records if record.links)
    dropped = len(found.answers + found.infoboxes + found.records) - len(answers + boxes + records)
    return replace(found, records=records, answers=answers, infoboxes=boxes, blocked=found.blocked + dropped)


def _entries(found: Found) -> int:
    links = sum(len(entry.links) for entry in found.results + found.infoboxes)
    return len(found.results) + len(found.records) + len(found.answers) + links


def first(found: Found, favoured: Test) -> Found:
    return replace(
        found, results=tuple(sorted(found.results, key=lambda one: not favoured(located(one.url))))
    )
