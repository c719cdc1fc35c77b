import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from lxml import html

from relay.evidence.fence import Signer
from relay.settings import load
from tests.support.process import META, run, started

KEY = base64.b64encode(bytes(range(32))).decode()
PUBLIC = Signer(load({"FENCE_SIGNING_KEY": KEY}).fence).describe()["publicKey"]


@pytest.fixture
def audit(tmp_path, origin):
    return {
        "AUDIT_LOG_FILE": tmp_path / "audit.log",
        "FENCE_SIGNING_KEY": KEY,
        "FETCH_ALLOWED_HOSTS": origin.address,
    }


def test_relays_killed_under_load_leave_one_log_with_every_answer(audit, origin):
    params = {
        "name": "searxng_read_url",
        "arguments": {"url": origin.page("/a", "<p>Words.</p>")},
        "_meta": META,
    }

    def answers_until_killed(count):
        with started(**audit) as served:
            process, lines = served.process, []
            for number in range(count + 50):
                request = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
                process.stdin.write(json.dumps(request).encode() + b"\n")
                process.stdin.flush()
                if number >= 50:
                    lines.append(process.stdout.readline())
            process.kill()
            with suppress(OSError):
                lines += process.stdout.readlines()
        return re.findall(rb'next fence, with nonce=\\"(\w+)', b"".join(lines))

    with ThreadPoolExecutor(3) as pool:
        nonces = {
            nonce.decode() for some in pool.map(answers_until_killed, (200, 300, 400)) for nonce in some
        }
    checked = run("audit", "verify", audit["AUDIT_LOG_FILE"], "--public-key", PUBLIC)
    assert checked.returncode == 0, checked.stderr
    records = json.loads(run("audit", "report", audit["AUDIT_LOG_FILE"], "--format", "json").stdout)
    assert len(nonces) >= 900 and nonces <= {record["nonce"] for record in records}
    assert f"the archive matches for {len(records):,} calls" in checked.stdout
    assert len({record["session"] for record in records}) == 3


def test_verify_and_report(audit, origin):
    log, hostile = audit["AUDIT_LOG_FILE"], "<script>alert(1)</script>\n#9 forged"
    run("read", origin.page("/a", "<p>Words.</p>"), "--query", hostile, **audit)
    run("read", "http://localhost:1/", **audit)

    def report(*options):
        return run("audit", "report", log, *options)

    assert [line[:2] for line in report().stdout.splitlines() if line[0] != " "] == ["#1", "#2"]
    for options, count in [
        (("--domain", "LOCALHOST"), 1),
        (("--identity", "local", "--since", "2020-01-01"), 2),
        (("--identity", "bob"), 0),
        (("--until", "2020-01-01"), 0),
    ]:
        assert len(json.loads(report("--json", *options).stdout)) == count
    page = html.fromstring(report("--format", "html", "--public-key", PUBLIC).stdout)
    assert "Verified: records 1 to 2" in page.text_content() and "<script>" in page.text_content()
    assert page.xpath("//script | //*[@href or @src]") == []

    head = run("audit", "verify", log, "--public-key", PUBLIC).stdout.split()[-1]
    first = log.read_bytes().splitlines(keepends=True)[0]
    for path, options in ((log, ()), (log.with_name("copy"), ("--head", head))):
        path.write_bytes(first)
        cut = run("audit", "verify", path, "--public-key", PUBLIC, *options)
        assert cut.returncode == 1 and "record 2 is missing" in cut.stderr
    assert report("--public-key", PUBLIC).returncode == 1


def test_a_log_that_cannot_be_written_stops_the_start(audit, tmp_path):
    failed = run(**audit | {"AUDIT_LOG_FILE": tmp_path / "absent/audit.log"})
    assert failed.returncode == 1 and "AUDIT_LOG_FILE cannot be used" in failed.stderr
