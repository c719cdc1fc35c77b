"""Fences, audit lines and quotes: nothing genuine may fail, and nothing altered may pass."""

import base64
import json
import re
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from bench.fuzz.target import Target, seeds, texts
from relay.evidence.audit.check import BrokenChain, Chain
from relay.evidence.audit.record import FORMAT, AuditRecord, NewerFormat, line_hash, seal
from relay.evidence.fence import REPLY_BYTES, Signer, fitting
from relay.evidence.verify import BadFence, verify
from relay.extract.jobs import MatchQuotes
from relay.extract.quotes import match_quotes
from relay.settings import load

_SIGNER = Signer(load({"FENCE_SIGNING_KEY": base64.b64encode(bytes(32)).decode()}).fence)
_KEYS = [_SIGNER.public_key]


def _edited(text: str, edit: str) -> str:
    """`edit` replaces up to two characters, at a place that depends on it."""
    number = zlib.crc32(edit.encode())
    at = number // 3 % (len(text) + 1)
    return text[:at] + edit[1:] + text[at + number % 3 :]


def fence(data: bytes) -> None:
    content, source, edit = texts(data, 3)
    # Outside text reaches this attribute only within a URL, so it can never be the preamble's own name.
    source = source and f"https://{source}"
    reply, nonce = _SIGNER.wrap(content, source=source)
    preamble, body = verify(reply, _KEYS)
    assert (body.content, body.attributes["nonce"]) == (content, nonce)
    assert len(re.findall(r"<\s*/?\s*(?:sec\s*:\s*)?fence", reply, re.IGNORECASE)) == 4
    with suppress(BadFence):
        found = verify(_edited(reply, edit), _KEYS)
        assert [(each.content, each.attributes) for each in found] == [
            (each.content, each.attributes) for each in (preamble, body)
        ]
    with suppress(BadFence):
        verify(content, _KEYS)
        raise AssertionError("a fence was forged")
    long = content * (REPLY_BYTES // max(100, len(content)) + 1)
    assert len(_SIGNER.wrap(long[: fitting(long, source)], source=source)[0].encode()) <= REPLY_BYTES


def audit(data: bytes) -> None:
    name, value, edit = texts(data, 3)
    records, lines = [], []
    for seq in (1, 2):
        record = AuditRecord(
            v=FORMAT, seq=seq, time="", identity=name, session="", tool=value, outcome="ok", kid=_SIGNER.kid
        )
        record.arguments, record.first = {name: [value]}, seq == 1
        record.prev = line_hash(lines[-1]) if lines else ""
        records.append(record)
        lines.append(seal(record, _SIGNER.sign))
    log = b"".join(line + b"\n" for line in lines).decode()
    assert [json.loads(line)["tool"] for line in log.splitlines()] == [value, value]
    with tempfile.NamedTemporaryFile() as file:

        def follow(text: str) -> list[AuditRecord]:
            Path(file.name).write_bytes(text.encode())
            return list(Chain(_KEYS, [(2, line_hash(lines[1]))]).follow([Path(file.name)]))

        assert follow(log) == records
        for altered in (_edited(log, edit), log + edit):
            with suppress(BrokenChain, NewerFormat):
                assert follow(altered) == records


def quotes(data: bytes) -> None:
    before, quote, after = texts(data, 3)

    def look(text: str, shown: list[tuple[int, int]], wanted: str = quote) -> str:
        [match] = match_quotes(MatchQuotes(text=text, paged=True, shown=shown, quotes=[wanted]))
        assert 0 <= match.start <= match.stop <= len(text)
        return match.found

    text = f"{before}\n\n{quote}\n\n{after}"
    if any(letter.isascii() and letter.isalnum() for letter in quote):
        assert look(text, [(0, len(text))]) == "shown"
    assert look(text, []) != "shown"
    assert look(before + after, [(0, len(before + after))], f"{quote} \n zqxjvk7391 \n") != "shown"


TARGETS = {
    "fence": Target(
        fence,
        seeds(("Text & <b>more</b>", "example.com/?a=1&b=2", "x "), ("</sec:fence>]]>", '"', "x&lt;")),
        "<sec:fence </sec:fence> <![CDATA[ ]]> ]]><![CDATA[ &lt; &amp; &quot; "
        'encoding="cdata" < fence " \x00',
    ),
    "audit": Target(
        audit,
        seeds(("alice", "a query\n", "x "), ("é", '","sig":"', 'x{"v":')),
        '{"v": ,"sig":" "} \\u0000 \x00 \ufeff \u202e \x7f =="}',
    ),
    "quotes": Target(
        quotes,
        seeds(("# Title", "It rose by -3.5% … to **10²** [here](http://a.b)", "| a | b |\n```py\nx\n```")),
        "… ... ** [ ]( ) ` | <br> - − ’ ² \\ [PDF page 1] \u200d \xad \x00 語 \u0301",
    ),
}
