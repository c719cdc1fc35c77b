"""Which calls `report`, `export` and `erase` work on.

A bundle cannot be called back, nor an erasure undone, so an unclear option is refused.
"""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from relay.cli.terminal import show
from relay.errors import BadArgument
from relay.evidence.audit.record import SealedLine
from relay.evidence.audit.report import Filter
from relay.policy.urls import parse_url

_MAX_NAMED = 5


def chosen_by(options: Namespace) -> Filter:
    identity, domain, since, until = (
        _one(options, name) for name in ("identity", "domain", "since", "until")
    )
    wanted = Filter(identity, _host(domain), _moment(since, "--since"), _moment(until, "--until"))
    if wanted.since and wanted.until and wanted.since >= wanted.until:
        raise BadArgument("time", "--since must be earlier than --until")
    return wanted


def minding_spelling(lines: Iterable[SealedLine], identity: str) -> Iterator[SealedLine]:
    """Passes them on. At their end, it names the identities that `identity` may have been meant for.

    Raises if only those have calls: "no calls" would be a wrong answer about that person.
    """
    meant, found, similar = set(map(_loosely, identity.split(","))) - {""}, False, set[str]()
    for whole in lines:
        if (name := whole.record.identity) == identity:
            found = True
        elif meant and len(similar) < _MAX_NAMED and _loosely(name) in meant:
            similar.add(name)
        yield whole
    names = ", ".join(map(repr, sorted(similar)))
    if similar and not found:
        raise BadArgument(
            "filter", f"no call has the identity {identity!r}, but the log has {names}: give one exact name"
        )
    if similar:
        show(f"warning: NOT chosen, since their spelling differs: {names}", error=True)


def _loosely(identity: str) -> str:
    return identity.strip().casefold().removeprefix("oauth:")


def _one(options: Namespace, name: str) -> str:
    values: list[str] | None = getattr(options, name)
    if values is None:
        return ""
    if len(set(values)) > 1:
        raise BadArgument("filter", f"--{name} takes one value: run the command once for each")
    # As from a shell's variable that was never set.
    if not values[0].strip():
        raise BadArgument(
            "filter", f"--{name} is empty: give it a value, or leave it out to choose all calls"
        )
    return values[0]


def _host(domain: str) -> str:
    if not domain:
        return ""
    try:
        url = parse_url(domain)
    except BadArgument:
        url = None
    if not url or url.target != "/":
        raise BadArgument(
            "filter", "--domain takes one domain with no path, as example.com; it covers its subdomains"
        )
    return url.host


def _moment(text: str, option: str) -> datetime | None:
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise BadArgument(
            "time", f"{option} takes a date or a time, as 2027-01-31 or 2027-01-31T09:00"
        ) from None
    # Until a day means through that day.
    if option == "--until" and len(text) <= len("2027-01-31"):
        moment += timedelta(days=1)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
