"""Which sources are asked for a page, and in which order. Pure functions, which go by traits.

No source can read every page. The site itself is cheap and usually right, an API gives cleaner text for a few
sites, a browser is slow but runs scripts, and an archive has only old copies. So the order is:

1. The cache, and then `local` sources, which answer from this machine.
2. `shortcut` sources that claim the URL. Whatever goes wrong with one, the next source is asked.
3. `general` sources, as FETCH_TIERS orders them, less those that the operator or past failures rule out for
   this host. A browser is dropped once the site's own answer shows that it would not help. The relay's own
   stands by: it costs an ordinary read nothing, and joins in only if the page turns out to need scripts.

`attempt` goes through the steps, and gives each source a share of the time that is left.
"""

from collections.abc import Sequence, Set
from itertools import dropwhile
from typing import Literal, NamedTuple

from relay.policy import extensions
from relay.read.request import ReadRequest
from relay.read.sources.contract import DIRECT, Source


class Steps(NamedTuple):
    first: list[Source]
    spare: list[Source]
    """Skipped for their past failures, but still asked if the others cannot reach the site at all."""
    skipped: dict[str, Literal["low_success_rate", "operator_override"]]
    standby: Source | None = None


def wants_browser(request: ReadRequest) -> bool:
    """Whether the call says so itself, before anything is known of the page."""
    options, url = request.options, request.url
    is_screenshot = options.pictures and extensions.of(url.path) not in extensions.NOT_WEB_PAGES
    return bool(options.render or options.wait_for_selector or url.route or is_screenshot)


def local(request: ReadRequest, sources: Sequence[Source], *, has_login: bool) -> list[Source]:
    if has_login or request.options.render:
        return []
    return [each for each in sources if each.stage == "local" and each.claims(request)]


def shortcuts(request: ReadRequest, sources: Sequence[Source], *, has_login: bool) -> list[Source]:
    options = request.options
    if has_login or options.crawling or wants_browser(request):
        return []
    return [
        each
        for each in sources
        if each.stage == "shortcut"
        and (each.live or not options.refresh)
        and (each.gives_html or not options.target_selector)
        and each.claims(request)
    ]


def general(request: ReadRequest, sources: Sequence[Source]) -> Steps:
    options = request.options
    usable = (each for each in sources if each.stage == "general" and (each.live or not options.crawling))
    ordered = [each for each in usable if each.claims(request)]
    is_file = extensions.of(request.url.path) in extensions.NOT_WEB_PAGES
    if wants_browser(request) and not is_file:
        # An outside service gives no screenshot.
        ordered.sort(key=lambda each: not (each.stands_by if options.pictures else each.runs_scripts))
        return Steps(ordered, [], {})
    if options.indexing or is_file:
        ordered.sort(key=lambda each: each.name != DIRECT)
    after_site = dropwhile(lambda each: each.name != DIRECT, ordered)
    standby = next((each for each in after_site if each.stands_by), None)
    return Steps([each for each in ordered if each is not standby], [], {}, standby)


def without_skipped(planned: Steps, overridden: Set[str], poor: Set[str]) -> Steps:
    """The operator cannot skip every source, and past failures cannot skip every way to the live page."""
    ordered = planned.first
    kept = [each for each in ordered if each.name not in overridden] or ordered[-1:]
    good = [each for each in kept if each.name not in poor]
    live = [each for each in kept if each.live]
    if not any(each.live for each in good):
        good = [each for each in kept if each in good or each in live[-1:]] or kept[-1:]
    steps = Steps(good, [each for each in live if each not in good], {}, planned.standby)
    for each in ordered:
        if each not in good:
            steps.skipped[each.name] = "low_success_rate" if each in kept else "operator_override"
    return steps
