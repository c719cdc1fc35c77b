"""Better ways to the pages of particular sites, tried before a direct fetch."""

from collections.abc import Awaitable, Callable, Iterable, Iterator

from relay.events import Emit
from relay.net.services import ServiceClient
from relay.policy.domains import Domains
from relay.read.fast.github import Github
from relay.read.fast.hister import Hister
from relay.read.fast.kiwix import Kiwix
from relay.read.fast.llms_txt import LlmsTxt
from relay.read.fast.reddit import Reddit
from relay.read.fast.youtube import Youtube
from relay.read.gate import Gate
from relay.read.parser import Parser
from relay.read.source import FastPath
from relay.settings import Settings
from relay.store.cache import Cache


def fast_paths(
    settings: Settings,
    gate: Gate,
    services: ServiceClient,
    parser: Parser,
    cache: Cache,
    domains: Domains,
    emit: Emit,
) -> list[FastPath]:
    """In the order in which they are tried."""
    chosen = settings.fast_paths
    paths: list[FastPath] = [
        Github(chosen.github_token, gate, parser),
        LlmsTxt(gate, parser, cache, domains, emit),
    ]
    if chosen.kiwix_url:
        paths.append(Kiwix(chosen.kiwix_url, services, parser))
    if chosen.hister_url:
        paths.append(Hister(chosen.hister_url, chosen.hister_token, services, parser))
    if chosen.youtube:
        paths.append(Youtube(gate, parser, robots=not chosen.youtube_ignore_robots))
    if chosen.reddit:
        paths.append(Reddit(gate, parser, robots=not chosen.reddit_ignore_robots))
    return paths


def checks(paths: Iterable[FastPath]) -> Iterator[tuple[str, Callable[[], Awaitable[str]]]]:
    """For `relay doctor`: only what the operator has named is contacted."""
    for path in paths:
        if isinstance(path, Kiwix | Hister):
            yield path.name.title(), path.diagnose
        elif isinstance(path, Github) and path.has_token:
            yield "GitHub", path.diagnose
