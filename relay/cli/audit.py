"""`relay audit verify` and `relay audit report`."""

import re
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from relay.cli.terminal import show
from relay.cli.verify import public_keys
from relay.errors import BadArgument, RelayError
from relay.evidence.audit.check import BrokenChain, Chain
from relay.evidence.audit.file import head_path, parse_head
from relay.evidence.audit.record import AuditRecord, NewerFormat
from relay.evidence.audit.report import Filter, html_page, text_lines
from relay.policy.urls import parse_url


def verify(options: Namespace, environ: Mapping[str, str]) -> int:
    paths = [Path(name) for name in options.files]
    anchors = [_anchor(text) for text in options.head or ()]
    chain = Chain(public_keys(options.public_key), anchors + _own_heads(paths))
    deque(_follow(chain, paths), 0)
    if not chain.seq:
        raise RelayError("audit", "NOT verified: there is no record to verify")
    show(f"verified {_extent(chain)}\nhead {chain.seq}:{chain.hash}")
    for place in chain.torn:
        show(f"note: a write was cut short at {place}; that call got no answer", error=True)
    return 0


def report(options: Namespace, environ: Mapping[str, str]) -> int:
    paths = [Path(name) for name in options.files]
    wanted = Filter(
        options.identity or "",
        parse_url(options.domain).host if options.domain else "",
        _moment(options.since, "--since"),
        _moment(options.until, "--until"),
    )
    keys = public_keys(options.public_key or [])
    chain = Chain(keys, _own_heads(paths))
    faults: list[str] = []

    def included() -> Iterator[AuditRecord]:
        try:
            yield from filter(wanted.includes, _follow(chain, paths))
        except BadArgument:
            raise
        except RelayError as error:
            faults.append(f"{error}. This report stops there.")

    def verdict() -> str:
        if keys and chain.seq:
            return faults[0] if faults else f"Verified: {_extent(chain)} are signed, unaltered and in order."
        return faults[0] if faults else "Signatures were not checked: give --public-key to do so."

    if options.format == "html":
        records = list(included())
        lines = html_page(records, wanted.describe(), verdict(), bool(keys and chain.seq and not faults))
    else:
        lines = _json_lines(included()) if options.format == "json" else text_lines(included())
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines)
    show(verdict(), error=True)
    return 1 if faults else 0


def _json_lines(records: Iterator[AuditRecord]) -> Iterator[str]:
    """One array, with a record on each line."""
    opening = "["
    for record in records:
        yield opening + msgspec.json.encode(record).decode()
        opening = ","
    yield "[]" if opening == "[" else "]"


def _follow(chain: Chain, paths: list[Path]) -> Iterator[AuditRecord]:
    if missing := [path for path in paths if not path.is_file()]:
        raise BadArgument("file", f"cannot read {missing[0]}: it is not a file")
    try:
        yield from chain.follow(paths)
    except (BrokenChain, NewerFormat) as error:
        raise RelayError("audit", f"NOT verified: {error}") from None


def _own_heads(paths: list[Path]) -> list[tuple[int, str]]:
    """The head beside a live log. Read before the log is, so that a write in between does no harm."""
    heads = []
    for path in paths:
        with suppress(OSError):
            # A log that was just rotated is empty, and its head speaks of the file before it.
            if path.stat().st_size or len(paths) > 1:
                heads.append(parse_head(head_path(path).read_bytes()))
    return heads


def _extent(chain: Chain) -> str:
    earlier = " (earlier ones are in a file that was not given)" if chain.first > 1 else ""
    return f"records {chain.first} to {chain.seq}{earlier}"


def _anchor(text: str) -> tuple[int, str]:
    if not (found := re.fullmatch(r"([0-9]{1,18})(?::([0-9a-f]{8,64}))?", text.strip().lower())):
        raise BadArgument("head", "--head takes a record's number and hash, as SEQ:HASH")
    return int(found[1]), found[2] or ""


def _moment(text: str | None, option: str) -> datetime | None:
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
