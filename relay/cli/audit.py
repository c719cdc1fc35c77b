"""`relay audit verify`, `report` and `show`."""

import base64
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path

import msgspec

from relay.cli import terminal
from relay.cli.audit_choice import chosen_by, minding_spelling
from relay.cli.audit_logs import FAULTS, NO_ARCHIVE, Logs, counted, verifying
from relay.errors import RelayError
from relay.evidence.audit import page
from relay.evidence.audit.archive import NotKept
from relay.evidence.audit.check import Chain
from relay.evidence.audit.disk import make_folder, write_file
from relay.evidence.audit.kept import Kept, part_names
from relay.evidence.audit.record import ERASED, AuditRecord, SealedLine
from relay.evidence.audit.report import text_lines


def verify(options: Namespace, environ: Mapping[str, str]) -> int:
    logs = Logs(options)
    if any(map(_is_zip, logs.paths)):
        from relay.cli.audit_export import verify_bundles

        return verify_bundles(logs)
    chain, replies = logs.chain, _Replies(logs)
    with verifying():
        for whole in logs.read():
            replies.check(whole.record)
    if not chain.seq:
        raise RelayError("audit", "NOT verified: there is no record to verify")
    end = f", but the log's end is unproven: {why}" if (why := logs.unproven_end()) else ""
    terminal.show(
        "\n".join([f"verified {logs.extent()}{end}", *replies.findings(), f"head {chain.seq}:{chain.hash}"])
    )
    for place in chain.torn:
        terminal.show(f"note: a write was cut short at {place}; that call got no answer", error=True)
    return 0


def report(options: Namespace, environ: Mapping[str, str]) -> int:
    wanted, logs = chosen_by(options), Logs(options)
    chain, replies = logs.chain, _Replies(logs)
    faults: list[str] = []

    def included() -> Iterator[SealedLine]:
        try:
            for whole in minding_spelling(logs.read(), wanted.identity):
                if wanted.includes(whole.record):
                    if options.format == "html":
                        replies.check(whole.record)
                    yield whole
        except FAULTS as error:
            faults.append(f"NOT verified: {error}. This report stops there.")

    def verdict() -> tuple[str, str]:
        """With its style in the HTML page."""
        if faults or not (logs.keys and chain.seq):
            return faults[0] if faults else "Signatures were not checked: give --public-key to do so.", ""
        sound = f"{logs.extent()} are signed, unaltered and in order"
        more = "".join(f" {line[0].upper()}{line[1:]}." for line in replies.findings())
        if why := logs.unproven_end():
            return f"The log's end is unproven: {why}. Up to there, {sound}.{more}", "open"
        return f"Verified: {sound}.{more}", "sound"

    def html() -> Iterator[str]:
        """The verdict and the totals come first, so the log is read twice."""
        totals = page.Totals()
        for whole in included():
            totals.add(whole.record)
        words, style = verdict()
        yield page.opening("What agents searched and read")
        yield f'<p class="verdict {style}">{page.inert(words)}</p>'
        yield f"<p>{page.inert(wanted.describe())}: {totals.records:,} records. Times are UTC.</p>"
        yield totals.tables()
        again = Chain(logs.keys, [(chain.seq, chain.hash)], quick=True).read(logs.paths)
        chosen = (whole for whole in again if wanted.includes(whole.record))
        yield from page.calls(islice(chosen, totals.records), replies.load, totals)

    if options.format == "html":
        lines = html()
    elif options.format == "json":
        lines = _json_lines(included())
    else:
        lines = text_lines(whole.record for whole in included())
    with verifying():
        sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines)
    terminal.show(verdict()[0], error=True)
    return 1 if faults else 0


def show(options: Namespace, environ: Mapping[str, str]) -> int:
    logs, name = Logs(options, quick=True), options.record.strip().lstrip("#").lower()
    found: list[AuditRecord] = []
    with verifying():
        for whole in logs.read():
            record = whole.record
            corrects = found and record.request_id and record.request_id == found[0].request_id
            if corrects or (name and name in (str(record.seq), record.request_id, record.nonce)):
                logs.chain.authenticate(whole)
                found.append(record)
        if not found:
            erased = ", or it was erased" * bool(logs.chain.erased and not name.isdecimal())
            raise RelayError(
                "audit", f"no record in {logs.extent()} has that number, request_id or nonce{erased}"
            )
        record = found[0]
        kept = _reply_of(record, logs)
    _print(kept, options.json)
    if options.output:
        make_folder(folder := Path(options.output))
        for file, (_, data) in zip(part_names(record), kept.parts(), strict=True):
            write_file(folder / file, [data])
    elif kept.images and not options.json:
        terminal.show(
            f"note: the reply also has {counted(len(kept.images), 'image')}: add --output FOLDER", error=True
        )
    for later in found[1:]:
        terminal.show(f"note: record {later.seq} says that this reply never reached its caller", error=True)
    return 0


def _reply_of(record: AuditRecord, logs: Logs) -> Kept:
    if record.outcome == ERASED or record.seq in logs.chain.erased:
        why = "was erased"
    elif not record.reply_sha256:
        why = f"has no reply from a tool: its outcome is `{record.outcome}`"
    elif not record.kept:
        since = "it is of format 1" if record.v == 1 else "AUDIT_CONTENT was off"
        why = f"has a reply that was not kept, since {since}. Its SHA-256 is {record.reply_sha256}"
    else:
        return logs.required_archive().load(record)
    raise RelayError("audit", f"record {record.seq} {why}")


def _print(kept: Kept, as_json: bool) -> None:
    text = kept.text or ""
    if as_json:
        images = (
            {"type": "image", "data": base64.b64encode(data).decode(), "mimeType": kind}
            for kind, data in kept.images
        )
        text = msgspec.json.encode([{"type": "text", "text": text}, *images]).decode() + "\n"
    if sys.stdout.isatty():
        terminal.show(text)
    else:
        sys.stdout.buffer.write(text.encode())


class _Replies:
    """Checks the archive against the records."""

    def __init__(self, logs: Logs) -> None:
        self._logs = logs
        self._checked = self._unchecked = 0
        self._check_body: Callable[[str], int] = lru_cache(10_000)(
            lambda digest: len(logs.required_archive().body(digest))
        )

    def check(self, record: AuditRecord) -> None:
        if not record.kept:
            return
        if not (archive := self._logs.archive()):
            self._unchecked += 1
            return
        try:
            archive.file(record)
            for digest in record.originals:
                self._check_body(digest)
        except NotKept:
            self._logs.chain.lacks(record)
        else:
            self._checked += 1

    def load(self, record: AuditRecord) -> Kept | str:
        if record.seq in self._logs.chain.erased:
            return "This call is being erased."
        if not (archive := self._logs.archive()):
            return f"Its reply cannot be shown: {NO_ARCHIVE}."
        try:
            return archive.load(record)
        except NotKept:
            return "Its reply is missing from the archive."

    def findings(self) -> Iterator[str]:
        if self._checked:
            yield f"the archive matches for {counted(self._checked, 'call')}"
        if self._unchecked:
            yield f"{counted(self._unchecked, 'reply', 'replies')} NOT checked: {NO_ARCHIVE}"
        if erased := len(self._logs.chain.without_contents):
            yield f"{counted(erased, 'call')} erased, as signed records in the log say"
        if left := len(self._logs.unfinished()):
            yield f"the erasure of {counted(left, 'call')} is UNFINISHED: run `relay audit erase --finish`"


def _json_lines(records: Iterator[SealedLine]) -> Iterator[str]:
    """One array, with a record on each line."""
    opening = "["
    for whole in records:
        yield opening + msgspec.json.encode(whole.fields()).decode()
        opening = ","
    yield "[]" if opening == "[" else "]"


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() == ".zip" or file.read(2) == b"PK"
