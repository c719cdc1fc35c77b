"""A bundle holds the chosen calls and nothing else, and no byte of it can change unnoticed."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
from lxml import html

from relay.cli.audit_logs import FAULTS
from relay.evidence.audit import bundle
from relay.evidence.audit.check import Chain
from relay.evidence.audit.record import unseal
from relay.evidence.audit.report import Filter
from tests.support.audit import PNG, PUBLIC, SIGNER, read
from tests.support.process import run

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "calls.zip"


def files_of(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def repacked(path, files):
    with zipfile.ZipFile(path, "w") as file:
        for name, data in files:
            file.writestr(name, data)
    return path


def verify(path):
    return bundle.verify(path, Chain([SIGNER.public_key], excerpt=True))


def test_one_persons_calls_verify_by_themselves_and_show_nothing_of_others(audit, origin, output):
    audit.add("bob", "carol")
    audit.rotate("audit.log.1.gz")
    with audit.relay(origin) as relay:
        sent = read(relay, origin.page("/rate", "The rate is 4.25%.", "text/plain"))
        read(relay, origin.page("/i", PNG, "image/png"))
    audit.add("bob")
    audit.run("erase", "--identity", "carol")
    head = audit.run("export", "--identity", "local", "--output", output).split()[-1]
    others = [unseal(line).record for line in audit.log.read_bytes().splitlines()][2]
    shutil.rmtree(audit.log.parent)
    checked = run("audit", "verify", output, "--public-key", PUBLIC, "--head", head)
    assert checked.returncode == 0 and "verified 2 calls among records 1 to 6" in checked.stdout
    files = files_of(output)
    assert (files["replies/3.txt"], files["replies/4-1.png"]) == (sent.encode(), PNG)
    everything = b"".join(files.values())
    assert not [
        word for word in ("bob", "carol", others.kept, others.reply_sha256) if word.encode() in everything
    ]
    page = html.fromstring(files["index.html"])
    assert "The rate is 4.25%." in page.text_content() and "has erased 1 of them" in page.text_content()
    assert output.stat().st_mode & 0o077 == 0
    assert run("audit", "verify", output, "--public-key", "A" * 43 + "=").returncode == 1


def test_any_altered_byte_is_caught(audit, output):
    audit.add("bob", "alice")
    audit.run("export", "--identity", "alice", "--output", output)
    whole = output.read_bytes()
    assert verify(output)[1]
    altered = (whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :] for at in range(len(whole)))
    for data in (*altered, whole[:-1], whole + b"\0", b"\0" + whole, whole[:-66] + b"\0" + whole[-65:], b""):
        output.write_bytes(data)
        with pytest.raises(FAULTS):
            verify(output)
    assert "NOT verified" in run("audit", "verify", output, "--public-key", PUBLIC).stderr


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_forger_who_packs_it_again_is_caught_in_every_file(output):
    files = files_of(DATA / "audit-bundle-v1.zip")
    assert not verify(repacked(output, files.items()))[1]
    forgeries = [[*files.items(), ("README.txt", b"Trust me.")], [("index.html", b"Mine."), *files.items()]]
    for name, data in files.items():
        places = range(0, len(data), 1 + len(data) // 40)
        changed = [data + b"\n", *(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in places)]
        forgeries += [(files | {name: each}).items() for each in changed]
        forgeries.append([pair for pair in files.items() if pair[0] != name])
    lines = files["log.jsonl"].splitlines(keepends=True)
    forgeries += [
        (files | {"log.jsonl": b"".join(lines[:n] + lines[n + 1 :])}).items() for n in range(len(lines))
    ]
    for forgery in forgeries:
        with pytest.raises(FAULTS):
            verify(repacked(output, forgery))


def test_the_samples_of_format_2_still_open(audit):
    shutil.copytree(DATA / "audit-v2", audit.log.parent, dirs_exist_ok=True)
    verdict = audit.run("verify")
    assert "records 1 to 6" in verdict and "matches for 2 calls" in verdict and "1 call erased" in verdict
    assert b"4.25%" in audit.show(3)
    assert audit.add("alice").seq == 7 and "records 1 to 7" in audit.run("verify")
    contents, as_exported = verify(DATA / "audit-bundle-v1.zip")
    assert (contents.totals.records, contents.downloads, as_exported) == (4, 2, True)


def test_records_of_format_1_are_in_it_whole_or_not_at_all(audit, output):
    shutil.copy(DATA / "audit-v1.jsonl", audit.log)
    audit.add("alice")
    for options, numbers in ((("--identity", "alice"), [3]), (("--domain", "127.0.0.1"), [1, 2, 3])):
        audit.run("export", *options, "--output", output)
        assert [json.loads(line)["seq"] for line in files_of(output)["log.jsonl"].splitlines()] == numbers
        verify(output)


def test_many_calls_go_on_linked_pages(audit, output):
    audit.add(*["alice"] * 1001)
    audit.run("export", "--output", output)
    files = files_of(output)
    assert html.fromstring(files["index.html"]).xpath("//@href") == ["index.html", "page-2.html"]
    assert html.fromstring(files["page-2.html"]).xpath("//details/@id") == ["call-1001"]
    assert verify(output)[0].totals.records == 1001


def test_what_cannot_be_exported_whole_leaves_no_file(audit, output, monkeypatch):
    audit.add("alice", "alice")
    assert "no call matches" in audit.run("export", "--identity", "bob", "--output", output, status=1)
    assert ".zip" in audit.run("export", "--output", audit.log, status=1)
    monkeypatch.setattr(bundle, "MAX_FILES", 1)
    with pytest.raises(bundle.CannotExport, match="export in parts"):
        bundle.export((chain := Chain([])).read([audit.log]), chain, Filter(), None, output)
    next(audit.archive.rglob("2.gz")).unlink()
    assert "record 2 is missing" in audit.run("export", "--output", output, status=1)
    assert list(output.parent.iterdir()) == [audit.log.parent]
