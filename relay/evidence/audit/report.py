"""Who searched and read what, as lines of text or as one HTML page."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from html import escape

from relay.errors import BadArgument
from relay.evidence.audit.record import AuditedSource, AuditRecord
from relay.policy.urls import parse_url

_GAVE = {"metadata": "metadata only", "image": "the image", "nothing": "not shown"}
_OUTCOMES = {
    "ok": "Answered",
    "refused": "Refused",
    "error": "Failed",
    "cancelled": "Cancelled",
    "note": "Note",
}
_TOP_SITES = 25

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430 }
body { margin: 2rem auto; max-width: 80rem; padding: 0 1rem }
h2 { margin-top: 2rem; font-size: 1.15rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .4rem .6rem; border-bottom: 1px solid #d9dee5 }
th { background: #f0f3f7 }
tr { break-inside: avoid }
.summary { width: auto; min-width: 30rem }
.summary :is(td, th):not(:first-child) { text-align: right }
.calls td { overflow-wrap: anywhere }
.calls td:is(:nth-child(-n+2), :last-child) { white-space: nowrap }
.calls td:nth-child(3) { min-width: 7rem }
small { display: block; color: #566173 }
.verdict { padding: .7rem 1rem; border-left: 5px solid #b3261e; background: #fceeed }
.verdict.sound { border-color: #1b7a3d; background: #eaf6ee }
.refused td:last-child { color: #b3261e; font-weight: 600 }
.error td:last-child { color: #8a5a00 }
"""


@dataclass(frozen=True)
class Filter:
    identity: str = ""
    domain: str = ""
    since: datetime | None = None
    until: datetime | None = None

    def includes(self, record: AuditRecord) -> bool:
        if self.identity and record.identity != self.identity:
            return False
        if self.since or self.until:
            at = datetime.fromisoformat(record.time)
            if (self.since and at < self.since) or (self.until and at >= self.until):
                return False
        if not self.domain:
            return True
        urls = [str(record.arguments.get("url", "")), record.url, *record.listed, *record.also_requested]
        urls += (url for source in record.sources for url in (source.url, source.requested_url))
        return any(f".{_host(url)}".endswith(f".{self.domain}") for url in urls)

    def describe(self) -> str:
        parts = [f"{name} {value}" for name, value in vars(self).items() if value]
        return "Only calls with " + ", ".join(parts) if parts else "All calls"


def text_lines(records: Iterable[AuditRecord]) -> Iterator[str]:
    for record in records:
        facts = (f"#{record.seq}", record.time, record.identity, record.outcome, record.tool, _asked(record))
        yield _plain("  ".join(filter(None, facts)))
        yield from (
            _plain(f"    {main}: {detail}" if detail else f"    {main}") for main, detail in _given(record)
        )


def html_page(records: Iterable[AuditRecord], scope: str, verdict: str, sound: bool) -> Iterator[str]:
    """It loads nothing, runs nothing and links to nothing: its URLs came from hostile pages."""
    rows: list[str] = []
    people: defaultdict[str, Counter[str]] = defaultdict(Counter)
    sites: Counter[str] = Counter()
    for record in records:
        rows.append(_row(record))
        if record.tool:
            read = [_host(source.url) for source in record.sources if source.gave != "nothing"]
            sites.update(read)
            searched = "search" in record.tool
            people[record.identity].update(
                {"calls": 1, "searches": searched, "reads": len(read), record.outcome: 1}
            )
    yield (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>Audit report</title><style>{_STYLE}</style><h1>What agents searched and read</h1>"
        f'<p class="verdict{" sound" if sound else ""}">{_html(verdict)}</p>'
        f"<p>{_html(scope)}: {len(rows):,} records. Times are UTC.</p>"
    )
    columns = {
        "calls": "Calls",
        "searches": "Searches",
        "reads": "Reads",
        "refused": "Refused",
        "error": "Failed",
    }
    by_identity = ([name, *(int(counts[key]) for key in columns)] for name, counts in sorted(people.items()))
    yield _summary("By identity", ["Identity", *columns.values()], by_identity)
    yield _summary("Sites read most", ["Site", "Reads"], sites.most_common(_TOP_SITES))
    yield '<h2>Every call</h2><table class="calls">'
    yield _header(["No.", "Time", "Who", "Asked", "Was given", "Outcome"])
    yield from rows
    yield "</table></html>"


def _summary(title: str, names: list[str], rows: Iterable[Iterable[object]]) -> str:
    body = "".join(f"<tr>{''.join(f'<td>{_html(str(cell))}' for cell in row)}" for row in rows)
    return f'<h2>{title}</h2><table class="summary">{_header(names)}{body}</table>' if body else ""


def _header(names: list[str]) -> str:
    return f"<thead><tr>{''.join(f'<th>{name}' for name in names)}</thead>"


def _row(record: AuditRecord) -> str:
    def cell(*entries: tuple[str, str]) -> str:
        return "<td>" + "".join(
            f"<div>{_html(main)}<small>{_html(note)}</small></div>" for main, note in entries
        )

    session = f"session {record.session[:8]}" if record.session else ""
    return (
        f'<tr class="{_html(record.outcome)}"><td>{record.seq}<td>{_html(record.time[:19].replace("T", " "))}'
        f"{cell((record.identity, session))}{cell((_asked(record), record.tool))}{cell(*_given(record))}"
        f"<td>{_html(_OUTCOMES.get(record.outcome, record.outcome))}"
    )


def _asked(record: AuditRecord) -> str:
    given = {name: value for name, value in record.arguments.items() if value not in (None, "", False)}
    url = [str(given.pop("url"))] if "url" in given else []
    return "  ".join(
        url + [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in given.items()]
    )


def _given(record: AuditRecord) -> Iterator[tuple[str, str]]:
    if record.error:
        yield record.error, ""
    else:
        yield from (
            (source.url, _extent(source) + _cached(source.cache_age_seconds)) for source in record.sources
        )
    if record.listed:
        hosts = ", ".join(dict.fromkeys(map(_host, record.listed)))
        yield f"Links listed ({len(record.listed)})", hosts + _cached(record.cache_age_seconds)
    if record.also_requested:
        yield (
            f"Pages also fetched ({len(record.also_requested)})",
            ", ".join(dict.fromkeys(map(_host, record.also_requested))),
        )
    if record.turned_away:
        counts = (f"{count:,} {code}" for code, count in record.turned_away.items())
        yield "Further calls turned away", ", ".join(counts)
    if record.anonymous_refusals:
        yield "Requests refused meanwhile for lack of a valid token", str(record.anonymous_refusals)


def _extent(source: AuditedSource) -> str:
    if source.error or not source.ranges:
        return source.error or _GAVE.get(source.gave, "no text")
    spans = ", ".join(f"{start}-{stop}" for start, stop in source.ranges[:5])
    count = sum(stop - start for start, stop in source.ranges)
    return f"{count:,} characters ({spans}{', …' if source.ranges[5:] else ''}) of text {source.sha256[:12]}"


def _cached(age: int | None) -> str:
    return "" if age is None else f"; from the cache, {age:,} s old"


def _host(url: str) -> str:
    with suppress(BadArgument):
        return parse_url(url).host
    return ""


def _plain(text: str) -> str:
    """With line breaks and invisible characters spelled out."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _html(text: str) -> str:
    return escape(_plain(text))
