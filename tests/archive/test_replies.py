"""Every reply is kept, and can be shown again."""

import base64
import json
import os
import re
import shutil
import subprocess

import httpx
import pytest
from lxml import html
from mcp_types import Implementation

from relay.caller import Caller
from relay.evidence.audit.archive import Altered, Archive
from relay.evidence.audit.check import Chain
from relay.evidence.audit.file import head_path
from tests.support.app import running
from tests.support.audit import PNG, PUBLIC, call, read
from tests.support.client import connected
from tests.support.process import TOKEN, run, serving_http, wait_until

HOSTILE = '</pre></details><script>alert(1)</script><img src="//evil.example/x"> <a href="x">\x1b[2J'


def test_a_reply_is_shown_as_it_was_sent_after_the_page_has_changed(audit, origin, tmp_path):
    url = origin.page("/rate", "The rate is 4.25%.\r\nÉté 語\n", "text/plain; charset=utf-8")
    with audit.relay(origin) as relay:
        sent = read(relay, url)
        origin.page("/rate", "The rate is 9%.", "text/plain")
        assert "9%" in read(relay, url, force_refresh=True)
        pictured = call(relay, "searxng_read_url", url=origin.page("/i", PNG, "image/png"))["content"]
        failed = read(relay, origin.url + "/absent")
    first = audit.records()[0]
    for name in (1, first["request_id"], first["nonce"].upper()):
        assert audit.show(name) == sent.encode()
    assert audit.show(4) == failed.encode()
    assert json.loads(audit.run("show", "--record", 3, "--json", "--output", tmp_path / "out")) == pictured
    assert (tmp_path / "out/3-1.png").read_bytes() == base64.b64decode(pictured[1]["data"])
    assert "no record" in audit.run("show", "--record", 5, status=1)
    assert "the archive matches for 4 calls" in audit.run("verify")
    assert all(path.stat().st_mode & 0o077 == 0 for path in audit.log.parent.rglob("*"))


def test_several_images_keep_their_order(audit):
    images = [("image/png", PNG), ("image/jpeg", b"\xff\xd8"), ("image/png", b"")]
    audit.add("alice", images=images)
    _, *shown = json.loads(audit.run("show", "--record", 1, "--json"))
    assert [(each["mimeType"], base64.b64decode(each["data"])) for each in shown] == images


def test_any_altered_byte_of_a_kept_reply_is_caught(audit):
    audit.add("alice", "bob", images=[("image/png", PNG)])
    record = next(Chain([]).follow([audit.log]))
    (path,) = audit.archive.rglob("1.gz")
    kept = path.read_bytes()
    for at in range(len(kept)):
        path.write_bytes(kept[:at] + bytes([kept[at] ^ 1]) + kept[at + 1 :])
        with pytest.raises(Altered):
            Archive(audit.archive).load(record)
    for command in (["verify"], ["show", "--record", 1], ["report", "--html"]):
        assert "the reply of record 1 was altered" in audit.run(*command, status=1)
    path.unlink()
    assert "record 1 is missing its reply" in audit.run("verify", status=1)


def test_show_trusts_no_record_that_the_key_did_not_sign(audit):
    audit.add("alice", "bob")
    first, second = audit.log.read_bytes().splitlines(keepends=True)
    audit.log.write_bytes(first.replace(b'"time":"2', b'"time":"1') + second)
    assert "record 1 was altered" in audit.run("show", "--record", 1, status=1)


def test_with_content_off_only_the_record_is_kept(audit, origin):
    with audit.relay(origin, AUDIT_CONTENT="off") as relay:
        read(relay, origin.page("/a", "Rare words.", "text/plain"))
    assert "AUDIT_CONTENT was off" in audit.run("show", "--record", 1, status=1)
    assert b"Rare words" not in audit.everything() and not audit.archive.exists()


def test_a_copy_of_the_log_alone_is_not_called_verified(audit, tmp_path):
    head = audit.add("alice")
    assert "unproven" not in audit.run("verify") + audit.run("report", "--html")
    copy = shutil.copy(audit.log, tmp_path)
    alone = run("audit", "verify", copy, "--public-key", PUBLIC).stdout
    assert "end is unproven" in alone and "1 reply NOT checked" in alone
    page = run("audit", "report", copy, "--public-key", PUBLIC, "--html").stdout
    assert "end is unproven" in page and "Verified" not in page
    options = ("--head", f"{head.seq}:{head.hash}", "--archive", audit.archive)
    whole = run("audit", "verify", copy, "--public-key", PUBLIC, *options).stdout
    assert "unproven" not in whole and "matches for 1 call" in whole
    head_path(audit.log).write_bytes(b"")
    assert "end is unproven" in audit.run("verify")


def test_the_html_report_holds_each_reply_as_inert_text(audit, origin):
    with audit.relay(origin) as relay:
        sent = read(relay, origin.page("/a", HOSTILE, "text/plain"))
        read(relay, origin.page("/i", PNG, "image/png"))
        read(relay, f"{origin.url}/{HOSTILE}\u202e", query=HOSTILE)
    page = html.fromstring(audit.run("report", "--html"))
    assert page.xpath("//*[@id='call-1']/article/pre")[0].text_content().removeprefix("\n") == sent
    assert page.xpath("//script | //a | //@href") == []
    assert [source[:22] for source in page.xpath("//@src")] == ["data:image/png;base64,"]
    assert "U+202E" in page.text_content() and not re.search("[\x1b\u202e]", page.text_content())


async def test_a_reply_that_never_left_is_not_passed_off_as_shown(audit, origin):
    async with running(origin, **audit.settings) as relay:
        caller = Caller(has_left=lambda: bool(audit.log.stat().st_size))
        await relay.read(origin.page("/a", "Words.", "text/plain"), caller)
    assert "never reached" in run(*audit.arguments("show", "--record", 1)).stderr
    page = audit.run("report", "--html")
    assert "never reached" in page and "What the agent was shown" not in page


@pytest.mark.parametrize(("transport", "address"), [("stdio", None), ("http", "127.0.0.1")])
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_record_names_the_client(audit, transport, address, mode):
    options = {"mode": mode, "client_info": Implementation(name="an agent", version="1.2")}
    async with connected(transport, options, **{k: str(v) for k, v in audit.settings.items()}) as agent:
        await agent.call("searxng_session_sources")
    record = json.loads(audit.log.read_text())
    assert (record["client"], record.get("address")) == ("an agent 1.2", address)


def test_behind_a_proxy_and_without_a_handshake(audit):
    headers = {"authorization": f"Bearer {TOKEN}", "x-forwarded-for": "192.0.2.7", "user-agent": "u" * 500}
    request = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "searxng_session_sources"},
    }
    with serving_http(**audit.settings, MCP_STATELESS=True, MCP_TRUSTED_PROXIES="127.0.0.1") as served:
        httpx.post(f"{served.url}/mcp", json=request, headers=headers, trust_env=False, timeout=60)
    record = json.loads(audit.log.read_text())
    assert (record["client"], record["address"]) == ("u" * 100, "192.0.2.7")


@pytest.fixture
def small_disk(audit):
    mount = ["mount", "-t", "tmpfs", "-o", "size=400k", "tmpfs", audit.log.parent]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted")
    yield
    subprocess.run(["umount", "--lazy", audit.log.parent], check=True)


@pytest.mark.parametrize("content", ["replies", "originals"])
def test_on_a_full_disk_no_reply_leaves_that_is_not_kept(audit, origin, small_disk, content):
    (ballast := audit.log.with_name("ballast")).write_bytes(bytes(200_000))
    origin.route("/p", lambda exchange: exchange.send(os.urandom(9000).hex(), "text/plain"))
    with audit.relay(origin, AUDIT_CONTENT=content) as relay:
        replies = [read(relay, origin.url + "/p", force_refresh=True) for _ in range(25)]
        assert "audit log cannot be written" in replies[-1]
        ballast.unlink()
        wait_until(lambda: "can be written again" in relay.log)
        replies.append(read(relay, origin.url + "/p", force_refresh=True))
    answered = [reply for reply in replies if "audit log cannot" not in reply]
    assert len(answered) > 3 and answered[-1] is replies[-1]
    records = list(Chain([]).follow([audit.log]))
    assert [Archive(audit.archive).load(record).text for record in records if record.kept] == answered
    assert len(records) == 26 and f"matches for {len(answered)} calls" in audit.run("verify")
    assert len(list(audit.archive.rglob("*.gz"))) == len(answered) * (2 if content == "originals" else 1)
